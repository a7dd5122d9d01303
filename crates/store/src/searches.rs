//! Optimiser runs, scans, and the candidates that they found.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, CandidateId, PositionId, SearchId, StrategyId, Symbol},
    options::{Condor, RollTerms},
};
use lastword_options::{Candidate, search::Query, strategy::Shape};
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;

use crate::{
    LinkKind, Store, StoreError, Trailed, Tx,
    columns::{json, nullable, record, text, to_json},
};

/// How long a search that led to nothing is kept.
const UNUSED_KEPT_MS: u64 = 30 * 24 * 3_600 * 1_000;
/// Each new search clears up to this many old ones, so that no write takes long.
const PRUNED_AT_ONCE: i64 = 20;

/// A search of an option chain, with what it found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Search {
    Run { ticker: Symbol, query: Query, strategies: Vec<Strategy> },
    Scan { ticker: Symbol, query: Query, strategy: Option<StrategyId>, candidates: Vec<Candidate> },
    Rolls { position: PositionId, rolls: Vec<RollTerms> },
}

impl Search {
    /// The new condors that it found. A run's are each strategy's best.
    pub fn candidates(&self) -> Vec<&Candidate> {
        match self {
            Search::Run { strategies, .. } => strategies.iter().map(|strategy| &strategy.best_candidate).collect(),
            Search::Scan { candidates, .. } => candidates.iter().collect(),
            Search::Rolls { .. } => Vec::new(),
        }
    }

    /// Every condor that it found, to open or to roll to, best first.
    fn condors(&self) -> Vec<Condor> {
        match self {
            Search::Rolls { rolls, .. } => rolls.iter().map(|roll| roll.to.clone()).collect(),
            Search::Run { .. } | Search::Scan { .. } => self.candidates().into_iter().map(Candidate::condor).collect(),
        }
    }

    /// The saved strategy that it scanned with.
    fn strategy(&self) -> Option<&StrategyId> {
        if let Search::Scan { strategy, .. } = self { strategy.as_ref() } else { None }
    }

    /// The position that it found rolls for.
    fn position(&self) -> Option<&PositionId> {
        if let Search::Rolls { position, .. } = self { Some(position) } else { None }
    }

    fn link_kind(&self) -> LinkKind {
        if matches!(self, Search::Run { .. }) { LinkKind::Run } else { LinkKind::Scan }
    }

    fn audit_record(&self) -> Trailed {
        match self {
            Search::Run { ticker, strategies, .. } => {
                Trailed::OptimizerRun { ticker: ticker.clone(), strategies: strategies.len() }
            }
            Search::Scan { ticker, candidates, .. } => {
                Trailed::Scan { ticker: ticker.clone(), candidates: candidates.len() }
            }
            Search::Rolls { rolls, .. } => Trailed::RollScan { candidates: rolls.len() },
        }
    }
}

/// A shape of condor that an optimiser run ranked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Strategy {
    pub rank: usize,
    pub shape: Shape,
    pub best_candidate: Candidate,
}

/// Where a candidate came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    pub id: CandidateId,
    pub search: SearchId,
    pub strategy: Option<StrategyId>,
    /// Set for a roll.
    pub position: Option<PositionId>,
    pub condor: Condor,
}

impl Store {
    /// Stores a search and its candidates, and clears some old ones. Each condor's candidate id is [`CandidateId::of`]
    /// the search and its place, counted from 1.
    pub async fn add_search(
        &self,
        account: &AccountId,
        id: &SearchId,
        search: &Search,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let strategy = search.strategy().map(StrategyId::as_str);
        let position = search.position().map(PositionId::as_str);
        let mut tx = self.begin().await?;
        tx.link(account, search.link_kind(), id.as_str(), strategy.or(position)).await?;
        let insert = sqlx::query("INSERT INTO searches (id, account_id, search) VALUES ($1, $2, $3)");
        insert.bind(id.as_str()).bind(account.as_str()).bind(to_json(search)?).execute(&mut *tx.sql).await?;
        for (condor, rank) in search.condors().iter().zip(1..) {
            let insert = sqlx::query(
                "INSERT INTO candidates (id, account_id, search_id, strategy_id, position_id, found_at, condor)
                 VALUES ($1, $2, $3, $4, $5, $6, $7)",
            );
            let insert = insert.bind(CandidateId::of(id, rank).to_string()).bind(account.as_str()).bind(id.as_str());
            insert
                .bind(strategy)
                .bind(position)
                .bind(now.as_millisecond())
                .bind(to_json(condor)?)
                .execute(&mut *tx.sql)
                .await?;
        }
        tx.trail(account, id.as_str(), now, &search.audit_record())?;
        if let Some(oldest_kept) = oldest_id_kept(id) {
            tx.prune_searches(account, &oldest_kept).await?;
        }
        tx.commit().await
    }

