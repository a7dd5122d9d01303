//! Shadow runs: the planner works beside the real decision, and its answer is recorded but never applied.

use std::sync::Arc;

use lastword_gate::{plan::Cause, run::EntryRun};
use lastword_market::signal::Signal;
use lastword_perps::{Planned, PlannerRecord, shadow_finished};
use lastword_store::{RunKind, Store, StoreError};
use tokio::sync::oneshot;

use super::{Agents, Desk};
use crate::clock::Clock;

/// Past this, a signal's shadow run is recorded as unavailable rather than queued.
const MAX_IN_FLIGHT: usize = 32;

/// A run that has begun. If this is dropped, because its evaluation was not stored, the run stores nothing either.
pub(super) struct StartedShadowRun(oneshot::Sender<EntryRun>);

/// A run whose evaluation is stored. It writes nothing until it is released, so that it never delays an order.
pub(super) struct HeldShadowRun {
    started: StartedShadowRun,
    entry: EntryRun,
}

impl StartedShadowRun {
    pub fn hold(self, entry: EntryRun) -> HeldShadowRun {
        HeldShadowRun { started: self, entry }
    }
}

impl HeldShadowRun {
    pub fn release(self) {
        // A run that has crashed no longer listens, and its crash is reported.
        let _ = self.started.0.send(self.entry);
    }
}

struct ShadowRun {
    signal: Arc<Signal>,
    agents: Agents,
    store: Store,
    clock: Arc<dyn Clock>,
    has_room: bool,
}

impl Desk {
    pub(super) fn start_shadow_run(&self, signal: &Arc<Signal>) -> StartedShadowRun {
        let run = ShadowRun {
            signal: signal.clone(),
            agents: self.agents.clone(),
            store: self.store.clone(),
            clock: self.clock.clone(),
            has_room: self.shadow_runs.in_flight() < MAX_IN_FLIGHT,
        };
        let (release, released) = oneshot::channel();
        self.shadow_runs.spawn(run.plan_and_record(released));
        StartedShadowRun(release)
    }
}

impl ShadowRun {
    async fn plan_and_record(self, released: oneshot::Receiver<EntryRun>) {
        let planned = match self.has_room {
            true => Some(self.agents.plan(&self.signal, &self.store, self.clock.now()).await),
            false => None,
        };
        let Ok(entry) = released.await else { return };
        let Some(planned) = planned else { return self.record_failure(Cause::Unavailable).await };
        if let Err(error) = self.record(&entry, &planned).await {
            tracing::warn!("setup {}: cannot store the shadow run: {error}", self.signal.id());
            self.record_failure(Cause::PersistenceFailed).await;
        }
    }

    async fn record(&self, entry: &EntryRun, planned: &Planned) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        tx.insert_planner_record(&PlannerRecord::new(&self.signal, entry, planned), RunKind::Main).await?;
        tx.append(&[shadow_finished(&self.signal, &planned.verdict, self.clock.now())])?;
        tx.commit().await
    }

    async fn record_failure(&self, cause: Cause) {
        let event = shadow_finished(&self.signal, &Err(cause.into()), self.clock.now());
        if let Err(error) = self.store.append(&event).await {
            tracing::warn!("cannot record a shadow run's failure: {error}");
        }
    }
}
