//! An agent, ready to play any role.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_gate::{
    manage::Advice,
    plan::{Cause, Evidence, Failure, PlanVerdict},
    run::{AgentId, Attempt, EntryDecision, EntryRun, Fault, PlannerRun, Role, SentinelRun, Trace, Usage},
    units::Money,
};
use lastword_market::{setup::Review, signal::Signal};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    AgentSettings, AgentSpec,
    blind::Disguisable,
    model::{Model, ModelSetupError, RateLimit, Script},
    prompt::system_prompt,
    roles::{EntryAgent, EntryAnswer, GlobalSentinel, Part, TradePlanner},
    tool_loop::{Hearing, Occasion, Run, millis},
};

#[derive(Clone, Default)]
pub struct Agent {
    settings: Arc<AgentSettings>,
    /// `None` is the built-in `rules` agent, or no agent.
    model: Option<Arc<Model>>,
    /// Why it may not be asked now.
    barred: Option<String>,
    is_blind: bool,
}

/// The record of a run that decides nothing.
pub struct Rehearsal {
    pub trace: Trace,
    pub attempts: Vec<Attempt>,
}

pub(crate) struct Outcome<T> {
    pub verdict: Result<T, Failure>,
    pub trace: Trace,
    pub attempts: Vec<Attempt>,
    /// One for each attempt.
    pub hearings: Vec<Hearing>,
    pub evidence: Vec<Evidence>,
}

impl Agent {
    /// Checks the key and the URL, and contacts nobody.
    pub fn new(settings: AgentSettings, read_env: impl Fn(&str) -> Option<String>) -> Result<Agent, ModelSetupError> {
        if settings.daily_budget_usd.is_some() && settings.agent.is_model() && !settings.has_prices() {
            return Err(ModelSetupError::BudgetWithoutPrices);
        }
        if let Some(Err(why)) = settings.prompt_in_use().map(|file| file.guidance()) {
            return Err(ModelSetupError::UnreadablePrompt(why.clone()));
        }
        match &settings.agent {
            AgentSpec::Rules | AgentSpec::Off => Ok(Agent { settings: settings.into(), ..Agent::default() }),
            AgentSpec::Model { provider, name } => {
                let model = Model::new(*provider, name, &settings, read_env)?;
                Ok(Agent { settings: settings.into(), model: Some(Arc::new(model)), ..Agent::default() })
            }
        }
    }

    /// For a simulation: `script` answers in place of the model's provider, and no socket is opened.
    pub fn scripted(settings: AgentSettings, script: Script) -> Result<Agent, ModelSetupError> {
        let mut agent = Agent::new(settings, |_| Some("none".into()))?;
        if let Some(model) = agent.model.as_mut().and_then(Arc::get_mut) {
            model.script = Some(script);
        }
        Ok(agent)
    }

    pub fn spec(&self) -> &AgentSpec {
        &self.settings.agent
    }

    pub fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    pub fn id(&self) -> AgentId {
        self.settings.id()
    }

    pub fn uses_model(&self) -> bool {
        self.model.is_some()
    }

    /// Whether a run would reach a model, which one that is barred does not.
    pub fn is_askable_model(&self) -> bool {
        self.uses_model() && self.barred.is_none()
    }

    /// From now on a 429 pauses all that share `limit`, and the pause counts against no deadline. A live run cannot
    /// wait like that, since its market moves on. An agent keeps the first limit that it is given.
    pub fn share(&self, limit: &Arc<RateLimit>) {
        if let Some(model) = &self.model {
            model.rate_limit.get_or_init(|| limit.clone());
        }
    }

    /// A hash of all that its plan for `setup` depends on. A run with the same hash asked the same question.
    pub fn plan_fingerprint(&self, setup: &Signal) -> String {
        let AgentSettings { max_turns, extra_body, .. } = &*self.settings;
        let planner = json!([self.id().to_string(), TradePlanner::PROMPT, max_turns.get(), extra_body, self.is_blind]);
        let levels = Vec::from_iter(setup.snapshot.levels.iter().map(|level| (level.id, level.shape)));
        let question = serde_json::to_vec(&(planner, &setup.context, levels, &setup.snapshot.bars));
        hex::encode(Sha256::digest(question.unwrap_or_default()))
    }

    /// The same agent, but unavailable if this much use has spent its daily budget.
    pub fn after_spending(&self, tokens: u64, cost: Money) -> Agent {
        Agent { barred: self.settings.spent_budget(tokens, cost), ..self.clone() }
    }

    /// The same agent, but its model is not told which market or time it sees. Its runs are recorded in real terms.
    /// `rules` remembers nothing, and stays as it is.
    pub fn blind(&self) -> Agent {
        Agent { is_blind: self.uses_model(), ..self.clone() }
    }

    pub fn is_blind(&self) -> bool {
        self.is_blind
    }

    pub fn barred(&self, why: String) -> Agent {
        Agent { barred: Some(why), ..self.clone() }
    }

