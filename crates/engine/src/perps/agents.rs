//! The three roles, each within its daily budget.

use jiff::Timestamp;
use lastword_agents::{Agent, ModelSetupError};
use lastword_gate::{
    ids::EvaluationId,
    plan::PlanVerdict,
    run::{Attempt, EntryRun, Fault, PlannerRun, Role, SentinelRun, Trace},
};
use lastword_market::{setup::Review, signal::Signal};
use lastword_store::{ModelRun, Store};

use super::StoredAnswers;
use crate::{readings::LastModelRun, settings::Settings};

#[derive(Clone, Default)]
pub struct Agents {
    pub entry: Agent,
    pub planner: Agent,
    pub sentinel: Agent,
    /// If set, these stand in for the Entry Agent and the planner.
    pub stored: Option<StoredAnswers>,
}

impl Agents {
    pub fn new(settings: &Settings, read_env: impl Fn(&str) -> Option<String>) -> Result<Agents, ModelSetupError> {
        let [entry, planner, sentinel] = Role::ALL.map(|role| Agent::new(settings.agent(role).clone(), &read_env));
        Ok(Agents { entry: entry?, planner: planner?, sentinel: sentinel?, stored: None })
    }

    pub fn of(&self, role: Role) -> &Agent {
        match role {
            Role::EntryAgent => &self.entry,
            Role::Planner => &self.planner,
            Role::Sentinel => &self.sentinel,
        }
    }

    pub(super) async fn decide_entry(&self, setup: &Signal, store: &Store, now: Timestamp) -> EntryRun {
        if let Some(stored) = &self.stored
            && let Some(entry) = stored.entry(&setup.context).await
        {
            return entry;
        }
        let entry = self.on_budget(Role::EntryAgent, store, now).await.decide_entry(setup, now).await;
        if let Some(trace) = &entry.trace {
            account_for(store, &setup.context.evaluation_id, Role::EntryAgent, trace, &entry.attempts).await;
        }
        entry
    }

    pub(super) async fn plan(&self, setup: &Signal, store: &Store, now: Timestamp) -> (PlanVerdict, PlannerRun) {
        if let Some(stored) = &self.stored
            && let Some(planned) = stored.plan(&setup.context).await
        {
            return planned;
        }
        let (verdict, run) = self.on_budget(Role::Planner, store, now).await.plan(setup, now).await;
        account_for(store, &setup.context.evaluation_id, Role::Planner, &run.trace, &run.attempts).await;
        (verdict, run)
    }

    pub(super) async fn reassess(
        &self,
        evaluation: &EvaluationId,
        review: &Review,
        store: &Store,
        now: Timestamp,
    ) -> SentinelRun {
        let run = self.on_budget(Role::Sentinel, store, now).await.reassess(review, now).await;
        account_for(store, evaluation, Role::Sentinel, &run.trace, &run.attempts).await;
        run
    }

    /// A role whose budget is spent, or cannot be read, is unavailable.
    async fn on_budget(&self, role: Role, store: &Store, now: Timestamp) -> Agent {
        let agent = self.of(role);
        if self.stored.is_some() && role != Role::Sentinel {
            return agent.barred("its stored answer cannot be read".into());
        }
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
async fn account_for(store: &Store, evaluation: &EvaluationId, role: Role, trace: &Trace, attempts: &[Attempt]) {
    if let Some(Fault { cause, message }) = &trace.fault {
        tracing::warn!("setup {evaluation}: the {} failed ({cause}): {message:?}", role.title());
    }
    if trace.turns.is_empty() {
        return;
    }
    let run = ModelRun {
        evaluation_id: evaluation.clone(),
        role,
        agent: trace.agent.clone(),
        at: trace.started_at,
        latency_ms: trace.latency_ms,
        usage: trace.usage,
        cost_usd: trace.cost_usd,
    };
    if let Err(error) = store.add_model_run(&run).await {
        tracing::warn!("setup {evaluation}: cannot book the model's cost: {error}");
    }
    let breakdown = trace.breakdown(attempts);
    let last = LastModelRun {
        role,
        agent: trace.agent.clone(),
        evaluation_id: evaluation.clone(),
        failure: breakdown.as_ref().map(|fault| fault.cause),
        detail: breakdown.map(|fault| fault.message),
    };
    if let Err(error) = store.put_reading(&role.to_string(), &last).await {
        tracing::warn!("setup {evaluation}: cannot record how the model's run ended: {error}");
    }
}
