//! The perpetuals desk: from a closed candle to orders on many accounts, and the care of their positions.

mod adjust;
mod agents;
mod approval;
mod daily_loss;
mod evaluate;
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
    plan::ResolvedPlan,
};
use lastword_market::{
    Candle, CandleError,
    setup::{EndReason, FrozenContext, PoiState, Scanner, Setup},
};
use lastword_store::{Event, Happened, Store, StoreError};

pub use adjust::NO_EXPIRY;
pub(crate) use adjust::no_position;
pub use agents::Agents;
pub use reconcile::{Reconciled, Survey};
pub use stored_answers::StoredAnswers;
pub use strays::Stray;
pub use targets::end_abandoned_targets;
pub use tend::TendError;
pub use trader::Trader;

use self::{evaluate::Evaluation, shadow::Shadows};
use crate::{clock::Clock, tenure::Tenure};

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
    tenure: Tenure,
    /// A setup that confirmed by then is recorded, and never entered.
    opened_at: Timestamp,
    shadows: Shadows,
}

impl Desk {
    pub fn new(store: Store, clock: Arc<dyn Clock>, agents: Agents, traders: Vec<Arc<Trader>>) -> Desk {
        let (tenure, opened_at, shadows) = (Tenure::default(), Timestamp::MIN, Shadows::default());
        Desk { store, clock, agents, traders, tenure, opened_at, shadows }
    }

    /// The same desk as one node of a live service, from now on.
    pub fn on_node(self, tenure: Tenure) -> Desk {
        Desk { tenure, opened_at: self.clock.now(), ..self }
    }

    /// Catches up with the venues, withdraws entries that no longer make sense, and then acts on any new setup.
    pub async fn on_candle(&self, scanner: &mut Scanner, candle: &Candle, mode: Mode) -> Result<Vec<Event>, DeskError> {
        let (setup, mut events) = self.observe(scanner, candle).await?;
        events.extend(self.shadows.finished());
        events.extend(self.catch_up(scanner, Some(candle)).await?);
        let Some(setup) = setup.map(Arc::new) else { return Ok(events) };
        let context = &setup.context;

        let Some(Evaluation { outcome, events: recorded, has_run, shadow }) =
            self.evaluate(&setup, mode, scanner.market().costs).await?
        else {
            // Another process was first, and its entries need their POI kept alive.
            scanner.conclude(&context.poi.id, None, self.clock.now());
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

    /// Takes a candle without trading on it. A flip of Bitcoin's bias still counts.
    pub async fn observe(
        &self,
        scanner: &mut Scanner,
        candle: &Candle,
    ) -> Result<(Option<Setup>, Vec<Event>), DeskError> {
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
        if !self.tenure.is_shared() {
            let mut events = Vec::new();
            for trader in &self.traders {
                trader.catch_up(scanner, candle, &mut events).await;
            }
            return Ok(events);
        }
        let busy = self.store.busy_accounts(Some(&scanner.market().id())).await?;
        let traders = self.traders.iter().filter(|trader| busy.contains(&trader.id));
        Ok(across(traders.map(|trader| (trader.venue(), trader.review_entries(scanner, candle))).collect()).await)
    }

    /// Waits for the shadow runs still in flight. Each has a deadline, so this ends.
    pub async fn finish_shadow_runs(&self) -> Vec<Event> {
        self.shadows.finish().await
    }

    async fn fan_out(
        &self,
        plan: &ResolvedPlan,
        context: &FrozenContext,
        scanner: &Scanner,
        has_run: bool,
        events: &mut Vec<Event>,
    ) -> Result<Option<EndReason>, StoreError> {
        let traders = self.traders.iter().filter(|trader| trader.venue().can_trade_on_prices_of(context.terms.venue));
        let busy = if self.tenure.is_shared() { self.store.busy_accounts(None).await.ok() } else { None };
        let is_busy = |trader: &Trader| busy.as_ref().is_none_or(|busy| busy.contains(&trader.id));
        let results = across(
            traders.map(|trader| (trader.venue(), trader.offer(plan, context, scanner, is_busy(trader)))).collect(),
        )
        .await;
        let was_ordered =
            results.iter().any(|event| matches!(event.what, Happened::RiskApproved(_) | Happened::Proposed { .. }));
        events.extend(results);
        if was_ordered && has_run {
            link_orders(&self.store, &context.evaluation_id).await;
        }
        let (reason, mut tx) = ((!was_ordered).then_some(EndReason::NoAccountTookIt), self.store.begin().await?);
        if let Some(reason) = reason {
            tx.skip_evaluation(&context.evaluation_id, reason).await?;
        }
        let ended = [self.event(&context.evaluation_id, poi_ended(reason))];
        tx.append(&ended)?;
        tx.commit().await?;
        events.extend(ended);
        Ok(reason)
    }

    fn event(&self, evaluation: &EvaluationId, what: Happened) -> Event {
        Event { evaluation: evaluation.clone(), at: self.clock.now(), account: None, what }
    }
}

/// Runs each account's step. Those at a venue all go at once, so a slow or failing one holds up no other.
async fn across(steps: Vec<(Venue, impl Future<Output = Vec<Event>>)>) -> Vec<Event> {
    let (mut paper, mut real) = (Vec::new(), Vec::new());
    for (venue, step) in steps {
        if venue == Venue::Paper { paper.push(step) } else { real.push(step) }
    }
    let (real, paper) = tokio::join!(join_all(real), stream::iter(paper).buffered(PAPER_ACCOUNTS_AT_ONCE).concat());
    real.into_iter().flatten().chain(paper).collect()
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
