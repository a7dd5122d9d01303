//! One setup, two agents and the gate. Nothing here knows about accounts.

use std::sync::Arc;

use jiff::SignedDuration;
use lastword_gate::{
    ids::TargetId,
    manage::{Landmark, TargetStatus},
    names::Mode,
    plan::{Cause, ResolvedPlan, Ruling, Verdict, baseline_errors, resolve},
    run::{EntryDecision, EntryRun, PlannerRun, Role},
};
use lastword_market::setup::{EndReason, FrozenContext, Setup};
use lastword_store::{EvaluationRow, Event, Happened, StoreError};

use super::{Desk, agents::account_for, poi_ended, shadow::Hold};
use crate::tenure::Lease;

pub(super) struct Evaluation {
    pub outcome: Result<ResolvedPlan, EndReason>,
    pub events: Vec<Event>,
    pub has_run: bool,
    pub shadow: Option<Hold>,
}

impl Desk {
    /// Returns once the decision is stored, or `None` if another process had already stored one for this setup.
    pub(super) async fn evaluate(&self, setup: &Arc<Setup>, mode: Mode) -> Result<Option<Evaluation>, StoreError> {
        let (context, terms) = (&setup.context, &setup.context.terms);
        if let Some((reason, why)) = self.reason_not_to_ask(context) {
            let reasons = vec![format!("No agent was asked, because {why}.")];
            let entry = EntryRun {
                decision: EntryDecision::Reject,
                reasons,
                failure: None,
                trace: None,
                attempts: Vec::new(),
                evidence: Vec::new(),
            };
            let mode = if reason == EndReason::Missed { Mode::Deterministic } else { mode.on(terms.venue) };
            return self.record(context, mode, (&entry, Some(reason)), resolve(terms, mode, None), None).await;
        }
        let mode = mode.on(terms.venue);
        let shadow = (mode == Mode::Shadow).then(|| self.start_shadow(setup));
        let (entry, planned) = tokio::join!(self.decide_entry(setup), self.plan_if(mode == Mode::Active, setup));
        let (verdict, run) = planned.unzip();
        let entry = (&entry, (entry.decision == EntryDecision::Reject).then_some(EndReason::EntryRejected));
        let mut recorded =
            self.record(context, mode, entry, resolve(terms, mode, verdict.as_ref()), run.as_ref()).await;
        if let (Err(error), Some(_)) = (&recorded, &run) {
            // A plan that cannot be audited is not applied.
            tracing::warn!("setup {}: cannot store the planner run: {error}", context.evaluation_id);
            let ruling = resolve(terms, mode, Some(&Err(Cause::PersistenceFailed.into())));
            recorded = self.record(context, mode, entry, ruling, None).await;
        }
        Ok(recorded?.map(|evaluation| Evaluation { shadow: shadow.map(Hold::evaluation_stored), ..evaluation }))
    }

    fn reason_not_to_ask(&self, FrozenContext { terms, .. }: &FrozenContext) -> Option<(EndReason, &'static str)> {
        if terms.as_of <= self.opened_at {
            Some((EndReason::Missed, "it confirmed while the service was down"))
        } else if self.clock.now().duration_since(terms.as_of) > SignedDuration::from_secs(terms.max_age_seconds.into())
        {
            Some((EndReason::Missed, "its candle came too late"))
        } else {
            let is_unsound = !baseline_errors(terms).is_empty();
            is_unsound.then_some((EndReason::BaselineUnsound, "the baseline itself cannot be traded"))
        }
    }

    async fn decide_entry(&self, setup: &Setup) -> EntryRun {
        let agent = self.agents.on_budget(Role::EntryAgent, &self.store, self.clock.now()).await;
        let entry = agent.decide_entry(setup, self.clock.now()).await;
        if let Some(trace) = &entry.trace {
            account_for(&self.store, &setup.context.evaluation_id, Role::EntryAgent, trace).await;
        }
        entry
    }

    async fn plan_if(&self, is_wanted: bool, setup: &Setup) -> Option<(Verdict, PlannerRun)> {
        is_wanted.then_some(())?;
        let agent = self.agents.on_budget(Role::Planner, &self.store, self.clock.now()).await;
        let (verdict, run) = agent.plan(setup, self.clock.now()).await;
        account_for(&self.store, &setup.context.evaluation_id, Role::Planner, &run.trace).await;
        Some((verdict, run))
    }

    /// One transaction, so that a decision is never stored without its run and targets.
    async fn record(
        &self,
        context: &FrozenContext,
        mode: Mode,
        (entry, refused): (&EntryRun, Option<EndReason>),
        Ruling { plan, resolution }: Ruling,
        run: Option<&PlannerRun>,
    ) -> Result<Option<Evaluation>, StoreError> {
        let (id, terms) = (&context.evaluation_id, &context.terms);
        let outcome = refused.map_or_else(|| plan.ok_or(EndReason::PlanRejected), Err);
        let row = EvaluationRow {
            id: id.clone(),
            at: terms.as_of,
            venue: terms.venue,
            symbol: terms.symbol.clone(),
            timeframe: context.timeframe,
            side: terms.side,
            entry: terms.entry,
            score: context.score.total,
            baseline_rr: context.baseline_rr,
            rr: resolution.rr,
            entry_decision: entry.decision,
            plan_status: resolution.status,
            skipped: outcome.as_ref().err().copied(),
        };
        let (mut tx, market) = (self.store.begin().await?, row.market());
        tx.fence(self.tenure.fence(&Lease::Market(market.clone())).as_ref()).await?;
        if !tx.insert_evaluation(&row).await? {
            return Ok(None);
        }
        if let Some(run) = run {
            tx.insert_planner_run(id, run).await?;
        }
        let status = if outcome.is_ok() { TargetStatus::Active } else { TargetStatus::Inactive };
        for (trigger, number) in resolution.triggers.iter().zip(1_u8..) {
            let (target, landmark) = (TargetId::of(id, &number.to_string()), Landmark::Level(trigger.clone()));
            tx.add_target((&target, id, &market), status, &landmark, self.clock.now()).await?;
        }
        let happened = [
            Happened::SetupConfirmed(context.clone().into()),
            Happened::EntryDecided(entry.clone().into()),
            Happened::PlanResolved { mode, resolution },
        ];
        let ended = row.skipped.map(|reason| poi_ended(Some(reason)));
        let events: Vec<_> = happened.into_iter().chain(ended).map(|what| self.event(id, what)).collect();
        tx.append(&events)?;
        tx.commit().await?;
        Ok(Some(Evaluation { outcome, events, has_run: run.is_some(), shadow: None }))
    }
}
