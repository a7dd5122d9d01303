//! The setups that were evaluated, and the markets that they came from. A filter says whose private signals it may return.

use std::ops::Range;

use jiff::Timestamp;
use lastword_market::Candle;
use lastword_perps::{EvaluationRow, LiveOrder};
use lastword_store::{Account, EvaluationFilter, HasStore, StoreError};

use crate::{readings::Feed, service::Service};

/// A setup, with the orders that some accounts placed for it.
pub struct ListedSetup {
    pub setup: EvaluationRow,
    pub orders: Vec<LiveOrder>,
}

/// The latest setups that pass `filter`, newest first.
pub async fn latest_setups(
    database: &dyn HasStore,
    filter: &EvaluationFilter,
    limit: u32,
) -> Result<Vec<EvaluationRow>, StoreError> {
    database.store().evaluations(filter, limit).await
}

impl Service {
    /// Adds to each setup the orders of `accounts`.
    pub async fn with_orders(
        &self,
        setups: Vec<EvaluationRow>,
        accounts: &[Account],
    ) -> Result<Vec<ListedSetup>, StoreError> {
        let offered = setups.iter().filter(|setup| setup.skipped.is_none());
        let mut orders = self.store.orders_for(&Vec::from_iter(offered.map(|setup| setup.id.clone()))).await?;
        orders.retain(|live| accounts.iter().any(|account| account.id == live.order.account));
        orders.sort_by(|one, other| one.order.account.cmp(&other.order.account));
        let mut listed = Vec::new();
        for setup in setups {
            let its_own = orders.extract_if(.., |live| live.order.evaluation == setup.id);
            listed.push(ListedSetup { orders: its_own.map(|live| self.as_shown(live)).collect(), setup });
        }
        Ok(listed)
    }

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
