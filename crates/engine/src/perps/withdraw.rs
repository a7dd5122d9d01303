//! Withdraws the entries that should no longer fill.

use jiff::Timestamp;
use lastword_gate::{bracket::Bracket, order::CancelReason, proposal::Refusal};
use lastword_market::{Candle, setup::Scanner};
use lastword_perps::{EntryOrigin, Event, Happened, LiveOrder};
use lastword_store::StoreError;

use super::Trader;

impl Trader {
    /// For a process with no reconciler: each candle brings its market's orders up to date.
    pub(super) async fn catch_up(&self, scanner: &Scanner, candle: Option<&Candle>, events: &mut Vec<Event>) {
        let before = events.len();
        let known = self.known_orders();
        if !known.is_empty() {
            let market = scanner.market().id();
            for live in known.iter().filter(|live| live.origin.market == market) {
                let reason = reason_to_cancel(&live.order.bracket, &live.origin, scanner, candle, self.clock.now());
                Box::pin(self.tend_alone(live, reason, events)).await;
            }
            self.try_to_begin_day().await;
        }
        self.withdraw_proposals(&mut *self.waiting.lock().await, (scanner, candle), events).await;

        let is_loss = |event: &Event| matches!(&event.what, Happened::Closed(trade) if trade.r.is_sign_negative());
        if events[before..].iter().any(is_loss) && Box::pin(self.daily_loss_is_reached()).await.unwrap_or(false) {
            for live in self.known_orders().iter().rev().filter(|live| live.is_entering()) {
                Box::pin(self.tend_alone(live, Some(CancelReason::DailyLoss), events)).await;
            }
        }
    }

    async fn tend_alone(&self, live: &LiveOrder, cancel: Option<CancelReason>, events: &mut Vec<Event>) {
        let mut wishes = live.wishes.clone();
        wishes.cancel_entry = wishes.cancel_entry.or(cancel);
        if let Err(error) = self.tend(live, &wishes, events).await {
            tracing::warn!("account {}: cannot reconcile order {}: {error}", self.id, live.order.id);
        }
    }

    /// Stores which entries and proposals a candle has spent. The account's own worker cancels the entries, so that a
    /// slow venue holds up no candle.
    pub(super) async fn review_entries(&self, scanner: &Scanner, candle: Option<&Candle>) -> Vec<Event> {
        let mut events = Vec::new();
        let market = scanner.market().id();
        let reason = |live: &LiveOrder| {
            let reason = reason_to_cancel(&live.order.bracket, &live.origin, scanner, candle, self.clock.now());
            reason.filter(|_| live.origin.market == market)
        };
        let reviewed = async {
            self.withdraw_entries(reason).await?;
            self.withdraw_proposals(&mut self.pending_entries().await?, (scanner, candle), &mut events).await;
            Ok::<_, StoreError>(())
        };
        if let Err(error) = reviewed.await {
            tracing::warn!("account {}: cannot review its entries: {error}", self.id);
        }
        events
    }

    pub(super) async fn withdraw_entries_after_losses(&self) -> Result<(), Refusal> {
        if self.known_orders().iter().any(LiveOrder::is_entering) && self.daily_loss_is_reached().await? {
            self.withdraw_entries(|_| Some(CancelReason::DailyLoss)).await?;
        }
        Ok(())
    }

    /// Stores the wish to cancel each entry that `reason` gives a reason for.
    async fn withdraw_entries(&self, reason: impl Fn(&LiveOrder) -> Option<CancelReason>) -> Result<(), StoreError> {
        for live in self.store.live_orders(&self.id).await? {
            let is_waiting = live.is_entering() && live.wishes.cancel_entry.is_none();
            let Some(reason) = reason(&live).filter(|_| is_waiting) else { continue };
            let mut tx = self.store.begin().await?;
            let Some(mut live) = tx.lock_order(&self.id, &live.order.id).await? else { continue };
            live.wishes.cancel(reason);
            tx.save_wishes(&live).await?;
            tx.commit().await?;
            self.remember(&live);
            self.has_work.notify_one();
        }
        Ok(())
    }
}

pub(super) fn reason_to_cancel(
    bracket: &Bracket,
    origin: &EntryOrigin,
    scanner: &Scanner,
    candle: Option<&Candle>,
    now: Timestamp,
) -> Option<CancelReason> {
    // After a restart, the candles up to the setup's own can come again.
    if scanner.last_close() <= Some(origin.confirmed_at) && candle.is_some() {
        None
    } else if candle.is_some_and(|candle| bracket.target_reached_by(candle.best(bracket.side))) {
        Some(CancelReason::TargetTradedFirst)
    } else if origin.poi.as_ref().is_some_and(|poi| !scanner.poi_zone_stands(poi)) {
        Some(CancelReason::PoiEnded)
    } else {
        scanner.entry_has_timed_out(origin.confirmed_at, now).then_some(CancelReason::TimedOut)
    }
}
