//! What a held condor needs: its alerts, the owner's standing exit rules, and settlement at expiry.

use std::fmt;

use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    number::Within,
    options::{PerShare, Right, Root, Usd},
    trading_days::{regular_hours, trading_days_back_from},
    units::{Percent, Ratio},
};
use serde::{Deserialize, Serialize};

use crate::{Position, PositionStatus, Valuation};

const MANAGE_AT_DTE: i32 = 21;
const LAST_CALL: SignedDuration = SignedDuration::from_mins(90);

/// An assignment or a missing leg is found by reconciliation, and is in the position's note.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    HalfEarned,
    LostTwice,
    ThreeWeeksLeft,
    PutTested,
    CallTested,
    DividendRisk,
    LastDay,
    ExitRefused,
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Alert::HalfEarned => "It has earned half of its credit or more.",
            Alert::LostTwice => "It has lost twice its credit or more.",
            Alert::ThreeWeeksLeft => "It has 21 days or fewer to expiry.",
            Alert::PutTested => "The price is at or through the short put.",
            Alert::CallTested => "The price is at or through the short call.",
            Alert::DividendRisk => {
                "The short call is in the money: if the stock pays a dividend, expect assignment before it."
            }
            Alert::LastDay => "Its last trading day ends within 90 minutes.",
            Alert::ExitRefused => "A standing rule says to close it, and the exit was refused.",
        })
    }
}

/// The owner's yes to an exit, given in advance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExitRules {
    /// Of the credit.
    pub exit_at_profit_percent: Option<Percent>,
    pub exit_at_loss_multiple: Option<Ratio>,
    pub exit_at_dte: Option<Within<0, 1000>>,
    pub exit_when_tested: bool,
    /// Expiring between a spread's strikes delivers shares that nothing hedges.
    pub exit_before_delivery: bool,
}

impl Default for ExitRules {
    fn default() -> Self {
        ExitRules {
            exit_at_profit_percent: None,
            exit_at_loss_multiple: None,
            exit_at_dte: None,
            exit_when_tested: false,
            exit_before_delivery: true,
        }
    }
}

impl ExitRules {
    /// The name of the first rule that says to close.
    pub fn due(&self, position: &Position, valuation: &Valuation) -> Option<&'static str> {
        let credit = position.held.cash.to_decimal();
        let gain = valuation.gain.filter(|_| position.held.cash > Usd::ZERO).map(Usd::to_decimal);
        let has = |alert| valuation.alerts.contains(&alert);
        let is_whole = position.held.missing.is_empty();
        let rules = [
            (
                "exit_before_delivery",
                self.exit_before_delivery && has(Alert::LastDay) && position.held.condor.root.delivers_shares(),
            ),
            (
                "exit_at_loss_multiple",
                gain.zip(self.exit_at_loss_multiple)
                    .is_some_and(|(gain, times)| -gain >= credit.saturating_mul(times.get())),
            ),
            (
                "exit_at_profit_percent",
                gain.zip(self.exit_at_profit_percent).is_some_and(|(gain, share)| gain >= share.of(credit)),
            ),
            ("exit_when_tested", self.exit_when_tested && (has(Alert::PutTested) || has(Alert::CallTested))),
            ("exit_at_dte", is_whole && self.exit_at_dte.is_some_and(|days| valuation.dte <= days.get().cast_signed())),
        ];
        rules.into_iter().find(|(_, applies)| *applies).map(|(name, _)| name)
    }
}

impl Position {
    pub(crate) fn alerts(&self, gain: Option<Usd>, spot: Option<PerShare>, now: Timestamp) -> Vec<Alert> {
        let (condor, credit) = (&self.held.condor, self.held.cash);
        let gain = gain.filter(|_| credit > Usd::ZERO);
        let is_short = |right: Right| self.held.missing.get(&condor.contracts(right)[0]) < Some(&self.held.qty);
        let room =
            |right: Right| spot.filter(|_| is_short(right)).map(|spot| right.beyond(condor.side(right).short, spot));
        let is_ending =
            |right: Right| is_short(right) && now >= last_close(&condor.root, condor.side(right).expiry) - LAST_CALL;
        let alerts = [
            (Alert::HalfEarned, gain.is_some_and(|gain| gain.times(2) >= credit)),
            (Alert::LostTwice, gain.is_some_and(|gain| -gain >= credit.times(2))),
            (Alert::ThreeWeeksLeft, self.dte(now) <= MANAGE_AT_DTE),
            (Alert::PutTested, room(Right::Put).is_some_and(|room| room <= PerShare::ZERO)),
            (Alert::CallTested, room(Right::Call).is_some_and(|room| room <= PerShare::ZERO)),
            (
                Alert::DividendRisk,
                condor.root.delivers_shares() && room(Right::Call).is_some_and(|room| room < PerShare::ZERO),
            ),
            (Alert::LastDay, Right::BOTH.into_iter().any(is_ending)),
        ];
        alerts.into_iter().filter(|(_, applies)| self.has_legs && *applies).map(|(alert, _)| alert).collect()
    }

    /// The sides that are past their expiry, and still on our books.
    pub fn expired_sides(&self, now: Timestamp) -> Vec<Right> {
        let condor = &self.held.condor;
        let has_expired = |right: &Right| {
            let [short, _] = condor.contracts(*right);
            self.has_legs && !self.held.missing.contains_key(&short) && condor.root.settles_at(short.expiry) <= now
        };
        Right::BOTH.into_iter().filter(has_expired).collect()
    }

    /// Pays what one side is worth at `price`, in cash. With no price, the result is unknown.
    pub fn settle(&mut self, right: Right, price: Option<PerShare>, now: Timestamp) {
        let (condor, qty) = (self.held.condor.clone(), self.held.qty);
        if let Some(price) = price {
            self.held.cash = self.held.cash - condor.owed_at(right, price).for_contracts(qty);
            self.settled.insert(right);
        }
        self.held.missing.extend(condor.contracts(right).map(|contract| (contract, qty)));
        let expired = if self.held.missing.len() == 4 {
            self.close(now);
            "It expired".to_owned()
        } else {
            self.status = PositionStatus::Broken;
            format!("Its {right}s expired")
        };
        self.note = Some(match price {
            Some(price) => format!("{expired} with the underlying at {price}."),
            None => format!("{expired} on a day with no price, so the result is unknown."),
        });
    }
}

/// When trading in an expiry ends. A morning-settled option stops the trading day before.
fn last_close(root: &Root, expiry: Date) -> Timestamp {
    let day = trading_days_back_from(expiry).nth(root.settles_in_the_morning().into()).unwrap_or(expiry);
    regular_hours(day).map_or(Timestamp::MAX, |hours| hours.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_close_allows_for_morning_settlement_and_half_days() {
        for (root, expiry, expected) in [
            ("SPY", "2025-05-16", "2025-05-16T20:00:00Z"),
            ("SPX", "2025-05-16", "2025-05-15T20:00:00Z"),
            ("SPX", "2025-06-20", "2025-06-18T20:00:00Z"),
            ("SPY", "2014-08-16", "2014-08-15T20:00:00Z"),
            ("SPY", "2025-11-28", "2025-11-28T18:00:00Z"),
            ("SPXW", "2025-07-03", "2025-07-03T17:00:00Z"),
        ] {
            assert_eq!(last_close(&root.parse().unwrap(), expiry.parse().unwrap()).to_string(), expected);
        }
    }
}
