//! Brings the store into line with the venue, and withdraws entries that should no longer fill.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    bracket::Bracket,
    ids::{OrderId, PoiId},
    order::{CancelReason, EntryOrder, OrderStatus},
    proposal::Refusal,
};
use lastword_market::{Candle, setup::Scanner};
use lastword_store::{Event, Happened, LiveOrder, StoreError};
use lastword_venues::{Guarded, Holding, OrderReport, VenueError};

use super::trader::{Trader, day_start};
use crate::venue_call::in_time;

const RECONCILE_EVERY: Duration = Duration::from_secs(5);
/// Far longer than any signed request stays valid, or any venue's records lag.
const ARRIVAL_WINDOW: SignedDuration = SignedDuration::from_secs(120);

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

    /// What is left of a part-filled entry is cancelled, because some venues create its stop only once it has ended.
    async fn follow_entry(&self, live: &mut LiveOrder, events: &mut Vec<Event>) -> Result<(), Refusal> {
        let report = match self.look_up(live, &live.order.id).await {
            Ok(Some(report)) => report,
            unseen => {
                let may_have_filled = self.cover_unseen_entry(live, events).await?;
                return if unseen?.is_none() && !may_have_filled {
                    self.entry_is_missing(live, events).await
                } else {
                    Ok(())
                };
            }
        };
        self.record_entry(live, report, events).await?;
        if !report.is_working || (live.progress.withdrawn.is_none() && live.fill.is_none()) {
            return Ok(());
        }
        let cancelled = in_time(self.broker.cancel(&live.order)).await;
        if let Some(report) = self.look_up(live, &live.order.id).await? {
            self.record_entry(live, report, events).await?;
        }
        Ok(if live.is_entering() { cancelled } else { Ok(()) }?)
    }

    pub(super) async fn look_up(&self, live: &LiveOrder, id: &OrderId) -> Result<Option<OrderReport>, Refusal> {
        Ok(in_time(self.broker.look_up(&live.order.symbol, id)).await?)
    }

    async fn record_entry(
        &self,
        live: &mut LiveOrder,
        report: OrderReport,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        // A lagging reply can show less filled than we have already seen.
        let (order, grown) =
            (live.order.id.clone(), report.fill.filter(|fill| live.fill.is_none_or(|known| fill.qty > known.qty)));
        let (status, what) = match (report.is_working, grown.or(live.fill)) {
            (true, _) => {
                (OrderStatus::Working, (live.status == OrderStatus::Sending).then_some(Happened::OrderPlaced { order }))
            }
            (false, Some(_)) => (OrderStatus::Filled, None),
            (false, None) => {
                let reason = live.progress.withdrawn.unwrap_or(CancelReason::AtVenue);
                (OrderStatus::Cancelled, Some(Happened::OrderCancelled { order, reason }))
            }
        };
        let change = |live: &mut LiveOrder| {
            (live.status, live.fill, live.progress.missing_since) = (status, grown.or(live.fill), None)
        };
        self.save(live, change, grown.map(Happened::Filled).or(what), events).await
    }

    /// An entry that cannot be looked up can still be resting or filling. True if there is a position that may be its.
    async fn cover_unseen_entry(&self, live: &mut LiveOrder, events: &mut Vec<Event>) -> Result<bool, Refusal> {
        let position = in_time(self.broker.position(&live.order)).await;
        if live.progress.withdrawn.is_some() || matches!(position, Ok(Some(_))) {
            // The next look-up says whether it worked.
            drop(in_time(self.broker.cancel(&live.order)).await);
        }
        let Some(Guarded { holding, stop }) = position?.filter(|_| live.fill.is_none()) else { return Ok(false) };
        let order = EntryOrder { qty: live.order.qty.min(holding.qty), ..live.order.clone() };
        let has_stop = stop.is_ok_and(|stop| stop.is_some()) || in_time(self.broker.protect(&order)).await.is_ok();
        if !has_stop || self.has_been_missing(live, events).await? {
            let message = "This entry cannot be looked up, but the venue holds a position that may be its fill. Check that it has a stop.";
            self.alert(live, message.into(), events).await?;
        }
        Ok(true)
    }

    /// It is never sent again. Once it has been missing for a while, it is cancelled in case it is there, and given up.
    async fn entry_is_missing(&self, live: &mut LiveOrder, events: &mut Vec<Event>) -> Result<(), Refusal> {
        if !self.has_been_missing(live, events).await? {
            return Ok(());
        }
        if let Err(error @ VenueError::Unknown(_)) = in_time(self.broker.cancel(&live.order)).await {
            return Err(error.into());
        }
        let order = live.order.id.clone();
        let (status, what) = match (live.status, live.fill) {
            (_, Some(_)) => (OrderStatus::Filled, None),
            (OrderStatus::Sending, None) => (
                OrderStatus::Rejected,
                Some(Happened::OrderRejected { order, reason: "it never reached the venue".into() }),
            ),
            _ => (OrderStatus::Cancelled, Some(Happened::OrderCancelled { order, reason: CancelReason::AtVenue })),
        };
        Ok(self.save(live, |live| live.status = status, what, events).await?)
    }

    /// One empty answer proves nothing, so this is true only of a second one, a whole window after the first.
    pub(super) async fn has_been_missing(
        &self,
        live: &mut LiveOrder,
        events: &mut Vec<Event>,
    ) -> Result<bool, StoreError> {
        let now = self.clock.now();
        let since = live.progress.missing_since.unwrap_or(now);
        self.save(live, |live| live.progress.missing_since = Some(since), None, events).await?;
        Ok(now.duration_since(since) >= ARRIVAL_WINDOW)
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
        Ok(locked
            .account
            .settings
            .limits
            .daily_loss_is_reached(equity, book.realised_today)
            .then_some(CancelReason::DailyLoss))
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
