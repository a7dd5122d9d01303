//! What earlier sittings of a league have left of one planner's work on one setup.

use std::time::Duration;

use lastword_agents::Agent;
use lastword_gate::{
    plan::Cause,
    run::{PlannerRun, Trace, Usage},
    units::Money,
};
use lastword_market::signal::Signal;
use lastword_store::{Store, StoreError};

pub(super) struct StoredRuns {
    pub fingerprint: String,
    pub answer: Option<PlannerRun>,
    /// The runs that the provider broke off. They may have cost something, and they settle nothing.
    pub broken_off: Vec<Trace>,
}

impl StoredRuns {
    pub async fn read(store: &Store, planner: &Agent, setup: &Signal) -> Result<StoredRuns, StoreError> {
        let fingerprint = planner.plan_fingerprint(setup);
        let mut stored = StoredRuns { answer: None, broken_off: Vec::new(), fingerprint };
        let mut runs = store.league_runs(&stored.fingerprint).await?;
        runs.sort_by_key(|run| run.trace.fault.is_some());
        for run in runs {
            if stored.answer.is_none() && is_answer(planner, &run.trace) {
                stored.answer = Some(run);
            } else {
                stored.broken_off.push(run.trace);
            }
        }
        Ok(stored)
    }

    pub fn traces(&self) -> impl Iterator<Item = &Trace> {
        self.answer.iter().map(|run| &run.trace).chain(&self.broken_off)
    }
}

/// Whether a run shows what the model does with its setup, well or badly, so that it is never asked again.
pub(super) fn is_answer(planner: &Agent, trace: &Trace) -> bool {
    let Some(fault) = &trace.fault else { return true };
    match fault.cause {
        // A slow model would be late in the service too. With a longer deadline it gets another try.
        Cause::Timeout => {
            Duration::from_millis(trace.latency_ms) + Duration::from_secs(1) >= planner.settings().deadline()
        }
        // A model that declines to go on has still replied, and its provider has counted the reply.
        Cause::ModelError => {
            trace.turns.last().is_some_and(|turn| turn.usage != Usage::default() && !turn.usage.is_estimate)
        }
        Cause::Unavailable | Cause::PersistenceFailed => false,
        Cause::Malformed | Cause::NoValidPlan | Cause::ValidationFailed => true,
    }
}

/// At the prices in the settings, so that runs from before there were any count against a cap too.
pub(super) fn cost_of(planner: &Agent, trace: &Trace) -> Option<Money> {
    planner.settings().cost_of(trace.usage).or(trace.cost_usd)
}
