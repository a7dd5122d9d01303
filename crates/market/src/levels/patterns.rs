//! What each pattern looks like in the latest bars. Each function is written for a long and mirrored by `side`.

use std::collections::VecDeque;

use jiff::Timestamp;
use lastword_gate::{names::Side, units::Price};

use super::{Shape, structure::Swing};
use crate::Bar;

/// An order block is looked for this far before the start of the leg.
const ORDER_BLOCK_LOOKBACK_BARS: usize = 10;

/// The swing low that the latest bar confirms. Of equal lows in a row, the first counts.
pub(super) fn swing(bars: &VecDeque<Bar>, reach: usize, side: Side) -> Option<Swing> {
    let middle = bars.len().checked_sub(reach + 1)?;
    let first = middle.checked_sub(reach)?;
    let candle = &bars[middle].candle;
    let extreme = candle.worst(side);
    let is_swing = bars.range(first..middle).rev().all(|bar| side.is_behind(extreme, bar.candle.worst(side)))
        && bars.range(middle + 1..).all(|bar| !side.is_behind(bar.candle.worst(side), extreme));
    is_swing.then(|| Swing { candle: *candle, needs_from: bars[first].needs_from })
}

pub(super) struct Gap {
    /// The open of the middle bar.
    pub formed_at: Timestamp,
    pub zone: Shape,
    pub needs_from: Timestamp,
}

/// The gap that the latest three bars leave. Missing data is not a gap in price.
pub(super) fn fair_value_gap(bars: &VecDeque<Bar>, side: Side) -> Option<Gap> {
    let start = bars.len().checked_sub(3)?;
    let first = &bars[start];
    let middle = &bars[start + 1];
    let last = &bars[start + 2];
    let from = first.candle.best(side);
    let to = last.candle.worst(side);
    let is_gap = side.is_ahead(to, from)
        && !(first.partial || middle.partial || last.partial)
        && first.close_time == middle.candle.open_time
        && middle.close_time == last.candle.open_time;
    is_gap.then(|| Gap {
        formed_at: middle.candle.open_time,
        zone: Shape::Zone { bottom: from.min(to), top: from.max(to) },
        needs_from: first.needs_from,
    })
}

/// Where the move that the latest bar completes began.
pub(super) struct Leg {
    pub origin: Price,
    /// Its index in the bars.
    pub order_block: Option<usize>,
}

/// The leg up through the swing high made at `swing_time`: from the lowest low since then.
pub(super) fn breaking_leg(bars: &VecDeque<Bar>, swing_time: Timestamp, side: Side) -> Option<Leg> {
    let since_swing = bars.iter().enumerate().rev().take_while(|(_, bar)| bar.candle.open_time > swing_time);
    let (start, origin) = since_swing
        .map(|(index, bar)| (index, bar.candle.worst(side)))
        .reduce(|lowest, other| if side.is_behind(other.1, lowest.1) { other } else { lowest })?;
    let before_the_break = 0..(start + 1).min(bars.len() - 1);
    let order_block = before_the_break
        .rev()
        .take(ORDER_BLOCK_LOOKBACK_BARS)
        .find(|index| side.is_behind(bars[*index].candle.close, bars[*index].candle.open));
    Some(Leg { origin, order_block })
}
