//! Offers one setup to every account. An account whose venue is slow holds up no other, and no later candle.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use lastword_market::setup::EndReason;
use lastword_perps::{Event, Happened};
use lastword_store::{Store, StoreError};
use tokio::{
    sync::{oneshot, watch},
    task::{JoinError, JoinSet},
    time::{Instant, timeout_at},
};

use super::{Desk, Trader, across, link_orders, offer::Offer, poi_ended, shadow::Hold};
use crate::clock::Clock;

/// How long a node's candle waits for the other accounts, once one has taken the setup.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long it waits to learn whether any will. That is half of the shortest candle.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Why the setup was not executed, if it was not.
type Outcome = Result<Option<EndReason>, StoreError>;

/// What has been stored so far, by the account's place among the traders, so that the order never depends on timing.
type Stored = BTreeMap<usize, Vec<Event>>;

/// The fan-outs that go on after their candle. They end with their desk.
#[derive(Default)]
pub(super) struct LateOffers(Mutex<JoinSet<()>>);

impl LateOffers {
    fn spawn(&self, fan_out: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks();
        std::iter::from_fn(|| tasks.try_join_next()).for_each(report_crash);
        tasks.spawn(fan_out);
    }

    pub async fn finish(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks());
        while let Some(joined) = tasks.join_next().await {
            report_crash(joined);
        }
    }

    fn tasks(&self) -> MutexGuard<'_, JoinSet<()>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn report_crash(joined: Result<(), JoinError>) {
    if let Err(error) = joined {
        tracing::error!("offering a setup crashed: {error}");
    }
}

struct FanOut {
    offer: Offer,
    traders: Vec<Arc<Trader>>,
    store: Store,
    clock: Arc<dyn Clock>,
    is_shared: bool,
    has_run: bool,
    _shadow: Option<Hold>,
    stored: watch::Sender<Stored>,
}

impl Desk {
    /// On a node this can return before every account has answered. The events that come later are only in the store.
    pub(super) async fn fan_out(
        &self,
        offer: Offer,
        has_run: bool,
        shadow: Option<Hold>,
        events: &mut Vec<Event>,
    ) -> Outcome {
        let can_trade = |trader: &&Arc<Trader>| trader.venue().can_trade_on_prices_of(offer.origin.market.venue);
        let fan_out = FanOut {
            traders: self.traders.iter().filter(can_trade).cloned().collect(),
            offer,
            store: self.store.clone(),
            clock: self.clock.clone(),
            is_shared: self.leases.is_shared(),
            has_run,
            _shadow: shadow,
            stored: watch::Sender::default(),
        };
        let stored = fan_out.stored.subscribe();
        let outcome = if fan_out.is_shared { self.run_aside(fan_out).await } else { fan_out.run().await };
        events.extend(stored.borrow().values().flatten().cloned());
        outcome
    }

    async fn run_aside(&self, fan_out: FanOut) -> Outcome {
        let began = Instant::now();
        let mut stored = fan_out.stored.subscribe();
        let (tell, mut told) = oneshot::channel();
        self.late_offers.spawn(async move {
            let evaluation = &fan_out.offer.evaluation;
            if let Err(Err(error)) = tell.send(fan_out.run().await) {
                tracing::warn!("setup {evaluation}: cannot record how it ended: {error}");
            }
        });
        // This also ends when the fan-out does.
        let _ = timeout_at(began + LONGEST_WAIT, stored.wait_for(was_taken)).await;
        // While an order may still come, its POI has to stay alive.
        timeout_at(began + PATIENCE, &mut told).await.ok().and_then(Result::ok).unwrap_or(Ok(None))
    }
}

impl FanOut {
    async fn run(&self) -> Outcome {
        self.offer_to_all().await;
        let evaluation = &self.offer.evaluation;
        let was_taken = was_taken(&self.stored.borrow());
        if was_taken && self.has_run {
            link_orders(&self.store, evaluation).await;
        }

        let reason = (!was_taken).then_some(EndReason::NoAccountTookIt);
        let mut tx = self.store.begin().await?;
        if let Some(reason) = reason {
            tx.skip_evaluation(evaluation, reason).await?;
        }
        let what = poi_ended(reason);
        let ended = [Event { evaluation: evaluation.clone(), at: self.clock.now(), account: None, what }];
        tx.append(&ended)?;
        tx.commit().await?;
        self.note(self.traders.len(), ended.into());
        Ok(reason)
    }

    async fn offer_to_all(&self) {
        let busy = if self.is_shared { self.store.busy_accounts(None).await.ok() } else { None };
        let mut steps = Vec::new();
        for (place, trader) in self.traders.iter().enumerate() {
            let is_busy = busy.as_ref().is_none_or(|busy| busy.contains(&trader.id));
            let step = async move { self.note(place, trader.offer(&self.offer, is_busy).await) };
            steps.push((trader.venue(), step));
        }
        across(steps).await;
    }

    fn note(&self, place: usize, events: Vec<Event>) {
        self.stored.send_modify(|stored| drop(stored.insert(place, events)));
    }
}

fn was_taken(stored: &Stored) -> bool {
    stored.values().flatten().any(|event| matches!(event.what, Happened::RiskApproved(_) | Happened::Proposed { .. }))
}
