//! One timeframe: a window of its bars, its trend and its live levels.

use std::collections::VecDeque;

use jiff::Timestamp;
use lastword_gate::{
    names::Side,
    units::{Distance, Price},
};
use rust_decimal::Decimal;

use super::{
    Atr, Level, LevelId, LevelSettings, LevelType, Shape, Trend,
    atr::TrueRanges,
    live::{LiveLevels, Log},
    patterns,
    structure::{Break, Structure},
};
use crate::{Bar, Candle, Session, Timeframe};

pub const WINDOW_BARS: usize = 200;

#[derive(Debug, Clone)]
pub struct Chart {
    timeframe: Timeframe,
    settings: LevelSettings,
    /// As of the latest base candle.
    horizon: Timestamp,
    bars: VecDeque<Bar>,
    /// For each of `bars`, what a run needs in order to see every break from that bar on.
    breaks_need_from: VecDeque<Option<Timestamp>>,
    true_ranges: TrueRanges,
    structure: Structure,
    /// Two breaks can start from the same candle, which is one order block.
    latest_order_blocks: [Timestamp; 2],
    live: LiveLevels,
}

/// What a pattern says of the level that it makes.
#[derive(Clone, Copy)]
struct Found {
    backs: Side,
    formed_at: Timestamp,
    shape: Shape,
    needs_from: Timestamp,
}

impl Chart {
    pub(super) fn new(timeframe: Timeframe, settings: LevelSettings) -> Chart {
        Chart {
            timeframe,
            settings,
            horizon: Timestamp::MIN,
            bars: VecDeque::with_capacity(WINDOW_BARS),
            breaks_need_from: VecDeque::with_capacity(WINDOW_BARS),
            true_ranges: TrueRanges::new(settings.atr_bars.count()),
            structure: Structure::default(),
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
        self.known_trend().map(|trend| trend.side)
    }

    pub(crate) fn known_trend(&self) -> Option<Trend> {
        self.structure.trend()
    }

    /// For use at once.
    pub fn atr(&self) -> Distance {
        self.true_ranges.mean_since(self.horizon).value
    }

    /// For a judgement at `now` that will be remembered, and so has to say what it depends on.
    pub(crate) fn lasting_atr(&self, now: Timestamp) -> Atr {
        self.true_ranges.mean_since(self.settings.memory.halfway(now))
    }

    /// From low to high, over as many bars as the ATR. It is zero before the first bar.
    pub fn mean_range(&self) -> Distance {
        let latest = self.bars.iter().rev().take(self.settings.atr_bars.count());
        let count = latest.len();
        let total: Decimal = latest.map(|bar| bar.candle.high.get() - bar.candle.low.get()).sum();
        Distance::clamped(total.checked_div(count.into()).unwrap_or_default())
    }

    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        self.live.iter()
    }

    /// The levels behind `side` that price has not yet traded into, nearest first.
    pub fn untouched(&self, side: Side) -> impl Iterator<Item = &Level> {
        self.live.untouched(side)
    }

    /// Call first for each base candle.
    #[inline]
    pub(super) fn forget_before(&mut self, horizon: Timestamp, log: &mut Log) {
        self.horizon = horizon;
        while self.bars.front().is_some_and(|oldest| oldest.needs_from < horizon) {
            self.drop_oldest_bar();
        }
        self.structure.forget_before(horizon);
        self.live.forget_before(horizon, log);
    }

    pub(super) fn on_base_candle(&mut self, candle: &Candle, log: &mut Log) {
        self.live.on_range(candle.low, candle.high, log);
    }

    pub(super) fn on_bar(&mut self, bar: Bar, log: &mut Log) {
        if bar.needs_from < self.horizon {
            return;
        }
        self.remember(bar);
        self.live.on_close(bar.candle.close, log);
        for side in Side::BOTH {
            self.find_break(side, &bar.candle, log);
            self.find_swing(side, log);
            if let Some(gap) = patterns::fair_value_gap(&self.bars, side) {
                let found =
                    Found { backs: side, formed_at: gap.formed_at, shape: gap.zone, needs_from: gap.needs_from };
                self.add(LevelType::Fvg, found, log);
            }
        }
        if self.timeframe == Timeframe::D1 {
            self.replace_range([LevelType::Pdl, LevelType::Pdh], None, &bar, log);
        }
    }

