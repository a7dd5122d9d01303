//! Feeds each base candle to every timeframe, in the order that things happened.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use super::{Chart, Level, LevelEvent, LevelSettings, LevelType, live::Log};
use crate::{Bar, Calendar, Candle, CandleError, Memory, Rollup, Session, Timeframe, signal::Snapshot};

const SESSION_RANGE: [LevelType; 2] = [LevelType::SessionLow, LevelType::SessionHigh];

#[derive(Debug, Clone)]
pub struct Detector {
    base: Chart,
    higher: Vec<(Rollup, Chart)>,
    sessions: Vec<(Rollup, Session)>,
    memory: Memory,
    horizon: Timestamp,
    events: Vec<LevelEvent>,
    /// Of the latest candle, once one has been asked for.
    snapshot: OnceLock<Arc<Snapshot>>,
}

impl Detector {
    pub fn new(base: Timeframe, calendar: Calendar, settings: LevelSettings) -> Detector {
        let higher = Timeframe::HIGHER.into_iter().filter(|timeframe| *timeframe > base);
        // Sessions open and close on the hour, which longer candles straddle.
        let sessions = Session::ALL.into_iter().filter(|_| base <= Timeframe::H1);
        Detector {
            base: Chart::new(base, settings),
            higher: higher
                .map(|timeframe| (Rollup::new(timeframe, calendar), Chart::new(timeframe, settings)))
                .collect(),
            sessions: sessions.map(|session| (Rollup::of_session(session), session)).collect(),
            memory: settings.memory,
            horizon: Timestamp::MIN,
            events: Vec::new(),
            snapshot: OnceLock::new(),
        }
    }

    /// Takes the next closed candle, and returns what it revealed.
    pub fn push(&mut self, candle: &Candle) -> Result<&[LevelEvent], CandleError> {
        if self.base.bars().back().is_some_and(|previous| candle.open_time < previous.close_time) {
            return Err(CandleError::OutOfOrder(candle.open_time));
        }
        let close_time = candle.close_time(self.base.timeframe());
        self.snapshot.take();
        let mut events = std::mem::take(&mut self.events);
        events.clear();
        let log = &mut Log { events: &mut events, now: close_time };

        self.horizon = self.memory.horizon(close_time);
        self.base.forget_before(self.horizon, log);
        for (_, chart) in &mut self.higher {
            chart.forget_before(self.horizon, log);
        }
        self.close_longer_bars(|rollup| rollup.close_before(candle), log);
        self.base.on_base_candle(candle, log);
        for (_, chart) in &mut self.higher {
            chart.on_base_candle(candle, log);
        }
        self.base.on_bar(Bar { candle: *candle, close_time, needs_from: candle.open_time, partial: false }, log);
        self.close_longer_bars(|rollup| rollup.add(candle, close_time), log);

        self.events = events;
        Ok(&self.events)
    }

    fn close_longer_bars(&mut self, closed: impl Fn(&mut Rollup) -> Option<Bar>, log: &mut Log) {
        for (rollup, chart) in &mut self.higher {
            if let Some(bar) = closed(rollup) {
                chart.on_bar(bar, log);
            }
        }
        for (rollup, session) in &mut self.sessions {
            if let Some(bar) = closed(rollup) {
                self.base.replace_range(SESSION_RANGE, Some(*session), &bar, log);
            }
        }
    }

    /// What the latest candle revealed.
    pub fn events(&self) -> &[LevelEvent] {
        &self.events
    }

    /// Every signal of one candle shares it.
    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.get_or_init(|| Snapshot::of(self).into()).clone()
    }

    /// Whatever needs an earlier candle than this has been forgotten.
    pub(crate) fn horizon(&self) -> Timestamp {
        self.horizon
    }

    pub fn base(&self) -> &Chart {
        &self.base
    }

    /// Shortest timeframe first.
    pub fn charts(&self) -> impl Iterator<Item = &Chart> {
        std::iter::once(&self.base).chain(self.higher.iter().map(|(_, chart)| chart))
    }

    pub fn chart(&self, timeframe: Timeframe) -> Option<&Chart> {
        self.charts().find(|chart| chart.timeframe() == timeframe)
    }

    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        self.charts().flat_map(Chart::levels)
    }
}
