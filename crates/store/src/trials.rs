//! What the planner is scored on. A trial's form is the engine's own business.

use jiff::Timestamp;
use lastword_gate::ids::{EvaluationId, MarketId, Symbol};
use lastword_market::Timeframe;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Store, StoreError, Target, Tx,
    columns::{records, to_json},
    targets::target,
};

/// What trials are found by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrialKey {
    pub evaluation_id: EvaluationId,
    pub at: Timestamp,
    pub market: MarketId,
    pub timeframe: Timeframe,
    /// `rules`, or `PROVIDER::MODEL`.
    pub planner: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TrialFilter {
    pub since: Option<Timestamp>,
    /// Not included.
    pub until: Option<Timestamp>,
    pub symbol: Option<Symbol>,
    pub timeframe: Option<Timeframe>,
    pub planner: Option<String>,
}

/// A statement about the latest `$limit` trials that pass a filter.
macro_rules! on_filtered {
    ($before:literal, $after:literal, $filter:expr, $limit:expr) => {
        sqlx::query(concat!(
            $before,
            " FROM trials WHERE at >= $1 AND at < $2 AND $3 IN ('', symbol) AND $4 IN ('', timeframe) AND $5 IN ('', planner)
             ORDER BY at DESC, evaluation_id DESC LIMIT $6",
            $after
        ))
        .bind($filter.since.map_or(i64::MIN, Timestamp::as_millisecond))
        .bind($filter.until.map_or(i64::MAX, Timestamp::as_millisecond))
        .bind($filter.symbol.as_ref().map(Symbol::canonical).unwrap_or_default())
        .bind($filter.timeframe.map(|timeframe| timeframe.to_string()).unwrap_or_default())
        .bind($filter.planner.clone().unwrap_or_default())
        .bind(i64::from($limit))
    };
}

impl Tx {
    /// One that has ended never changes again.
    pub async fn save_trial(
        &mut self,
        key: &TrialKey,
        is_open: bool,
        record: &impl Serialize,
    ) -> Result<(), StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO trials (evaluation_id, at, market, symbol, timeframe, planner, is_open, record)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (evaluation_id) DO UPDATE SET is_open = $7, record = $8 WHERE trials.is_open = 1",
        )
        .bind(key.evaluation_id.as_str())
        .bind(key.at.as_millisecond())
        .bind(key.market.to_string())
        .bind(key.market.symbol.canonical())
        .bind(key.timeframe.to_string())
        .bind(&key.planner)
        .bind(i64::from(is_open))
        .bind(to_json(record)?);
        Ok(upsert.execute(&mut *self.sql).await.map(drop)?)
    }
}

impl Store {
    pub async fn open_trial<T: DeserializeOwned>(&self, evaluation: &EvaluationId) -> Result<Option<T>, StoreError> {
        let select = sqlx::query("SELECT record FROM trials WHERE evaluation_id = $1 AND is_open = 1");
        Ok(records(select.bind(evaluation.as_str()).fetch_optional(&self.pool).await?)?.pop())
    }

    pub async fn open_trials<T: DeserializeOwned>(&self, market: &MarketId) -> Result<Vec<T>, StoreError> {
        let select = sqlx::query("SELECT record FROM trials WHERE is_open = 1 AND market = $1");
        records(select.bind(market.to_string()).fetch_all(&self.pool).await?)
    }

    /// Newest first.
    pub async fn trials<T: DeserializeOwned>(&self, filter: &TrialFilter, limit: u32) -> Result<Vec<T>, StoreError> {
        records(on_filtered!("SELECT record", "", filter, limit).fetch_all(&self.pool).await?)
    }

    /// Those of the same trials' runs, bias flips included, oldest first.
    pub async fn armed_targets(&self, filter: &TrialFilter, limit: u32) -> Result<Vec<Target>, StoreError> {
        let select = on_filtered!(
            "SELECT * FROM targets WHERE status <> 'inactive' AND evaluation_id IN (SELECT evaluation_id",
            ") ORDER BY created_at, id",
            filter,
            limit
        );
        select.fetch_all(&self.pool).await?.iter().map(target).collect()
    }
}
