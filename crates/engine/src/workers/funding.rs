//! Reads one market's funding rates from its venue, for paper accounts and trials.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lastword_market::{Calendar, FundingRates, Market, Timeframe};
use lastword_venues::{CandleSource, VenueError, within};

/// A read is given up after this, so that it can be kept clear of the next candle.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A venue may take this long to list a settlement.
const LISTED_WITHIN: SignedDuration = SignedDuration::from_mins(3);
const BETWEEN_READS: SignedDuration = SignedDuration::from_mins(1);
/// How far back an order can still have the constant that it was charged put right.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(48);
/// Longer than the longest warm-up, from which a market may have to catch up.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24 * 1_003);

pub(super) struct FundingReader {
    tried_at: Timestamp,
    is_failing: bool,
}

impl FundingReader {
    pub fn new() -> FundingReader {
        FundingReader { tried_at: Timestamp::UNIX_EPOCH, is_failing: false }
    }

    /// The rates of a market that is about to play its candles from `time` on.
    pub fn none_read_yet(time: Timestamp) -> FundingRates {
        FundingRates::read_until(time - LOOK_BACK, Vec::new())
    }

    /// The market's rates with any newer ones, if it was time to ask and the venue answered. Venues settle on the hour.
    pub async fn read(&mut self, source: &dyn CandleSource, market: &Market, now: Timestamp) -> Option<FundingRates> {
        let read_until = market.funding.unread_after()?;
        let latest_hour = Calendar::Utc.period(Timeframe::H1, now).start;
        if read_until >= latest_hour || now.duration_since(self.tried_at).abs() < BETWEEN_READS {
            return None;
        }
        self.tried_at = now;
        let late = || Err(VenueError::Unknown("timed out".into()));
        // The hour before is read again, in case the venue was later than it should be.
        let span = read_until - SignedDuration::from_hours(1)..now;
        let read = within(READ_TIMEOUT, source.funding(&market.symbol, span)).await.unwrap_or_else(late);
        if let Err(error) = &read
            && !self.is_failing
        {
            tracing::warn!("{}: cannot read its funding rates, so paper pays the constant: {error}", market.id());
        }
        self.is_failing = read.is_err();

        let mut settlements = read.ok()?;
        let listed_until = now - LISTED_WITHIN;
        let read_until = settlements.last().map_or(listed_until, |newest| newest.at.max(listed_until));
        settlements.extend(market.funding.settlements().iter().filter(|old| old.at > now - KEPT_FOR));
        Some(FundingRates::read_until(read_until, settlements))
    }
}
