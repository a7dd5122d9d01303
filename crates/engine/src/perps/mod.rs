//! The perpetuals desk: from a closed candle to orders on many accounts.

mod approval;
mod entry;
mod evaluate;
mod exit;
mod guard;
mod reconcile;
mod shadow;
mod trader;

use std::sync::Arc;

use futures::future::join_all;
use lastword_agents::Agent;
use lastword_gate::{
    ids::EvaluationId,
    names::Mode,
    plan::ResolvedPlan,
    run::{Fault, Trace},
};
use lastword_market::{
    Candle, CandleError,
    setup::{EndReason, FrozenContext, PoiState, Scanner},
};
use lastword_store::{Event, Happened, Store, StoreError};

pub use reconcile::Reconciled;
pub use trader::Trader;

use self::{evaluate::Evaluation, shadow::Shadows};
use crate::clock::Clock;

#[derive(Debug, thiserror::Error)]
pub enum DeskError {
    #[error(transparent)]
    Candle(#[from] CandleError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Default)]
pub struct Agents {
    pub entry: Agent,
    pub planner: Agent,
}

/// Shared by every market. Each step returns the audit events that it stored.
pub struct Desk {
    store: Store,
    clock: Arc<dyn Clock>,
    agents: Agents,
    traders: Vec<Trader>,
    shadows: Shadows,
}

impl Desk {
    pub fn new(store: Store, clock: Arc<dyn Clock>, agents: Agents, traders: Vec<Trader>) -> Desk {
        Desk { store, clock, agents, traders, shadows: Shadows::default() }
    }

    /// Catches up with the venues, withdraws entries that no longer make sense, and then acts on any new setup.
    pub async fn on_candle(&self, scanner: &mut Scanner, candle: &Candle, mode: Mode) -> Result<Vec<Event>, DeskError> {
        let setup = scanner.push(candle)?;
        let mut events = self.shadows.finished();
        events.extend(
            join_all(self.traders.iter().map(|trader| trader.catch_up(scanner, Some(candle))))
                .await
                .into_iter()
                .flatten(),
        );
        let Some(setup) = setup.map(Arc::new) else { return Ok(events) };
        let context = &setup.context;

        let Some(Evaluation { outcome, events: recorded, has_run, shadow }) = self.evaluate(&setup, mode).await? else {
            scanner.conclude(&context.poi.id, Some(EndReason::Superseded), self.clock.now());
            return Ok(events);
        };
        events.extend(recorded);
        let not_executed = match outcome {
            Err(reason) => Some(reason),
            Ok(plan) => self.fan_out(&plan, context, scanner, has_run, &mut events).await?,
        };
        scanner.conclude(&context.poi.id, not_executed, self.clock.now());
        drop(shadow);
        Ok(events)
    }

    /// For when time passes and no candle comes: entries still time out.
    pub async fn on_silence(&self, scanner: &Scanner) -> Vec<Event> {
        join_all(self.traders.iter().map(|trader| trader.catch_up(scanner, None))).await.into_iter().flatten().collect()
    }

    pub fn traders(&self) -> &[Trader] {
        &self.traders
    }

    /// Waits for the shadow runs still in flight. Each has a deadline, so this ends.
    pub async fn finish_shadow_runs(&self) -> Vec<Event> {
        self.shadows.finish().await
    }

    /// Every account goes at once, so a slow or failing one holds up no other.
    async fn fan_out(
        &self,
        plan: &ResolvedPlan,
        context: &FrozenContext,
        scanner: &Scanner,
        has_run: bool,
        events: &mut Vec<Event>,
    ) -> Result<Option<EndReason>, StoreError> {
        let offers = self
            .traders
            .iter()
            .filter(|trader| trader.trades(context.terms.venue))
            .map(|trader| trader.offer(plan, context, scanner));
        let results: Vec<_> = join_all(offers).await.into_iter().flatten().collect();
        let was_ordered =
            results.iter().any(|event| matches!(event.what, Happened::RiskApproved(_) | Happened::Proposed { .. }));
        events.extend(results);
        if was_ordered && has_run {
            link_orders(&self.store, &context.evaluation_id).await;
        }
        let reason = (!was_ordered).then_some(EndReason::NoAccountTookIt);
        let ended = self.event(context, poi_ended(reason));
        self.store.append(&ended).await?;
        events.push(ended);
        Ok(reason)
    }

    fn event(&self, context: &FrozenContext, what: Happened) -> Event {
        Event { evaluation: context.evaluation_id.clone(), at: self.clock.now(), account: None, what }
    }
}

fn poi_ended(reason: Option<EndReason>) -> Happened {
    Happened::PoiEnded { state: reason.map_or(PoiState::Executed, EndReason::state), reason }
}

/// Best effort: an order stands whether or not it points at its run.
async fn link_orders(store: &Store, evaluation: &EvaluationId) {
    if let Err(error) = store.link_orders_to_run(evaluation).await {
        tracing::warn!("setup {evaluation}: cannot link its orders to the planner run: {error}");
    }
}

/// An agent that cannot answer must not pass for one that says no.
fn report_fault(context: &FrozenContext, role: &str, trace: Option<&Trace>) {
    if let Some(Fault { cause, message }) = trace.and_then(|trace| trace.fault.as_ref()) {
        tracing::warn!("setup {}: {role} failed ({cause}): {message:?}", context.evaluation_id);
    }
}
