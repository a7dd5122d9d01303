//! The average true range. A plain mean, not Wilder's, so that it has a last day on which old bars count.

use std::collections::VecDeque;

use jiff::Timestamp;
use lastword_gate::units::Distance;
use rust_decimal::Decimal;

use crate::Bar;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Atr {
    pub value: Distance,
    pub needs_from: Timestamp,
}

#[derive(Debug, Clone, Copy)]
struct TrueRange {
    range: Decimal,
    needs_from: Timestamp,
}

/// The latest true ranges, oldest first.
#[derive(Debug, Clone)]
pub(super) struct TrueRanges {
    ranges: VecDeque<TrueRange>,
    length: usize,
}

impl TrueRanges {
    pub fn new(length: usize) -> TrueRanges {
        TrueRanges { ranges: VecDeque::with_capacity(length), length }
    }

    pub fn push(&mut self, previous: &Bar, bar: &Bar) {
        if self.ranges.len() >= self.length {
            self.ranges.pop_front();
        }
        let close = previous.candle.close;
        let range = bar.candle.high.max(close).get() - bar.candle.low.min(close).get();
        self.ranges.push_back(TrueRange { range, needs_from: previous.needs_from });
    }

    /// The mean of those that need nothing from before `earliest`. It is zero if there are none.
    pub fn mean_since(&self, earliest: Timestamp) -> Atr {
        let too_old = self.ranges.partition_point(|range| range.needs_from < earliest);
        let count = self.ranges.len() - too_old;
        let total: Decimal = self.ranges.range(too_old..).map(|counted| counted.range).sum();
        // Short of its full length, any bar back to `earliest` would have changed it.
        let oldest = self.ranges.front().filter(|_| count == self.length);
        Atr {
            value: Distance::clamped(total.checked_div(count.into()).unwrap_or_default()),
            needs_from: oldest.map_or(earliest, |oldest| oldest.needs_from),
        }
    }
}
