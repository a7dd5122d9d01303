//! Reading a venue's candles, and paging through those that it serves newest first.

use std::{
    fmt,
    ops::{Deref, Range},
};

use jiff::Timestamp;
use lastword_gate::units::{Price, Qty};
use lastword_market::{Candle, Timeframe};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    VenueError,
    http::{Fields, MAX_PAGES, too_many_pages},
};

const EMPTY_PAGE_RETRIES: usize = 2;

/// What a venue has for a span of time, oldest first. As a slice, it is the good candles.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Candles {
    pub good: Vec<Candle>,
    pub bad: Vec<BadCandle>,
}

/// A candle that cannot be true. It is left out, and leaves a gap.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadCandle {
    pub open_time: Timestamp,
    pub cause: String,
}

/// One row of a reply.
pub(crate) type Row = Result<Candle, BadCandle>;

impl Deref for Candles {
    type Target = [Candle];

    fn deref(&self) -> &[Candle] {
        &self.good
    }
}

impl fmt::Display for BadCandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gap at {}: {}", self.open_time, self.cause)
    }
}

impl Candles {
    /// Those of `rows` that open within `span`, each once.
    pub(crate) fn within(span: &Range<Timestamp>, mut rows: Vec<Row>) -> Candles {
        rows.retain(|row| span.contains(&open_time(row)));
        rows.sort_by_key(|row| (open_time(row), row.is_err()));
        rows.dedup_by_key(|row| open_time(row));
        let mut candles = Candles::default();
        for row in rows {
            match row {
                Ok(candle) => candles.good.push(candle),
                Err(bad) => candles.bad.push(bad),
            }
        }
        candles
    }
}

/// `page` gives the newest candles that open before a time, each with whether it has closed.
pub(crate) async fn backward<F: Future<Output = Result<Vec<(Row, bool)>, VenueError>>>(
    timeframe: Timeframe,
    span: Range<Timestamp>,
    page: impl Fn(Timestamp) -> F,
) -> Result<Candles, VenueError> {
    let mut closed = Vec::new();
    let mut before = span.end;
    for _ in 0..MAX_PAGES {
        let mut rows = page(before).await?;
        // An empty page is the start of the market's history, or a hiccup that would leave a hole.
        for _ in 0..EMPTY_PAGE_RETRIES {
            if rows.is_empty() {
                rows = page(before).await?;
            }
        }
        let oldest = rows.iter().map(|(row, _)| open_time(row)).min().filter(|oldest| *oldest < before);
        closed.extend(rows.into_iter().filter(|(_, is_closed)| *is_closed).map(|(row, _)| row));
        match oldest.filter(|oldest| *oldest > span.start) {
            Some(oldest) => before = oldest,
            None => return aligned(Candles::within(&span, closed), timeframe),
        }
    }
    Err(too_many_pages("the candles"))
}

/// A stray candle off the grid is a bad one. If all are off it, they are on another zone's clock, which would shift every
/// previous-day level.
fn aligned(mut candles: Candles, timeframe: Timeframe) -> Result<Candles, VenueError> {
    let is_off_grid = |candle: &mut Candle| candle.open_time.as_second() % timeframe.duration().as_secs() != 0;
    let strays: Vec<_> = candles.good.extract_if(.., is_off_grid).collect();
    if let Some(Candle { open_time, .. }) = strays.first().filter(|_| candles.good.is_empty()) {
        return Err(VenueError::Unknown(format!(
            "a {timeframe} candle opens at {open_time}, which is not on the UTC grid"
        )));
    }
    for Candle { open_time, .. } in strays {
        candles.bad.push(BadCandle { open_time, cause: "it does not open on the UTC grid".into() });
    }
    candles.bad.sort_by_key(|bad| bad.open_time);
    Ok(candles)
}

/// `names` are those of the open, high, low, close and volume.
pub(crate) fn candle(row: &Value, open_time: Timestamp, names: [&str; 5]) -> Row {
    let bad = |cause: &dyn fmt::Display| BadCandle { open_time, cause: cause.to_string() };
    let price = |index: usize| {
        row.required(names[index]).map(Price::normalized).map_err(|_| bad(&"a price is missing or cannot be read"))
    };
    let volume = row.maybe::<Qty>(names[4]).map_err(|_| bad(&"the volume cannot be read"))?;
    let volume = volume.map(|volume| Qty::clamped(volume.get().normalize()));
    Candle::new(open_time, [price(0)?, price(1)?, price(2)?, price(3)?], volume).map_err(|error| bad(&error))
}

fn open_time(row: &Row) -> Timestamp {
    match row {
        Ok(candle) => candle.open_time,
        Err(bad) => bad.open_time,
    }
}
