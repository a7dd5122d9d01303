//! One timeframe: a window of its bars, its trend and its live levels.

use std::collections::VecDeque;

use jiff::Timestamp;
use lastword_gate::{
    names::Side,
    units::{Distance, Price},
};
use rust_decimal::Decimal;

use super::{
    Level, LevelId, LevelSettings, LevelType, Shape,
    live::{LiveLevels, Log},
    patterns,
};
use crate::{Bar, Candle, Session, Timeframe};

pub const WINDOW_BARS: usize = 200;

#[derive(Debug, Clone)]
pub struct Chart {
    timeframe: Timeframe,
    settings: LevelSettings,
    bars: VecDeque<Bar>,
    true_ranges: VecDeque<Decimal>,
    trend: Option<Side>,
    /// The latest swing low and swing high, until a close breaks them.
    unbroken_swings: [Option<Candle>; 2],
    /// Two breaks can start from the same candle, which is one order block.
    latest_order_blocks: [Timestamp; 2],
    live: LiveLevels,
}

impl Chart {
    pub(super) fn new(timeframe: Timeframe, settings: LevelSettings) -> Chart {
        Chart {
            timeframe,
            settings,
            bars: VecDeque::with_capacity(WINDOW_BARS),
            true_ranges: VecDeque::new(),
            trend: None,
            unbroken_swings: [None; 2],
            latest_order_blocks: [Timestamp::MIN; 2],
            live: LiveLevels::new(settings.lifetime_bars.get()),
        }
    }

    pub fn timeframe(&self) -> Timeframe {
        self.timeframe
    }

    /// The latest bars, oldest first.
    pub fn bars(&self) -> &VecDeque<Bar> {
        &self.bars
    }

    /// The direction of the last break of structure.
    pub fn trend(&self) -> Option<Side> {
        self.trend
    }

    /// A plain mean, not Wilder's, so that it does not depend on where the history starts.
    pub fn atr(&self) -> Distance {
        let total: Decimal = self.true_ranges.iter().sum();
        Distance::clamped(total.checked_div(self.true_ranges.len().into()).unwrap_or_default())
    }

    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        self.live.iter()
    }

    /// The levels behind `side` that price has not yet traded into, nearest first.
    pub fn untouched(&self, side: Side) -> impl Iterator<Item = &Level> {
        self.live.untouched(side)
    }

    pub(super) fn on_base_candle(&mut self, candle: &Candle, log: &mut Log) {
        self.live.on_range(candle.low, candle.high, log);
    }

    pub(super) fn on_bar(&mut self, bar: Bar, log: &mut Log) {
        self.remember(bar);
        self.live.on_close(bar.candle.close, log);
        for side in Side::BOTH {
            self.find_break(side, &bar.candle, log);
            self.find_swing(side, log);
            if let Some((formed_at, shape)) = patterns::fair_value_gap(&self.bars, side) {
                self.add(LevelType::Fvg, side, formed_at, shape, log);
            }
        }
        if self.timeframe == Timeframe::D1 {
            self.replace_range([LevelType::Pdl, LevelType::Pdh], None, &bar.candle, log);
        }
    }

    /// The low and high of a day or a session take the place of the previous one's.
    pub(super) fn replace_range(
        &mut self,
        types: [LevelType; 2],
        session: Option<Session>,
        range: &Candle,
        log: &mut Log,
    ) {
        self.live.expire(|level| types.contains(&level.id.level_type) && level.session == session, log);
        for (level_type, backs) in types.into_iter().zip(Side::BOTH) {
            let id = LevelId { level_type, timeframe: self.timeframe, backs, formed_at: range.open_time };
            self.live.add(Level { id, shape: line(range.worst(backs)), known_at: log.now, session }, log);
        }
    }

    fn remember(&mut self, bar: Bar) {
        let Candle { high, low, open, .. } = bar.candle;
        let previous_close = self.bars.back().map_or(open, |previous| previous.candle.close);
        let true_range = high.max(previous_close).get() - low.min(previous_close).get();
        push_bounded(&mut self.true_ranges, true_range, self.settings.atr_bars.count());
        push_bounded(&mut self.bars, bar, WINDOW_BARS);
    }

    fn find_break(&mut self, side: Side, candle: &Candle, log: &mut Log) {
        let ahead = &mut self.unbroken_swings[side.pick(1, 0)];
        let Some(swing) = ahead.take_if(|swing| side.is_ahead(candle.close, swing.best(side))) else { return };
        let is_reversal = self.trend.replace(side) == Some(side.opposite());
        let level_type = if is_reversal { LevelType::Choch } else { LevelType::Bos };
        self.add(level_type, side, candle.open_time, line(swing.best(side)), log);

        let Some(leg) = patterns::breaking_leg(&self.bars, swing.open_time, side) else { return };
        if is_reversal {
            self.add(LevelType::ChochOrigin, side, candle.open_time, line(leg.origin), log);
        }
        let latest = &mut self.latest_order_blocks[side.pick(0, 1)];
        let is_usable = |block: &Candle| block.open_time > *latest && side.is_ahead(candle.close, block.worst(side));
        if let Some(block) = leg.order_block.filter(is_usable) {
            *latest = block.open_time;
            let zone = Shape::Zone { bottom: block.low, top: block.high };
            self.add(LevelType::OrderBlock, side, block.open_time, zone, log);
        }
    }

    fn find_swing(&mut self, side: Side, log: &mut Log) {
        let Some(swing) = patterns::swing(&self.bars, self.settings.swing_bars.count(), side) else { return };
        let (price, formed_at) = (swing.worst(side), swing.open_time);
        let equal = self.equal_swing(side, price);
        self.unbroken_swings[side.pick(0, 1)] = Some(swing);
        self.add(LevelType::Swing, side, formed_at, line(price), log);
        if Timeframe::HIGHER.contains(&self.timeframe) {
            self.add(LevelType::LiquidityPool, side, formed_at, line(price), log);
        }
        if let Some(outer) = equal {
            let level_type = side.pick(LevelType::Eql, LevelType::Eqh);
            self.live.expire(|level| level.id.level_type == level_type && level.shape == line(outer), log);
            self.add(level_type, side, formed_at, line(outer), log);
        }
    }

    /// The outermost unswept swing that counts as equal to `price`. Stops rest beyond that one.
    fn equal_swing(&self, side: Side, price: Price) -> Option<Price> {
        let tolerance = self.atr().times(self.settings.equal_within_atr);
        let swings = self.live.untouched(side).filter(|level| level.id.level_type == LevelType::Swing);
        swings.map(Level::near_edge).take_while(|other| other.distance_to(price) <= tolerance).last()
    }

    fn add(&mut self, level_type: LevelType, backs: Side, formed_at: Timestamp, shape: Shape, log: &mut Log) {
        let id = LevelId { level_type, timeframe: self.timeframe, backs, formed_at };
        self.live.add(Level { id, shape, known_at: log.now, session: None }, log);
    }
}

fn line(price: Price) -> Shape {
    Shape::Line { price }
}

fn push_bounded<T>(window: &mut VecDeque<T>, item: T, limit: usize) {
    if window.len() >= limit {
        window.pop_front();
    }
    window.push_back(item);
}
