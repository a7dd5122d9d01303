//! One account's side of a setup: check the risk, store the intent, and send it once.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lastword_gate::{
    costs::Costs,
    ids::{AccountId, EvaluationId, OrderId},
    order::OrderStatus,
    plan::{Finding, ResolvedPlan},
    risk::{ApprovedOrder, Denial, Facts, approve},
};
use lastword_market::{Calendar, Timeframe, setup::FrozenContext};
use lastword_store::{Event, Happened, LiveOrder, Store, StoreError};
use lastword_venues::{Broker, VenueError};
use tokio::sync::Mutex;

use crate::clock::Clock;

const VENUE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Trader {
    pub(super) id: AccountId,
    pub(super) broker: Arc<dyn Broker>,
    pub(super) store: Store,
    pub(super) clock: Arc<dyn Clock>,
    /// A copy of the store's live orders, so that a quiet candle costs no query. Risk checks never read it.
    pub(super) live: Mutex<Vec<LiveOrder>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    #[error(transparent)]
    Venue(#[from] VenueError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Trader {
    /// Picks up whatever the account had in flight.
    pub async fn resume(
        id: AccountId,
        broker: Arc<dyn Broker>,
        store: Store,
        clock: Arc<dyn Clock>,
    ) -> Result<Trader, StoreError> {
        let live = Mutex::new(store.live_orders(&id).await?);
        Ok(Trader { id, broker, store, clock, live })
    }

    /// Never fails: whatever goes wrong is this account's own denial.
    pub(super) async fn offer(&self, plan: &ResolvedPlan, context: &FrozenContext, costs: Costs) -> Vec<Event> {
        let evaluation = &context.evaluation_id;
        let mut live = self.live.lock().await;
        let (checked, approved) = match self.check_and_store(plan, context, costs).await {
            Ok(result) => result,
            Err(trouble) => {
                tracing::warn!("account {}: setup {evaluation} was not offered: {trouble}", self.id);
                let denial = Finding::new(Denial::AccountUnavailable, trouble.to_string());
                let denied = self.event(evaluation, Happened::RiskDenied(vec![denial]));
                return self.store.append(&denied).await.map(|()| denied).into_iter().collect();
            }
        };
        let mut events = vec![checked];
        if let Some((approved, mut stored)) = approved {
            if let Err(error) = self.send(approved, &mut stored, &mut events).await {
                tracing::warn!(
                    "account {}: order {} will be looked up, as its outcome was not stored: {error}",
                    self.id,
                    stored.order.id
                );
            }
            live.extend((stored.status != OrderStatus::Rejected).then_some(stored));
        }
        events
    }

    /// The book is read and the intent written under one lock, so two setups cannot both fit the same headroom.
    async fn check_and_store(
        &self,
        plan: &ResolvedPlan,
        context: &FrozenContext,
        costs: Costs,
    ) -> Result<(Event, Option<(ApprovedOrder, LiveOrder)>), Trouble> {
        let evaluation = &context.evaluation_id;
        let balance = in_time(self.broker.balance()).await?;
        let (instrument, quote) = in_time(self.broker.market(plan.symbol())).await?;
        let mut account = self.store.lock_account(&self.id).await?;
        let now = self.clock.now();
        let book = account.book(day_start(now), &OrderId::of_entry(evaluation, &self.id)).await?;
        let facts =
            Facts { account: &self.id, limits: &account.limits, costs, balance, instrument, quote, book: &book, now };
        let (what, approved) = match approve(evaluation, plan, &facts) {
            Ok(approved) => {
                let stored = account.insert_order(&approved, &context.poi.id, context.terms.as_of).await?;
                (Happened::RiskApproved(stored.order.clone()), Some((approved, stored)))
            }
            Err(denials) => (Happened::RiskDenied(denials), None),
        };
        let event = self.event(evaluation, what);
        account.tx.append(std::slice::from_ref(&event)).await?;
        account.tx.commit().await?;
        Ok((event, approved))
    }

    async fn send(
        &self,
        approved: ApprovedOrder,
        stored: &mut LiveOrder,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        let order = stored.order.id.clone();
        let event = match in_time(self.broker.place(approved)).await {
            Ok(()) => self.move_order(stored, OrderStatus::Working, Happened::OrderPlaced { order }).await?,
            Err(VenueError::Refused(reason)) => {
                self.move_order(stored, OrderStatus::Rejected, Happened::OrderRejected { order, reason }).await?
            }
            Err(VenueError::Unknown(reason)) => {
                let event = self.event(&stored.order.evaluation, Happened::OrderUnconfirmed { order, reason });
                self.store.append(&event).await?;
                event
            }
        };
        events.push(event);
        Ok(())
    }

    pub(super) async fn move_order(
        &self,
        live: &mut LiveOrder,
        to: OrderStatus,
        what: Happened,
    ) -> Result<Event, StoreError> {
        let mut tx = self.store.begin().await?;
        tx.move_order(&live.order.id, live.status, to).await?;
        let fill = if let Happened::Filled(fill) = what { Some(fill) } else { None };
        if let Some(fill) = &fill {
            tx.open_position(&live.order, fill).await?;
        }
        let event = self.event(&live.order.evaluation, what);
        tx.append(std::slice::from_ref(&event)).await?;
        tx.commit().await?;
        (live.status, live.fill) = (to, fill);
        Ok(event)
    }

    pub(super) fn event(&self, evaluation: &EvaluationId, what: Happened) -> Event {
        Event { evaluation: evaluation.clone(), at: self.clock.now(), account: Some(self.id.clone()), what }
    }
}

pub(super) async fn in_time<T>(call: impl Future<Output = Result<T, VenueError>>) -> Result<T, VenueError> {
    let late = |_| Err(VenueError::Unknown(format!("timed out after {} s", VENUE_TIMEOUT.as_secs())));
    tokio::time::timeout(VENUE_TIMEOUT, call).await.unwrap_or_else(late)
}

pub(super) fn day_start(now: Timestamp) -> Timestamp {
    Calendar::Utc.period(Timeframe::D1, now).start
}
