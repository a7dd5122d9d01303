//! Trials, which planners are scored on. There is one for each evaluation and planner.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, MarketId, SourceName, Symbol},
    run::AgentId,
};
use lastword_market::Timeframe;
use lastword_perps::{Target, trial::Trial};
use serde::de::DeserializeOwned;
use sqlx::{
    Any, AssertSqlSafe, Row,
    any::{AnyArguments, AnyRow},
    query::Query,
};
use tokio::sync::Semaphore;

use crate::{
    Store, StoreError, Tx, Viewer,
    columns::{records, text, to_json},
    on_another_thread,
    targets::target,
};

const PAGE: i64 = 250;

/// Each report takes a core and holds a summary of all its trials in memory, so many at once have to queue.
static SUMMING_UP: Semaphore = Semaphore::const_new(1);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TrialFilter {
    pub since: Option<Timestamp>,
    /// Not included.
    pub until: Option<Timestamp>,
    pub symbol: Option<Symbol>,
    pub timeframe: Option<Timeframe>,
    pub planner: Option<String>,
    pub source: Option<SourceName>,
    pub viewer: Viewer,
}

/// The values by which there are trials to filter.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TrialChoices {
    pub symbols: BTreeSet<String>,
    pub timeframes: BTreeSet<String>,
    pub planners: BTreeSet<String>,
    pub sources: BTreeSet<String>,
}

/// A place in the order of trials, which is by time, evaluation and planner.
#[derive(Default)]
struct Place {
    at: i64,
    evaluation: String,
    planner: String,
}

/// A statement about the trials that pass a filter: what comes before their `FROM`, and what comes after their `WHERE`.
struct Statement(&'static str, &'static str);

const LATEST_TRIALS: Statement = Statement(
    "SELECT record, at, evaluation_id, planner",
    "ORDER BY at DESC, evaluation_id DESC, planner DESC LIMIT $13",
);

const THEIR_PLANNERS: Statement = Statement("SELECT planner", "GROUP BY planner ORDER BY MAX(at) DESC, planner");

const THEIR_KINDS: Statement = Statement("SELECT DISTINCT symbol, timeframe, planner, source", "");

/// Targets come from an evaluation's main run, so they count for no other planner.
const THEIR_TARGETS: Statement = Statement(
    "SELECT * FROM targets WHERE status <> 'inactive' AND evaluation_id IN (SELECT evaluation_id",
    "AND NOT EXISTS (SELECT 1 FROM planner_runs r
                     WHERE r.evaluation_id = t.evaluation_id AND r.planner = t.planner AND r.is_main = 0))",
);

impl Tx {
    /// Stores it as it now stands. One that has ended never changes again.
    pub async fn save_trial(&mut self, trial: &Trial) -> Result<(), StoreError> {
        self.has_changed_trials = true;
        let key = &trial.key;
        sqlx::query(
            "INSERT INTO trials (evaluation_id, at, market, symbol, timeframe, planner, is_open, record, source, account_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (evaluation_id, planner) DO UPDATE SET is_open = $7, record = $8 WHERE trials.is_open = 1",
        )
        .bind(key.evaluation_id.as_str())
        .bind(key.at.as_millisecond())
        .bind(key.market.to_string())
        .bind(key.market.symbol.canonical())
        .bind(key.timeframe.to_string())
        .bind(&key.planner)
        .bind(i64::from(trial.is_open()))
        .bind(to_json(trial)?)
        .bind(key.source.clone().unwrap_or_else(SourceName::of_scanner).to_string())
        .bind(key.account.as_ref().map(AccountId::as_str))
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }
}

impl Store {
    pub async fn open_trials(&self, market: &MarketId) -> Result<Vec<Trial>, StoreError> {
        let select = sqlx::query("SELECT record FROM trials WHERE is_open = 1 AND market = $1");
        records(select.bind(market.to_string()).fetch_all(&self.pool).await?)
    }

    pub async fn markets_with_open_trials(&self) -> Result<Vec<MarketId>, StoreError> {
        let rows = sqlx::query("SELECT DISTINCT market FROM trials WHERE is_open = 1").fetch_all(&self.pool).await?;
        rows.iter().map(|row| text(row, "market")?.try_into().map_err(StoreError::Corrupt)).collect()
    }

    pub async fn save_trials(&self, trials: &[Trial]) -> Result<(), StoreError> {
        if trials.is_empty() {
            return Ok(());
        }
        let mut tx = self.begin().await?;
        for trial in trials {
            tx.save_trial(trial).await?;
        }
        tx.commit().await
    }

