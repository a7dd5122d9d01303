//! Brings the store into line with the venue, and withdraws entries that should no longer fill.

use jiff::Timestamp;
use lastword_gate::{bracket::Bracket, ids::OrderId, names::Venue, order::CancelReason, proposal::Refusal};
use lastword_market::{Candle, setup::Scanner};
use lastword_store::{Event, Happened, LiveOrder, Origin, StoreError};
use lastword_venues::Holding;
use tokio::sync::MutexGuard;

use super::Trader;
use crate::venue_call::in_time;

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
    /// Starts from the store, so it also takes over what another process left.
    pub async fn reconcile(&self) -> Result<Reconciled, Refusal> {
        let (mut live, mut events, now) = (self.reload().await?, Vec::new(), self.clock.now());
        let is_halted = live.iter().any(LiveOrder::is_entering) && self.store.account(&self.id).await?.halt.is_some();
        let overdue = self.overdue(&live, now).await?;
        let reason = |live: &LiveOrder| {
            is_halted
                .then_some(CancelReason::Halted)
                .or(overdue.contains(&live.order.id).then_some(CancelReason::TimedOut))
        };
        let mut unchecked = self.sync_all(&mut live, |_| true, reason, &mut events).await;
        unchecked += self.stop_entering_after_losses(&mut live, &mut events).await;
        let mut foreign = in_time(self.broker.holdings()).await?;
        foreign.retain(|holding| holding.is_none_of(live.iter().map(|ours| &ours.order.symbol)));
        self.try_to_begin_day().await;
        Ok(Reconciled { events, live: live.clone(), foreign, unchecked })
    }

    /// A paper entry is left to its market's worker, which first plays it the minutes that it has missed.
    async fn overdue(&self, live: &[LiveOrder], now: Timestamp) -> Result<Vec<OrderId>, StoreError> {
        let mut overdue = Vec::new();
        for live in live.iter().filter(|live| live.is_entering() && now >= live.origin.cancel_by) {
            if self.venue() != Venue::Paper || !self.is_watched(&live.origin.market).await? {
                overdue.push(live.order.id.clone());
            }
        }
        Ok(overdue)
    }

    /// The account's orders, held for a new entry. A node first learns what has become of them at the venue.
    pub(super) async fn reconciled(
        &self,
        events: &mut Vec<Event>,
    ) -> Result<MutexGuard<'_, Vec<LiveOrder>>, StoreError> {
        if !self.tenure.is_shared() {
            return Ok(self.live.lock().await);
        }
        let mut live = self.reload().await?;
        self.sync_all(&mut live, |_| true, |_| None, events).await;
        Ok(live)
    }

    /// For a process with no reconciler: each candle brings its market's orders up to date.
    pub(super) async fn catch_up(&self, scanner: &Scanner, candle: Option<&Candle>, events: &mut Vec<Event>) {
        let (mut live, before) = (self.live.lock().await, events.len());
        if !live.is_empty() {
            let (market, now) = (scanner.market().id(), self.clock.now());
            let reason = |live: &LiveOrder| reason_to_cancel(&live.order.bracket, &live.origin, scanner, candle, now);
            Box::pin(self.sync_all(&mut live, |live| live.origin.market == market, reason, events)).await;
            self.try_to_begin_day().await;
        }
        self.withdraw_proposals(&mut *self.waiting.lock().await, (scanner, candle), events).await;
        if events[before..]
            .iter()
            .any(|event| matches!(&event.what, Happened::Closed(trade) if trade.r.is_sign_negative()))
        {
            Box::pin(self.stop_entering_after_losses(&mut live, events)).await;
        }
    }

    /// For a node: only notes which entries to withdraw, so that a slow venue holds up no candle.
    pub(super) async fn review_entries(&self, scanner: &Scanner, candle: Option<&Candle>) -> Vec<Event> {
        let (market, now, mut events) = (scanner.market().id(), self.clock.now(), Vec::new());
        let withdraw = |live: &mut LiveOrder| {
            let is_waiting = live.origin.market == market && live.is_entering() && live.progress.withdrawn.is_none();
            live.progress.withdrawn = reason_to_cancel(&live.order.bracket, &live.origin, scanner, candle, now);
            is_waiting && live.progress.withdrawn.is_some()
        };
        let reviewed = async {
            for mut live in self.store.live_orders(&self.id).await? {
                if withdraw(&mut live) && self.amend(&live.order.id, withdraw, None, &mut events).await? {
                    self.has_work.notify_one();
                }
            }
            self.withdraw_proposals(&mut self.pending_entries().await?, (scanner, candle), &mut events).await;
            Ok::<_, StoreError>(())
        };
        if let Err(error) = reviewed.await {
            tracing::warn!("account {}: cannot review its entries: {error}", self.id);
        }
        events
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
        if !self.may_act() {
            return Ok(Watch::Keep);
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

    async fn stop_entering_after_losses(&self, live: &mut Vec<LiveOrder>, events: &mut Vec<Event>) -> usize {
        if !live.iter().any(LiveOrder::is_entering) {
            return 0;
        }
        match self.daily_loss_is_reached().await {
            Ok(false) => 0,
            Ok(true) => self.sync_all(live, LiveOrder::is_entering, |_| Some(CancelReason::DailyLoss), events).await,
            Err(Refusal { cause, .. }) => {
                tracing::warn!("account {}: cannot check the daily loss: {cause:?}", self.id);
                1
            }
        }
    }
}

pub(super) fn reason_to_cancel(
    bracket: &Bracket,
    origin: &Origin,
    scanner: &Scanner,
    candle: Option<&Candle>,
    now: Timestamp,
) -> Option<CancelReason> {
    // After a restart, the candles up to the setup's own can come again.
    if scanner.last_close() <= Some(origin.confirmed_at) && candle.is_some() {
        None
    } else if candle.is_some_and(|candle| bracket.target_reached_by(candle.best(bracket.side))) {
        Some(CancelReason::TargetTradedFirst)
    } else if !scanner.poi_is_alive(&origin.poi) {
        Some(CancelReason::PoiEnded)
    } else {
        scanner.entry_has_timed_out(origin.confirmed_at, now).then_some(CancelReason::TimedOut)
    }
}
