//! The three roles and the planner's rivals, each within its daily budget.

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_agents::{Agent, ModelSetupError};
use lastword_gate::{
    ids::EvaluationId,
    run::{Attempt, EntryRun, Fault, Role, SentinelRun, Trace},
};
use lastword_market::{setup::Review, signal::Signal};
use lastword_perps::Planned;
use lastword_store::{ModelRun, Spend, Store, StoreError};

use crate::{
    readings::{LastModelRun, title},
    settings::Settings,
};

#[derive(Clone, Default)]
pub struct Agents {
    pub entry: Agent,
    pub planner: Agent,
    pub sentinel: Agent,
    /// The `[[planners]]`, which only ever run in shadow.
    pub rivals: Vec<Agent>,
}

/// Where the use of models is added up.
#[async_trait]
pub trait SpendLog: Sync {
    /// What a role has used in the UTC day of `now`.
    async fn spent_today(&self, role: Role, now: Timestamp) -> Result<Spend, StoreError>;

    /// Adds what a run cost, and notes how it ended.
    async fn book(&self, run: &ModelRun, ending: &LastModelRun) -> Result<(), StoreError>;
}

#[async_trait]
impl SpendLog for Store {
    async fn spent_today(&self, role: Role, now: Timestamp) -> Result<Spend, StoreError> {
        self.spend(role, now).await
    }

    async fn book(&self, run: &ModelRun, ending: &LastModelRun) -> Result<(), StoreError> {
        self.add_model_run(run).await?;
        self.put_reading(&run.budget(), ending).await
    }
}

impl Agents {
    pub fn new(settings: &Settings, read_env: impl Fn(&str) -> Option<String>) -> Result<Agents, ModelSetupError> {
        let agent = |role| Agent::new(settings.agent(role).clone(), &read_env);
        let rivals = settings.planners.iter().map(|rival| Agent::new(rival.clone(), &read_env));
        Ok(Agents {
            entry: agent(Role::EntryAgent)?,
            planner: agent(Role::Planner)?,
            sentinel: agent(Role::Sentinel)?,
            rivals: rivals.collect::<Result<_, _>>()?,
        })
    }

    /// The same agents, with no model told which market or time it sees.
    pub fn blind(mut self) -> Agents {
        for agent in [&mut self.entry, &mut self.planner, &mut self.sentinel] {
            *agent = agent.blind();
        }
        self
    }

    pub fn of(&self, role: Role) -> &Agent {
        match role {
            Role::EntryAgent => &self.entry,
            Role::Planner => &self.planner,
            Role::Sentinel => &self.sentinel,
        }
    }

    pub async fn decide_entry(&self, signal: &Signal, log: &dyn SpendLog, now: Timestamp) -> EntryRun {
        let entry = self.on_budget(Role::EntryAgent, log, now).await.decide_entry(signal, now).await;
        if let Some(trace) = &entry.trace {
            account_for(log, signal.id(), Role::EntryAgent, trace, &entry.attempts).await;
        }
        entry
    }

    pub async fn plan(&self, signal: &Signal, log: &dyn SpendLog, now: Timestamp) -> Planned {
        let (verdict, run) = self.on_budget(Role::Planner, log, now).await.plan(signal, now).await;
        account_for(log, signal.id(), Role::Planner, &run.trace, &run.attempts).await;
        Planned { verdict, run }
    }

    pub async fn reassess(&self, review: &Review, log: &dyn SpendLog, now: Timestamp) -> SentinelRun {
        let run = self.on_budget(Role::Sentinel, log, now).await.reassess(review, now).await;
        account_for(log, &review.context.evaluation_id, Role::Sentinel, &run.trace, &run.attempts).await;
        run
    }

    /// The role's agent, as its budget leaves it.
    async fn on_budget(&self, role: Role, log: &dyn SpendLog, now: Timestamp) -> Agent {
        let agent = self.of(role);
        if !agent.uses_model() {
            return agent.clone();
        }
        within_budget(agent, log.spent_today(role, now).await)
    }
}

/// An agent whose budget is spent, or cannot be read, is unavailable.
pub(super) fn within_budget(agent: &Agent, spent_today: Result<Spend, StoreError>) -> Agent {
    match spent_today {
        Ok(spend) => agent.after_spending(spend.tokens, spend.cost_usd),
        Err(error) => agent.barred(format!("its budget cannot be read: {error}")),
    }
}

/// Books what a run cost, and reports its fault: an agent that cannot answer must not pass for one that says no.
pub(super) async fn account_for(
    log: &dyn SpendLog,
    evaluation: &EvaluationId,
    role: Role,
    trace: &Trace,
    attempts: &[Attempt],
) {
    if let Some(Fault { cause, message }) = &trace.fault {
        tracing::warn!("setup {evaluation}: the {} failed ({cause}): {message:?}", title(role, trace.name.as_ref()));
    }
    if trace.turns.is_empty() {
        return;
    }
    let run = ModelRun {
        evaluation_id: evaluation.clone(),
        role,
        rival: trace.name.clone(),
        agent: trace.agent.clone(),
        at: trace.started_at,
        latency_ms: trace.latency_ms,
        usage: trace.usage,
        cost_usd: trace.cost_usd,
    };
    let breakdown = trace.breakdown(attempts);
    let ending = LastModelRun {
        role,
        rival: trace.name.clone(),
        agent: trace.agent.clone(),
        evaluation_id: evaluation.clone(),
        failure: breakdown.as_ref().map(|fault| fault.cause),
        detail: breakdown.map(|fault| fault.message),
    };
    if let Err(error) = log.book(&run, &ending).await {
        tracing::warn!("setup {evaluation}: cannot book the model's run: {error}");
    }
}