    /// The low and high of a day or a session take the place of the previous one's.
    pub(super) fn replace_range(
        &mut self,
        types: [LevelType; 2],
        session: Option<Session>,
        range: &Bar,
        log: &mut Log,
    ) {
        if range.needs_from < self.horizon {
            return;
        }
        self.live.expire(|level| types.contains(&level.id.level_type) && level.session == session, log);
        for (level_type, backs) in types.into_iter().zip(Side::BOTH) {
            let id = LevelId { level_type, timeframe: self.timeframe, backs, formed_at: range.candle.open_time };
            let shape = line(range.candle.worst(backs));
            self.live.add(Level { id, shape, known_at: log.now, needs_from: range.needs_from, session }, log);
        }
    }

    fn remember(&mut self, bar: Bar) {
        if let Some(previous) = self.bars.back() {
            self.true_ranges.push(previous, &bar);
        }
        if self.bars.len() >= WINDOW_BARS {
            self.drop_oldest_bar();
        }
        self.bars.push_back(bar);
        self.breaks_need_from.push_back(self.structure.needs_from());
    }

    fn drop_oldest_bar(&mut self) {
        self.bars.pop_front();
        self.breaks_need_from.pop_front();
    }

    fn find_break(&mut self, side: Side, candle: &Candle, log: &mut Log) {
        let Some(Break { swing, trend_before }) = self.structure.try_break(side, candle.close) else { return };
        let leg = patterns::breaking_leg(&self.bars, swing.candle.open_time, side);
        // With no trend to go with or against, it is neither kind of break.
        if let Some(trend) = trend_before {
            let shape = line(swing.candle.best(side));
            let found = Found { backs: side, formed_at: candle.open_time, shape, needs_from: trend.needs_from };
            let is_reversal = trend.side != side;
            self.add(if is_reversal { LevelType::Choch } else { LevelType::Bos }, found, log);
            if is_reversal && let Some(leg) = &leg {
                self.add(LevelType::ChochOrigin, Found { shape: line(leg.origin), ..found }, log);
            }
        }
        if let Some(index) = leg.and_then(|leg| leg.order_block) {
            self.add_order_block(side, index, candle.close, log);
        }
    }

    fn add_order_block(&mut self, side: Side, index: usize, breaking_close: Price, log: &mut Log) {
        let block = self.bars[index].candle;
        let latest = &mut self.latest_order_blocks[side.pick(0, 1)];
        if block.open_time <= *latest || !side.is_ahead(breaking_close, block.worst(side)) {
            return;
        }
        *latest = block.open_time;
        // Only a run that saw every break since this bar can tell that none of them claimed it.
        if let Some(needs_from) = self.breaks_need_from[index].filter(|needs_from| *needs_from >= self.horizon) {
            let shape = Shape::Zone { bottom: block.low, top: block.high };
            self.add(LevelType::OrderBlock, Found { backs: side, formed_at: block.open_time, shape, needs_from }, log);
        }
    }

    fn find_swing(&mut self, side: Side, log: &mut Log) {
        let Some(swing) = patterns::swing(&self.bars, self.settings.swing_bars.count(), side) else { return };
        let price = swing.candle.worst(side);
        let found =
            Found { backs: side, formed_at: swing.candle.open_time, shape: line(price), needs_from: swing.needs_from };
        let searched_from = self.settings.memory.halfway(log.now);
        let equal = self.equal_swing(side, price, searched_from);
        self.structure.add_swing(side, swing);
        self.add(LevelType::Swing, found, log);
        if Timeframe::HIGHER.contains(&self.timeframe) {
            self.add(LevelType::LiquidityPool, found, log);
        }
        if let Some(outer) = equal {
            let level_type = side.pick(LevelType::Eql, LevelType::Eqh);
            let needs_from = searched_from.min(swing.needs_from);
            self.live.expire(|level| level.id.level_type == level_type && level.shape == line(outer), log);
            self.add(level_type, Found { shape: line(outer), needs_from, ..found }, log);
        }
    }

    /// The outermost unswept swing since `earliest` that counts as equal to `price`. Stops rest beyond that one.
    fn equal_swing(&self, side: Side, price: Price, earliest: Timestamp) -> Option<Price> {
        let is_candidate = |level: &&Level| level.id.level_type == LevelType::Swing && level.needs_from >= earliest;
        let tolerance = self.true_ranges.mean_since(earliest).value.times(self.settings.equal_within_atr);
        let swings = self.live.untouched(side).filter(is_candidate);
        swings.map(Level::near_edge).take_while(|other| other.distance_to(price) <= tolerance).last()
    }

    fn add(&mut self, level_type: LevelType, found: Found, log: &mut Log) {
        let Found { backs, formed_at, shape, needs_from } = found;
        let id = LevelId { level_type, timeframe: self.timeframe, backs, formed_at };
        self.live.add(Level { id, shape, known_at: log.now, needs_from, session: None }, log);
    }
}

fn line(price: Price) -> Shape {
    Shape::Line { price }
}
