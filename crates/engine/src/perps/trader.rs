//! One account on the perpetuals desk, and how its changes are stored.

use std::sync::{Arc, PoisonError};

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, MarketId, OrderId},
    names::Venue,
    proposal::ProposalStatus,
};
use lastword_perps::{
    Event, Happened, LiveOrder,
    position::{Change, Life},
};
use lastword_store::{Payload, Proposal, Store, StoreError};
use lastword_venues::Broker;
use tokio::sync::{Mutex, Notify};

use crate::{
    clock::Clock,
    leases::{HeldLeases, Lease},
};

/// Far more than one account can have pending: each lasts hours at most.
const MAX_WAITING: u32 = 1_000;

pub struct Trader {
    pub id: AccountId,
    pub broker: Arc<dyn Broker>,
    /// Told when the store holds something for the account's reconciler to carry out.
    pub has_work: Arc<Notify>,
    pub(super) store: Store,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) leases: HeldLeases,
    /// Held for the length of a pass over its orders.
    pub(super) passing: Mutex<()>,
    /// The live orders as this process last read or stored them. Their stops are looked after from here while the
    /// database is down. Risk checks never read it.
    known: std::sync::Mutex<Vec<LiveOrder>>,
    /// A copy of the store's pending entries, so that a quiet candle of a replay costs no query.
    pub(super) waiting: Mutex<Vec<Proposal>>,
    /// The midnight of the latest day whose starting equity is known to be stored.
    pub(super) day_begun: Mutex<Option<Timestamp>>,
}

impl Trader {
    pub fn on_node(
        id: AccountId,
        broker: Arc<dyn Broker>,
        store: Store,
        clock: Arc<dyn Clock>,
        leases: HeldLeases,
    ) -> Trader {
        let store = if broker.venue() == Venue::Paper { store.without_waiting_for_disk() } else { store };
        Trader {
            id,
            broker,
            has_work: Arc::default(),
            store,
            clock,
            leases,
            passing: Mutex::default(),
            known: Default::default(),
            waiting: Mutex::default(),
            day_begun: Mutex::default(),
        }
    }

    /// For a process with the database to itself. It picks up whatever the account had in flight.
    pub async fn resume(
        id: AccountId,
        broker: Arc<dyn Broker>,
        store: Store,
        clock: Arc<dyn Clock>,
    ) -> Result<Trader, StoreError> {
        let trader = Trader::on_node(id, broker, store, clock, HeldLeases::default());
        trader.reload().await?;
        *trader.waiting.lock().await = trader.pending_entries().await?;
        Ok(trader)
    }

    pub fn venue(&self) -> Venue {
        self.broker.venue()
    }

    /// Two processes could each place a stop at a real venue. The paper one takes a change only on its latest ledger.
    pub(super) fn lease(&self) -> Option<Lease> {
        (self.venue() != Venue::Paper).then(|| Lease::Account(self.id.clone()))
    }

    pub fn may_act(&self) -> bool {
        self.lease().is_none_or(|lease| self.leases.holds(&lease))
    }

    pub(super) async fn is_watched(&self, market: &MarketId) -> Result<bool, StoreError> {
        self.store.lease_is_held(&Lease::Market(market.clone()).to_string(), self.clock.now()).await
    }

    pub(super) async fn reload(&self) -> Result<Vec<LiveOrder>, StoreError> {
        let orders = self.store.live_orders(&self.id).await?;
        self.known().clone_from(&orders);
        Ok(orders)
    }

    pub(super) fn known_orders(&self) -> Vec<LiveOrder> {
        self.known().clone()
    }

    /// Notes an order as it has just been stored.
    pub(super) fn remember(&self, stored: &LiveOrder) {
        let mut known = self.known();
        match known.iter_mut().find(|live| live.order.id == stored.order.id) {
            Some(live) => live.clone_from(stored),
            None => known.push(stored.clone()),
        }
        known.retain(|live| live.state.life.is_live());
    }

    /// Whether advice for an open position waited to be judged, when the orders were last read.
    pub fn has_advice(&self) -> bool {
        self.known().iter().any(|live| live.is_open() && !live.wishes.advice.is_empty())
    }

    fn known(&self) -> std::sync::MutexGuard<'_, Vec<LiveOrder>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn pending_entries(&self) -> Result<Vec<Proposal>, StoreError> {
        let mut pending = self.store.proposals(&self.id, Some(ProposalStatus::Pending), MAX_WAITING).await?;
        pending.retain(|proposal| matches!(proposal.payload, Payload::Perpetual(_)));
        Ok(pending)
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
        let event = [self.event_of(&live, change)];
        let saved = tx.save_state(&live, &state).await?;
        tx.append(&event)?;
        tx.commit().await?;
        self.remember(&saved);
        events.extend(event);
        Ok(())
    }

    /// For a refusal that changed nothing, so that it is not lost if it cannot be stored.
    pub(super) async fn note(&self, evaluation: &EvaluationId, what: Happened, events: &mut Vec<Event>) {
        let event = self.event(evaluation, what);
        match self.store.append(&event).await {
            Ok(()) => events.push(event),
            Err(error) => tracing::warn!("account {}: cannot record {:?}: {error}", self.id, event.what),
        }
    }

    pub(super) fn event(&self, evaluation: &EvaluationId, what: Happened) -> Event {
        Event { evaluation: evaluation.clone(), at: self.clock.now(), account: Some(self.id.clone()), what }
    }
}
