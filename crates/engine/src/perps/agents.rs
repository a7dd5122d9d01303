//! The three roles, each within its daily budget.

use jiff::Timestamp;
use lastword_agents::{Agent, ModelSetupError};
use lastword_gate::{
    ids::EvaluationId,
    run::{Fault, Role, Trace},
};
use lastword_store::{ModelRun, Store};

use crate::settings::Settings;

#[derive(Clone, Default)]
pub struct Agents {
    pub entry: Agent,
    pub planner: Agent,
    pub sentinel: Agent,
}

impl Agents {
    pub fn new(settings: &Settings, read_env: impl Fn(&str) -> Option<String>) -> Result<Agents, ModelSetupError> {
        let [entry, planner, sentinel] = Role::ALL.map(|role| Agent::new(settings.agent(role).clone(), &read_env));
        Ok(Agents { entry: entry?, planner: planner?, sentinel: sentinel? })
    }

    pub fn of(&self, role: Role) -> &Agent {
        match role {
            Role::EntryAgent => &self.entry,
            Role::Planner => &self.planner,
            Role::Sentinel => &self.sentinel,
        }
    }

    /// A role whose budget is spent, or cannot be read, is unavailable.
    pub(super) async fn on_budget(&self, role: Role, store: &Store, now: Timestamp) -> Agent {
        let agent = self.of(role);
        if !agent.uses_model() {
            return agent.clone();
        }
        match store.spend(role, now).await {
            Ok(spend) => agent.after_spending(spend.tokens, spend.cost_usd),
            Err(error) => agent.barred(format!("its budget cannot be read: {error}")),
        }
    }
}

/// Books what a run cost, and reports its fault: an agent that cannot answer must not pass for one that says no.
pub(super) async fn account_for(store: &Store, evaluation: &EvaluationId, role: Role, trace: &Trace) {
    if let Some(Fault { cause, message }) = &trace.fault {
        tracing::warn!("setup {evaluation}: the {} failed ({cause}): {message:?}", role.title());
    }
    if trace.turns.is_empty() {
        return;
    }
    let Trace { agent, started_at: at, latency_ms, usage, cost_usd, .. } = trace.clone();
    let run = ModelRun { evaluation_id: evaluation.clone(), role, agent, at, latency_ms, usage, cost_usd };
    if let Err(error) = store.add_model_run(&run).await {
        tracing::warn!("setup {evaluation}: cannot book the model's cost: {error}");
    }
}
