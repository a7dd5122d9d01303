//! Level detection. A level is never edited: a sweep, mitigation or invalidation is a new event.

mod atr;
mod chart;
mod detector;
mod level;
mod live;
mod patterns;
mod structure;

use lastword_gate::{number::Within, units::Ratio};
use rust_decimal::dec;
use serde::Deserialize;

use crate::Memory;

pub(crate) use atr::Atr;
pub use chart::{Chart, WINDOW_BARS};
pub use detector::Detector;
pub use level::{Change, Level, LevelEvent, LevelId, LevelType, Shape};
pub(crate) use structure::Trend;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LevelSettings {
    /// A swing is the extreme of this many bars on either side.
    pub swing_bars: Within<1, 20>,
    pub atr_bars: Within<1, 100>,
    /// Swings this many ATRs apart, or closer, are equal.
    pub equal_within_atr: Ratio,
    /// A level that nothing has touched expires after this many bars of its own timeframe.
    pub lifetime_bars: Within<10, 5000>,
    /// Comes from `service.warm_up_days`.
    #[serde(skip)]
    pub memory: Memory,
}

impl Default for LevelSettings {
    fn default() -> Self {
        LevelSettings {
            swing_bars: Within::of::<3>(),
            atr_bars: Within::of::<14>(),
            equal_within_atr: Ratio::clamped(dec!(0.1)),
            lifetime_bars: Within::of::<500>(),
            memory: Memory::default(),
        }
    }
}
