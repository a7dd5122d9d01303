//! How far back the market is remembered. It is what makes a setup the same wherever the history began.
//!
//! Each bar, level, trend and POI carries `needs_from`: the open of the earliest candle that could change it. Two rules
//! hold for all of them.
//!
//! 1. A run that has every candle from `needs_from` on finds it exactly as a longer run does. Where that cannot be
//!    promised, as for a break before any trend is known, nothing is found.
//! 2. It is forgotten once `needs_from` falls behind the horizon.
//!
//! So two runs that both reach back to the horizon remember the same things.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::number::Within;

/// The length of history that a setup may depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Memory {
    pub days: Within<1, 1000>,
}

impl Default for Memory {
    fn default() -> Memory {
        Memory { days: Within::of::<90>() }
    }
}

impl Memory {
    #[inline]
    pub fn duration(self) -> SignedDuration {
        SignedDuration::from_hours(24 * i64::from(self.days.get()))
    }

    /// Whatever needs a candle that opened before this is forgotten at `now`.
    #[inline]
    pub fn horizon(self, now: Timestamp) -> Timestamp {
        now - self.duration()
    }

    /// How far a search through everything recent may look back. What it finds then has the other half to live in.
    pub(crate) fn halfway(self, now: Timestamp) -> Timestamp {
        now - self.duration() / 2
    }
}
