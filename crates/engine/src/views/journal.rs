//! What has closed, and what the models have cost.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{ids::PlannerName, order::Trade, run::Role};
use lastword_options::PositionStatus;
use lastword_store::{Account, ModelRun, Spend, StoreError, Viewer};

use crate::{service::Service, views::MarkedCondor};

const ALL_TIME: Range<Timestamp> = Timestamp::UNIX_EPOCH..Timestamp::MAX;
const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);

/// An account's latest closed trades on both desks, newest first.
pub struct ClosedTrades {
    pub perpetuals: Vec<Trade>,
    pub condors: Vec<MarkedCondor>,
}

/// What the models have cost. It is empty until one has run.
pub struct ModelCosts {
    pub roles: Vec<RoleSpend>,
    /// Newest first.
    pub latest_runs: Vec<ModelRun>,
}

/// What one role's model has used, or one of the `[[planners]]`.
pub struct RoleSpend {
    pub role: Role,
    pub rival: Option<PlannerName>,
    pub today: Spend,
    pub last_30_days: Spend,
}

impl Service {
    /// Up to `limit` on each desk.
    pub async fn closed_trades(&self, account: &Account, limit: u32) -> Result<ClosedTrades, StoreError> {
        let perpetuals = self.store.trades(&account.id, ALL_TIME, limit).await?;
        let positions = self.store.begin().await?.positions(&account.id, limit).await?;
        let closed = positions.into_iter().filter(|position| position.status == PositionStatus::Closed);
        let condors = closed.map(|position| MarkedCondor { position, mark: None }).collect();
        Ok(ClosedTrades { perpetuals, condors })
    }

    /// When an account last closed a trade on the perpetuals desk.
    pub async fn last_closed_at(&self, account: &Account) -> Result<Option<Timestamp>, StoreError> {
        let latest = self.store.trades(&account.id, ALL_TIME, 1).await?;
        Ok(latest.first().map(|trade| trade.closed_at))
    }

    /// The totals cover every run, however few are listed. Those on someone else's signals are not.
    pub async fn model_costs(&self, runs_listed: u32, viewer: &Viewer) -> Result<ModelCosts, StoreError> {
        let latest_runs = self.store.model_runs(runs_listed).await?;
        let mut roles = Vec::new();
        if let Some(latest) = latest_runs.first() {
            // A replay's runs are dated in its own history.
            let now = if self.is_live() { self.now() } else { latest.at };
            for role in Role::ALL {
                let today = self.store.spend(role, now).await?;
                let last_30_days = self.store.spend(role, now - MONTH).await?;
                roles.push(RoleSpend { role, rival: None, today, last_30_days });
            }
            for name in self.store.rivals_that_spent(now - MONTH).await? {
                let today = self.store.rival_spend(&name, now).await?;
                let last_30_days = self.store.rival_spend(&name, now - MONTH).await?;
                roles.push(RoleSpend { role: Role::Planner, rival: Some(name), today, last_30_days });
            }
        }
        let mut listed = Vec::new();
        for run in latest_runs {
            if !self.store.evaluations_starting(run.evaluation_id.as_str(), viewer).await?.is_empty() {
                listed.push(run);
            }
        }
        Ok(ModelCosts { roles, latest_runs: listed })
    }
}