    /// Plays the Trade Planner.
    pub async fn plan(&self, setup: &Signal, now: Timestamp) -> (PlanVerdict, PlannerRun) {
        let Outcome { verdict, trace, attempts, evidence, .. } = self.decide::<TradePlanner>(setup, now).await;
        (verdict, PlannerRun { trace, attempts, evidence })
    }

    /// Plays the Entry Agent. Any failure is a rejection.
    pub async fn decide_entry(&self, setup: &Signal, now: Timestamp) -> EntryRun {
        if *self.spec() == AgentSpec::Off {
            return EntryRun {
                decision: EntryDecision::Take,
                reasons: vec!["The Entry Agent is turned off.".into()],
                failure: None,
                trace: None,
                attempts: Vec::new(),
                evidence: Vec::new(),
            };
        }
        let Outcome { verdict, trace, attempts, evidence, .. } = self.decide::<EntryAgent>(setup, now).await;
        let failure = verdict.as_ref().err().map(|failure| failure.cause);
        let EntryAnswer { decision, reasons } = verdict.unwrap_or_else(|failure| EntryAnswer {
            decision: EntryDecision::Reject,
            reasons: vec![format!("The Entry Agent gave no usable answer ({}).", failure.cause)],
        });
        EntryRun { decision, reasons, failure, trace: Some(trace), attempts, evidence }
    }

    /// Plays the Global Sentinel. Any failure is `HOLD`.
    pub async fn reassess(&self, review: &Review, now: Timestamp) -> SentinelRun {
        let Outcome { verdict, trace, attempts, evidence, .. } = self.decide::<GlobalSentinel>(review, now).await;
        let failure = verdict.as_ref().err().cloned();
        let (advice, reason) = verdict.unwrap_or_else(|failure| {
            (Advice::Hold, format!("The Sentinel gave no usable answer ({}).", failure.cause))
        });
        SentinelRun { advice, reason, failure, trace, attempts, evidence }
    }

    /// Plays `role` through tools, an answer and a repair, to show that the model and its provider can do all three.
    pub async fn rehearse(&self, role: Role, setup: &Signal, review: &Review) -> Rehearsal {
        match role {
            Role::EntryAgent => self.rehearse_as::<EntryAgent>(setup, setup.context.terms.as_of).await,
            Role::Planner => self.rehearse_as::<TradePlanner>(setup, setup.context.terms.as_of).await,
            Role::Sentinel => self.rehearse_as::<GlobalSentinel>(review, review.context.situation.as_of).await,
        }
    }

    async fn rehearse_as<R: Part>(&self, input: &R::Input, now: Timestamp) -> Rehearsal {
        let Outcome { trace, attempts, .. } = self.play::<R>(input, now, Occasion::Rehearsal).await;
        Rehearsal { trace, attempts }
    }

    async fn decide<R: Part>(&self, input: &R::Input, now: Timestamp) -> Outcome<R::Accepted> {
        if !self.is_blind {
            return self.play::<R>(input, now, Occasion::Real).await;
        }
        let disguise = input.disguise();
        let shown = Box::new(input.wearing(&disguise));
        let outcome = self.play::<R>(&shown, disguise.time(now), Occasion::Blind).await;
        disguise.reveal::<R>(outcome, input)
    }

    async fn play<R: Part>(&self, input: &R::Input, now: Timestamp, occasion: Occasion) -> Outcome<R::Accepted> {
        let mut run = Run::<R>::new(input, now, occasion);
        let ended = match (&self.barred, &self.model) {
            (Some(why), _) => Err(Fault { cause: Cause::Unavailable, message: why.clone() }),
            (None, None) => {
                let answer = R::by_rules(&mut run.tools, &self.settings);
                Ok(run.judge(Ok(answer)))
            }
            (None, Some(model)) => {
                // A rehearsal's repair is our doing, so it does not take a turn from the model.
                let max_turns = self.settings.max_turns.count() + usize::from(occasion == Occasion::Rehearsal);
                run.converse(model, system_prompt(R::PROMPT, self.settings.prompt_in_use()), max_turns).await
            }
        };
        let fault = ended.as_ref().err().cloned();
        let verdict = ended.unwrap_or_else(|fault| {
            // If the repair never came, the refused answer is still what went wrong.
            let refused = run.attempts.last().and_then(|attempt| attempt.failure.clone());
            Err(refused.unwrap_or(fault.cause.into()))
        });
        let usage = run.turns.iter().fold(Usage::default(), |total, turn| total.plus(turn.usage));
        let (evidence, tool_calls) = run.tools.into_records();
        let AgentId { name, agent, prompt_hash } = self.id();
        let trace = Trace {
            agent,
            name,
            prompt_hash,
            started_at: now,
            latency_ms: millis(run.started.elapsed()),
            turns: run.turns,
            tool_calls,
            usage,
            cost_usd: if self.uses_model() { self.settings.cost_of(usage) } else { Some(Money::ZERO) },
            fault,
            blind: false,
        };
        Outcome { verdict, trace, attempts: run.attempts, hearings: run.hearings, evidence }
    }
}
