//! Sees orders through: walks each to its limit, has what filled booked, and takes a full roll on to its second half.
//!
//! Every step starts from the store, so any process can take the next one, and a restart loses nothing.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::OrderId,
    options::{APPROVAL_LIFE, SpreadOrder, SpreadStatus, Terms},
    proposal::{Refusal, RefusalCode},
};
use lastword_options::{Position, Reopening};
use lastword_store::{Account, StoreError};
use lastword_venues::{Lane, TicketReport, VenueError, in_lane};

use super::{OptionsDesk, risk::BrokerFacts};
use crate::venue_call::{ARRIVAL_WINDOW, SendWindow, in_time};

const POLL: Duration = Duration::from_secs(1);
/// Both halves of a full roll, each walked to its limit and left there.
const POLLS_TO_SEE_OUT: usize = 120;
const WAIT_AT_LIMIT: SignedDuration = SignedDuration::from_secs(30);
/// A walk is at most four prices, each sent and then ended.
const MAX_STEPS: usize = 12;
/// An order that rests all day is looked up once in this many of the broker's step waits, to spare its rate limit.
const STEPS_BETWEEN_LOOKS: i32 = 3;

/// When each resting order was last looked up.
#[derive(Default)]
pub(super) struct RestingOrders(tokio::sync::Mutex<BTreeMap<OrderId, Timestamp>>);

impl RestingOrders {
    /// Notes a look-up, unless the last was less than `interval` ago.
    async fn take_turn(&self, id: &OrderId, now: Timestamp, interval: SignedDuration) -> bool {
        let mut looked_at = self.0.lock().await;
        looked_at.retain(|_, at| now.duration_since(*at).abs() < interval);
        let is_due = !looked_at.contains_key(id);
        looked_at.entry(id.clone()).or_insert(now);
        is_due
    }
}

