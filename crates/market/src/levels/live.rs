//! The levels that are still alive on one timeframe, ordered so that a candle looks only at the nearest.

use jiff::Timestamp;
use lastword_gate::{names::Side, units::Price};

use super::{Change, Level, LevelEvent};

/// Collects the events that one candle reveals.
pub(super) struct Log<'a> {
    pub events: &'a mut Vec<LevelEvent>,
    pub now: Timestamp,
}

impl Log<'_> {
    fn record(&mut self, change: Change, level: Level) {
        self.events.push(LevelEvent { change, level, known_at: self.now });
    }
}

#[derive(Debug, Clone, Copy)]
struct Rung {
    trigger: Price,
    expires_at_bar: u64,
    level: Level,
}

/// Levels that back one side, with the one that price would reach first at the end.
#[derive(Debug, Clone)]
struct Ladder {
    side: Side,
    rungs: Vec<Rung>,
}

impl Ladder {
    fn insert(&mut self, rung: Rung) {
        let at = self.rungs.partition_point(|other| !self.side.is_ahead(other.trigger, rung.trigger));
        self.rungs.insert(at, rung);
    }

    fn pop_passed_by(&mut self, price: Price) -> Option<Rung> {
        self.rungs.pop_if(|rung| self.side.is_behind(price, rung.trigger))
    }
}

/// Each level waits on exactly one ladder: for a wick through it, or for a close through it.
#[derive(Debug, Clone)]
pub(super) struct LiveLevels {
    awaiting_wick: [Ladder; 2],
    awaiting_close: [Ladder; 2],
    bars_seen: u64,
    lifetime_bars: u64,
    /// No level expires before this bar, so most bars skip the search.
    next_expiry: u64,
    /// No level needs an earlier candle than this, so most candles skip the search for what to forget.
    earliest_needed: Timestamp,
}

impl LiveLevels {
    pub fn new(lifetime_bars: u32) -> LiveLevels {
        let ladders = || Side::BOTH.map(|side| Ladder { side, rungs: Vec::new() });
        let lifetime_bars = lifetime_bars.into();
        LiveLevels {
            awaiting_wick: ladders(),
            awaiting_close: ladders(),
            bars_seen: 0,
            lifetime_bars,
            next_expiry: 0,
            earliest_needed: Timestamp::MAX,
        }
    }

    pub fn add(&mut self, level: Level, log: &mut Log) {
        let ladders = if level.id.level_type.is_break() { &mut self.awaiting_close } else { &mut self.awaiting_wick };
        let expires_at_bar = self.bars_seen + self.lifetime_bars;
        ladders[level.id.backs.pick(0, 1)].insert(Rung { trigger: level.near_edge(), expires_at_bar, level });
        self.earliest_needed = self.earliest_needed.min(level.needs_from);
        log.record(Change::Formed, level);
    }

    /// Every base candle comes here, so a sweep is known when it happens and not when the longer bar closes.
    pub fn on_range(&mut self, low: Price, high: Price, log: &mut Log) {
        for (wick, close) in self.awaiting_wick.iter_mut().zip(&mut self.awaiting_close) {
            while let Some(rung) = wick.pop_passed_by(wick.side.pick(low, high)) {
                if rung.level.id.level_type.is_zone() {
                    close.insert(Rung { trigger: rung.level.far_edge(), ..rung });
                    log.record(Change::Mitigated, rung.level);
                } else {
                    log.record(Change::Swept, rung.level);
                }
            }
        }
    }

    pub fn on_close(&mut self, close: Price, log: &mut Log) {
        for ladder in &mut self.awaiting_close {
            while let Some(rung) = ladder.pop_passed_by(close) {
                log.record(Change::Invalidated, rung.level);
            }
        }
        self.bars_seen += 1;
        if self.bars_seen >= self.next_expiry {
            let now = self.bars_seen;
            self.expire_rungs(|rung| rung.expires_at_bar <= now, log);
            self.next_expiry = self.rungs().map(|rung| rung.expires_at_bar).fold(now + self.lifetime_bars, u64::min);
        }
    }

    #[inline]
    pub fn forget_before(&mut self, horizon: Timestamp, log: &mut Log) {
        if self.earliest_needed < horizon {
            self.expire(|level| level.needs_from < horizon, log);
            self.earliest_needed = self.iter().map(|level| level.needs_from).min().unwrap_or(Timestamp::MAX);
        }
    }

    pub fn expire(&mut self, is_replaced: impl Fn(&Level) -> bool, log: &mut Log) {
        self.expire_rungs(|rung| is_replaced(&rung.level), log);
    }

    fn expire_rungs(&mut self, is_over: impl Fn(&Rung) -> bool, log: &mut Log) {
        for ladder in self.awaiting_wick.iter_mut().chain(&mut self.awaiting_close) {
            for rung in ladder.rungs.extract_if(.., |rung| is_over(rung)) {
                log.record(Change::Expired, rung.level);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Level> {
        self.rungs().map(|rung| &rung.level)
    }

    /// The levels behind `side` that price has not yet traded into, nearest first.
    pub fn untouched(&self, side: Side) -> impl Iterator<Item = &Level> {
        self.awaiting_wick[side.pick(0, 1)].rungs.iter().rev().map(|rung| &rung.level)
    }

    fn rungs(&self) -> impl Iterator<Item = &Rung> {
        self.awaiting_wick.iter().chain(&self.awaiting_close).flat_map(|ladder| &ladder.rungs)
    }
}
