//! Builds longer bars, and session ranges, from base candles.

use std::ops::Range;

use jiff::Timestamp;

use crate::{Bar, Calendar, Candle, Session, Timeframe};

/// A period with no candles gives no bar. Nor does the period that the data begins inside: its extremes would depend
/// on where the history happens to start.
#[derive(Debug, Clone)]
pub struct Rollup {
    schedule: Schedule,
    period: Range<Timestamp>,
    forming: Option<Bar>,
    /// The open of the last candle at or before the start of the period, which shows that none of it was missed.
    needs_from: Timestamp,
    latest_open: Timestamp,
}

#[derive(Debug, Clone, Copy)]
enum Schedule {
    Every(Timeframe, Calendar),
    Daily(Session),
}

impl Rollup {
    pub fn new(timeframe: Timeframe, calendar: Calendar) -> Rollup {
        Rollup::on(Schedule::Every(timeframe, calendar))
    }

    pub fn of_session(session: Session) -> Rollup {
        Rollup::on(Schedule::Daily(session))
    }

    fn on(schedule: Schedule) -> Rollup {
        Rollup {
            schedule,
            period: Timestamp::MIN..Timestamp::MIN,
            forming: None,
            needs_from: Timestamp::MIN,
            latest_open: Timestamp::MIN,
        }
    }

    /// Call first for each candle. Returns the bar whose end fell in a gap, which only this candle reveals.
    #[inline]
    pub fn close_before(&mut self, candle: &Candle) -> Option<Bar> {
        if candle.open_time < self.period.end { None } else { self.move_on_to(candle) }
    }

    fn move_on_to(&mut self, candle: &Candle) -> Option<Bar> {
        let is_first = self.period.end == Timestamp::MIN;
        let next = match self.schedule {
            Schedule::Every(timeframe, calendar) => calendar.period(timeframe, candle.open_time),
            Schedule::Daily(session) => session.window(candle.open_time),
        };
        let ended = self.finish();
        self.period = if is_first && next.start < candle.open_time { next.end..next.end } else { next };
        self.needs_from = self.latest_open;
        ended
    }

    /// Returns the bar that this candle completes.
    pub fn add(&mut self, candle: &Candle, close_time: Timestamp) -> Option<Bar> {
        self.latest_open = candle.open_time;
        if candle.open_time <= self.period.start {
            self.needs_from = candle.open_time;
        }
        if candle.open_time < self.period.start {
            return None;
        }
        match &mut self.forming {
            None => {
                let partial = candle.open_time != self.period.start;
                let candle = Candle { open_time: self.period.start, ..*candle };
                self.forming = Some(Bar { candle, close_time, needs_from: self.needs_from, partial });
            }
            Some(bar) => {
                // A session is only wanted for its range.
                let volume = candle.volume.filter(|_| matches!(self.schedule, Schedule::Every(..)));
                bar.candle.extend(&Candle { volume, ..*candle });
                bar.partial |= bar.close_time != candle.open_time;
                bar.close_time = close_time;
            }
        }
        if close_time >= self.period.end { self.finish() } else { None }
    }

    fn finish(&mut self) -> Option<Bar> {
        let bar = self.forming.take()?;
        let end = self.period.end;
        Some(Bar { partial: bar.partial || bar.close_time != end, close_time: end, ..bar })
    }
}
