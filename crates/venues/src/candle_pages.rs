//! Paging through candles that a venue serves newest first.

use std::ops::Range;

use jiff::Timestamp;
use lastword_gate::units::{Price, Qty};
use lastword_market::{Candle, Timeframe};
use serde_json::Value;

use crate::{
    VenueError,
    http::{Fields, MAX_PAGES, too_many_pages},
};

const EMPTY_PAGE_RETRIES: usize = 2;

/// `page` gives the newest candles that open before a time, each with whether it has closed.
pub(crate) async fn backward<F: Future<Output = Result<Vec<(Candle, bool)>, VenueError>>>(
    timeframe: Timeframe,
    span: Range<Timestamp>,
    page: impl Fn(Timestamp) -> F,
) -> Result<Vec<Candle>, VenueError> {
    let (mut candles, mut before) = (Vec::new(), span.end);
    for _ in 0..MAX_PAGES {
        let mut rows = page(before).await?;
        // An empty page is the start of the market's history, or a hiccup that would leave a hole.
        for _ in 0..EMPTY_PAGE_RETRIES {
            if rows.is_empty() {
                rows = page(before).await?;
            }
        }
        let oldest = rows.iter().map(|(candle, _)| candle.open_time).min().filter(|oldest| *oldest < before);
        candles.extend(
            rows.into_iter()
                .filter(|(candle, is_closed)| *is_closed && span.contains(&candle.open_time))
                .map(|(candle, _)| candle),
        );
        match oldest.filter(|oldest| *oldest > span.start) {
            Some(oldest) => before = oldest,
            None => return aligned(candles, timeframe),
        }
    }
    Err(too_many_pages("the candles"))
}

/// A bar on another zone's clock would shift every previous-day level.
fn aligned(mut candles: Vec<Candle>, timeframe: Timeframe) -> Result<Vec<Candle>, VenueError> {
    candles.sort_by_key(|candle| candle.open_time);
    candles.dedup_by_key(|candle| candle.open_time);
    match candles.iter().find(|candle| candle.open_time.as_second() % timeframe.duration().as_secs() != 0) {
        Some(candle) => Err(VenueError::Unknown(format!(
            "a {timeframe} candle opens at {}, which is not on the UTC grid",
            candle.open_time
        ))),
        None => Ok(candles),
    }
}

/// `names` are those of the open, high, low, close and volume.
pub(crate) fn candle(row: &Value, open_time: Timestamp, names: [&str; 5]) -> Result<Candle, VenueError> {
    let invalid =
        |why: &dyn std::fmt::Display| VenueError::Unknown(format!("the candle at {open_time} is invalid: {why}"));
    let price = |index: usize| {
        row.required(names[index]).map(Price::normalized).map_err(|_| invalid(&"a price is missing or cannot be read"))
    };
    let volume = row.maybe::<Qty>(names[4])?.map(|volume| Qty::clamped(volume.get().normalize()));
    Candle::new(open_time, [price(0)?, price(1)?, price(2)?, price(3)?], volume).map_err(|error| invalid(&error))
}
