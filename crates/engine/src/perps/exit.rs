//! Ends a position: sends its close once, and books the trade however it ended.

use jiff::SignedDuration;
use lastword_gate::{
    ids::OrderId,
    order::{EntryOrder, Exit, ExitReason, Fill, Trade},
    proposal::Refusal,
    units::Qty,
};
use lastword_store::{Closing, Event, Happened, LiveOrder};
use lastword_venues::{OrderReport, VenueError};

use super::{reconcile::Watch, trader::Trader};
use crate::venue_call::{SendWindow, in_time};

/// A close that the venue has not heard of by now has expired unread.
const CLOSE_ARRIVES_IN: SignedDuration = SignedDuration::from_secs(20);

pub(super) enum CloseStep {
    Taken,
    /// The venue has the close. A stop placed now could outlive the position.
    UnderWay,
    Stalled,
}

impl Trader {
    /// Stores a close and sends it, or learns how the last one ended.
    pub(super) async fn advance_close(
        &self,
        live: &mut LiveOrder,
        order: &EntryOrder,
        entered: Qty,
        events: &mut Vec<Event>,
    ) -> Result<CloseStep, Refusal> {
        let (Some(closing), now) = (live.progress.closing, self.clock.now()) else { return Ok(CloseStep::Stalled) };
        let set = |closing: Closing| move |live: &mut LiveOrder| live.progress.closing = Some(closing);
        let id = OrderId::of_close(&order.id, closing.ended);
        if let Some(sent_at) = closing.sent_at {
            let is_overdue = now.duration_since(sent_at) >= CLOSE_ARRIVES_IN;
            let left_some = |report: &OrderReport| {
                entered > closing.entered || report.fill.is_none_or(|fill| fill.qty < closing.qty)
            };
            match self.look_up(live, &id).await {
                Ok(Some(report)) if !report.is_working && left_some(&report) => {}
                Ok(None) if is_overdue => {}
                Ok(Some(_)) if !is_overdue => return Ok(CloseStep::UnderWay),
                _ if !is_overdue => return Ok(CloseStep::Stalled),
                _ => {
                    let message = "A close was sent, and the position is still there. Check the account.";
                    self.alert(live, message.into(), events).await?;
                    return Ok(CloseStep::Stalled);
                }
            }
            self.save(
                live,
                set(Closing { ended: closing.ended.saturating_add(1), sent_at: None, ..closing }),
                None,
                events,
            )
            .await?;
            return Ok(CloseStep::Taken);
        }
        let window = SendWindow::open();
        self.save_intent(live, set(Closing { sent_at: Some(now), qty: order.qty, entered, ..closing })).await?;
        if let Err(VenueError::Refused(why)) = window.send(self.broker.close(order, order.qty, &id)).await {
            self.save(live, set(closing), None, events).await?;
            self.alert(live, format!("The position could not be closed, and this will be tried again: {why}."), events)
                .await?;
            return Ok(CloseStep::Stalled);
        }
        Ok(CloseStep::Taken)
    }

    /// A second partial close would take twice as much, so this one is sent once, whatever comes of it. False if none is due.
    pub(super) async fn send_reduction(
        &self,
        live: &mut LiveOrder,
        held: &EntryOrder,
        events: &mut Vec<Event>,
    ) -> Result<bool, Refusal> {
        let Some(qty) = live.progress.wanted_reduction else { return Ok(false) };
        let (id, window) = (OrderId::of_reduction(&held.id, live.progress.reductions), SendWindow::open());
        let sending = |live: &mut LiveOrder| {
            (live.progress.wanted_reduction, live.progress.reductions) =
                (None, live.progress.reductions.saturating_add(1));
        };
        self.save_intent(live, sending).await?;
        if let Err(error) = window.send(self.broker.close(held, qty.min(held.qty), &id)).await {
            self.alert(live, format!("Closing {qty} may have failed, and is not tried again: {error}."), events)
                .await?;
        }
        Ok(true)
    }

    pub(super) async fn finish(
        &self,
        live: &LiveOrder,
        entry: Fill,
        mut exit: Exit,
        events: &mut Vec<Event>,
    ) -> Result<Watch, Refusal> {
        if live.is_entering() {
            return Ok(Watch::Keep);
        }
        in_time(self.broker.clear_exits(&live.current())).await?;
        if let (ExitReason::Requested, Some(closing)) = (exit.reason, live.progress.closing) {
            exit.reason = closing.reason;
        }
        let trade = Trade::new(&live.order, entry, exit);
        let (mut ended, mut tx) = (live.clone(), self.store.begin().await?);
        ended.trade = Some(trade.clone().into());
        // Before the order, as an approval takes them, so that the two cannot wait for each other.
        tx.supersede_proposals(&self.id, &live.order.evaluation, self.clock.now()).await?;
        tx.update_order(live, &mut ended).await?;
        let mut closed = vec![self.event(&live.order.evaluation, Happened::Closed(trade.into()))];
        if exit.reason == ExitReason::Liquidation {
            closed.push(self.alert_event(live, "The venue liquidated the position.".into()));
        }
        tx.append(&closed)?;
        tx.commit().await?;
        events.extend(closed);
        Ok(Watch::Done)
    }
}
