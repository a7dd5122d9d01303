//! The options desk's records: positions, orders, scans, strategies and the trails that link them.

use lastword_gate::{
    ids::{OrderId, PositionId, SearchId},
    options::{SpreadOrder, Usd},
    proposal::Refusal,
};
use lastword_options::Position;
use lastword_store::{Account, SavedStrategy, Search, StoreError, TrailEntry};

use crate::{
    clock::Clock,
    options::{MOST_TRAIL_EVENTS, NotAdopted, find_strategy, last_pnl, latest_mark, needs_attention},
    readings::CondorMark,
    service::Service,
};

/// A condor, with what the monitor last made of it.
pub struct MarkedCondor {
    pub position: Position,
    /// `None` if it is closed, or has not been checked since its last fill.
    pub mark: Option<CondorMark>,
}

impl MarkedCondor {
    /// Its result once it is closed, and until then its value at the last mark.
    pub fn pnl(&self) -> Option<Usd> {
        last_pnl(&self.position, self.mark.as_ref())
    }

    pub fn needs_attention(&self) -> Vec<String> {
        needs_attention(&self.position, self.mark.as_ref())
    }
}

impl Service {
    /// An account's open condors, and the last `closed` that have closed.
    pub async fn condors(&self, account: &Account, closed: u32) -> Result<Vec<MarkedCondor>, StoreError> {
        let positions = self.store.begin().await?.positions(&account.id, closed).await?;
        self.with_marks(account, positions).await
    }

    pub async fn condor(&self, account: &Account, id: &PositionId) -> Result<Option<MarkedCondor>, StoreError> {
        let found = self.store.begin().await?.position(&account.id, id).await?;
        Ok(self.with_marks(account, Vec::from_iter(found)).await?.pop())
    }

    /// An account's working condor orders, and the last `ended` that have ended.
    pub async fn condor_orders(&self, account: &Account, ended: u32) -> Result<Vec<SpreadOrder>, StoreError> {
        self.store.begin().await?.spread_orders(&account.id, ended).await
    }

    pub async fn condor_order(&self, account: &Account, id: &OrderId) -> Result<Option<SpreadOrder>, StoreError> {
        self.store.begin().await?.spread_order(&account.id, id).await
    }

    /// The whole structures at an account's broker that are not ours, as of the last reconciliation.
    pub async fn not_adopted(&self, account: &Account) -> Result<Option<NotAdopted>, StoreError> {
        self.store.reading(account.id.as_str()).await
    }

    /// The latest of the history around the record that `id` names, oldest first.
    pub async fn condor_trail(&self, account: &Account, id: &str) -> Result<Vec<TrailEntry>, StoreError> {
        self.store.trail(&account.id, id, MOST_TRAIL_EVENTS).await
    }

    /// An account's latest scans and optimiser runs, newest first.
    pub async fn latest_searches(&self, account: &Account, limit: u32) -> Result<Vec<(SearchId, Search)>, StoreError> {
        self.store.latest_searches(&account.id, limit).await
    }

    pub async fn search(&self, account: &Account, id: &SearchId) -> Result<Option<Search>, StoreError> {
        self.store.search(&account.id, id).await
    }

    /// The one strategy of `accounts` that has this name or id.
    pub async fn saved_strategy(&self, accounts: &[Account], name_or_id: &str) -> Result<SavedStrategy, Refusal> {
        find_strategy(&self.store, accounts, name_or_id).await
    }

    pub(crate) async fn with_marks(
        &self,
        account: &Account,
        positions: Vec<Position>,
    ) -> Result<Vec<MarkedCondor>, StoreError> {
        let now = self.clock_of(account).now();
        let mut condors = Vec::new();
        for position in positions {
            let mark = latest_mark(&self.store, &position, now).await?;
            condors.push(MarkedCondor { position, mark });
        }
        Ok(condors)
    }
}
