//! Runs the state machine for one order: performs each step at the venue, and stores each state.

use std::time::Duration;

use jiff::SignedDuration;
use lastword_perps::{
    Event, LiveOrder,
    position::{Authority, Change, Doubt, Observation, OrderState, Pass, Protection, Step, Wishes},
};
use lastword_store::StoreError;
use lastword_venues::{Lane, VenueError, in_lane};

use super::Trader;
use crate::{
    leases::Lease,
    venue_call::{SendWindow, in_time},
};

/// How long a step at the venue waits for the database, when it can do without it.
pub(super) const DATABASE_PATIENCE: Duration = Duration::from_secs(2);
/// A read that only repeats the last is stored this often, to keep its time fresh.
const REFRESH_EVERY: SignedDuration = SignedDuration::from_secs(10);
/// A venue's clock may run behind ours.
const HISTORY_MARGIN: SignedDuration = SignedDuration::from_secs(120);

/// Why an order could not be fully looked after in one pass.
#[derive(Debug, thiserror::Error)]
pub enum TendError {
    #[error(transparent)]
    Venue(#[from] VenueError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// An order as it is stored, and what has happened to it that is not stored yet.
struct OrderRecord<'a> {
    trader: &'a Trader,
    stored: LiveOrder,
    unsaved: Vec<Change>,
    events: &'a mut Vec<Event>,
    /// The database has failed or been slow in this pass, so only what must be stored still waits for it.
    is_behind: bool,
}

impl Trader {
    /// One pass over an order. Whatever it leaves undone is in the stored state, for the next.
    pub(super) async fn tend(
        &self,
        live: &LiveOrder,
        wishes: &Wishes,
        events: &mut Vec<Event>,
    ) -> Result<(), TendError> {
        let authority = if self.may_act() { Authority::Holder } else { Authority::Bystander };
        let mut pass = Pass::new(&live.order, live.state.clone(), wishes, authority);
        let mut record =
            OrderRecord { trader: self, stored: live.clone(), unsaved: Vec::new(), events, is_behind: false };
        let mut observation = Observation::Nothing;
        let mut unstored_close = None;
        loop {
            let step = pass.advance(observation, self.clock.now());
            record.take_in(pass.take_changes());
            let state = pass.state();
            let lane = lane_for(&step, state, wishes);
            observation = match &step {
                Step::Rest => break,
                Step::Close { held, qty, id } => {
                    let window = SendWindow::open();
                    Observation::CloseSent(match record.save_intent(state).await {
                        Ok(()) => self.as_holder(in_lane(lane, window.send(self.broker.close(held, *qty, id)))).await,
                        Err(error @ StoreError::Conflict(_)) => return Err(error.into()),
                        Err(error) => {
                            let error = unstored_close.insert(error);
                            Err(VenueError::Refused(format!("not sent, because it could not be stored: {error}")))
                        }
                    })
                }
                // Side by side, so that a stop never waits for the database, nor the news of its loss for the venue.
                _ => {
                    // A holder that wakes after losing its lease would set the stop by what it read long ago.
                    let lease =
                        self.lease().filter(|_| authority == Authority::Holder && matches!(step, Step::Protect(_)));
                    let performing = self.leases.while_held(lease, in_lane(lane, self.perform(&step, live)));
                    let (saved, observation) = tokio::join!(record.save_if_news(state, &step), performing);
                    saved?;
                    observation.ok_or_else(|| StoreError::LostLease(format!("account {}", self.id)))?
                }
            };
        }
        record.save_at_rest(pass.state()).await?;
        match (unstored_close, pass.failure()) {
            (Some(error), _) => Err(error.into()),
            (None, Some(error)) => Err(error.clone().into()),
            (None, None) => Ok(()),
        }
    }

    /// A close can begin by cancelling the stop, and must not go on to cancel one that the account's next holder placed.
    async fn as_holder(&self, close: impl Future<Output = Result<(), VenueError>>) -> Result<(), VenueError> {
        let broken_off =
            || Err(VenueError::Unknown("this process lost the account's lease while it was closing".into()));
        self.leases.while_held(self.lease(), close).await.unwrap_or_else(broken_off)
    }

    /// A pass that needs no database. It cancels entries and puts back missing stops, and stores nothing.
    pub(super) async fn tend_from_memory(&self, live: &LiveOrder) {
        let mut pass = Pass::new(&live.order, live.state.clone(), &live.wishes, Authority::Bystander);
        let mut observation = Observation::Nothing;
        loop {
            let step = pass.advance(observation, self.clock.now());
            if step == Step::Rest {
                return;
            }
            observation = in_lane(lane_for(&step, pass.state(), &live.wishes), self.perform(&step, live)).await;
        }
    }