impl OptionsDesk {
    /// Works until no order is live, for a process about to exit. A real order should not be left resting with nobody
    /// to cancel it, unless its price was named: that one is meant to rest, and the broker ends it at the close.
    pub async fn see_orders_out(&self) {
        for _ in 0..POLLS_TO_SEE_OUT {
            self.work().await;
            let needs_us = |order: &SpreadOrder| order.is_live() && (order.is_withdrawn || !order.is_resting());
            if self.orders().await.is_ok_and(|orders| !orders.iter().any(needs_us)) {
                return;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Takes everything as far as it can go without waiting. What fails is tried again on the next call.
    pub async fn work(&self) {
        if let Err(trouble) = self.try_work().await {
            tracing::warn!("account {}: {}; it will be tried again", self.account, trouble.cause);
        }
    }

    /// Does the same as [`OptionsDesk::work`], and returns the first trouble. An order that cannot be dealt with holds
    /// up no other.
    pub async fn try_work(&self) -> Result<(), Refusal> {
        let mut working = self.working.lock().await;
        let account = self.store.account(&self.account).await?;
        let mut trouble = self.supersede_proposals(&account).await.map_err(Refusal::from);
        let orders = self.store.begin().await?.spread_orders(&self.account, 0).await?;
        for order in orders {
            trouble = trouble.and(self.advance(&order.id).await);
        }
        let positions = self.store.begin().await?.positions(&self.account, 0).await?;
        for position in positions.iter().filter(|position| position.reopening.is_some()) {
            trouble = trouble.and(self.reopen(position, &account).await);
        }
        trouble = trouble.and(in_lane(Lane::Exit, self.pursue_exits()).await);
        // A halt does not wait for the monitor to cancel an order that our records lack.
        if working.swept_for != account.halt {
            if account.halt.is_some() {
                self.reconcile().await?;
            }
            working.swept_for = account.halt;
        }
        trouble
    }

    /// Takes one order as far as it can go without waiting.
    pub(super) async fn advance(&self, id: &OrderId) -> Result<(), Refusal> {
        for _ in 0..MAX_STEPS {
            let order = self.order(id).await?;
            if !order.is_live() {
                break;
            }
            if order.in_flight().is_none() {
                self.send_next(&order).await?;
                continue;
            }
            let has_moved = self.follow(&order).await?;
            if !has_moved {
                break;
            }
        }
        Ok(())
    }

    /// Sends the order's next price. The attempt is stored before it is sent, and whether it is still wanted is read in
    /// that same write.
    async fn send_next(&self, seen: &SpreadOrder) -> Result<(), Refusal> {
        let window = SendWindow::open();
        let started = self.update(seen, |order, why_unwanted| match why_unwanted {
            Some(why) => {
                order.give_up(SpreadStatus::Cancelled, why);
                None
            }
            None => order.start_attempt(self.now()).map(|ticket| (ticket, order.clone())),
        });
        let Some((ticket, order)) = started.await?.flatten() else { return Ok(()) };
        let send = window.send(self.broker.place(ticket));
        let sent = if order.adds_risk() { send.await } else { in_lane(Lane::Exit, send).await };
        match sent {
            Err(VenueError::Refused(reason)) => {
                // Another process may have noted it as missing in the meantime.
                let latest = self.order(&order.id).await?;
                let seen = if latest.in_flight() == order.in_flight() { latest } else { order };
                self.end_unfilled(&seen, SpreadStatus::Rejected, reason).await
            }
            // Whether or not a reply came, only a look-up says what happened.
            Ok(()) | Err(VenueError::Unknown(_)) => Ok(()),
        }
    }

    /// Looks up the attempt in flight, and cancels it if it has waited long enough or is no longer wanted. Returns
    /// false while there is nothing to do but wait.
    async fn follow(&self, order: &SpreadOrder) -> Result<bool, Refusal> {
        let Some(ticket) = order.in_flight() else { return Ok(false) };
        let asked_at = self.now();
        // A clock that was put back must not leave the order resting.
        let age = asked_at.duration_since(ticket.sent_at).abs();
        let is_unwanted = self.is_unwanted(order).await?;
        let may_rest = order.is_resting() && !is_unwanted;
        let interval = self.broker.step_wait().saturating_mul(STEPS_BETWEEN_LOOKS);
        if may_rest && !self.resting.take_turn(&order.id, asked_at, interval).await {
            return Ok(false);
        }
        // A look-up that a cancel or an exit waits for is part of it.
        let lane = if may_rest || (order.adds_risk() && !is_unwanted) { Lane::Watch } else { Lane::Exit };
        let mut report = in_lane(lane, in_time(self.broker.look_up(&ticket, self.now()))).await?;
        if report == TicketReport::Working && !may_rest {
            let wait = if order.is_at_limit() { WAIT_AT_LIMIT } else { self.broker.step_wait() };
            if age >= wait || is_unwanted {
                report = in_lane(Lane::Exit, in_time(self.broker.cancel(&ticket, self.now()))).await?;
            }
        }
        match report {
            TicketReport::Working => {
                self.note_missing(order, None).await?;
                return Ok(false);
            }
            TicketReport::NotFound => {
                let since = order.missing_since().unwrap_or(self.now());
                if asked_at.duration_since(since) < ARRIVAL_WINDOW {
                    self.note_missing(order, Some(since)).await?;
                    return Ok(false);
                }
                self.end_unfilled(order, SpreadStatus::Cancelled, "it never reached the broker".into()).await?
            }
            TicketReport::Rejected(reason) => self.end_unfilled(order, SpreadStatus::Rejected, reason).await?,
            TicketReport::Ended(execution) => {
                let end = |order: &mut SpreadOrder, why_unwanted: Option<String>| {
                    // The broker has it after all.
                    order.set_missing_since(None);
                    order.end_attempt(execution, self.now());
                    if let Some(why) = why_unwanted.filter(|_| order.status == SpreadStatus::Cancelled) {
                        order.give_up(SpreadStatus::Cancelled, why);
                    }
                };
                self.update(order, end).await?;
            }
        }
        Ok(true)
    }

    async fn is_unwanted(&self, order: &SpreadOrder) -> Result<bool, StoreError> {
        let account = self.store.account(&self.account).await?;
        let position = self.store.begin().await?.position(&self.account, &order.position).await?;
        Ok(why_unwanted(order, &account, position.as_ref(), self.now()).is_some())
    }

    async fn note_missing(&self, seen: &SpreadOrder, since: Option<Timestamp>) -> Result<(), Refusal> {
        if seen.missing_since() != since {
            self.update(seen, |order, _| order.set_missing_since(since)).await?;
        }
        Ok(())
    }

    async fn end_unfilled(&self, seen: &SpreadOrder, status: SpreadStatus, why: String) -> Result<(), Refusal> {
        let end = |order: &mut SpreadOrder, _: Option<String>| {
            order.end_attempt(None, self.now());
            order.give_up(status, why);
        };
        self.update(seen, end).await?;
        Ok(())
    }

    /// Changes the order under the account's lock, and books it if that ends it. `change` is told why the order is no
    /// longer wanted, if it is not. Returns `None` if another process has moved it on since it was `seen`.
    async fn update<T>(
        &self,
        seen: &SpreadOrder,
        change: impl FnOnce(&mut SpreadOrder, Option<String>) -> T,
    ) -> Result<Option<T>, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        let Some(mut order) = locked.tx.spread_order(&self.account, &seen.id).await?.filter(|order| order == seen)
        else {
            return Ok(None);
        };
        let position = locked.tx.position(&self.account, &order.position).await?;
        let why_unwanted = why_unwanted(&order, &locked.account, position.as_ref(), self.now());
        let result = change(&mut order, why_unwanted);
        locked.save_order(&order).await?;
        if !order.is_live() {
            self.book_ended(&mut locked, &order, position).await?;
        }
        locked.tx.commit().await?;
        if let Some(note) = order.note {
            tracing::warn!("account {}: order {} was {}: {note:?}", self.account, order.id, order.status);
        }
        Ok(Some(result))
    }

    /// Sends the second half of a full roll, which passes the gate afresh. If it is refused, the roll is abandoned.
    async fn reopen(&self, seen: &Position, account: &Account) -> Result<(), Refusal> {
        let Some(Reopening { proposal, condor, credit }) = seen.reopening.clone() else { return Ok(()) };
        let terms = Terms::Reopen { held: seen.held.clone(), condor, credit };
        let first_half = self.order(&OrderId::of_proposal(&proposal, 1)).await?;
        let broker_facts: Result<BrokerFacts, _> = match why_unwanted(&first_half, account, Some(seen), self.now()) {
            Some(why) => Err(RefusalCode::ProposalExpired.because(why, "Propose a new entry.")),
            None => self.read_broker_for(&seen.ticker, &terms).await,
        };
        let mut locked = self.store.lock_account(&self.account).await?;
        let Some(mut position) = locked.tx.position(&self.account, &seen.id).await?.filter(|position| position == seen)
        else {
            return Ok(());
        };
        let judged = match broker_facts {
            Ok(broker_facts) => self.judge(&mut locked, &terms, Some(&position.id), &broker_facts).await,
            Err(refusal) => Err(refusal),
        };
        let order = match judged {
            Ok(judged) => Some(self.add_order(&mut locked, judged.approved, &proposal, Some(position)).await?),
            Err(refusal) if refusal.code == RefusalCode::Unavailable => return Err(refusal),
            Err(refusal) => {
                position.abandon_roll(&refusal.cause, self.now());
                self.save_position(&mut locked, &position, None).await?;
                None
            }
        };
        locked.tx.commit().await?;
        match order {
            Some(order) => self.advance(&order.id).await,
            None => Ok(()),
        }
    }
}

/// Why no more of an order should be sent, or left at the broker.
fn why_unwanted(order: &SpreadOrder, account: &Account, position: Option<&Position>, now: Timestamp) -> Option<String> {
    if let Some(reason) = account.halt.as_ref().filter(|_| order.adds_risk()) {
        return Some(format!("trading is halted: {reason}"));
    }
    if order.is_withdrawn {
        return Some("it was withdrawn".into());
    }
    match position.and_then(|position| position.wish_in_force(account.flatten_since)) {
        None if !order.adds_risk() => return Some("the exit was withdrawn".into()),
        Some(wish) if order.rests && !wish.rests() => return Some(format!("the {wish} took its place")),
        _ => {}
    }
    let minutes = APPROVAL_LIFE.as_mins();
    let lapse = if order.rests { "with its day".into() } else { format!("after {minutes} minutes") };
    order.approval_has_expired(now).then(|| format!("the approval of its price expired {lapse}"))
}
