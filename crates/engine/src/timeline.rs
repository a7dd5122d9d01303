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
use lastword_store::{Account, DataKind, Store, StoreError};
use serde::Serialize;

#[derive(Debug, thiserror::Error)]
pub enum TimelineError {
    #[error("no setup has the id `{0}`; leave the id out to list them")]
    NotFound(String),
    #[error("several setups have an id that starts with `{0}`; give more of it")]
    Ambiguous(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Timeline {
    #[serde(flatten)]
    pub evaluation: EvaluationRow,
    pub data: DataKind,
    pub events: Vec<Step>,
    pub targets: Vec<Target>,
}

impl Timeline {
    /// The market's analysis is everyone's, and what an account made of it is its owner's alone.
    pub fn seen_by(mut self, accounts: &[Account]) -> Timeline {
        self.events.retain(|step| step.account.as_ref().is_none_or(|id| accounts.iter().any(|own| own.id == *id)));
        self
    }

    pub fn plan(&self) -> Option<&PlanStory> {
        self.events
            .iter()
            .find_map(|step| if let Detail::PlanResolved(plan) = &step.detail { Some(plan.as_ref()) } else { None })
    }

    pub fn happened(&self) -> impl Iterator<Item = &Happened> {
        self.events
            .iter()
            .filter_map(|step| if let Detail::Other(what) = &step.detail { Some(what.as_ref()) } else { None })
    }

    pub fn context(&self) -> Option<&FrozenContext> {
        self.happened()
            .find_map(|what| if let Happened::SetupConfirmed(context) = what { Some(context.as_ref()) } else { None })
    }

    pub fn plans(&self) -> Option<Plans> {
        let (terms, plan) = (&self.context()?.terms, self.plan()?);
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

/// Each is `None` if there is no such plan.
pub struct Plans {
    pub baseline: Bracket,
    pub proposed: Option<Bracket>,
    pub applied: Option<Bracket>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Step {
    pub stage: Stage,
    pub at: Timestamp,
    pub account: Option<AccountId>,
    #[serde(flatten)]
    pub detail: Detail,
}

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

/// `id` can be any unambiguous start of an evaluation's id.
pub async fn evaluation(store: &Store, id: &str) -> Result<EvaluationRow, TimelineError> {
    let id = id.trim().to_lowercase();
    match &store.evaluations_starting(&id).await?[..] {
        [] => Err(TimelineError::NotFound(id)),
        [only] => Ok(only.clone()),
        _ => Err(TimelineError::Ambiguous(id)),
    }
}

pub async fn timeline(store: &Store, id: &str) -> Result<Timeline, TimelineError> {
    let evaluation = evaluation(store, id).await?;
    let mut run = store.planner_run(&evaluation.id).await?;
    let (mut baseline, mut steps) = (None, Vec::<Step>::new());
    for Event { at, account, what, .. } in store.events(&evaluation.id).await? {
        let stage = what.stage();
        if let Happened::SetupConfirmed(context) = &what {
            baseline = Some(Baseline::of(context));
        }
        let detail = match (what, &baseline, steps.last_mut()) {
            (Happened::PlanResolved { mode, resolution: applied }, Some(baseline), _) => {
                let proposal = run.as_ref().and_then(PlannerRun::proposal);
                Detail::PlanResolved(
                    PlanStory { mode, baseline: baseline.clone(), proposal, applied, run: run.take() }.into(),
                )
            }
            // However late it finished, a shadow run belongs to the plan that it shadowed.
            (Happened::ShadowFinished(resolution), _, Some(Step { detail: Detail::PlanResolved(plan), .. })) => {
                plan.applied = resolution;
                continue;
            }
            (other, ..) => Detail::Other(other.into()),
        };
        steps.push(Step { stage, at, account, detail });
    }
    Ok(Timeline { targets: store.targets(&evaluation.id).await?, evaluation, data: store.purpose(), events: steps })
}
