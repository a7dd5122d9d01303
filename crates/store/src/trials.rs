//! What the planner is scored on. A trial's form is the engine's own business.

use jiff::Timestamp;
use lastword_gate::ids::{EvaluationId, MarketId, Symbol};
use lastword_market::Timeframe;
use lastword_perps::Target;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::Row;
use tokio::sync::Semaphore;

use crate::{
    Store, StoreError, Tx,
    columns::{records, to_json},
    targets::target,
};

const PAGE: u32 = 250;

/// Each report takes a core and holds all its trials in memory, so many at once have to queue.
static SUMMING_UP: Semaphore = Semaphore::const_new(1);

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

/// A statement about the latest `$limit` trials that pass a filter, in a range of times and ids.
macro_rules! on_page {
    ($start:literal, $end:literal, $filter:expr, $from:expr, $before:expr, $limit:expr) => {
        sqlx::query(concat!(
            $start,
            " FROM trials WHERE (at, evaluation_id) >= ($1, $2) AND (at, evaluation_id) < ($3, $4)
               AND $5 IN ('', symbol) AND $6 IN ('', timeframe) AND $7 IN ('', planner)
             ORDER BY at DESC, evaluation_id DESC LIMIT $8",
            $end
        ))
        .bind($from.0)
        .bind(&$from.1)
        .bind($before.0)
        .bind(&$before.1)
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

    /// Hands `sum_up` the latest trials and their runs' targets, bias flips included, both oldest first. So as not to
    /// hold up an order, it reads a page at a time, and parses and sums up on another thread.
    pub async fn sum_up_trials<T: DeserializeOwned, S: Send + 'static>(
        &self,
        filter: &TrialFilter,
        limit: u32,
        sum_up: impl FnOnce(&[T], Vec<Target>) -> S + Send + 'static,
    ) -> Result<S, StoreError> {
        let (turn, mut trials, mut targets) = (SUMMING_UP.acquire().await, Vec::new(), Vec::new());
        let since = (filter.since.map_or(i64::MIN, Timestamp::as_millisecond), String::new());
        let mut before = (filter.until.map_or(i64::MAX, Timestamp::as_millisecond), String::new());
        for size in (0..limit).step_by(PAGE as usize).map(|read| PAGE.min(limit - read)) {
            let page = on_page!("SELECT record, at, evaluation_id", "", filter, since, before, size)
                .fetch_all(&self.pool)
                .await?;
            let Some(last) = page.last() else { break };
            let oldest: (i64, String) = (last.try_get("at")?, last.try_get("evaluation_id")?);
            let armed = on_page!(
                "SELECT * FROM targets WHERE status <> 'inactive' AND evaluation_id IN (SELECT evaluation_id",
                ")",
                filter,
                oldest,
                before,
                limit
            );
            targets.extend(armed.fetch_all(&self.pool).await?);
            before = oldest;
            trials.extend(page);
        }
        let summed = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let mut targets = targets.iter().map(target).collect::<Result<Vec<_>, _>>()?;
            targets.sort_by(|a, b| (a.created_at, &a.id).cmp(&(b.created_at, &b.id)));
            Ok(sum_up(&records(trials.into_iter().rev())?, targets))
        });
        summed.await.map_err(|error| StoreError::Corrupt(error.to_string()))?
    }
}
