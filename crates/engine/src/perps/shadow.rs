//! Shadow runs: the planner works beside the real decision, and its answer is recorded but never applied.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lastword_gate::{
    costs::Costs,
    names::Mode,
    plan::{Cause, PlanVerdict, resolve},
    run::{EntryRun, PlannerRun},
};
use lastword_market::signal::Signal;
use lastword_perps::{Event, Happened};
use lastword_store::{Store, StoreError};
use tokio::{
    sync::oneshot,
    task::{JoinError, JoinSet},
};

use super::{Desk, link_orders};
use crate::evidence::Trial;

/// Past this, a setup's shadow run is recorded as unavailable rather than queued.
const MAX_IN_FLIGHT: usize = 32;

/// Supervises the runs, so that none fails unseen.
#[derive(Default)]
pub(super) struct Shadows(Mutex<JoinSet<Option<Event>>>);

impl Shadows {
    pub fn finished(&self) -> Vec<Event> {
        let mut tasks = self.tasks();
        std::iter::from_fn(|| tasks.try_join_next()).filter_map(outcome).collect()
    }

    pub async fn finish(&self) -> Vec<Event> {
        let mut tasks = std::mem::take(&mut *self.tasks());
        let mut events = Vec::new();
        while let Some(joined) = tasks.join_next().await {
            events.extend(outcome(joined));
        }
        events
    }

    fn tasks(&self) -> MutexGuard<'_, JoinSet<Option<Event>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn outcome(joined: Result<Option<Event>, JoinError>) -> Option<Event> {
    joined.inspect_err(|error| tracing::error!("a shadow run crashed: {error}")).ok().flatten()
}

/// Keeps a finished run from writing until this is dropped, by when the orders that it links to exist.
pub(super) struct Hold {
    release: Option<oneshot::Sender<EntryRun>>,
    /// Set once the evaluation is stored.
    entry: Option<EntryRun>,
}

impl Hold {
    pub fn evaluation_stored(mut self, entry: EntryRun) -> Hold {
        self.entry = Some(entry);
        self
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // A run that crashed is no longer listening, and the supervisor reports it.
        let _ = self.release.take().zip(self.entry.take()).map(|(release, entry)| release.send(entry).is_ok());
    }
}

impl Desk {
    pub(super) fn start_shadow(&self, setup: &Arc<Signal>, costs: Costs) -> Hold {
        let (release, released) = oneshot::channel();
        let (setup, agents, store, clock) =
            (setup.clone(), self.agents.clone(), self.store.clone(), self.clock.clone());
        let mut tasks = self.shadows.tasks();
        let has_room = tasks.len() < MAX_IN_FLIGHT;
        tasks.spawn(async move {
            let planned = if has_room { Some(agents.plan(&setup, &store, clock.now()).await) } else { None };
            let entry = released.await.ok()?;
            let trial =
                |verdict: &PlanVerdict, run: &PlannerRun| Trial::new(&setup.context, costs, &entry, (verdict, run));
            let event = |verdict: &PlanVerdict| Event {
                evaluation: setup.context.evaluation_id.clone(),
                at: clock.now(),
                account: None,
                what: Happened::ShadowFinished(resolve(&setup.context.terms, Mode::Shadow, Some(verdict)).resolution),
            };
            let cause = match planned {
                None => Cause::Unavailable,
                Some((verdict, run)) => match record(&store, event(&verdict), &run, trial(&verdict, &run)).await {
                    Ok(event) => return Some(event),
                    Err(error) => {
                        tracing::warn!("setup {}: cannot store the shadow run: {error}", setup.context.evaluation_id);
                        Cause::PersistenceFailed
                    }
                },
            };
            let event = event(&Err(cause.into()));
            store
                .append(&event)
                .await
                .inspect_err(|error| tracing::warn!("cannot record a shadow run's failure: {error}"))
                .ok()?;
            Some(event)
        });
        Hold { release: Some(release), entry: None }
    }
}

async fn record(store: &Store, event: Event, run: &PlannerRun, trial: Trial) -> Result<Event, StoreError> {
    let mut tx = store.begin().await?;
    tx.insert_planner_run(&event.evaluation, run).await?;
    trial.save(&mut tx).await?;
    tx.append(std::slice::from_ref(&event))?;
    tx.commit().await?;
    link_orders(store, &event.evaluation).await;
    Ok(event)
}