    /// The planners of the trials that pass the filter, the one that ran last first.
    pub async fn planner_records(&self, filter: &TrialFilter) -> Result<Vec<AgentId>, StoreError> {
        let since = Place { at: filter.since.map_or(i64::MIN, Timestamp::as_millisecond), ..Place::default() };
        let before = Place { at: filter.until.map_or(i64::MAX, Timestamp::as_millisecond), ..Place::default() };
        let rows = filter.bind_to(THEIR_PLANNERS, &since, &before).fetch_all(&self.pool).await?;
        rows.iter().map(|row| Ok(AgentId::read(&text(row, "planner")?))).collect()
    }

    pub async fn trial_choices(&self, viewer: &Viewer) -> Result<TrialChoices, StoreError> {
        let every_trial = TrialFilter { viewer: viewer.clone(), ..TrialFilter::default() };
        let first = Place { at: i64::MIN, ..Place::default() };
        let last = Place { at: i64::MAX, ..Place::default() };
        let mut choices = TrialChoices::default();
        for row in every_trial.bind_to(THEIR_KINDS, &first, &last).fetch_all(&self.pool).await? {
            choices.symbols.insert(text(&row, "symbol")?);
            choices.timeframes.insert(text(&row, "timeframe")?);
            choices.planners.insert(text(&row, "planner")?);
            choices.sources.insert(text(&row, "source")?);
        }
        Ok(choices)
    }

    /// Hands `sum_up` what `keep` makes of every trial, and their runs' targets, bias flips included, both oldest first.
    /// So as not to hold up an order, it reads a page at a time, and parses and sums up on another thread.
    pub async fn sum_up_trials<T: DeserializeOwned + 'static, K: Send + 'static, S: Send + 'static>(
        &self,
        filter: &TrialFilter,
        keep: fn(T) -> K,
        sum_up: impl FnOnce(Vec<K>, Vec<Target>) -> S + Send + 'static,
    ) -> Result<S, StoreError> {
        let turn = SUMMING_UP.acquire().await;
        let since = Place { at: filter.since.map_or(i64::MIN, Timestamp::as_millisecond), ..Place::default() };
        let mut before = Place { at: filter.until.map_or(i64::MAX, Timestamp::as_millisecond), ..Place::default() };
        let mut kept = Vec::new();
        let mut targets = Vec::new();
        loop {
            let page = filter.bind_to(LATEST_TRIALS, &since, &before).bind(PAGE).fetch_all(&self.pool).await?;
            let Some(oldest) = page.last().map(Place::of).transpose()? else { break };
            let armed = filter.bind_to(THEIR_TARGETS, &oldest, &before).fetch_all(&self.pool).await?;
            let parse_page = move || Ok(Vec::from_iter(records(page)?.into_iter().map(keep)));
            kept.extend(on_another_thread(parse_page).await?);
            targets.extend(on_another_thread(move || armed.iter().map(target).collect::<Result<Vec<_>, _>>()).await?);
            before = oldest;
        }
        on_another_thread(move || {
            let _turn = turn;
            kept.reverse();
            targets.sort_by(|one, other| (one.created_at, &one.id).cmp(&(other.created_at, &other.id)));
            Ok(sum_up(kept, targets))
        })
        .await
    }
}

impl TrialFilter {
    /// Completes a statement for the trials that pass this filter, between two places.
    fn bind_to(
        &self,
        Statement(start, end): Statement,
        from: &Place,
        before: &Place,
    ) -> Query<'static, Any, AnyArguments> {
        let (is_visible, [user, only]) = self.viewer.test(11);
        let mut query = sqlx::query(AssertSqlSafe(format!(
            "{start} FROM trials t
             WHERE (at, evaluation_id, planner) >= ($1, $2, $3) AND (at, evaluation_id, planner) < ($4, $5, $6)
                 AND $7 IN ('', symbol) AND $8 IN ('', timeframe) AND $9 IN ('', planner) AND $10 IN ('', source)
                 AND {is_visible} {end}"
        )));
        for place in [from, before] {
            query = query.bind(place.at).bind(place.evaluation.clone()).bind(place.planner.clone());
        }
        query
            .bind(self.symbol.as_ref().map(Symbol::canonical).unwrap_or_default())
            .bind(self.timeframe.map(|timeframe| timeframe.to_string()).unwrap_or_default())
            .bind(self.planner.clone().unwrap_or_default())
            .bind(self.source.as_ref().map(SourceName::to_string).unwrap_or_default())
            .bind(user)
            .bind(only)
    }
}

impl Place {
    fn of(row: &AnyRow) -> Result<Place, StoreError> {
        Ok(Place {
            at: row.try_get("at")?,
            evaluation: row.try_get("evaluation_id")?,
            planner: row.try_get("planner")?,
        })
    }
}
