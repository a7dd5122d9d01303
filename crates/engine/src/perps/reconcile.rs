//! Brings the store into line with the venue, and withdraws entries that should no longer fill.

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    ids::PoiId,
    order::{CancelReason, Exit, Fill, OrderStatus, Trade},
    proposal::Refusal,
};
use lastword_market::{Candle, setup::Scanner};
use lastword_store::{Event, Happened, LiveOrder, StoreError};
use lastword_venues::OrderReport;

use super::trader::{Trader, day_start};
use crate::venue_call::in_time;

/// Whether an order needs watching any longer.
enum Watch {
    Keep,
    Done,
}

impl Trader {
    pub(super) async fn catch_up(&self, scanner: &Scanner, candle: Option<&Candle>) -> Vec<Event> {
        let mut live = self.live.lock().await;
        let mut events = Vec::new();
        let is_here = |live: &LiveOrder| live.order.symbol == scanner.market().symbol;
        self.sync_all(
            &mut live,
            is_here,
            |live| reason_to_cancel(&live.order.bracket, &live.poi, live.placed_at, scanner, candle, self.clock.now()),
            &mut events,
        )
        .await;
        self.withdraw_proposals(scanner, candle, &mut events).await;

        let has_lost =
            events.iter().any(|event| matches!(&event.what, Happened::Closed(trade) if trade.r.is_sign_negative()));
        if let Some(waiting) = live.iter().find(|live| has_lost && live.fill.is_none()) {
            match self.reason_to_stop_entering(waiting).await {
                Ok(None) => {}
                Ok(reason) => self.sync_all(&mut live, |live| live.fill.is_none(), |_| reason, &mut events).await,
                Err(Refusal { cause, .. }) => {
                    tracing::warn!("account {}: cannot check the daily loss: {cause}", self.id)
                }
            }
        }
        events
    }

    /// An order that cannot be synced now stays as it is, and is tried again on the next candle.
    async fn sync_all(
        &self,
        orders: &mut Vec<LiveOrder>,
        is_due: impl Fn(&LiveOrder) -> bool,
        reason_to_cancel: impl Fn(&LiveOrder) -> Option<CancelReason>,
        events: &mut Vec<Event>,
    ) {
        for index in (0..orders.len()).rev() {
            let live = &mut orders[index];
            if !is_due(live) {
                continue;
            }
            if live.fill.is_none() && live.withdrawn.is_none() {
                live.withdrawn = reason_to_cancel(live);
            }
            match self.sync(live, events).await {
                Ok(Watch::Keep) => {}
                Ok(Watch::Done) => drop(orders.remove(index)),
                Err(Refusal { cause, .. }) => {
                    tracing::warn!("account {}: cannot reconcile order {}: {cause}", self.id, live.order.id)
                }
            }
        }
    }

    async fn sync(&self, live: &mut LiveOrder, events: &mut Vec<Event>) -> Result<Watch, Refusal> {
        let cancel = live.withdrawn;
        let mut report = in_time(self.broker.look_up(&live.order)).await?;
        if cancel.is_some() && report == OrderReport::Working {
            in_time(self.broker.cancel(&live.order)).await?;
            report = in_time(self.broker.look_up(&live.order)).await?;
        }
        let order = || live.order.id.clone();
        let (status, what) = match (report, live.status) {
            (OrderReport::Filled { entry, exit }, _) => return Ok(self.book_fills(live, entry, exit, events).await?),
            (OrderReport::Working, OrderStatus::Sending) => {
                (OrderStatus::Working, Happened::OrderPlaced { order: order() })
            }
            (OrderReport::Cancelled, _) => (
                OrderStatus::Cancelled,
                Happened::OrderCancelled { order: order(), reason: cancel.unwrap_or(CancelReason::AtVenue) },
            ),
            // It holds its place in the book for as long as it could have mattered, in case it arrives late.
            (OrderReport::NotFound, OrderStatus::Sending) if cancel.is_some() => (
                OrderStatus::Rejected,
                Happened::OrderRejected { order: order(), reason: "it never reached the venue".into() },
            ),
            (OrderReport::Working | OrderReport::NotFound, _) => return Ok(Watch::Keep),
        };
        events.push(self.move_order(live, status, what).await?);
        Ok(if status == OrderStatus::Working { Watch::Keep } else { Watch::Done })
    }

    async fn book_fills(
        &self,
        live: &mut LiveOrder,
        entry: Fill,
        exit: Option<Exit>,
        events: &mut Vec<Event>,
    ) -> Result<Watch, StoreError> {
        if live.fill.is_none() {
            events.push(self.move_order(live, OrderStatus::Filled, Happened::Filled(entry)).await?);
        }
        let Some(exit) = exit else { return Ok(Watch::Keep) };
        let trade = Trade::new(&live.order, entry, exit);
        let mut tx = self.store.begin().await?;
        tx.close_position(&live.order.id, &trade).await?;
        let event = self.event(&live.order.evaluation, Happened::Closed(trade.into()));
        tx.append(std::slice::from_ref(&event)).await?;
        tx.commit().await?;
        events.push(event);
        Ok(Watch::Done)
    }

    async fn reason_to_stop_entering(&self, waiting: &LiveOrder) -> Result<Option<CancelReason>, Refusal> {
        let equity = in_time(self.broker.balance()).await?.equity;
        let mut account = self.store.lock_account(&self.id).await?;
        let book = account.book(day_start(self.clock.now()), &waiting.order.id).await?;
        let is_reached = account.account.settings.limits.daily_loss_is_reached(equity, book.realised_today);
        account.tx.commit().await?;
        Ok(is_reached.then_some(CancelReason::DailyLoss))
    }

    /// Refuses new entries and cancels working ones. Stops and targets stay where they are.
    pub async fn halt(&self, reason: &str) -> Result<Vec<Event>, StoreError> {
        let mut live = self.live.lock().await;
        self.store.set_halt(&self.id, Some(reason)).await?;
        let mut events = Vec::new();
        self.sync_all(&mut live, |live| live.fill.is_none(), |_| Some(CancelReason::Halted), &mut events).await;
        Ok(events)
    }
}

pub(super) fn reason_to_cancel(
    bracket: &Bracket,
    poi: &PoiId,
    placed_at: Timestamp,
    scanner: &Scanner,
    candle: Option<&Candle>,
    now: Timestamp,
) -> Option<CancelReason> {
    if candle.is_some_and(|candle| bracket.target_reached_by(candle.best(bracket.side))) {
        Some(CancelReason::TargetTradedFirst)
    } else if !scanner.poi_is_alive(poi) {
        Some(CancelReason::PoiEnded)
    } else {
        scanner.entry_has_timed_out(placed_at, now).then_some(CancelReason::TimedOut)
    }
}
