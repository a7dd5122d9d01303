//! The setups that were evaluated, and the markets that they came from. A filter says whose private signals it may return.

use std::ops::Range;

use jiff::Timestamp;
use lastword_market::Candle;
use lastword_perps::EvaluationRow;
use lastword_store::{EvaluationFilter, HasStore, StoreError};

use crate::{readings::Feed, service::Service};

/// The latest setups that pass `filter`, newest first.
pub async fn latest_setups(
    database: &dyn HasStore,
    filter: &EvaluationFilter,
    limit: u32,
) -> Result<Vec<EvaluationRow>, StoreError> {
    database.store().evaluations(filter, limit).await
}

impl Service {
    /// The last word from each market that is or was watched for setups.
    pub async fn traded_feeds(&self) -> Result<Vec<Feed>, StoreError> {
        let mut feeds = self.store.readings::<Feed>().await?;
        feeds.retain(|feed| feed.is_traded);
        Ok(feeds)
    }

    /// The candles that were kept of a setup's market, within `span`.
    pub async fn candles_around(
        &self,
        setup: &EvaluationRow,
        span: Range<Timestamp>,
    ) -> Result<Vec<Candle>, StoreError> {
        self.store.candles(&setup.market(), setup.timeframe, span).await
    }
}
