//! The answers of an earlier run, in place of the models. Only the gate's judgement of them is new.

use jiff::SignedDuration;
use lastword_gate::{
    plan::{Cause, PlanVerdict, review},
    run::{EntryRun, PlannerRun},
};
use lastword_market::signal::FrozenContext;
use lastword_perps::Happened;
use lastword_store::{Store, StoreError};

#[derive(Clone)]
pub struct StoredAnswers(pub Store);

impl StoredAnswers {
    pub(super) async fn cover(&self, context: &FrozenContext) -> Result<bool, StoreError> {
        Ok(self.0.planner_run(&context.evaluation_id).await?.is_some())
    }

    pub(super) async fn entry(&self, context: &FrozenContext) -> Option<EntryRun> {
        self.0.events(&context.evaluation_id).await.inspect_err(unreadable).ok()?.into_iter().find_map(|event| {
            match event.what {
                Happened::EntryDecided(entry) if entry.trace.is_some() => Some(*entry),
                _ => None,
            }
        })
    }

    /// The run ends at the first answer that the gate now accepts, as it would have then.
    pub(super) async fn plan(&self, context: &FrozenContext) -> Option<(PlanVerdict, PlannerRun)> {
        let mut run = self.0.planner_run(&context.evaluation_id).await.inspect_err(unreadable).ok()??;
        let answered_at = context
            .terms
            .as_of
            .saturating_add(SignedDuration::from_millis(run.trace.latency_ms.try_into().ok()?))
            .ok()?;
        let mut verdict: PlanVerdict =
            Err(run.trace.fault.as_ref().map_or(Cause::Unavailable, |fault| fault.cause).into());
        run.attempts.retain_mut(|attempt| {
            if verdict.is_ok() {
                return false;
            }
            // Hidden reasoning was cut out of the stored text, which can make a malformed answer look sound.
            let malformed = attempt.failure.take().filter(|failure| failure.cause == Cause::Malformed);
            verdict =
                malformed.map_or_else(|| review(&context.terms, &run.evidence, &attempt.answer, answered_at), Err);
            attempt.failure = verdict.as_ref().err().cloned();
            true
        });
        Some((verdict, run))
    }
}

fn unreadable(error: &impl std::fmt::Display) {
    tracing::warn!("cannot read a stored answer: {error}");
}
