//! A condor that is held: what orders and fills do to it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lastword_gate::{
    ids::{PositionId, ProposalId, StrategyId, Symbol},
    options::{Condor, Contract, Held, NetCredit, OptionLeg, OrderPurpose, Right, SpreadOrder, Usd, new_york_date},
    proposal::Approver,
};
use serde::{Deserialize, Serialize};

use crate::{ExitRule, ExitWish, FailedTry, StrategyRules, monitor::Alert};

lastword_gate::named_by_serde!(PositionStatus, ClosedBy);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PositionStatus {
    Open,
    Rolling,
    Closing,
    /// The broker no longer holds one of its legs.
    Broken,
    Closed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClosedBy {
    Agent,
    Owner,
    Flatten,
    Expiry,
    /// A full roll whose second half did not open.
    FailedRoll,
    /// Its legs went at the broker, with no order of ours.
    Broker,
    #[serde(untagged)]
    Rule(ExitRule),
}

impl From<Approver> for ClosedBy {
    fn from(approver: Approver) -> ClosedBy {
        if approver == Approver::Agent { ClosedBy::Agent } else { ClosedBy::Owner }
    }
}

/// The saved strategy that found a position, as it was at the time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenedWith {
    pub id: StrategyId,
    pub name: String,
    pub rules: StrategyRules,
}

impl OpenedWith {
    pub fn sets(&self, rule: ExitRule) -> bool {
        self.rules.without(rule) != self.rules
    }
}

/// The stored step of a full roll: the old legs are closed, and these are still to be ordered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reopening {
    pub proposal: ProposalId,
    pub condor: Condor,
    pub credit: NetCredit,
}

/// It keeps its id through rolls, so its credit accumulates along the chain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub id: PositionId,
    pub ticker: Symbol,
    pub status: PositionStatus,
    pub held: Held,
    /// False once the legs are closed, and between the halves of a full roll.
    pub has_legs: bool,
    /// What the entry received. A record from before this was kept has it filled in by the store.
    #[serde(default)]
    pub opening_credit: Option<NetCredit>,
    pub fees: Usd,
    pub rolls: u32,
    pub opened_at: Timestamp,
    /// Of a roll or an exit. What was read of the position before it no longer holds.
    #[serde(default)]
    pub last_fill_at: Option<Timestamp>,
    pub closed_at: Option<Timestamp>,
    pub broken_since: Option<Timestamp>,
    pub reopening: Option<Reopening>,
    /// The maximum loss that a roll in progress would leave.
    pub reserved: Usd,
    /// Long wings that had no bid when their shorts were closed.
    pub left_to_expire: Vec<Contract>,
    /// The sides that expired on paper, at a known price.
    pub settled: BTreeSet<Right>,
    /// Each is raised once, until a roll.
    pub raised: BTreeSet<Alert>,
    /// What went wrong with its last entry or roll, or what became of its legs.
    pub note: Option<String>,
    #[serde(default)]
    pub exit_wish: Option<ExitWish>,
    #[serde(default)]
    pub failed_exit: Option<FailedTry>,
    /// Its wish is a rule's, which fired while an exit order was working.
    #[serde(default)]
    pub rule_fired_during_exit: bool,
    pub opened_with: Option<OpenedWith>,
    /// The position that it was split from.
    pub part_of: Option<PositionId>,
    /// Whose exit was ordered last.
    pub last_exit_by: Option<ClosedBy>,
    pub closed_by: Option<ClosedBy>,
}

impl Position {
    /// What an entry order that has ended leaves, if any of it filled.
    pub fn opened_by(order: &SpreadOrder, now: Timestamp) -> Option<Position> {
        let OrderPurpose::Entry(condor) = &order.purpose else { return None };
        let qty = order.filled_qty();
        if qty == 0 {
            return None;
        }
        let held = Held::whole(condor.clone(), qty, Usd::ZERO);
        let mut position = Position::new(order.position.clone(), order.ticker.clone(), held, now);
        position.book(order);
        position.opening_credit = Some(position.cumulative_credit());
        position.note.clone_from(&order.note);
        Some(position)
    }

    pub fn new(id: PositionId, ticker: Symbol, held: Held, now: Timestamp) -> Position {
        Position {
            id,
            ticker,
            status: PositionStatus::Open,
            held,
            has_legs: true,
            opening_credit: None,
            fees: Usd::ZERO,
            rolls: 0,
            opened_at: now,
            last_fill_at: None,
            closed_at: None,
            broken_since: None,
            reopening: None,
            reserved: Usd::ZERO,
            left_to_expire: Vec::new(),
            settled: BTreeSet::new(),
            raised: BTreeSet::new(),
            note: None,
            exit_wish: None,
            failed_exit: None,
            rule_fired_during_exit: false,
            opened_with: None,
            part_of: None,
            last_exit_by: None,
            closed_by: None,
        }
    }

