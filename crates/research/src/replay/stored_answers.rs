//! The answers of an earlier run, in place of the models. Only the gate's judgement of them is new.

use jiff::SignedDuration;
use lastword_gate::{
    plan::{Cause, PlanContext, PlanVerdict, review},
    run::PlannerRun,
};
use lastword_market::signal::Signal;
use lastword_perps::{Happened, Planned};
use lastword_store::{EvaluationFilter, HasStore, Store, StoreError};

use super::desk::Answers;

#[derive(Clone)]
pub struct StoredAnswers(Store);

impl StoredAnswers {
    /// `None` if the database holds no planner run.
    pub async fn in_database(database: &dyn HasStore) -> Result<Option<StoredAnswers>, StoreError> {
        let store = database.store();
        let planned = EvaluationFilter { only_planned: true, ..EvaluationFilter::default() };
        let has_runs = !store.evaluations(&planned, 1).await?.is_empty();
        Ok(has_runs.then(|| StoredAnswers(store.clone())))
    }

    /// What both agents said of a signal, if it was put to both.
    pub(super) async fn to(&self, signal: &Signal) -> Result<Option<Answers>, StoreError> {
        let Some(run) = self.0.planner_run(signal.id()).await? else { return Ok(None) };
        let entry = self.0.events(signal.id()).await?.into_iter().find_map(|event| match event.what {
            Happened::EntryDecided(entry) => Some(*entry),
            _ => None,
        });
        Ok(entry.map(|entry| Answers { entry, planned: Some(judge_again(run, &signal.context.terms)) }))
    }
}

/// The run ends at the first answer that the gate now accepts, as it would have then.
pub(crate) fn judge_again(mut run: PlannerRun, terms: &PlanContext) -> Planned {
    let latency = SignedDuration::from_millis(run.trace.latency_ms.try_into().unwrap_or(i64::MAX));
    let answered_at = terms.as_of.saturating_add(latency).unwrap_or(terms.as_of);
    let unanswered = run.trace.fault.as_ref().map_or(Cause::Unavailable, |fault| fault.cause);

    let mut verdict: PlanVerdict = Err(unanswered.into());
    for mut attempt in std::mem::take(&mut run.attempts) {
        verdict = match attempt.failure.take() {
            // Hidden reasoning was cut out of the stored text, which can make a malformed answer look sound.
            Some(failure) if failure.cause == Cause::Malformed => Err(failure),
            _ => review(terms, &run.evidence, &attempt.answer, answered_at),
        };
        attempt.failure = verdict.as_ref().err().cloned();
        run.attempts.push(attempt);
        if verdict.is_ok() {
            break;
        }
    }
    Planned { verdict, run }
}
