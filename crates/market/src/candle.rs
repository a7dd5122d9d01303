//! A closed candle, and what makes one impossible.

use jiff::Timestamp;
use lastword_gate::{
    names::Side,
    units::{Price, Qty},
};
use serde::Serialize;

use crate::Timeframe;

/// Keeps all date arithmetic far from overflow: 1970 to 2200.
const VALID_SECONDS: std::ops::Range<i64> = 0..7_258_118_400;

/// A closed candle. Only [`Candle::new`] makes one from outside this crate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Candle {
    pub open_time: Timestamp,
    pub open: Price,
    pub high: Price,
    pub low: Price,
    pub close: Price,
    /// `None` when the source has no volume.
    pub volume: Option<Qty>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CandleError {
    #[error("the high {high} is below the low {low}")]
    HighBelowLow { high: Price, low: Price },
    #[error("the {name} {price} is outside the candle's range, {low} to {high}")]
    OutsideRange { name: &'static str, price: Price, low: Price, high: Price },
    #[error("the time {0} is not between the years 1970 and 2200")]
    Time(Timestamp),
    #[error("the candle at {0} opens before the previous one closed")]
    OutOfOrder(Timestamp),
}

impl Candle {
    pub fn new(
        open_time: Timestamp,
        [open, high, low, close]: [Price; 4],
        volume: Option<Qty>,
    ) -> Result<Self, CandleError> {
        if !VALID_SECONDS.contains(&open_time.as_second()) {
            return Err(CandleError::Time(open_time));
        }
        if high < low {
            return Err(CandleError::HighBelowLow { high, low });
        }
        match [("open", open), ("close", close)].into_iter().find(|(_, price)| *price < low || *price > high) {
            Some((name, price)) => Err(CandleError::OutsideRange { name, price, low, high }),
            None => Ok(Candle { open_time, open, high, low, close, volume }),
        }
    }

    #[inline]
    pub fn close_time(&self, timeframe: Timeframe) -> Timestamp {
        self.open_time + timeframe.duration()
    }

    /// Takes in a later candle of the same period.
    #[inline]
    pub fn extend(&mut self, later: &Candle) {
        self.high = self.high.max(later.high);
        self.low = self.low.min(later.low);
        self.close = later.close;
        self.volume = self.volume.zip(later.volume).map(|(a, b)| Qty::clamped(a.get() + b.get()));
    }

    pub fn only_its_close(&self) -> Candle {
        Candle { open: self.close, high: self.close, low: self.close, ..*self }
    }

    /// The extreme that hurts `side`: the low for a long.
    #[inline]
    pub fn worst(&self, side: Side) -> Price {
        side.pick(self.low, self.high)
    }

    #[inline]
    pub fn best(&self, side: Side) -> Price {
        self.worst(side.opposite())
    }
}

/// A candle of any timeframe, with what is known of how complete it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Bar {
    #[serde(flatten)]
    pub candle: Candle,
    #[serde(skip)]
    pub close_time: Timestamp,
    /// A run has this bar only if it began by then. See [`Memory`](crate::Memory).
    #[serde(skip)]
    pub needs_from: Timestamp,
    /// Part of its period had no candles, so its true extremes may lie farther out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}