    pub async fn search(&self, account: &AccountId, id: &SearchId) -> Result<Option<Search>, StoreError> {
        let select = sqlx::query("SELECT search FROM searches WHERE id = $1 AND account_id = $2");
        record(select.bind(id.as_str()).bind(account.as_str()).fetch_optional(&self.pool).await?)
    }

    /// An account's latest searches, newest first, as their ids sort.
    pub async fn latest_searches(
        &self,
        account: &AccountId,
        limit: u32,
    ) -> Result<Vec<(SearchId, Search)>, StoreError> {
        let select = sqlx::query("SELECT id, search FROM searches WHERE account_id = $1 ORDER BY id DESC LIMIT $2");
        let rows = select.bind(account.as_str()).bind(i64::from(limit)).fetch_all(&self.pool).await?;
        rows.iter().map(|row| Ok((SearchId::new(text(row, "id")?), json(row, "search")?))).collect()
    }

    pub async fn candidate(&self, account: &AccountId, id: &CandidateId) -> Result<Option<Found>, StoreError> {
        let select = sqlx::query("SELECT * FROM candidates WHERE id = $1 AND account_id = $2")
            .bind(id.as_str())
            .bind(account.as_str());
        let row = select.fetch_optional(&self.pool).await?;
        row.as_ref().map(found).transpose()
    }

    /// The latest time that a scan with this strategy found this condor.
    pub async fn candidate_of_strategy(
        &self,
        strategy: &StrategyId,
        condor: &Condor,
    ) -> Result<Option<Found>, StoreError> {
        let select = sqlx::query(
            "SELECT * FROM candidates WHERE strategy_id = $1 AND condor = $2 ORDER BY found_at DESC LIMIT 1",
        );
        let row = select.bind(strategy.as_str()).bind(to_json(condor)?).fetch_optional(&self.pool).await?;
        row.as_ref().map(found).transpose()
    }
}

impl Tx {
    /// Drops the results of old searches that no proposal or saved strategy came from, and that are in no position's
    /// trail. Their links and audit records stay.
    async fn prune_searches(&mut self, account: &AccountId, before: &str) -> Result<(), StoreError> {
        let select = sqlx::query(
            "SELECT s.id FROM searches s JOIN links own ON own.id = s.id
             WHERE s.account_id = $1 AND s.id < $2
               AND NOT EXISTS (SELECT 1 FROM links child WHERE child.parent_id = s.id)
               AND NOT EXISTS (SELECT 1 FROM condor_positions p WHERE p.id = own.parent_id)
             ORDER BY s.id LIMIT $3",
        );
        let select = select.bind(account.as_str()).bind(before).bind(PRUNED_AT_ONCE);
        for row in select.fetch_all(&mut *self.sql).await? {
            let id = text(&row, "id")?;
            for delete in ["DELETE FROM candidates WHERE search_id = $1", "DELETE FROM searches WHERE id = $1"] {
                sqlx::query(delete).bind(&id).execute(&mut *self.sql).await?;
            }
        }
        Ok(())
    }
}

/// The text that the ids of searches too old to keep sort before. An id is a UUID that starts with the millisecond in
/// which it was made.
fn oldest_id_kept(newest: &SearchId) -> Option<String> {
    let made_at = u64::from_str_radix(&newest.as_str().get(..13)?.replace('-', ""), 16).ok()?;
    let oldest = made_at.checked_sub(UNUSED_KEPT_MS)?;
    Some(format!("{:08x}-{:04x}", oldest >> 16, oldest & 0xffff))
}

fn found(row: &AnyRow) -> Result<Found, StoreError> {
    Ok(Found {
        id: CandidateId::new(text(row, "id")?),
        search: SearchId::new(text(row, "search_id")?),
        strategy: nullable(row, "strategy_id", text)?.map(StrategyId::new),
        position: nullable(row, "position_id", text)?.map(PositionId::new),
        condor: json(row, "condor")?,
    })
}
