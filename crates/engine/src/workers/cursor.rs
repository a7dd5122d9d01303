//! Reads a market's closed candles in order, asking the venue only when one is due.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lastword_gate::ids::Symbol;
use lastword_market::{Calendar, Timeframe};
use lastword_venues::{CandleSource, Candles, VenueError};

use crate::venue_call::in_time;

const CANDLES_PER_BATCH: i32 = 900;
/// A venue can still be adding the last trades to a candle just after its close.
const SETTLES_IN: SignedDuration = SignedDuration::from_secs(1);
/// A late candle is asked for quickly at first. After that the market is probably shut.
const QUICK_TRIES: u32 = 6;
const QUICK: SignedDuration = SignedDuration::from_secs(2);
const SLOW: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Cursor {
    source: Arc<dyn CandleSource>,
    symbol: Symbol,
    timeframe: Timeframe,
    /// No candle that opens before this is still to come.
    next: Timestamp,
    /// The close of the last candle that came, or else the start. Anything past it rests on the clock's word.
    received_until: Timestamp,
    last_read_at: Timestamp,
    asked: Option<Asked>,
}

/// How the venue has been asked for a close that is awaited.
#[derive(Clone, Copy)]
struct Asked {
    close: Timestamp,
    tries: u32,
    last_at: Timestamp,
}

impl Cursor {
    pub fn new(source: Arc<dyn CandleSource>, symbol: Symbol, timeframe: Timeframe, from: Timestamp) -> Cursor {
        let start = Calendar::Utc.period(timeframe, from).start;
        Cursor {
            source,
            symbol,
            timeframe,
            next: start,
            received_until: start,
            last_read_at: Timestamp::MIN,
            asked: None,
        }
    }

    /// The next batch, or nothing if none is due. A bad candle is asked for again until a later one has come.
    pub async fn read(&mut self, now: Timestamp) -> Result<Candles, VenueError> {
        if now < self.last_read_at {
            // The clock was ahead, so what was passed over as empty may only now be happening.
            self.next = self.received_until;
            self.asked = None;
        }
        self.last_read_at = now;
        if self.due_at(now) > now {
            return Ok(Candles::default());
        }
        let latest = self.latest_close(now);
        let end = latest.min(self.next + self.timeframe.duration() * CANDLES_PER_BATCH);
        let mut candles = in_time(self.source.candles(&self.symbol, self.timeframe, self.next..end)).await?;
        candles.good.retain(|candle| candle.open_time >= self.next);
        if let Some(last) = candles.last() {
            self.received_until = last.close_time(self.timeframe);
        }
        if end < latest {
            self.next = end;
        } else {
            self.next = self.next.max(self.received_until);
            let earlier_tries = self.asked_for(latest).map_or(0, |asked| asked.tries);
            self.asked = Some(Asked { close: latest, tries: earlier_tries + 1, last_at: now });
        }
        candles.bad.retain(|bad| bad.open_time < self.next);
        if let Some(last) = candles.bad.last() {
            let count = candles.bad.len();
            tracing::warn!("{}'s {} candles have a {last} ({count} in this batch)", self.symbol, self.timeframe);
        }
        Ok(candles)
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        self.due_at(now) <= now
    }

    /// How long it is until the next read is due.
    pub fn wait(&self, now: Timestamp) -> Duration {
        self.due_at(now).duration_since(now).max(SignedDuration::ZERO).unsigned_abs()
    }

    fn due_at(&self, now: Timestamp) -> Timestamp {
        let latest = self.latest_close(now);
        let following = latest + self.timeframe.duration() + SETTLES_IN;
        if self.next >= latest {
            return following;
        }
        let Some(asked) = self.asked_for(latest) else { return now };
        let pause = if asked.tries < QUICK_TRIES { QUICK } else { SLOW };
        following.min(asked.last_at + pause)
    }

    fn asked_for(&self, close: Timestamp) -> Option<Asked> {
        self.asked.filter(|asked| asked.close == close)
    }

    fn latest_close(&self, now: Timestamp) -> Timestamp {
        Calendar::Utc.period(self.timeframe, now - SETTLES_IN).start
    }
}
