//! One timeframe's latest swing low and high, and the trend that closes through them make.

use jiff::Timestamp;
use lastword_gate::{names::Side, units::Price};

use crate::Candle;

#[derive(Debug, Clone, Copy)]
pub(super) struct Swing {
    pub candle: Candle,
    pub needs_from: Timestamp,
}

/// The direction of the last break.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Trend {
    pub side: Side,
    pub needs_from: Timestamp,
}

/// A close through the latest swing.
pub(super) struct Break {
    pub swing: Swing,
    pub trend_before: Option<Trend>,
}

#[derive(Debug, Clone, Copy)]
struct LatestSwing {
    swing: Swing,
    is_broken: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Structure {
    /// The low, and the high.
    latest: [Option<LatestSwing>; 2],
    trend: Option<Trend>,
}

impl Structure {
    pub fn trend(&self) -> Option<Trend> {
        self.trend
    }

    /// A run that began by then knows both latest swings, and so sees every break from now on.
    pub fn needs_from(&self) -> Option<Timestamp> {
        let [Some(low), Some(high)] = &self.latest else { return None };
        Some(low.swing.needs_from.min(high.swing.needs_from))
    }

    pub fn add_swing(&mut self, backs: Side, swing: Swing) {
        self.latest[backs.pick(0, 1)] = Some(LatestSwing { swing, is_broken: false });
    }

    /// Breaks the swing ahead of `side`, if `close` is through it.
    pub fn try_break(&mut self, side: Side, close: Price) -> Option<Break> {
        let ahead = self.latest[side.pick(1, 0)].as_mut()?;
        if ahead.is_broken || !side.is_ahead(close, ahead.swing.candle.best(side)) {
            return None;
        }
        ahead.is_broken = true;
        let broken = Break { swing: ahead.swing, trend_before: self.trend };
        // With the other swing unknown, a break of it would go unseen, and so there is no trend to rely on.
        self.trend = self.needs_from().map(|needs_from| Trend { side, needs_from });
        Some(broken)
    }

    #[inline]
    pub fn forget_before(&mut self, horizon: Timestamp) {
        self.trend.take_if(|trend| trend.needs_from < horizon);
        for latest in &mut self.latest {
            latest.take_if(|latest| latest.swing.needs_from < horizon);
        }
    }
}
