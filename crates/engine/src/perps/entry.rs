//! Follows an entry from its send to its end, by looking it up and never by sending it again.

use jiff::Timestamp;
use lastword_gate::{
    ids::OrderId,
    order::{CancelReason, EntryOrder, OrderStatus},
    proposal::Refusal,
};
use lastword_store::{Event, Happened, LiveOrder, StoreError};
use lastword_venues::{Guarded, OrderReport, VenueError};

use super::trader::Trader;
use crate::venue_call::{ARRIVAL_WINDOW, in_time};

impl Trader {
    /// What is left of a part-filled entry is cancelled, because some venues create its stop only once it has ended.
    pub(super) async fn follow_entry(&self, live: &mut LiveOrder, events: &mut Vec<Event>) -> Result<(), Refusal> {
        let asked_at = self.clock.now();
        let report = match self.look_up(live, &live.order.id).await {
            Ok(Some(report)) => report,
            unseen => {
                let may_have_filled = self.cover_unseen_entry(live, events).await?;
                return if unseen?.is_none() && !may_have_filled {
                    self.entry_is_missing(live, asked_at, events).await
                } else {
                    Ok(())
                };
            }
        };
        self.record_entry(live, report, events).await?;
        if !report.is_working || (live.progress.withdrawn.is_none() && live.fill.is_none()) {
            return Ok(());
        }
        let cancelled = in_time(self.broker.cancel(&live.order.symbol, &live.order.id)).await;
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
            drop(in_time(self.broker.cancel(&live.order.symbol, &live.order.id)).await);
        }
        let Some(Guarded { holding, exits }) = position?.filter(|_| live.fill.is_none()) else { return Ok(false) };
        let order = EntryOrder { qty: live.order.qty.min(holding.qty), ..live.order.clone() };
        let has_stop =
            exits.is_ok_and(|exits| exits.stop.is_some()) || in_time(self.broker.protect(&order)).await.is_ok();
        if !has_stop || self.has_been_missing(live, self.clock.now(), events).await? {
            let message = "This entry cannot be looked up, but the venue holds a position that may be its fill. \
                           Check that it has a stop.";
            self.alert(live, message.into(), events).await?;
        }
        Ok(true)
    }

    /// It is never sent again. Once it has been missing for a while, it is cancelled in case it is there, and given up.
    async fn entry_is_missing(
        &self,
        live: &mut LiveOrder,
        asked_at: Timestamp,
        events: &mut Vec<Event>,
    ) -> Result<(), Refusal> {
        if !self.has_been_missing(live, asked_at, events).await? {
            return Ok(());
        }
        if let Err(error @ VenueError::Unknown(_)) =
            in_time(self.broker.cancel(&live.order.symbol, &live.order.id)).await
        {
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
        asked_at: Timestamp,
        events: &mut Vec<Event>,
    ) -> Result<bool, StoreError> {
        let since = live.progress.missing_since.unwrap_or(self.clock.now());
        self.save(live, |live| live.progress.missing_since = Some(since), None, events).await?;
        Ok(asked_at.duration_since(since) >= ARRIVAL_WINDOW)
    }
}
