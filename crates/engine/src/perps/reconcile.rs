//! Brings the store into line with the venue, and withdraws entries that should no longer fill.

use std::time::Duration;

use jiff::Timestamp;
use lastword_gate::{bracket::Bracket, ids::PoiId, order::CancelReason, proposal::Refusal};
use lastword_market::{Candle, setup::Scanner};
use lastword_store::{Event, Happened, LiveOrder, StoreError};
use lastword_venues::Holding;

use super::trader::{Trader, day_start};
use crate::venue_call::in_time;

const RECONCILE_EVERY: Duration = Duration::from_secs(5);

/// Whether an order needs watching any longer.
pub(super) enum Watch {
    Keep,
    Done,
}

pub struct Reconciled {
    pub events: Vec<Event>,
    pub live: Vec<LiveOrder>,
    /// Positions that we did not open. They are left alone.
    pub foreign: Vec<Holding>,
    /// How many orders could not be checked this time.
    pub unchecked: usize,
}

impl Trader {
    /// Reconciles at once, and then on a timer. Never returns.
    pub async fn reconciler(&self) {
        loop {
            if let Err(Refusal { cause, .. }) = self.reconcile().await {
                tracing::warn!("account {}: cannot reconcile: {cause}", self.id);
            }
            tokio::time::sleep(RECONCILE_EVERY).await;
        }
    }

    /// Starts from the store, so it also takes over what another process left.
    pub async fn reconcile(&self) -> Result<Reconciled, Refusal> {
        let (mut live, mut events) = (self.live.lock().await, Vec::new());
        *live = self.store.live_orders(&self.id).await?;
        let mut unchecked = self.sync_all(&mut live, |_| true, |_| None, &mut events).await;
        unchecked += self.stop_entering_if_barred(&mut live, &mut events).await;
        let mut foreign = in_time(self.broker.holdings()).await?;
        foreign.retain(|holding| live.iter().all(|ours| !ours.order.symbol.is_same_market(&holding.symbol)));
        Ok(Reconciled { events, live: live.clone(), foreign, unchecked })
    }

    pub(super) async fn catch_up(&self, scanner: &Scanner, candle: Option<&Candle>) -> Vec<Event> {
        let (mut live, mut events) = (self.live.lock().await, Vec::new());
        let is_here = |live: &LiveOrder| live.order.symbol == scanner.market().symbol;
        let reason = |live: &LiveOrder| {
            reason_to_cancel(&live.order.bracket, &live.poi, live.placed_at, scanner, candle, self.clock.now())
        };
        self.sync_all(&mut live, is_here, reason, &mut events).await;
        self.withdraw_proposals(scanner, candle, &mut events).await;
        if events.iter().any(|event| matches!(&event.what, Happened::Closed(trade) if trade.r.is_sign_negative())) {
            self.stop_entering_if_barred(&mut live, &mut events).await;
        }
        events
    }

    /// Refuses new entries and cancels working ones. Stops and targets stay where they are.
    pub async fn halt(&self, reason: &str) -> Result<Vec<Event>, StoreError> {
        self.store.set_halt(&self.id, Some(reason)).await?;
        let (mut live, mut events) = (self.live.lock().await, Vec::new());
        self.sync_all(&mut live, LiveOrder::is_entering, |_| Some(CancelReason::Halted), &mut events).await;
        Ok(events)
    }

    /// An order that cannot be synced now is tried again on the next pass. Returns how many those are.
    pub(super) async fn sync_all(
        &self,
        orders: &mut Vec<LiveOrder>,
        is_due: impl Fn(&LiveOrder) -> bool,
        reason_to_cancel: impl Fn(&LiveOrder) -> Option<CancelReason>,
        events: &mut Vec<Event>,
    ) -> usize {
        let mut unchecked = 0;
        for index in (0..orders.len()).rev() {
            let live = &mut orders[index];
            if !is_due(live) {
                continue;
            }
            let cancel =
                if live.is_entering() && live.progress.withdrawn.is_none() { reason_to_cancel(live) } else { None };
            match self.sync(live, cancel, events).await {
                Ok(Watch::Keep) => {}
                Ok(Watch::Done) => drop(orders.remove(index)),
                Err(Refusal { cause, .. }) => {
                    tracing::warn!("account {}: cannot reconcile order {}: {cause:?}", self.id, live.order.id);
                    unchecked += 1;
                }
            }
        }
        unchecked
    }

    async fn sync(
        &self,
        live: &mut LiveOrder,
        cancel: Option<CancelReason>,
        events: &mut Vec<Event>,
    ) -> Result<Watch, Refusal> {
        if cancel.is_some() {
            self.save(live, |live| live.progress.withdrawn = cancel, None, events).await?;
        }
        let followed = if live.is_entering() { self.follow_entry(live, events).await } else { Ok(()) };
        // Whatever has filled needs its stop, even if the rest of the entry could not be dealt with.
        let watch = match live.fill {
            Some(fill) => self.guard(live, fill, events).await?,
            None if live.is_entering() => Watch::Keep,
            None => Watch::Done,
        };
        followed.map(|()| watch)
    }

    async fn stop_entering_if_barred(&self, live: &mut Vec<LiveOrder>, events: &mut Vec<Event>) -> usize {
        let Some(waiting) = live.iter().find(|live| live.is_entering()) else { return 0 };
        match self.reason_to_stop_entering(waiting).await {
            Ok(None) => 0,
            Ok(reason) => self.sync_all(live, LiveOrder::is_entering, |_| reason, events).await,
            Err(Refusal { cause, .. }) => {
                tracing::warn!("account {}: cannot check the daily loss: {cause:?}", self.id);
                1
            }
        }
    }

    async fn reason_to_stop_entering(&self, waiting: &LiveOrder) -> Result<Option<CancelReason>, Refusal> {
        if self.store.account(&self.id).await?.halt.is_some() {
            return Ok(Some(CancelReason::Halted));
        }
        let equity = in_time(self.broker.balance()).await?.equity;
        let mut locked = self.store.lock_account(&self.id).await?;
        let book = locked.book(day_start(self.clock.now()), &waiting.order.id).await?;
        let limits = locked.account.settings.limits;
        Ok(limits.daily_loss_is_reached(equity, book.realised_today).then_some(CancelReason::DailyLoss))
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
