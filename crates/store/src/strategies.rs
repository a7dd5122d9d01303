//! Saved strategies.

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, SearchId, StrategyId, Symbol};
use lastword_options::{OpenedWith, StrategyRules, search::Query};
use serde::{Deserialize, Serialize};

use crate::{
    LinkKind, Store, StoreError, Trailed, Tx,
    columns::{record, records, to_json},
};

/// A search that has been given a name, to scan with later.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedStrategy {
    pub id: StrategyId,
    pub name: String,
    /// The optimiser run that it came from, and its rank there.
    pub run: Option<SearchId>,
    pub rank: Option<usize>,
    pub ticker: Option<Symbol>,
    /// The filters as they were given, or else the run's, with the strategy's shape among them.
    pub query: Query,
    /// Whether the default filters fill in what these leave open.
    #[serde(default)]
    pub takes_defaults: bool,
    #[serde(default)]
    pub exit_rules: StrategyRules,
}

impl SavedStrategy {
    /// What a position keeps of it.
    pub fn as_opened_with(&self) -> OpenedWith {
        OpenedWith { id: self.id.clone(), name: self.name.clone(), rules: self.exit_rules }
    }
}

impl Tx {
    /// A deleted one is not found.
    pub async fn strategy(
        &mut self,
        account: &AccountId,
        id: &StrategyId,
    ) -> Result<Option<SavedStrategy>, StoreError> {
        let select =
            sqlx::query("SELECT strategy FROM strategies WHERE id = $1 AND account_id = $2 AND is_deleted = 0");
        record(select.bind(id.as_str()).bind(account.as_str()).fetch_optional(&mut *self.sql).await?)
    }

    pub async fn change_strategy(
        &mut self,
        account: &AccountId,
        strategy: &SavedStrategy,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let id = strategy.id.as_str();
        let update = sqlx::query("UPDATE strategies SET strategy = $3 WHERE id = $1 AND account_id = $2");
        update.bind(id).bind(account.as_str()).bind(to_json(strategy)?).execute(&mut *self.sql).await?;
        self.trail(account, id, now, &Trailed::StrategyChanged { name: strategy.name.clone() })
    }

    pub async fn delete_strategy(
        &mut self,
        account: &AccountId,
        id: &StrategyId,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE strategies SET is_deleted = 1 WHERE id = $1 AND account_id = $2");
        update.bind(id.as_str()).bind(account.as_str()).execute(&mut *self.sql).await?;
        self.trail(account, id.as_str(), now, &Trailed::StrategyDeleted)
    }
}

impl Store {
    pub async fn add_strategy(
        &self,
        account: &AccountId,
        strategy: &SavedStrategy,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let id = strategy.id.as_str();
        let mut tx = self.begin().await?;
        tx.link(account, LinkKind::Strategy, id, strategy.run.as_ref().map(SearchId::as_str)).await?;
        let insert = sqlx::query("INSERT INTO strategies (id, account_id, saved_at, strategy) VALUES ($1, $2, $3, $4)");
        let insert = insert.bind(id).bind(account.as_str()).bind(now.as_millisecond());
        insert.bind(to_json(strategy)?).execute(&mut *tx.sql).await?;
        tx.trail(account, id, now, &Trailed::StrategySaved { name: strategy.name.clone(), rank: strategy.rank })?;
        tx.commit().await
    }

    /// An account's saved strategies, newest first.
    pub async fn strategies(&self, account: &AccountId, limit: u32) -> Result<Vec<SavedStrategy>, StoreError> {
        let select = sqlx::query(
            "SELECT strategy FROM strategies WHERE account_id = $1 AND is_deleted = 0 ORDER BY saved_at DESC LIMIT $2",
        );
        records(select.bind(account.as_str()).bind(i64::from(limit)).fetch_all(&self.pool).await?)
    }
}