    /// Spreads that were opened elsewhere, for the credit that `held` has as its cash.
    pub fn adopted(id: PositionId, ticker: Symbol, held: Held, now: Timestamp) -> Position {
        let opening_credit = Some(held.cash.per_share(held.qty));
        Position { opening_credit, ..Position::new(id, ticker, held, now) }
    }

    /// It has legs, and no order is working on it.
    pub fn is_idle(&self) -> bool {
        matches!(self.status, PositionStatus::Open | PositionStatus::Broken)
    }

    /// An exit or a roll is under way.
    pub fn is_busy(&self) -> bool {
        matches!(self.status, PositionStatus::Closing | PositionStatus::Rolling)
    }

    /// What is wrong with it, whatever the market does.
    pub fn notes(&self) -> Vec<String> {
        self.failed_exit.iter().map(FailedTry::to_string).chain(self.note.clone()).collect()
    }

    /// Marks it busy, so that no other exit or roll can start.
    pub fn begin(&mut self, order: &SpreadOrder) {
        self.status =
            if order.purpose == OrderPurpose::Exit { PositionStatus::Closing } else { PositionStatus::Rolling };
        self.reserved = if order.adds_risk() { order.max_loss } else { Usd::ZERO };
        self.reopening = None;
        if self.held.is_whole() {
            self.note = None;
        }
    }

    /// Applies an exit or roll order that has ended. If it filled for only some of a whole position, that part is
    /// returned as a position of its own.
    pub fn finish(&mut self, order: &SpreadOrder, now: Timestamp) -> Option<Position> {
        if order.filled_qty() > 0 {
            self.last_fill_at = Some(now);
        }
        if order.purpose == OrderPurpose::Exit && !self.held.is_whole() {
            self.finish_closing_legs(order, now);
            return None;
        }
        let filled = order.filled_qty();
        if filled >= self.held.qty {
            self.apply_fill(order, now);
            return None;
        }
        let mut part = None;
        if filled > 0 {
            part.insert(self.split_off(PositionId::opened_by(&order.id), filled)).apply_fill(order, now);
        }
        if !self.has_legs {
            self.abandon_roll(order.note.as_deref().unwrap_or_default(), now);
            return part;
        }
        self.become_idle();
        self.drop_met_wish();
        // Why an exit failed is kept with its wish, and ends with it.
        if let Some(why) = order.note.as_ref().filter(|_| order.purpose != OrderPurpose::Exit) {
            self.note = Some(format!("Its last order was {}: {why}.", order.status));
        }
        part
    }

    /// A broken position is closed a few legs at a time, and stays one position until none is left.
    fn finish_closing_legs(&mut self, order: &SpreadOrder, now: Timestamp) {
        self.book(order);
        self.become_idle();
        let filled = order.filled_qty();
        if filled == 0 {
            return;
        }
        for leg in &order.legs {
            *self.held.closed.entry(leg.symbol.clone()).or_default() += filled;
        }
        if filled == order.qty {
            self.failed_exit = None;
            // A confirmation covers the one order that was shown.
            self.exit_wish.take_if(|wish| matches!(wish, ExitWish::Confirmed { .. }));
        }
        let was_left_for_want_of_a_bid = |leg: &OptionLeg| {
            let vertical = self.held.condor.vertical(leg.symbol.right);
            let is_ordered = |contract: &Contract| order.legs.iter().any(|ordered| ordered.symbol == *contract);
            vertical.is_some_and(|it| leg.symbol == it.long && is_ordered(&it.short) && !is_ordered(&it.long))
        };
        if self.held.hedging.is_empty() && self.held.legs().iter().all(was_left_for_want_of_a_bid) {
            self.leave_wings(now);
        }
    }

    /// Closes a position of which only worthless wings are left.
    pub fn leave_wings(&mut self, now: Timestamp) {
        self.left_to_expire.extend(self.held.legs().into_iter().map(|wing| wing.symbol));
        self.close(self.last_exit_by, now);
    }

    pub(crate) fn become_idle(&mut self) {
        self.status = if self.held.is_whole() { PositionStatus::Open } else { PositionStatus::Broken };
        self.reserved = Usd::ZERO;
        self.rule_fired_during_exit = false;
    }

