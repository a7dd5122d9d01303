//! The planner mode, halts and flattening.

use lastword_gate::{
    manage::Adjustment,
    names::Mode,
    proposal::{Approver, Refusal},
};
use lastword_store::{Account, Actor, LiveOrder, StoreError, TrialFilter};
use serde::{Deserialize, Serialize};

use super::Service;
use crate::evidence::Report;

lastword_gate::named_by_serde!(ModeSource);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct CurrentMode {
    pub mode: Mode,
    pub source: ModeSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModeSource {
    /// Nobody has set it at run time.
    Settings,
    Database,
    /// What is stored could not be read, or is not a mode.
    Fallback,
}

impl Service {
    /// Read for each evaluation, so a change takes effect on the next.
    pub async fn mode(&self) -> CurrentMode {
        let (mode, source) = match self.store.stored_mode().await.map(|stored| stored.map(|text| text.parse())) {
            Ok(None) => (self.settings.mode, ModeSource::Settings),
            Ok(Some(Ok(mode))) => (mode, ModeSource::Database),
            Ok(Some(Err(_))) | Err(_) => (Mode::Deterministic, ModeSource::Fallback),
        };
        CurrentMode { mode, source }
    }

    /// The record of the planner that active mode would use, and of no other.
    pub async fn planner_evidence(&self) -> Result<Report, StoreError> {
        Report::read(
            &self.store,
            &TrialFilter { planner: Some(self.settings.planner.agent.to_string()), ..TrialFilter::default() },
        )
        .await
    }

    /// Refuses new entries and has the working ones cancelled. Stops and targets stay. No account means the whole service.
    pub async fn halt(&self, account: Option<&Account>, reason: &str, by: &Actor) -> Result<(), StoreError> {
        self.store.set_halt(account.map(|account| &account.id), Some(reason), by).await?;
        self.members().iter().for_each(|member| member.trader.has_work.notify_one());
        Ok(())
    }

    /// Lifts these accounts' own halts, and never the service's.
    pub async fn resume(&self, accounts: &[Account], by: &Actor) -> Result<(), StoreError> {
        for account in accounts.iter().filter(|account| account.has_own_halt) {
            self.store.set_halt(Some(&account.id), None, by).await?;
        }
        Ok(())
    }

    /// Halts, cancels the entries and closes everything of ours. Returns what could not be done.
    pub async fn flatten(&self, account: &Account, by: &Actor) -> Result<Vec<String>, StoreError> {
        self.halt(Some(account), "flattened", by).await?;
        let mut left = Vec::new();
        if let Some(member) = self.member(account) {
            for live in self.store.live_orders(&account.id).await? {
                left.extend(member.trader.adjust(&live.order.id, Adjustment::Close).await.err());
            }
        }
        if self.store.accounts_with_condors().await?.contains(&account.id) {
            left.extend(self.close_condors(account).await.unwrap_or_else(|refusal| vec![refusal]));
        }
        Ok(left.into_iter().map(|refusal| refusal.cause).collect())
    }

    async fn close_condors(&self, account: &Account) -> Result<Vec<Refusal>, Refusal> {
        let (desk, mut left) = (self.options_desk(account)?, Vec::new());
        // The halt ends any entry or roll that is working, and whatever of it filled is then closed too.
        desk.work().await;
        for position in desk.idle_positions().await? {
            let refused = desk.close_now(&position.id, "flatten".into(), Approver::Owner).await.err();
            left.extend(
                refused.map(|refusal| Refusal {
                    cause: format!("{}: {}", position.held.condor, refusal.cause),
                    ..refusal
                }),
            );
        }
        Ok(left)
    }

    /// Cancels what a halt should, without waiting for a reconciler. Returns how many entries may still be working.
    pub async fn cancel_entries(&self, account: &Account) -> Result<usize, StoreError> {
        let entries = async || {
            Ok::<_, StoreError>(
                self.store.live_orders(&account.id).await?.into_iter().filter(LiveOrder::is_entering).count(),
            )
        };
        let condors = async || {
            let orders = self.store.begin().await?.spread_orders(&account.id, 0).await?;
            Ok::<_, StoreError>(orders.iter().filter(|order| order.adds_risk()).count())
        };
        if let (1.., Some(member)) = (entries().await?, self.member(account)) {
            drop(member.trader.reconcile().await);
        }
        if condors().await? > 0
            && let Ok(desk) = self.options_desk(account)
        {
            desk.work().await;
        }
        Ok(entries().await? + condors().await?)
    }
}
