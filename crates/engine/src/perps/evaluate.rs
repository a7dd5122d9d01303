//! One setup, two agents and the gate. Nothing here knows about accounts.

use std::sync::Arc;

use futures::future::OptionFuture;
use jiff::SignedDuration;
use lastword_gate::{
    costs::Costs,
    ids::TargetId,
    manage::{Landmark, TargetStatus},
    names::Mode,
    plan::{Cause, ResolvedPlan, Ruling, baseline_errors, resolve},
    run::{EntryDecision, EntryRun, PlannerRun},
};
use lastword_market::{
    setup::EndReason,
    signal::{FrozenContext, Signal},
};
use lastword_perps::{EvaluationRow, Event, Happened};
use lastword_store::StoreError;

use super::{Desk, poi_ended, shadow::Hold};
use crate::{evidence::Trial, leases::Lease};

pub(super) struct Evaluation {
    pub outcome: Result<ResolvedPlan, EndReason>,
    pub events: Vec<Event>,
    pub has_run: bool,
    pub shadow: Option<Hold>,
}

impl Desk {
    /// Returns once the decision is stored, or `None` if another process had already stored one for this setup.
    pub(super) async fn evaluate(
        &self,
        setup: &Arc<Signal>,
        mode: Mode,
        costs: Costs,
    ) -> Result<Option<Evaluation>, StoreError> {
        let (context, terms) = (&setup.context, &setup.context.terms);
        let is_covered = match &self.agents.stored {
            Some(stored) => stored.cover(context).await?,
            None => true,
        };
        let uncovered = (!is_covered).then_some((EndReason::Missed, "no answer to it is stored"));
        if let Some((reason, why)) = self.reason_not_to_ask(context).or(uncovered) {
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
        let (agents, store, now) = (&self.agents, &self.store, self.clock.now());
        let shadow = (mode == Mode::Shadow).then(|| self.start_shadow(setup, costs));
        let planning = OptionFuture::from((mode == Mode::Active).then(|| agents.plan(setup, store, now)));
        let (decided, planned) = tokio::join!(agents.decide_entry(setup, store, now), planning);
        let run = planned.as_ref().map(|(verdict, run)| (run, Trial::new(context, costs, &decided, (verdict, run))));
        let refused = match decided.decision {
            EntryDecision::Take => None,
            EntryDecision::Reject if decided.failure.is_some() => Some(EndReason::EntryFailed),
            EntryDecision::Reject => Some(EndReason::EntryRejected),
        };
        let entry = (&decided, refused);
        let ruling = resolve(terms, mode, planned.as_ref().map(|(verdict, _)| verdict));
        let mut recorded = self.record(context, mode, entry, ruling, run).await;
        if let (Err(error), Some(_)) = (&recorded, &planned) {
            // A plan that cannot be audited is not applied.
            tracing::warn!("setup {}: cannot store the planner run: {error}", context.evaluation_id);
            let ruling = resolve(terms, mode, Some(&Err(Cause::PersistenceFailed.into())));
            recorded = self.record(context, mode, entry, ruling, None).await;
        }
        Ok(recorded?
            .map(|evaluation| Evaluation { shadow: shadow.map(|hold| hold.evaluation_stored(decided)), ..evaluation }))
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

    /// One transaction, so that a decision is never stored without its run and targets.
    async fn record(
        &self,
        context: &FrozenContext,
        mode: Mode,
        (entry, refused): (&EntryRun, Option<EndReason>),
        Ruling { plan, resolution }: Ruling,
        run: Option<(&PlannerRun, Trial)>,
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
            score: context.score(),
            baseline_rr: context.baseline_rr,
            rr: resolution.rr,
            entry_decision: entry.decision,
            plan_status: resolution.status,
            skipped: outcome.as_ref().err().copied(),
        };
        let (mut tx, market) = (self.store.begin().await?, row.market());
        tx.fence(self.leases.fence(&Lease::Market(market.clone())).as_ref()).await?;
        if !tx.insert_evaluation(&row).await? {
            return Ok(None);
        }
        if let Some((run, trial)) = &run {
            tx.insert_planner_run(id, run).await?;
            trial.save(&mut tx).await?;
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
