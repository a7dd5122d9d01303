//! What a held condor needs: its alerts, and settlement at expiry.

use std::fmt;

use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    options::{PerShare, Right, Root, Structure, Usd, Vertical},
    trading_days::{regular_hours, trading_days_back_from},
};
use serde::{Deserialize, Serialize};

use crate::{ClosedBy, Position, PositionStatus};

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
            Alert::LostTwice => "It has lost twice its opening credit or more.",
            Alert::ThreeWeeksLeft => "It has 21 days or fewer to expiry.",
            Alert::PutTested => "The price is at or through the short put.",
            Alert::CallTested => "The price is at or through the short call.",
            Alert::DividendRisk => {
                "The short call is in the money: if the stock pays a dividend, expect assignment before it."
            }
            Alert::LastDay => "Its last trading day ends within 90 minutes.",
            Alert::ExitRefused => "A try at closing it failed.",
        })
    }
}

impl Position {
    pub(crate) fn alerts(&self, gain: Option<Usd>, spot: Option<PerShare>, now: Timestamp) -> Vec<Alert> {
        let condor = &self.held.condor;
        let short = |right: Right| condor.vertical(right).filter(|vertical| self.held.holds(&vertical.short) > 0);
        let room = |right: Right| Some(right.beyond(self.tested_at(&short(right)?), spot?));
        let is_call_in_the_money = short(Right::Call).zip(spot).is_some_and(|(call, spot)| call.short.strike < spot);
        let is_ending = |right: Right| {
            short(right).is_some_and(|vertical| now >= last_close(&condor.root, vertical.expiry()) - LAST_CALL)
        };
        let alerts = [
            (Alert::HalfEarned, gain.is_some_and(|gain| gain.times(2) >= self.profit_basis())),
            (Alert::LostTwice, gain.is_some_and(|gain| -gain >= self.loss_basis().times(2))),
            (Alert::ThreeWeeksLeft, self.dte(now) <= MANAGE_AT_DTE),
            (Alert::PutTested, room(Right::Put).is_some_and(|room| room <= PerShare::ZERO)),
            (Alert::CallTested, room(Right::Call).is_some_and(|room| room <= PerShare::ZERO)),
            (Alert::DividendRisk, condor.root.delivers_shares() && is_call_in_the_money),
            (Alert::LastDay, Right::BOTH.into_iter().any(is_ending)),
        ];
        alerts.into_iter().filter(|(_, applies)| self.has_legs && *applies).map(|(alert, _)| alert).collect()
    }

    /// The price at which a side counts as tested. A fly starts at its short strike, so it is tested at its break-even.
    pub(crate) fn tested_at(&self, vertical: &Vertical) -> PerShare {
        if self.held.condor.structure() == Structure::IronFly {
            vertical.break_even(self.cumulative_credit().cushion().max(PerShare::ZERO))
        } else {
            vertical.short.strike
        }
    }

    /// The sides that are past their expiry, and still on our books. The earlier comes first.
    pub fn expired_sides(&self, now: Timestamp) -> Vec<Vertical> {
        let has_expired = |Vertical { short, .. }: &Vertical| {
            self.has_legs && self.held.holds(short) > 0 && short.root.settles_at(short.expiry) <= now
        };
        let mut expired: Vec<_> = self.held.condor.verticals().filter(has_expired).collect();
        expired.sort_by_key(Vertical::expiry);
        expired
    }

    /// Pays what one side is worth at `price`, in cash. With no price, the result is unknown.
    pub fn settle(&mut self, vertical: Vertical, price: Option<PerShare>, now: Timestamp) {
        let right = vertical.right;
        let qty = self.held.qty;
        if let Some(price) = price {
            self.held.cash = self.held.cash - vertical.owed_at(price).for_contracts(qty);
            if self.outlive(&vertical) {
                self.note = Some(format!("Its {right}s expired with the underlying at {price}."));
                return;
            }
            self.settled.insert(right);
        }
        self.held.missing.extend(vertical.contracts().map(|contract| (contract, qty)));
        let expired = if self.held.legs().is_empty() {
            self.close(Some(ClosedBy::Expiry), now);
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

    /// Goes on as a lone spread, if its other side expires after `expired`. Returns whether it does.
    pub(crate) fn outlive(&mut self, expired: &Vertical) -> bool {
        let left = self.held.condor.without_side(expired.right).filter(|left| left.first_expiry() > expired.expiry());
        let Some(left) = left else { return false };
        self.held.condor = left;
        // The other side has its own last weeks and its own last day.
        self.raised.retain(|alert| !matches!(alert, Alert::ThreeWeeksLeft | Alert::LastDay));
        true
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
