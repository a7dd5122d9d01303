//! One setup's story, put together for reading.

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    ids::AccountId,
    names::Mode,
    plan::{Answer, Decision, Resolution},
    run::{EntryDecision, PlannerRun},
};
use lastword_market::signal::FrozenContext;
use lastword_perps::{Baseline, EvaluationRow, Event, Happened, Stage, Target};
use lastword_store::{Account, DataKind, HasStore, StoreError, Viewer};
use serde::Serialize;

/// Why a setup could not be read.
#[derive(Debug, thiserror::Error)]
pub enum TimelineError {
    #[error("no setup has the id `{0}`; leave the id out to list them")]
    NotFound(String),
    #[error("several setups have an id that starts with `{0}`; give more of it")]
    Ambiguous(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// One setup, and everything that happened to it, in order of meaning.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Timeline {
    #[serde(flatten)]
    pub evaluation: EvaluationRow,
    pub data: DataKind,
    pub events: Vec<Step>,
    pub targets: Vec<Target>,
}

impl Timeline {
    /// Leaves out other people's accounts. The market's analysis is everyone's, and what an account made of it is its
    /// owner's alone.
    pub fn seen_by(mut self, accounts: &[Account]) -> Timeline {
        self.events.retain(|step| step.account.as_ref().is_none_or(|id| accounts.iter().any(|own| own.id == *id)));
        self
    }

    /// The planner's step, if the setup got that far.
    pub fn plan(&self) -> Option<&PlanStory> {
        self.events.iter().find_map(|step| match &step.detail {
            Detail::PlanResolved(plan) => Some(plan.as_ref()),
            Detail::Other(_) => None,
        })
    }

    /// Every step but the planner's.
    pub fn happened(&self) -> impl Iterator<Item = &Happened> {
        self.events.iter().filter_map(|step| match &step.detail {
            Detail::PlanResolved(_) => None,
            Detail::Other(what) => Some(what.as_ref()),
        })
    }

    /// What was known when the setup confirmed.
    pub fn context(&self) -> Option<&FrozenContext> {
        self.happened().find_map(|what| match what {
            Happened::SetupConfirmed(context) => Some(context.as_ref()),
            _ => None,
        })
    }

    pub fn plans(&self) -> Option<Plans> {
        let terms = &self.context()?.terms;
        let plan = self.plan()?;
        let proposal = plan.proposal.as_ref().filter(|answer| answer.decision != Decision::NoValidPlan);
        let was_taken = self.evaluation.entry_decision == EntryDecision::Take;
        let applied = plan.applied.stop_loss.zip(plan.applied.take_profit).filter(|_| was_taken);
        Some(Plans {
            baseline: terms.baseline_bracket(),
            proposed: proposal.map(|answer| answer.bracket(terms)),
            applied: applied.map(|(stop, target)| terms.bracket(stop, target)),
        })
    }
}

/// The levels that code chose, that the agent asked for, and that were traded. `None` means no such plan.
pub struct Plans {
    pub baseline: Bracket,
    pub proposed: Option<Bracket>,
    pub applied: Option<Bracket>,
}

/// One event of a timeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Step {
    pub stage: Stage,
    pub at: Timestamp,
    pub account: Option<AccountId>,
    #[serde(flatten)]
    pub detail: Detail,
}

/// What a step was. The planner's is joined with its run and its baseline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "event", content = "detail", rename_all = "snake_case")]
pub enum Detail {
    PlanResolved(Box<PlanStory>),
    #[serde(untagged)]
    Other(Box<Happened>),
}

/// What code would have done, what the agent proposed, and what the gate let through.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PlanStory {
    pub mode: Mode,
    pub baseline: Baseline,
    pub proposal: Option<Answer>,
    pub applied: Resolution,
    pub run: Option<PlannerRun>,
}

/// The setup whose id is `id`, or is the only one to start so. Someone else's signal is not found.
pub async fn evaluation(database: &dyn HasStore, id: &str, viewer: &Viewer) -> Result<EvaluationRow, TimelineError> {
    let id = id.trim().to_lowercase();
    match &database.store().evaluations_starting(&id, viewer).await?[..] {
        [] => Err(TimelineError::NotFound(id)),
        [only] => Ok(only.clone()),
        _ => Err(TimelineError::Ambiguous(id)),
    }
}

/// That setup's timeline, with every account's steps in it.
pub async fn timeline(database: &dyn HasStore, id: &str, viewer: &Viewer) -> Result<Timeline, TimelineError> {
    let store = database.store();
    let evaluation = evaluation(database, id, viewer).await?;
    let run = store.planner_run(&evaluation.id).await?;
    let events = store.events(&evaluation.id).await?;
    let targets = store.targets(&evaluation.id).await?;
    Ok(Timeline { evaluation, data: store.purpose(), events: steps(events, run), targets })
}

fn steps(events: Vec<Event>, mut run: Option<PlannerRun>) -> Vec<Step> {
    let mut baseline = None;
    let mut steps = Vec::<Step>::new();
    for Event { at, account, what, .. } in events {
        if let Happened::SetupConfirmed(context) = &what {
            baseline = Some(Baseline::of(context));
        }
        // However late it finished, a shadow run belongs to the plan that it shadowed.
        if let Happened::ShadowFinished(resolution) = &what
            && let Some(Step { detail: Detail::PlanResolved(plan), .. }) = steps.last_mut()
        {
            plan.applied = resolution.clone();
            continue;
        }
        let stage = what.stage();
        let detail = match (what, baseline.clone()) {
            (Happened::PlanResolved { mode, resolution }, Some(baseline)) => {
                let run = run.take();
                let proposal = run.as_ref().and_then(PlannerRun::proposal);
                Detail::PlanResolved(PlanStory { mode, baseline, proposal, applied: resolution, run }.into())
            }
            (other, _) => Detail::Other(other.into()),
        };
        steps.push(Step { stage, at, account, detail });
    }
    steps
}
