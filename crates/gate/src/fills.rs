//! From a venue's list of fills to how one position ended.

use jiff::Timestamp;
use rust_decimal::Decimal;

use crate::{
    names::Side,
    order::{Exit, ExitReason, Fill},
    units::{Money, Price, Qty},
};

/// Everything that happened in one symbol since an entry was placed, in any order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct History {
    pub fills: Vec<VenueFill>,
    /// Positive when paid.
    pub funding: Vec<(Timestamp, Money)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VenueFill {
    pub fill: Fill,
    /// A buy is `Long`.
    pub side: Side,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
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

impl History {
    /// Opposite fills from the entry onward close the position, oldest first, until its quantity is used up. What the
    /// owner trades by hand first undoes what they added by hand.
    pub fn outcome(&self, side: Side, qty: Qty) -> Outcome {
        let entered = self.fills.iter().filter(|fill| fill.origin == Origin::Entry).map(|entry| entry.fill.at).min();
        let mut later: Vec<_> =
            self.fills.iter().filter(|other| entered.is_some_and(|at| other.fill.at >= at)).collect();
        later.sort_by_key(|other| other.fill.at);
        let (mut remaining, mut added, mut value, mut fee) = (qty.get(), Decimal::ZERO, Decimal::ZERO, Money::ZERO);
        for VenueFill { fill, origin, side: direction } in later {
            let Origin::Other(reason) = *origin else { continue };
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
                let while_held = self.funding.iter().filter(|(at, _)| Some(*at) >= entered && *at <= fill.at);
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

    fn fill(second: i64, side: Side, origin: Origin, qty: &str, price: &str) -> VenueFill {
        let at = Timestamp::constant(second, 0);
        VenueFill {
            fill: Fill { at, price: price.parse().unwrap(), qty: qty.parse().unwrap(), fee: "1".parse().unwrap() },
            side,
            origin,
        }
    }

    #[test]
    fn only_our_share_of_what_came_after_the_entry_counts() {
        let (manual, stop) = (Origin::Other(ExitReason::Manual), Origin::Other(ExitReason::StopLoss));
        let funding = [5, 25, 45].map(|second| (Timestamp::constant(second, 0), "0.5".parse().unwrap())).into();
        let earlier = fill(5, Side::Short, manual, "9", "500");
        let mut history = History {
            fills: vec![
                fill(20, Side::Short, manual, "1", "110"),
                fill(10, Side::Long, Origin::Entry, "3", "100"),
                earlier,
            ],
            funding,
        };
        assert_eq!(
            history.outcome(Side::Long, "3".parse().unwrap()),
            Outcome::Open { remaining: "2".parse().unwrap() }
        );

        history.fills.push(fill(30, Side::Short, stop, "4", "95"));
        let Outcome::Closed(Exit { fill, reason, funding }) = history.outcome(Side::Long, "3".parse().unwrap()) else {
            panic!()
        };
        assert_eq!(
            (format!("{} {} {funding}", fill.price, fill.fee), reason),
            ("100 1.5 0.5".into(), ExitReason::StopLoss)
        );
    }
}
