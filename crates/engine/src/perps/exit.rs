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
use crate::venue_call::in_time;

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
        self.save(live, set(Closing { sent_at: Some(now), qty: order.qty, entered, ..closing }), None, events).await?;
        if let Err(VenueError::Refused(why)) = in_time(self.broker.close(order, order.qty, &id)).await {
            self.save(live, set(closing), None, events).await?;
            self.alert(live, format!("The position could not be closed, and this will be tried again: {why}."), events)
                .await?;
            return Ok(CloseStep::Stalled);
        }
        Ok(CloseStep::Taken)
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
        let mut tx = self.store.begin().await?;
        tx.close_position(&live.order.id, &trade).await?;
        let mut closed = vec![self.event(&live.order.evaluation, Happened::Closed(trade.into()))];
        if exit.reason == ExitReason::Liquidation {
            closed.push(self.alert_event(live, "The venue liquidated the position.".into()));
        }
        tx.append(&closed).await?;
        tx.commit().await?;
        events.extend(closed);
        Ok(Watch::Done)
    }
}
