//! Offers one signal to every account. An account whose venue is slow holds up no other, and no later candle.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use lastword_market::setup::EndReason;
use lastword_perps::{Conclusion, Event, account::Offer};
use lastword_store::{Store, StoreError};
use tokio::{
    sync::{oneshot, watch},
    time::{Instant, timeout_at},
};

use super::{Desk, Trader, tasks::across};
use crate::clock::Clock;

/// How long a candle waits for the other accounts, once one has taken the signal.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long it waits to learn whether any will. That is half of the shortest candle.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// What has been stored so far, by the account's place among the traders, so that the order never depends on timing.
type Stored = BTreeMap<usize, Vec<Event>>;

struct FanOut {
    offer: Offer,
    traders: Vec<Arc<Trader>>,
    store: Store,
    clock: Arc<dyn Clock>,
    stored: watch::Sender<Stored>,
}

impl Desk {
    /// Returns why the signal was not traded, if that is known. It can return before every account has answered, and
    /// the events that come later are then only in the store.
    pub(super) async fn fan_out(&self, offer: Offer, events: &mut Vec<Event>) -> Result<Option<EndReason>, StoreError> {
        let began = Instant::now();
        let can_trade = |trader: &&Arc<Trader>| trader.venue().can_trade_on_prices_of(offer.origin.market.venue);
        let fan_out = FanOut {
            traders: self.traders.iter().filter(can_trade).cloned().collect(),
            offer,
            store: self.store.clone(),
            clock: self.clock.clone(),
            stored: watch::Sender::default(),
        };
        let mut stored = fan_out.stored.subscribe();
        let (tell, mut told) = oneshot::channel();
        self.late_offers.spawn(async move {
            let concluded = fan_out.run().await;
            if let Err(Err(error)) = tell.send(concluded) {
                tracing::warn!("setup {}: cannot record how it ended: {error}", fan_out.offer.evaluation);
            }
        });

        // This wait also ends when the fan-out does.
        let _ = timeout_at(began + LONGEST_WAIT, stored.wait_for(was_taken)).await;
        let concluded = timeout_at(began + PATIENCE, &mut told).await;
        events.extend(stored.borrow().values().flatten().cloned());
        match concluded {
            Ok(Ok(skipped)) => skipped,
            // An order may still come.
            _ => Ok(None),
        }
    }
}

impl FanOut {
    async fn run(&self) -> Result<Option<EndReason>, StoreError> {
        self.offer_to_all().await;
        let conclusion = Conclusion::of(&self.offer.evaluation, was_taken(&self.stored.borrow()), self.clock.now());
        let mut tx = self.store.begin().await?;
        tx.conclude_evaluation(&conclusion).await?;
        tx.commit().await?;
        self.note(self.traders.len(), vec![conclusion.event]);
        Ok(conclusion.skipped)
    }

    async fn offer_to_all(&self) {
        let busy = self.store.busy_accounts(None).await.ok();
        let mut steps = Vec::new();
        for (place, trader) in self.traders.iter().enumerate() {
            let is_busy = busy.as_ref().is_none_or(|busy| busy.contains(&trader.id));
            let step = async move {
                let events = trader.offer(&self.offer, is_busy).await;
                self.note(place, events);
            };
            steps.push((trader.venue(), step));
        }
        across(steps).await;
    }

    fn note(&self, place: usize, events: Vec<Event>) {
        self.stored.send_modify(|stored| {
            stored.insert(place, events);
        });
    }
}

fn was_taken(stored: &Stored) -> bool {
    stored.values().flatten().any(Event::takes_the_signal)
}
