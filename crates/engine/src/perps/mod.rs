//! The perpetuals desk: from a closed candle to orders on many accounts, and the care of their positions.

mod adjust;
mod agents;
mod approval;
mod daily_loss;
mod evaluate;
mod fan_out;
mod offer;
mod reconcile;
mod shadow;
mod stored_answers;
mod strays;
mod targets;
mod tend;
mod trader;
mod withdraw;
mod write_off;

use std::sync::Arc;

use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use lastword_gate::{
    ids::EvaluationId,
    names::{Mode, Venue},
};
use lastword_market::{
    Candle, CandleError,
    setup::{EndReason, PoiState, Scanner},
    signal::Signal,
};
use lastword_perps::{Event, Happened};
use lastword_store::{Store, StoreError};

use self::{evaluate::Evaluation, fan_out::LateOffers, offer::Offer, shadow::Shadows};
use crate::{clock::Clock, leases::HeldLeases};

pub use adjust::NO_EXPIRY;
pub(crate) use adjust::no_position;
pub use agents::Agents;
pub use reconcile::{Reconciled, Survey};
pub use stored_answers::StoredAnswers;
pub use strays::Stray;
pub use targets::end_abandoned_targets;
pub use tend::TendError;
pub use trader::Trader;

/// A paper account waits only for the database. With all of them queueing at once, none would finish until the end.
const PAPER_ACCOUNTS_AT_ONCE: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum DeskError {
    #[error(transparent)]
    Candle(#[from] CandleError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Each step returns the audit events that it stored.
pub struct Desk {
    store: Store,
    clock: Arc<dyn Clock>,
    agents: Agents,
    pub traders: Vec<Arc<Trader>>,
    leases: HeldLeases,
    /// A setup that confirmed by then is recorded, and never entered.
    opened_at: Timestamp,
    shadows: Shadows,
    late_offers: LateOffers,
}

impl Desk {
    pub fn new(store: Store, clock: Arc<dyn Clock>, agents: Agents, traders: Vec<Arc<Trader>>) -> Desk {
        Desk {
            store,
            clock,
            agents,
            traders,
            leases: HeldLeases::default(),
            opened_at: Timestamp::MIN,
            shadows: Shadows::default(),
            late_offers: LateOffers::default(),
        }
    }

    /// The same desk as one node of a live service, from now on.
    pub fn on_node(self, leases: HeldLeases) -> Desk {
        Desk { leases, opened_at: self.clock.now(), ..self }
    }

    /// Catches up with the venues, withdraws entries that no longer make sense, and then acts on any new setup.
    pub async fn on_candle(&self, scanner: &mut Scanner, candle: &Candle, mode: Mode) -> Result<Vec<Event>, DeskError> {
        let (setup, mut events) = self.observe(scanner, candle).await?;
        events.extend(self.shadows.finished());
        events.extend(self.catch_up(scanner, Some(candle)).await?);
        let Some(setup) = setup.map(Arc::new) else { return Ok(events) };

        let Some(Evaluation { outcome, events: recorded, has_run, shadow }) =
            self.evaluate(&setup, mode, scanner.market().costs).await?
        else {
            // Another process was first, and its entries need their POI kept alive.
            scanner.conclude(&setup, None, self.clock.now());
            return Ok(events);
        };
        events.extend(recorded);
        let not_executed = match outcome {
            Err(reason) => Some(reason),
            Ok(plan) => self.fan_out(Offer::new(plan, &setup, scanner), has_run, shadow, &mut events).await?,
        };
        scanner.conclude(&setup, not_executed, self.clock.now());
        Ok(events)
    }

    /// Takes a candle without trading on it. A flip of Bitcoin's bias still counts.
    pub async fn observe(
        &self,
        scanner: &mut Scanner,
        candle: &Candle,
    ) -> Result<(Option<Signal>, Vec<Event>), DeskError> {
        let before = scanner.daily_bias();
        let setup = scanner.push(candle)?;
        let flipped =
            scanner.daily_bias().filter(|now| before == Some(now.opposite()) && scanner.market().id().is_bitcoin());
        let events = match flipped {
            Some(to) => self.raise_bias_flip(to, candle.close_time(scanner.market().timeframe)).await?,
            None => Vec::new(),
        };
        Ok((setup, events))
    }

    /// With no candle, time has passed and entries may still time out.
    pub async fn catch_up(&self, scanner: &Scanner, candle: Option<&Candle>) -> Result<Vec<Event>, StoreError> {
        if !self.leases.is_shared() {
            let mut events = Vec::new();
            for trader in &self.traders {
                trader.catch_up(scanner, candle, &mut events).await;
            }
            return Ok(events);
        }
        let busy = self.store.busy_accounts(Some(&scanner.market().id())).await?;
        let traders = self.traders.iter().filter(|trader| busy.contains(&trader.id));
        Ok(across(traders.map(|trader| (trader.venue(), trader.review_entries(scanner, candle))).collect())
            .await
            .concat())
    }

    /// Waits for the offers and the shadow runs still in flight. Each has a deadline, so this ends.
    pub async fn finish_shadow_runs(&self) -> Vec<Event> {
        self.late_offers.finish().await;
        self.shadows.finish().await
    }

    fn event(&self, evaluation: &EvaluationId, what: Happened) -> Event {
        Event { evaluation: evaluation.clone(), at: self.clock.now(), account: None, what }
    }
}

/// Runs each account's step. Those at a venue all go at once, so a slow or failing one holds up no other.
async fn across<T>(steps: Vec<(Venue, impl Future<Output = T>)>) -> Vec<T> {
    let mut paper = Vec::new();
    let mut real = Vec::new();
    for (venue, step) in steps {
        if venue == Venue::Paper { paper.push(step) } else { real.push(step) }
    }
    let paper = stream::iter(paper).buffered(PAPER_ACCOUNTS_AT_ONCE).collect::<Vec<_>>();
    let (real, paper) = tokio::join!(join_all(real), paper);
    real.into_iter().chain(paper).collect()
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
