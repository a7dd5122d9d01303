//! What the models have cost.

use jiff::SignedDuration;
use lastword_gate::{ids::PlannerName, run::Role};
use lastword_store::{ModelRun, Spend, StoreError, Viewer};

use crate::service::Service;

const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);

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
