//! The runs of `[[planners]]`, which are recorded and scored but never applied.
//!
//! They begin only once the accounts have answered. Until then they could take a provider's rate limit, or a local
//! model's time, from the run that decides the trade.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_agents::Agent;
use lastword_gate::run::{EntryRun, Role};
use lastword_market::signal::Signal;
use lastword_perps::{Planned, PlannerRecord};
use lastword_store::{RunKind, Store, StoreError};

use super::{
    Desk,
    agents::{account_for, within_budget},
};

/// For each planner. Past this, a run is recorded as unavailable rather than queued.
const MAX_IN_FLIGHT: usize = 32;

/// A setup as the rivals are to get it.
pub(super) struct RivalsTurn {
    pub signal: Arc<Signal>,
    pub entry: EntryRun,
    /// When the main planner was asked. A rival's answer ages from then, so the wait is not held against it.
    pub asked_at: Timestamp,
}

impl Desk {
    pub(super) fn start_rival_runs(&self, turn: RivalsTurn) {
        let turn = Arc::new(turn);
        for (rival, runs) in self.agents.rivals.iter().zip(&self.rival_runs) {
            let rival = match runs.in_flight() {
                ..MAX_IN_FLIGHT => rival.clone(),
                _ => rival.barred(format!("{MAX_IN_FLIGHT} of its runs are still under way")),
            };
            let store = self.store.clone();
            let turn = turn.clone();
            runs.spawn(async move {
                if let Err(error) = plan_and_record(&rival, &turn, &store).await {
                    tracing::warn!("setup {}: cannot store the run of {}: {error}", turn.signal.id(), rival.id());
                }
            });
        }
    }

    /// Waits for the rivals' runs, which have deadlines.
    pub async fn finish_rival_runs(&self) {
        for runs in &self.rival_runs {
            runs.finish().await;
        }
    }
}

async fn plan_and_record(rival: &Agent, turn: &RivalsTurn, store: &Store) -> Result<(), StoreError> {
    let RivalsTurn { signal, entry, asked_at } = turn;
    let rival = match rival.id().name {
        Some(name) if rival.is_askable_model() => within_budget(rival, store.rival_spend(&name, *asked_at).await),
        _ => rival.clone(),
    };
    let (verdict, run) = rival.plan(signal, *asked_at).await;

    // An order may be waiting for the connection.
    let store = store.without_waiting_for_disk();
    account_for(&store, signal.id(), Role::Planner, &run.trace, &run.attempts).await;
    let record = PlannerRecord::new(signal, entry, &Planned { verdict, run });
    let mut tx = store.begin().await?;
    tx.insert_planner_record(&record, RunKind::Rival).await?;
    tx.commit().await
}
