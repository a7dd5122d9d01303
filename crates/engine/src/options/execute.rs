//! Sees orders through: walks each to its limit, books what filled, and takes a full roll on to its second half.
//!
//! Every step starts from the store, so any process can take the next one, and a restart loses nothing.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::OrderId,
    options::{SpreadOrder, SpreadStatus, Terms},
    proposal::{Refusal, RefusalCode},
};
use lastword_options::{Position, PositionStatus, Reopening};
use lastword_store::{LinkKind, LockedAccount, StoreError, Trailed};
use lastword_venues::{TicketReport, VenueError};

use super::OptionsDesk;
use crate::venue_call::{ARRIVAL_WINDOW, SendWindow, in_time};

const POLL: Duration = Duration::from_secs(1);
/// Both halves of a full roll, each walked to its limit and left there.
const POLLS_TO_SEE_OUT: usize = 120;
const WAIT_AT_LIMIT: SignedDuration = SignedDuration::from_secs(30);
/// A walk is at most four prices, each sent and then ended.
const MAX_STEPS: usize = 12;

impl OptionsDesk {
    /// For a process about to exit: a real order should not be left resting with nobody to cancel it.
    pub async fn see_orders_out(&self) {
        for _ in 0..POLLS_TO_SEE_OUT {
            self.work().await;
            if self.orders().await.is_ok_and(|orders| !orders.iter().any(SpreadOrder::is_live)) {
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

    /// An order that cannot be dealt with holds up no other, and the first such trouble is returned.
    pub async fn try_work(&self) -> Result<(), Refusal> {
        let (_working, mut trouble) = (self.working.lock().await, Ok(()));
        let orders = self.store.begin().await?.spread_orders(&self.account, 0).await?;
        for order in orders {
            trouble = trouble.and(self.advance(&order.id).await);
        }
        let positions = self.store.begin().await?.positions(&self.account, 0).await?;
        for position in positions.iter().filter(|position| position.reopening.is_some()) {
            trouble = trouble.and(self.reopen(position).await);
        }
        trouble
    }

    async fn advance(&self, id: &OrderId) -> Result<(), Refusal> {
        for _ in 0..MAX_STEPS {
            let order = self.order(id).await?;
            let has_moved = match order.in_flight() {
                _ if !order.is_live() => false,
                None => self.send_next(&order).await.map(|()| true)?,
                Some(_) => self.follow(&order).await?,
            };
            if !has_moved {
                break;
            }
        }
        Ok(())
    }

    /// The attempt is stored before it is sent, and the halt is read in that same write.
    async fn send_next(&self, seen: &SpreadOrder) -> Result<(), Refusal> {
        let window = SendWindow::open();
        let started = self.update(seen, |order, halt| match halt.filter(|_| order.adds_risk()) {
            Some(reason) => {
                order.give_up(SpreadStatus::Cancelled, format!("trading is halted: {reason}"));
                None
            }
            None => order.start_attempt(self.now()).map(|ticket| (ticket, order.clone())),
        });
        let Some((ticket, order)) = started.await?.flatten() else { return Ok(()) };
        match window.send(self.broker.place(ticket)).await {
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

    /// False while there is nothing to do but wait.
    async fn follow(&self, order: &SpreadOrder) -> Result<bool, Refusal> {
        let Some((ticket, sent_at)) = order.in_flight() else { return Ok(false) };
        let asked_at = self.now();
        let age = asked_at.duration_since(sent_at);
        let mut report = in_time(self.broker.look_up(&ticket, self.now())).await?;
        if report == TicketReport::Working {
            let has_waited = age >= if order.is_at_limit() { WAIT_AT_LIMIT } else { self.broker.step_wait() };
            if has_waited || (order.adds_risk() && self.store.account(&self.account).await?.halt.is_some()) {
                report = in_time(self.broker.cancel(&ticket, self.now())).await?;
            }
        }
        match report {
            TicketReport::Working => return self.note_missing(order, None).await.map(|()| false),
            TicketReport::NotFound => {
                let since = order.missing_since().unwrap_or(self.now());
                if asked_at.duration_since(since) < ARRIVAL_WINDOW {
                    return self.note_missing(order, Some(since)).await.map(|()| false);
                }
                self.end_unfilled(order, SpreadStatus::Cancelled, "it never reached the broker".into()).await?
            }
            TicketReport::Rejected(reason) => self.end_unfilled(order, SpreadStatus::Rejected, reason).await?,
            TicketReport::Ended(execution) => {
                self.update(order, |order, _| order.end_attempt(execution, self.now())).await?;
            }
        }
        Ok(true)
    }

    async fn note_missing(&self, seen: &SpreadOrder, since: Option<Timestamp>) -> Result<(), Refusal> {
        if seen.missing_since() != since {
            self.update(seen, |order, _| order.set_missing_since(since)).await?;
        }
        Ok(())
    }

    async fn end_unfilled(&self, seen: &SpreadOrder, status: SpreadStatus, why: String) -> Result<(), Refusal> {
        let end = |order: &mut SpreadOrder, _: Option<&str>| {
            order.end_attempt(None, self.now());
            order.give_up(status, why);
        };
        self.update(seen, end).await.map(drop)
    }

    /// Changes the order under the account's lock. `None` if another process has moved it on since it was `seen`.
    async fn update<T>(
        &self,
        seen: &SpreadOrder,
        change: impl FnOnce(&mut SpreadOrder, Option<&str>) -> T,
    ) -> Result<Option<T>, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        let Some(mut order) = locked.tx.spread_order(&self.account, &seen.id).await?.filter(|order| order == seen)
        else {
            return Ok(None);
        };
        let result = change(&mut order, locked.account.halt.as_deref());
        locked.save_order(&order).await?;
        if !order.is_live() {
            self.book_ended(&mut locked, &order).await?;
        }
        locked.tx.commit().await?;
        if let Some(note) = order.note {
            tracing::warn!("account {}: order {} was {}: {note:?}", self.account, order.id, order.status);
        }
        Ok(Some(result))
    }

    async fn book_ended(&self, locked: &mut LockedAccount, order: &SpreadOrder) -> Result<(), StoreError> {
        let (account, now) = (&self.account, self.now());
        let ended =
            Trailed::OrderEnded { status: order.status, fills: order.executions().collect(), note: order.note.clone() };
        locked.tx.trail(account, order.id.as_str(), now, &ended)?;
        let created = match locked.tx.position(account, &order.position).await? {
            None => Position::opened_by(order, now),
            Some(mut position) => {
                let part = position.finish(order, now);
                self.save_position(locked, &position, order.status == SpreadStatus::Filled).await?;
                part
            }
        };
        if let Some(position) = created {
            locked.tx.link(account, LinkKind::Position, position.id.as_str(), Some(order.id.as_str())).await?;
            self.save_position(locked, &position, true).await?;
        }
        Ok(())
    }

    async fn save_position(
        &self,
        locked: &mut LockedAccount,
        position: &Position,
        has_traded: bool,
    ) -> Result<(), StoreError> {
        locked.save_position(position).await?;
        let (condor, credit) = (position.held.condor.to_string(), position.cumulative_credit());
        let what = match position.status {
            PositionStatus::Closed => Trailed::PositionClosed { pnl: position.result(), note: position.note.clone() },
            _ if !has_traded => return Ok(()),
            PositionStatus::Rolling => Trailed::RollHalfDone,
            _ if position.rolls > 0 => Trailed::Rolled { condor, cumulative_credit: credit },
            _ => Trailed::PositionOpened { condor, qty: position.held.qty, credit },
        };
        locked.tx.trail(&self.account, position.id.as_str(), self.now(), &what)
    }

    /// The second half of a full roll passes the gate afresh, however long after the first it comes.
    async fn reopen(&self, seen: &Position) -> Result<(), Refusal> {
        let Some(Reopening { proposal, condor, credit }) = seen.reopening.clone() else { return Ok(()) };
        let terms = Terms::Reopen { held: seen.held.clone(), condor, credit };
        let outside = self.outside_for(&seen.ticker, &terms).await;
        let mut locked = self.store.lock_account(&self.account).await?;
        let Some(mut position) = locked.tx.position(&self.account, &seen.id).await?.filter(|position| position == seen)
        else {
            return Ok(());
        };
        let judged = match outside {
            Ok(outside) => self.judge(&mut locked, &terms, Some(&position.id), &outside).await,
            Err(refusal) => Err(refusal),
        };
        let order = match judged {
            Ok((approved, _)) => Some(self.add_order(&mut locked, approved, &proposal, Some(position)).await?),
            Err(refusal) if refusal.code == RefusalCode::Unavailable => return Err(refusal),
            Err(refusal) => {
                position.abandon_roll(&refusal.cause, self.now());
                self.save_position(&mut locked, &position, false).await?;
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
