//! One setup, two agents and the gate. Nothing here knows about accounts.

use std::sync::Arc;

use lastword_gate::{
    names::Mode,
    plan::{Cause, ResolvedPlan, Ruling, baseline_errors, resolve},
    run::{EntryDecision, EntryRun, PlannerRun},
};
use lastword_market::setup::{EndReason, FrozenContext, Setup};
use lastword_store::{EvaluationRow, Event, Happened, StoreError};

use super::{Desk, poi_ended, report_fault, shadow::Hold};

pub(super) struct Evaluation {
    pub outcome: Result<ResolvedPlan, EndReason>,
    pub events: Vec<Event>,
    pub has_run: bool,
    pub shadow: Option<Hold>,
}

impl Desk {
    /// Returns once the decision is stored, or `None` if another process had already stored one for this setup.
    pub(super) async fn evaluate(&self, setup: &Arc<Setup>, mode: Mode) -> Result<Option<Evaluation>, StoreError> {
        let (context, now) = (&setup.context, self.clock.now());
        let (terms, mode) = (&context.terms, mode.on(context.terms.venue));
        let decide_entry = || self.agents.entry.decide_entry(setup, now);
        let mut shadow = None;
        let (entry, planned) = match mode {
            _ if !baseline_errors(terms).is_empty() => (not_asked(), None),
            Mode::Deterministic => (decide_entry().await, None),
            Mode::Shadow => {
                shadow = Some(self.start_shadow(setup));
                (decide_entry().await, None)
            }
            Mode::Active => {
                let (entry, planned) = tokio::join!(decide_entry(), self.agents.planner.plan(setup, now));
                (entry, Some(planned))
            }
        };
        let (verdict, run) = planned.unzip();
        report_fault(context, "the Entry Agent", entry.trace.as_ref());
        report_fault(context, "the planner", run.as_ref().map(|run| &run.trace));
        let ruling = resolve(terms, mode, verdict.as_ref());
        let mut recorded = self.record(context, mode, &entry, ruling, run.as_ref()).await;
        if let (Err(error), Some(_)) = (&recorded, &run) {
            // A plan that cannot be audited is not applied.
            tracing::warn!("setup {}: cannot store the planner run: {error}", context.evaluation_id);
            let ruling = resolve(terms, mode, Some(&Err(Cause::PersistenceFailed.into())));
            recorded = self.record(context, mode, &entry, ruling, None).await;
        }
        Ok(recorded?.map(|evaluation| Evaluation { shadow: shadow.map(Hold::evaluation_stored), ..evaluation }))
    }

    /// One transaction, so that a decision is never stored without its run and targets.
    async fn record(
        &self,
        context: &FrozenContext,
        mode: Mode,
        entry: &EntryRun,
        Ruling { plan, resolution }: Ruling,
        run: Option<&PlannerRun>,
    ) -> Result<Option<Evaluation>, StoreError> {
        let outcome = match (entry.decision, plan) {
            _ if entry.trace.is_none() => Err(EndReason::BaselineUnsound),
            (EntryDecision::Reject, _) => Err(EndReason::EntryRejected),
            (EntryDecision::Take, plan) => plan.ok_or(EndReason::PlanRejected),
        };
        let row = EvaluationRow {
            id: context.evaluation_id.clone(),
            at: context.terms.as_of,
            symbol: context.terms.symbol.clone(),
            side: context.terms.side,
            entry_decision: entry.decision,
            plan_status: resolution.status,
        };
        let mut tx = self.store.begin().await?;
        if !tx.insert_evaluation(&row).await? {
            return Ok(None);
        }
        if let Some(run) = run {
            tx.insert_planner_run(&row.id, run, &resolution.triggers).await?;
        }
        let happened = [
            Happened::SetupConfirmed(context.clone().into()),
            Happened::EntryDecided(entry.clone().into()),
            Happened::PlanResolved { mode, resolution },
        ];
        let ended = outcome.as_ref().err().map(|reason| poi_ended(Some(*reason)));
        let events: Vec<_> = happened.into_iter().chain(ended).map(|what| self.event(context, what)).collect();
        tx.append(&events).await?;
        tx.commit().await?;
        Ok(Some(Evaluation { outcome, events, has_run: run.is_some(), shadow: None }))
    }
}

fn not_asked() -> EntryRun {
    let reasons = vec!["No agent was asked, because the baseline itself cannot be traded.".to_owned()];
    EntryRun { decision: EntryDecision::Reject, reasons, failure: None, trace: None, attempts: Vec::new() }
}