    /// A roll whose second half fails is closed, not rolled.
    pub fn abandon_roll(&mut self, why: &str, now: Timestamp) {
        self.close(Some(ClosedBy::FailedRoll), now);
        self.note = Some(format!("The roll closed the old legs and did not open the new ones: {why}."));
    }

    /// What counts against the account's limits.
    pub fn at_risk(&self) -> Usd {
        if self.has_legs { self.held.max_loss().max(self.reserved) } else { self.reserved }
    }

    /// Premium less fees so far. Unknown if the broker closed a leg at a price that we never saw.
    pub fn result(&self) -> Option<Usd> {
        self.held.missing.keys().all(|leg| self.settled.contains(&leg.right)).then(|| self.held.cash - self.fees)
    }

    pub fn cumulative_credit(&self) -> NetCredit {
        self.held.cash.per_share(self.held.qty)
    }

    /// What a loss is measured against: the opening credit, which no roll changes.
    pub(crate) fn loss_basis(&self) -> Usd {
        self.opening_credit.map_or(self.held.cash, |credit| credit.for_contracts(self.held.qty))
    }

    /// What a profit is measured against. A roll for a debit does not lower it.
    pub(crate) fn profit_basis(&self) -> Usd {
        self.loss_basis().max(self.held.cash)
    }

    pub(crate) fn dte(&self, now: Timestamp) -> i32 {
        (self.held.condor.first_expiry() - new_york_date(self.closed_at.unwrap_or(now))).get_days().max(0)
    }

    fn apply_fill(&mut self, order: &SpreadOrder, now: Timestamp) {
        self.book(order);
        let old = self.held.condor.clone();
        match &order.purpose {
            OrderPurpose::Exit => match self.left_by(order) {
                Some(left) => {
                    self.held.condor = left;
                    // The rule may have gone by legs that were already closed, so it is asked again.
                    if self.rule_fired_during_exit {
                        self.withdraw_exit();
                    }
                    self.become_idle();
                    self.drop_met_wish();
                }
                None => self.close(self.last_exit_by, now),
            },
            OrderPurpose::RollClose { then_open, credit } => {
                self.has_legs = false;
                self.reopening =
                    Some(Reopening { proposal: order.proposal.clone(), condor: then_open.clone(), credit: *credit });
            }
            OrderPurpose::Entry(condor) | OrderPurpose::SpreadRoll(condor) | OrderPurpose::RollOpen(condor) => {
                self.status = PositionStatus::Open;
                self.has_legs = true;
                self.reserved = Usd::ZERO;
                self.held.condor = condor.clone();
                self.rolls += 1;
                self.raised.clear();
            }
        }
        if !matches!(order.purpose, OrderPurpose::RollOpen(_)) {
            let is_kept = |wing: &Contract| self.has_legs && self.held.condor.verticals().any(|it| it.long == *wing);
            let is_sold = |wing: &Contract| order.legs.iter().any(|leg| leg.symbol == *wing && !leg.action.opens());
            let wings = old.verticals().map(|vertical| vertical.long);
            let left: Vec<_> = wings.filter(|wing| !is_kept(wing) && !is_sold(wing)).collect();
            self.left_to_expire.extend(left);
        }
    }

    /// The side whose short an exit does not buy back, if there is one.
    fn left_by(&self, exit: &SpreadOrder) -> Option<Condor> {
        let mut bought_back = exit.legs.iter().filter(|leg| leg.action.is_buy()).map(|leg| leg.symbol.right);
        bought_back.try_fold(self.held.condor.clone(), |left, right| left.without_side(right))
    }

    fn book(&mut self, order: &SpreadOrder) {
        for execution in order.executions() {
            self.held.cash += execution.net_credit.for_contracts(execution.qty);
            self.fees += execution.fees;
        }
    }

    pub(crate) fn close(&mut self, by: Option<ClosedBy>, now: Timestamp) {
        self.closed_by = by;
        self.status = PositionStatus::Closed;
        self.has_legs = false;
        self.closed_at = Some(now);
        self.reserved = Usd::ZERO;
        self.reopening = None;
        self.exit_wish = None;
        self.failed_exit = None;
    }

    fn split_off(&mut self, id: PositionId, qty: u32) -> Position {
        let part = Position {
            id,
            part_of: Some(self.id.clone()),
            held: self.held.portion(qty),
            fees: self.fees.share(qty, self.held.qty),
            reserved: self.reserved.share(qty, self.held.qty),
            ..self.clone()
        };
        self.held.qty -= qty;
        self.held.cash = self.held.cash - part.held.cash;
        self.fees = self.fees - part.fees;
        part
    }
}