    /// Any step but a close, which has to be stored first.
    async fn perform(&self, step: &Step, live: &LiveOrder) -> Observation {
        let broker = &self.broker;
        let symbol = &live.order.symbol;
        match step {
            Step::LookUpEntry => Observation::Entry(in_time(broker.look_up(symbol, &live.order.id)).await),
            Step::LookUpClose(id) => Observation::Close(in_time(broker.look_up(symbol, id)).await),
            Step::ReadPosition(order) => Observation::Position(in_time(broker.position(order)).await),
            Step::ReadHistory(order) => {
                let since = live.origin.confirmed_at - HISTORY_MARGIN;
                Observation::History(in_time(broker.history(order, since)).await)
            }
            Step::ReadInstrument => Observation::Instrument(in_time(broker.instrument(symbol)).await),
            Step::CancelEntry => Observation::CancelSent(in_time(broker.cancel(symbol, &live.order.id)).await),
            Step::Protect(order) => Observation::ProtectSent(in_time(broker.protect(order)).await),
            Step::ClearExits(order) => Observation::ExitsCleared(in_time(broker.clear_exits(order)).await),
            Step::Wait(wait) => {
                tokio::time::sleep(self.clock.real_wait(*wait)).await;
                Observation::Nothing
            }
            Step::Close { .. } | Step::Rest => Observation::Nothing,
        }
    }
}

/// Whatever reduces risk goes before everything else, and so do the reads that it needs.
fn lane_for(step: &Step, state: &OrderState, wishes: &Wishes) -> Lane {
    if step.is_write() || state.is_urgent(wishes) { Lane::Exit } else { Lane::Watch }
}

impl OrderRecord<'_> {
    /// An alert is logged at once, since the database may be what is wrong.
    fn take_in(&mut self, changes: Vec<Change>) {
        for change in changes {
            if let Change::AlertRaised(message) = &change {
                tracing::error!("account {}, {}: {message:?}", self.trader.id, self.stored.order.symbol);
            }
            self.unsaved.push(change);
        }
    }

    /// Stores what others should know before the pass is over. It fails only if another process has changed the order.
    async fn save_if_news(&mut self, state: &OrderState, next: &Step) -> Result<(), StoreError> {
        let shown = |state: &OrderState| {
            state.life.position().map(|position| (position.protection.name(), position.protection.confirmed_stop()))
        };
        // Another process may have confirmed the stop since we last stored, so each sight of it missing is news again.
        let is_unconfirmed = shown(state).is_some_and(|(_, stop)| stop.is_none());
        let is_news = !self.unsaved.is_empty()
            || shown(state) != shown(&self.stored.state)
            || ((is_unconfirmed || next.is_write()) && *state != self.stored.state);
        if self.is_behind || !is_news {
            return Ok(());
        }
        match tokio::time::timeout(DATABASE_PATIENCE, self.save(state, None)).await {
            Ok(Ok(())) => {}
            Ok(Err(error @ StoreError::Conflict(_))) => {
                if is_unconfirmed {
                    self.void_confirmation().await?;
                }
                return Err(error);
            }
            Ok(Err(_)) | Err(_) => self.is_behind = true,
        }
        Ok(())
    }

    /// Another process has stored a state that knows nothing of what we have seen, so it must not call the stop confirmed.
    async fn void_confirmation(&self) -> Result<(), StoreError> {
        let mut tx = self.trader.store.begin().await?;
        let Some(theirs) = tx.lock_order(&self.trader.id, &self.stored.order.id).await? else { return Ok(()) };
        let mut state = theirs.state.clone();
        let confirmed = state.life.position_mut().filter(|position| position.protection.confirmed_stop().is_some());
        let Some(position) = confirmed else { return Ok(()) };
        position.protection = Protection::Unknown { since: self.trader.clock.now(), doubt: Doubt::NotRead };
        tx.save_state(&theirs, &state).await?;
        tx.commit().await
    }

    /// Stores that a close is about to be sent, if this node still holds the account.
    async fn save_intent(&mut self, state: &OrderState) -> Result<(), StoreError> {
        self.save(state, self.trader.lease()).await
    }

    async fn save_at_rest(&mut self, state: &OrderState) -> Result<(), StoreError> {
        if !self.unsaved.is_empty() || !state.says_the_same_as(&self.stored.state) {
            return self.save(state, None).await;
        }
        let read_at = |state: &OrderState| state.life.position().map(|position| position.protection.at());
        let age = read_at(state).zip(read_at(&self.stored.state)).map(|(new, old)| new.duration_since(old).abs());
        if age.is_some_and(|age| age >= REFRESH_EVERY) {
            let mut tx = self.trader.store.without_waiting_for_disk().begin().await?;
            let saved = tx.save_state(&self.stored, state).await?;
            tx.commit().await?;
            self.trader.remember(&saved);
        }
        Ok(())
    }

    /// Stores the state with its audit records. With a `fence`, it fails unless this node still holds that lease.
    async fn save(&mut self, state: &OrderState, fence: Option<Lease>) -> Result<(), StoreError> {
        let trader = self.trader;
        let now = trader.clock.now();
        let events = Vec::from_iter(self.unsaved.iter().map(|change| self.stored.event(change.clone(), now)));
        let mut tx = trader.store.begin().await?;
        let saved = tx.save_state(&self.stored, state).await?;
        if state.life.trade().is_some() {
            tx.supersede_proposals(&trader.id, &self.stored.order.evaluation, now).await?;
        }
        if let Some(lease) = fence {
            tx.fence(&trader.leases.fence(&lease)).await?;
        }
        tx.append(&events)?;
        tx.commit().await?;

        trader.remember(&saved);
        self.stored = saved;
        self.unsaved.clear();
        self.events.extend(events);
        Ok(())
    }
}
