//! A wish to close a position. It is stored, and outlives any one order.

use std::{collections::BTreeMap, fmt};

use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    ids::ProposalId,
    options::{Contract, Held, NetCredit, Part, Right, new_york_date},
    proposal::{Approver, Autonomy},
};
use serde::{Deserialize, Serialize};

use crate::{ClosedBy, ExitRule, ExitRules, Position, PositionStatus, monitor::Alert};

const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(60);
/// The same order is unlikely to be taken soon.
const LONGEST_WAIT_AFTER_REJECTION: SignedDuration = SignedDuration::from_mins(5);

/// Who wants a position closed, and on what terms.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitWish {
    /// The account's, so it is never a position's own `exit_wish`.
    Flatten { since: Timestamp },
    /// `rules` are as they were when it fired.
    Rule { rule: ExitRule, rules: ExitRules },
    /// It holds for one day, at `worst` or better, and while the same legs are `missing`.
    Confirmed {
        proposal: ProposalId,
        by: Approver,
        worst: NetCredit,
        day: Date,
        missing: BTreeMap<Contract, u32>,
        /// How many are to stay as they are. It names a state, so a try after a partial fill closes only the rest.
        #[serde(default)]
        keep: u32,
        /// The one side to close.
        side: Option<Right>,
        /// `worst` was named, and its order waits there.
        #[serde(default)]
        rests: bool,
    },
}

/// The last try at an exit, which failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedTry {
    pub wish: ExitWish,
    pub cause: String,
    pub at: Timestamp,
    /// Until the next try. It doubles with each failure in a row.
    pub wait: SignedDuration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ExitFailure {
    RejectedByBroker(String),
    Other(String),
}

impl ExitWish {
    pub fn approver(&self) -> Approver {
        match self {
            ExitWish::Flatten { .. } => Approver::Owner,
            ExitWish::Rule { .. } => Approver::StandingRule,
            ExitWish::Confirmed { by, .. } => *by,
        }
    }

    pub fn closer(&self) -> ClosedBy {
        match self {
            ExitWish::Flatten { .. } => ClosedBy::Flatten,
            ExitWish::Rule { rule, .. } => ClosedBy::Rule(*rule),
            ExitWish::Confirmed { by, .. } => (*by).into(),
        }
    }

    /// How much of `held` is still to be closed.
    pub fn part(&self, held: &Held) -> Part {
        match *self {
            ExitWish::Confirmed { keep, side, .. } => {
                Part { qty: (keep > 0).then(|| held.qty.saturating_sub(keep)), side }
            }
            ExitWish::Flatten { .. } | ExitWish::Rule { .. } => Part::ALL,
        }
    }

    pub fn rests(&self) -> bool {
        matches!(self, ExitWish::Confirmed { rests: true, .. })
    }

    /// The worst price that was approved. `None` if the market's will do.
    pub fn worst_price(&self, position: &Position) -> Option<NetCredit> {
        match self {
            ExitWish::Rule { rule: ExitRule::AtProfit, rules } => rules.profit_price(position),
            ExitWish::Confirmed { worst, .. } => Some(*worst),
            ExitWish::Flatten { .. } | ExitWish::Rule { .. } => None,
        }
    }

    pub fn takes_profit(&self) -> bool {
        matches!(self, ExitWish::Rule { rule: ExitRule::AtProfit, .. })
    }

    /// An agent cannot undo what the owner, or one of the owner's protective rules, has asked for.
    pub fn may_be_withdrawn_by(&self, approver: Approver) -> bool {
        approver == Approver::Owner || self.approver() == Approver::Agent || self.takes_profit()
    }

    pub fn is_at_any_price(&self) -> bool {
        !self.takes_profit() && !matches!(self, ExitWish::Confirmed { .. })
    }
}

/// The reason that its orders are stored with.
impl fmt::Display for ExitWish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ExitWish::Flatten { .. } => f.write_str("flatten"),
            ExitWish::Rule { rule, .. } => write!(f, "standing rule {rule}"),
            ExitWish::Confirmed { .. } => f.write_str("confirmed exit"),
        }
    }
}

impl fmt::Display for FailedTry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The {} has not closed it yet, and keeps trying: {}.", self.wish, self.cause)
    }
}

impl Position {
    /// The wish that is pursued. The account's flatten outranks the position's own.
    pub fn wish_in_force(&self, flatten_since: Option<Timestamp>) -> Option<ExitWish> {
        flatten_since.map(|since| ExitWish::Flatten { since }).or_else(|| self.exit_wish.clone())
    }

    /// The wish, if it is time for a try at it.
    pub fn exit_due(&self, flatten_since: Option<Timestamp>, now: Timestamp) -> Option<ExitWish> {
        let wish = self.wish_in_force(flatten_since).filter(|_| self.is_idle())?;
        // A failure that is dated in the future was timed by a clock that has since been put back.
        let is_recent =
            |failed: &FailedTry| (SignedDuration::ZERO..failed.wait).contains(&now.duration_since(failed.at));
        let is_waiting = self.failed_exit.as_ref().is_some_and(|failed| failed.wish == wish && is_recent(failed));
        (!is_waiting).then_some(wish)
    }

