//! Paging through a venue's past funding rates, which come newest first.

use std::ops::Range;

use jiff::Timestamp;
use lastword_market::Settlement;
use serde_json::Value;

use crate::{
    VenueError,
    http::{Fields, MAX_PAGES, too_many_pages, unreadable},
};

/// How a venue spells a page of them.
pub(crate) struct Spelling {
    pub time: &'static str,
    pub rate: &'static str,
    pub rows_a_page: usize,
}

/// Those within `span`, oldest first. `page` gives the newest rows from before a time.
pub(crate) async fn backward<F: Future<Output = Result<Vec<Value>, VenueError>>>(
    spelling: &Spelling,
    span: Range<Timestamp>,
    page: impl Fn(Timestamp) -> F,
) -> Result<Vec<Settlement>, VenueError> {
    let mut settlements = Vec::new();
    let mut before = span.end;
    for _ in 0..MAX_PAGES {
        let rows = page(before).await?;
        for row in &rows {
            let settlement = Settlement::new(row.millis(spelling.time)?, row.required(spelling.rate)?);
            settlements.push(settlement.map_err(|_| unreadable(spelling.rate))?);
        }
        settlements.sort_by_key(|settlement| settlement.at);
        settlements.dedup_by_key(|settlement| settlement.at);
        let oldest = settlements.first().map_or(before, |settlement| settlement.at);
        if rows.len() < spelling.rows_a_page || oldest <= span.start || oldest >= before {
            settlements.retain(|settlement| span.contains(&settlement.at));
            return Ok(settlements);
        }
        before = oldest;
    }
    Err(too_many_pages("the funding rates"))
}
