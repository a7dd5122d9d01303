//! One account on the perpetuals desk. Every decision about it goes through [`Trader::decide`]: lock, load, decide, store.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lastword_gate::{
    ids::{AccountId, MarketId, OrderId},
    names::Venue,
    proposal::Refusal,
};
use lastword_perps::{
    Event, LiveOrder,
    account::{Decision, Input, Outcome},
    position::{Change, Life},
};
use lastword_store::{LockedAccount, Store, StoreError};
use lastword_venues::Broker;
use tokio::sync::Notify;

use crate::{
    clock::Clock,
    leases::{HeldLeases, Lease},
};

pub struct Trader {
    pub id: AccountId,
    pub broker: Arc<dyn Broker>,
    /// Told when the store holds something for the account's reconciler to carry out.
    pub has_work: Arc<Notify>,
    pub(super) store: Store,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) leases: HeldLeases,
    /// Held for the length of a pass over its orders.
    pub(super) passing: tokio::sync::Mutex<()>,
    /// The live orders as this process last read or stored them, so that their stops can be looked after while the
    /// database is down. No decision is made from it.
    last_known: Mutex<Vec<LiveOrder>>,
}

impl Trader {
    pub fn new(
        id: AccountId,
        broker: Arc<dyn Broker>,
        store: Store,
        clock: Arc<dyn Clock>,
        leases: HeldLeases,
    ) -> Trader {
        // A paper account's venue is in the same database, so a power cut loses both sides of a change or neither.
        let store = if broker.venue() == Venue::Paper { store.without_waiting_for_disk() } else { store };
        Trader {
            id,
            broker,
            has_work: Arc::default(),
            store,
            clock,
            leases,
            passing: Default::default(),
            last_known: Mutex::default(),
        }
    }

    pub fn venue(&self) -> Venue {
        self.broker.venue()
    }

    /// Whether this process may close its positions and move their stops.
    pub fn may_act(&self) -> bool {
        self.lease().is_none_or(|lease| self.leases.holds(&lease))
    }

    /// Whether advice or an exit rule waited to be judged, when the orders were last read.
    pub fn has_advice(&self) -> bool {
        let now = self.clock.now();
        self.last_known().iter().any(|live| live.prices_needed(now) > 0)
    }

    pub fn is_entering_at_market(&self) -> bool {
        self.last_known().iter().any(LiveOrder::is_entering_at_market)
    }

    /// Takes an input to the core, and stores what comes of it. Nothing has been sent when this returns.
    pub(super) async fn decide(&self, input: Input<'_>) -> Result<Outcome, Refusal> {
        let locked = self.store.lock_account(&self.id).await?;
        self.decide_under(locked, input).await
    }

    /// The same, for a caller that has taken the account's lock.
    pub(super) async fn decide_under(&self, mut locked: LockedAccount, input: Input<'_>) -> Result<Outcome, Refusal> {
        let now = self.clock.now();
        let state = locked.desk_state(input.order_to_place(&self.id), now).await?;
        let outcome = state.decide(input, now)?;
        if outcome.is_empty() {
            return Ok(outcome);
        }

        let mut tx = locked.tx;
        if let Input::Offer(offer, _) = input {
            // A node that has lost the market may have been paused for any length of time.
            tx.fence(&self.leases.fence(&Lease::Market(offer.origin.market.clone()))).await?;
        }
        tx.save_outcome(&self.id, &outcome).await?;
        tx.commit().await?;

        for decision in &outcome.decisions {
            match decision {
                Decision::Enter(_, live) => self.remember(live),
                Decision::Wish(live) => {
                    self.remember(live);
                    self.has_work.notify_one();
                }
                _ => {}
            }
        }
        Ok(outcome)
    }

    /// Changes an order's state as it is now, whoever else is working on it. Nothing is stored unless `change` has
    /// something to record.
    pub(super) async fn amend(
        &self,
        id: &OrderId,
        change: impl FnOnce(&mut Life) -> Option<Change>,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        let Some(live) = tx.lock_order(&self.id, id).await? else { return Ok(()) };
        let mut state = live.state.clone();
        let Some(change) = change(&mut state.life) else { return Ok(()) };
        if !state.life.is_live() {
            state.alerts.clear();
        }
        let event = [live.event(change, self.clock.now())];
        let saved = tx.save_state(&live, &state).await?;
        tx.append(&event)?;
        tx.commit().await?;
        self.remember(&saved);
        events.extend(event);
        Ok(())
    }

    /// The lease that it takes to act on the account. Two processes could each place a stop at a real venue, but the
    /// paper one takes a change only on its latest ledger, and so needs none.
    pub(super) fn lease(&self) -> Option<Lease> {
        (self.venue() != Venue::Paper).then(|| Lease::Account(self.id.clone()))
    }

    /// Whether some node has a worker for the market.
    pub(super) async fn is_watched(&self, market: &MarketId) -> Result<bool, StoreError> {
        self.store.lease_is_held(&Lease::Market(market.clone()).to_string(), self.clock.now()).await
    }

    pub(super) async fn read_live_orders(&self) -> Result<Vec<LiveOrder>, StoreError> {
        let orders = self.store.live_orders(&self.id).await?;
        self.last_known().clone_from(&orders);
        Ok(orders)
    }

    pub(super) fn last_known_orders(&self) -> Vec<LiveOrder> {
        self.last_known().clone()
    }

    /// Notes an order as it has just been stored.
    pub(super) fn remember(&self, stored: &LiveOrder) {
        let mut known = self.last_known();
        match known.iter_mut().find(|live| live.order.id == stored.order.id) {
            Some(live) => live.clone_from(stored),
            None => known.push(stored.clone()),
        }
        known.retain(|live| live.state.life.is_live());
    }

    fn last_known(&self) -> MutexGuard<'_, Vec<LiveOrder>> {
        self.last_known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