    /// Takes up a new wish, unless the one that stands asks for more.
    pub fn wish_for(&mut self, wish: ExitWish) {
        let gives_way = |standing: &ExitWish| {
            let is_outranked = wish.is_at_any_price() && !standing.is_at_any_price();
            let is_confirmed_anew = matches!(wish, ExitWish::Confirmed { .. })
                && !standing.is_at_any_price()
                && standing.may_be_withdrawn_by(wish.approver());
            is_outranked || is_confirmed_anew
        };
        if self.exit_wish.as_ref().is_none_or(gives_way) {
            self.rule_fired_during_exit =
                self.status == PositionStatus::Closing && matches!(wish, ExitWish::Rule { .. });
            self.exit_wish = Some(wish);
        }
    }

    /// Ends a wish for a part, once that part is closed.
    pub(crate) fn drop_met_wish(&mut self) {
        let Some(Part { qty, side }) = self.exit_wish.as_ref().map(|wish| wish.part(&self.held)) else { return };
        if qty == Some(0) || side.is_some_and(|side| self.held.condor.side(side).is_none()) {
            self.withdraw_exit();
        }
    }

    /// Ends a wish at a named price, once its order has ended unfilled.
    pub fn end_priced_exit(&mut self) {
        if self.exit_wish.as_ref().is_some_and(ExitWish::rests) {
            self.withdraw_exit();
            self.note = Some("Its limit order ended unfilled, so it is still open.".into());
        }
    }

    pub fn withdraw_exit(&mut self) {
        let withdrawn = self.exit_wish.take();
        self.failed_exit.take_if(|failed| Some(&failed.wish) == withdrawn.as_ref());
    }

    /// Drops a wish whose approval no longer holds, and a failure whose wish is gone. Returns what the owner has to be
    /// told, if a confirmed exit has lapsed.
    pub fn review_exit(&mut self, approvals: &Approvals, now: Timestamp) -> Option<String> {
        self.drop_met_wish();
        let mut lapsed = None;
        match self.exit_wish.clone() {
            Some(ref wish @ ExitWish::Rule { rule, rules }) => {
                let has_no_value = wish.takes_profit() && !self.held.is_whole();
                if has_no_value || !rules.agree_on(rule, &approvals.rules.for_position(self)) {
                    self.withdraw_exit();
                }
            }
            Some(ExitWish::Confirmed { by, day, missing, .. }) => {
                if new_york_date(now) > day {
                    lapsed = Some("its day ended");
                } else if missing != self.held.missing {
                    lapsed = Some("the legs at the broker changed");
                } else if !approvals.autonomy.accepts(by) {
                    lapsed = Some("the account began to need its owner's approval");
                }
            }
            Some(ExitWish::Flatten { .. }) | None => {}
        }
        let told = lapsed.map(|why| format!("Its confirmed exit lapsed unfilled when {why}, so it is still open."));
        if told.is_some() {
            self.withdraw_exit();
            if self.held.is_whole() {
                self.note.clone_from(&told);
            }
        }
        let in_force = self.wish_in_force(approvals.flatten_since);
        self.failed_exit.take_if(|failed| Some(&failed.wish) != in_force.as_ref());
        told
    }

    /// Stores why a try failed. Returns what the owner has to be told, which is only the first failure in a row.
    pub fn fail_exit(&mut self, wish: ExitWish, failure: ExitFailure, now: Timestamp) -> Option<String> {
        let (cause, longest_wait) = match failure {
            ExitFailure::RejectedByBroker(cause) => {
                (format!("the broker rejected the order: {cause}"), LONGEST_WAIT_AFTER_REJECTION)
            }
            ExitFailure::Other(cause) => (cause, LONGEST_WAIT),
        };
        let earlier = self.failed_exit.take().filter(|earlier| earlier.wish == wish);
        let wait = earlier.as_ref().map_or(FIRST_WAIT, |earlier| earlier.wait.saturating_mul(2).min(longest_wait));
        // A profit comes and goes with the market, and each return of it is no news.
        let is_first_ever = self.raised.insert(Alert::ExitRefused);
        let is_news = earlier.is_none() && (is_first_ever || !wish.takes_profit());
        let failed = self.failed_exit.insert(FailedTry { wish, cause, at: now, wait });
        is_news.then(|| failed.to_string())
    }
}

/// What an account's owner stands behind now.
#[derive(Debug, Clone, Copy)]
pub struct Approvals {
    pub flatten_since: Option<Timestamp>,
    pub rules: ExitRules,
    pub autonomy: Autonomy,
}
