//! One account on the perpetuals desk, and how its changes are stored.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, MarketId, OrderId},
    names::Venue,
    proposal::ProposalStatus,
};
use lastword_store::{Event, Happened, LiveOrder, Payload, Proposal, Store, StoreError};
use lastword_venues::Broker;
use tokio::sync::{Mutex, MutexGuard, Notify};

use crate::{
    clock::Clock,
    tenure::{Lease, Tenure},
};

/// Far more than one account can have pending: each lasts hours at most.
const MAX_WAITING: u32 = 1_000;
const TRIES_TO_AMEND: usize = 5;

pub struct Trader {
    pub id: AccountId,
    pub broker: Arc<dyn Broker>,
    /// Told when the store holds something for the account's reconciler to carry out.
    pub has_work: Arc<Notify>,
    pub(super) store: Store,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) tenure: Tenure,
    /// Copies of the store's live orders and pending entries, so that a quiet candle of a replay costs no query. A node
    /// reads them afresh each time, and risk checks never read them.
    pub(super) live: Mutex<Vec<LiveOrder>>,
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
        tenure: Tenure,
    ) -> Trader {
        let store = if broker.venue() == Venue::Paper { store.without_waiting_for_disk() } else { store };
        Trader {
            id,
            broker,
            has_work: Arc::default(),
            store,
            clock,
            tenure,
            live: Mutex::default(),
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
        let trader = Trader::on_node(id, broker, store, clock, Tenure::default());
        drop(trader.reload().await?);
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
        self.lease().is_none_or(|lease| self.tenure.holds(&lease, self.clock.now()))
    }

    pub(super) async fn is_watched(&self, market: &MarketId) -> Result<bool, StoreError> {
        self.store.lease_is_held(&Lease::Market(market.clone()).to_string(), self.clock.now()).await
    }

    pub(super) async fn reload(&self) -> Result<MutexGuard<'_, Vec<LiveOrder>>, StoreError> {
        let mut live = self.live.lock().await;
        *live = self.store.live_orders(&self.id).await?;
        Ok(live)
    }

    pub(super) async fn pending_entries(&self) -> Result<Vec<Proposal>, StoreError> {
        let mut pending = self.store.proposals(&self.id, Some(ProposalStatus::Pending), MAX_WAITING).await?;
        pending.retain(|proposal| matches!(proposal.payload, Payload::Perpetual(_)));
        Ok(pending)
    }

    /// Stores a change with its audit event. `live` changes only if that succeeds, and no change costs no write.
    pub(super) async fn save(
        &self,
        live: &mut LiveOrder,
        change: impl FnOnce(&mut LiveOrder),
        what: Option<Happened>,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        let mut changed = live.clone();
        change(&mut changed);
        if changed == *live && what.is_none() {
            return Ok(());
        }
        let (mut tx, event) = (self.store.begin().await?, what.map(|what| self.event(&live.order.evaluation, what)));
        tx.update_order(live, &mut changed).await?;
        tx.append(event.as_slice())?;
        tx.commit().await?;
        *live = changed;
        events.extend(event);
        Ok(())
    }

    /// Stores that a close is about to be sent, if this node still holds the account.
    pub(super) async fn save_intent(
        &self,
        live: &mut LiveOrder,
        change: impl FnOnce(&mut LiveOrder),
    ) -> Result<(), StoreError> {
        let (mut changed, mut tx) = (live.clone(), self.store.begin().await?);
        change(&mut changed);
        tx.update_order(live, &mut changed).await?;
        tx.fence(self.lease().and_then(|lease| self.tenure.fence(&lease)).as_ref()).await?;
        tx.commit().await?;
        *live = changed;
        Ok(())
    }

    /// Changes an order as it is now, whoever else is working on it. False if it has no such order, or `change` declines.
    pub(super) async fn amend(
        &self,
        id: &OrderId,
        change: impl Fn(&mut LiveOrder) -> bool,
        what: Option<Happened>,
        events: &mut Vec<Event>,
    ) -> Result<bool, StoreError> {
        for _ in 0..TRIES_TO_AMEND {
            let Some(mut live) = self.store.order(id).await?.filter(|live| live.order.account == self.id) else {
                return Ok(false);
            };
            let mut changed = live.clone();
            if !change(&mut changed) {
                return Ok(false);
            }
            match self.save(&mut live, |live| *live = changed, what.clone(), events).await {
                Err(StoreError::Conflict(_)) => {}
                saved => return saved.map(|()| true),
            }
        }
        Err(StoreError::Conflict(format!("order {id}")))
    }

    /// The same alert is raised once, however many passes see its cause.
    pub(super) async fn alert(
        &self,
        live: &mut LiveOrder,
        message: String,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        if live.progress.alert.as_ref() == Some(&message) {
            return Ok(());
        }
        let what = self.alert_event(live, message.clone()).what;
        self.save(live, |live| live.progress.alert = Some(message), Some(what), events).await
    }

    pub(super) fn alert_event(&self, live: &LiveOrder, message: String) -> Event {
        tracing::error!("account {}, {}: {message:?}", self.id, live.order.symbol);
        self.event(&live.order.evaluation, Happened::Alert { message })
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
