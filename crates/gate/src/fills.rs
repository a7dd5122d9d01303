//! From a venue's list of fills to how one position ended.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{
    names::Side,
    order::{Exit, ExitReason, Fill},
    units::{Money, Price, Qty},
};

/// Everything that happened in one symbol since an entry was placed, in any order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FillHistory {
    pub fills: Vec<VenueFill>,
    /// Positive when paid.
    pub funding: Vec<(Timestamp, Money)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct VenueFill {
    pub fill: Fill,
    /// A buy is `Long`.
    pub side: Side,
    pub origin: FillOrigin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FillOrigin {
    /// The entry that this history is of.
    Entry,
    /// What it would mean if it reduced the position.
    Other(ExitReason),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Open { remaining: Qty },
    Closed(Exit),
}

impl FillHistory {
    /// Takes in a newer reply, and keeps what the venue has since forgotten.
    pub fn update(&mut self, reply: FillHistory, side: Side, entry: &Fill) {
        let reaches_back_to = reply.fills.iter().map(|seen| seen.fill.at).min().unwrap_or(Timestamp::MAX);
        self.fills.retain(|earlier| earlier.fill.at < reaches_back_to);
        self.fills.extend(reply.fills);
        let entered = self.entered_at(entry);
        self.fills.retain(|seen| seen.fill.at >= entered);

        let counted_until = self.funding.iter().map(|(at, _)| *at).max();
        self.funding.extend(reply.funding.into_iter().filter(|(at, _)| *at >= entered && Some(*at) > counted_until));
        // All of it is the position's for as long as that is open, so one row can stand for years of it.
        if let Outcome::Open { .. } = self.outcome(side, entry) {
            let total = self.funding.iter().map(|(_, paid)| *paid).sum();
            let latest = self.funding.iter().map(|(at, _)| *at).max();
            self.funding = Vec::from_iter(latest.map(|at| (at, total)));
        }
    }

    /// The time of the entry's first fill. Our own record stands in once the venue's has run out.
    fn entered_at(&self, entry: &Fill) -> Timestamp {
        let entries = self.fills.iter().filter(|seen| seen.origin == FillOrigin::Entry);
        entries.map(|seen| seen.fill.at).fold(entry.at, Timestamp::min)
    }

    /// Opposite fills from the entry onward close the position, oldest first, until its quantity is used up. What the
    /// owner trades by hand first undoes what they added by hand.
    pub fn outcome(&self, side: Side, entry: &Fill) -> Outcome {
        let qty = entry.qty;
        let entered = self.entered_at(entry);
        // Our own stop can fill in the entry's very instant. Any other order that does belongs to the trade before.
        let is_later = |other: &&VenueFill| match other.origin {
            FillOrigin::Other(ExitReason::Manual) => other.fill.at > entered,
            _ => other.fill.at >= entered,
        };
        let mut later: Vec<_> = self.fills.iter().filter(is_later).collect();
        later.sort_by_key(|other| other.fill.at);
        let mut remaining = qty.get();
        let mut added = Decimal::ZERO;
        let mut value = Decimal::ZERO;
        let mut fee = Money::ZERO;
        for VenueFill { fill, origin, side: direction } in later {
            let FillOrigin::Other(reason) = *origin else { continue };
            if *direction == side {
                added += fill.qty.get();
                continue;
            }
            let theirs = if reason == ExitReason::Manual { added.min(fill.qty.get()) } else { Decimal::ZERO };
            let ours = (fill.qty.get() - theirs).min(remaining);
            added -= theirs;
            remaining -= ours;
            value += Qty::clamped(ours).at(fill.price).get();
            fee += fill.fee.times(ours.checked_div(fill.qty.get()).unwrap_or_default());
            if remaining.is_zero() {
                let price = if fill.qty == qty { fill.price } else { Price::average(value, qty) };
                let while_held = self.funding.iter().filter(|(at, _)| *at >= entered && *at <= fill.at);
                let funding = while_held.map(|(_, paid)| *paid).sum::<Money>().as_charge();
                return Outcome::Closed(Exit {
                    fill: Fill { at: fill.at, price, qty, fee: fee.as_charge() },
                    reason,
                    funding,
                });
            }
        }
        Outcome::Open { remaining: Qty::clamped(remaining) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(second: i64, side: Side, origin: FillOrigin, qty: &str, price: &str) -> VenueFill {
        let at = Timestamp::constant(second, 0);
        VenueFill {
            fill: Fill { at, price: price.parse().unwrap(), qty: qty.parse().unwrap(), fee: "1".parse().unwrap() },
            side,
            origin,
        }
    }

    fn entry() -> Fill {
        fill(10, Side::Long, FillOrigin::Entry, "3", "100").fill
    }

    #[test]
    fn fills_and_funding_that_the_venue_has_forgotten_still_count() {
        let paid = |second| (Timestamp::constant(second, 0), "0.5".parse().unwrap());
        let entered = fill(10, Side::Long, FillOrigin::Entry, "3", "100");
        let reduced = fill(20, Side::Short, FillOrigin::Other(ExitReason::Requested), "1", "110");
        let stopped = fill(90, Side::Short, FillOrigin::Other(ExitReason::StopLoss), "2", "95");
        let mut history = FillHistory::default();
        for reply in [
            FillHistory { fills: vec![entered, reduced], funding: vec![paid(5), paid(15), paid(25)] },
            FillHistory { fills: vec![reduced], funding: vec![paid(25), paid(35)] },
            FillHistory::default(),
            FillHistory { fills: vec![stopped], funding: vec![paid(85), paid(95)] },
        ] {
            history.update(reply, Side::Long, &entry());
        }
        let Outcome::Closed(exit) = history.outcome(Side::Long, &entry()) else { panic!() };
        assert_eq!(format!("{} {} {}", exit.fill.price, exit.fill.fee, exit.funding), "100 2 2");
    }

    #[test]
    fn the_last_trades_close_does_not_end_an_entry_of_the_same_instant() {
        let outcome_after = |reason| {
            let fills = vec![fill(10, Side::Short, FillOrigin::Other(reason), "3", "100")];
            FillHistory { fills, funding: Vec::new() }.outcome(Side::Long, &entry())
        };
        assert_eq!(outcome_after(ExitReason::Manual), Outcome::Open { remaining: entry().qty });
        assert!(matches!(outcome_after(ExitReason::StopLoss), Outcome::Closed(_)));
    }

    #[test]
    fn only_our_share_of_what_came_after_the_entry_counts() {
        let manual = FillOrigin::Other(ExitReason::Manual);
        let stop = FillOrigin::Other(ExitReason::StopLoss);
        let funding = [5, 25, 45].map(|second| (Timestamp::constant(second, 0), "0.5".parse().unwrap())).into();
        let earlier = fill(5, Side::Short, manual, "9", "500");
        let mut history = FillHistory {
            fills: vec![
                fill(20, Side::Short, manual, "1", "110"),
                fill(10, Side::Long, FillOrigin::Entry, "3", "100"),
                earlier,
            ],
            funding,
        };
        assert_eq!(history.outcome(Side::Long, &entry()), Outcome::Open { remaining: "2".parse().unwrap() });

        history.fills.push(fill(30, Side::Short, stop, "4", "95"));
        let Outcome::Closed(Exit { fill, reason, funding }) = history.outcome(Side::Long, &entry()) else { panic!() };
        assert_eq!(
            (format!("{} {} {funding}", fill.price, fill.fee), reason),
            ("100 1.5 0.5".into(), ExitReason::StopLoss)
        );
    }
}
