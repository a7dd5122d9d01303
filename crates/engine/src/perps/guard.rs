//! Looks after an open position: its stop is at the venue, or the position is closed.

use std::time::Duration;

use jiff::SignedDuration;
use lastword_gate::{
    fills::Outcome,
    order::{EntryOrder, Exit, ExitReason, Fill},
    proposal::Refusal,
    units::Price,
};
use lastword_store::{Closing, Event, Happened, LiveOrder, StoreError};
use lastword_venues::{Guarded, VenueError};

use super::{exit::CloseStep, reconcile::Watch, trader::Trader};
use crate::venue_call::in_time;

/// After each try at placing a stop, how long the venue gets before it is read back.
const STOP_SETTLES_IN: [Duration; 3] = [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1)];
const CLOSE_STEPS_PER_PASS: usize = 3;
/// A venue's clock may run behind ours.
const HISTORY_MARGIN: SignedDuration = SignedDuration::from_secs(120);

enum Seen {
    Held {
        order: EntryOrder,
        stop: Result<Option<Price>, VenueError>,
    },
    Closed(Exit),
    /// No position, and no fills to explain that. One of the venue's records is lagging.
    Nothing,
}

impl Trader {
    /// Reads the venue, takes one step, and reads again: no write is believed until it is seen.
    pub(super) async fn guard(
        &self,
        live: &mut LiveOrder,
        entry: Fill,
        events: &mut Vec<Event>,
    ) -> Result<Watch, Refusal> {
        let (mut stop_tries, mut close_steps, mut refusal) = (STOP_SETTLES_IN.into_iter(), 0, None);
        loop {
            let (order, stop) = match self.observe(live, entry).await? {
                Seen::Held { order, stop } => (order, stop),
                Seen::Closed(exit) => return self.finish(live, entry, exit, events).await,
                Seen::Nothing => return self.await_fills(live, events).await,
            };
            let reduced = (order.qty < live.held().qty).then_some(Happened::Reduced { remaining: order.qty });
            self.save(
                live,
                |live| live.progress.remaining = Some(order.qty).filter(|held| *held < entry.qty),
                reduced,
                events,
            )
            .await?;
            if close_steps < CLOSE_STEPS_PER_PASS {
                match self.advance_close(live, &order, entry.qty, events).await? {
                    CloseStep::Taken => {
                        close_steps += 1;
                        continue;
                    }
                    CloseStep::UnderWay => return Ok(Watch::Keep),
                    CloseStep::Stalled => {}
                }
            }
            // A stop that has been seen is not given up on because of a failed read.
            let stop = if live.progress.confirmed_stop.is_some() { stop? } else { stop.unwrap_or_default() };
            let holds = |wanted: Price| stop.filter(|stop| !order.bracket.side.is_behind(*stop, wanted));
            if let Some(stop) = holds(order.bracket.stop_loss) {
                self.confirm_stop(live, stop, events).await?;
                if live.progress.closing.is_none() && self.send_reduction(live, &order, events).await? {
                    continue;
                }
                return Ok(Watch::Keep);
            }
            if let Some(settling) = stop_tries.next().filter(|_| !matches!(refusal, Some(VenueError::Refused(_)))) {
                refusal = in_time(self.broker.protect(&order)).await.err();
                tokio::time::sleep(self.clock.real_wait(settling)).await;
                continue;
            }
            let why =
                refusal.as_ref().map_or("the venue accepted it but does not show it".into(), VenueError::to_string);
            if let Some(old) = holds(live.progress.confirmed_stop.unwrap_or(live.order.bracket.stop_loss)) {
                let wanted = order.bracket.stop_loss;
                let message = format!("The stop could not be moved to {wanted}, and stays at {old}: {why}.");
                self.alert(live, message, events).await?;
                return Ok(self.confirm_stop(live, old, events).await?);
            }
            if live.progress.closing.is_some() {
                return Ok(Watch::Keep);
            }
            self.close_unprotected(live, &why, events).await?;
        }
    }

    async fn close_unprotected(
        &self,
        live: &mut LiveOrder,
        why: &str,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        let give_up = |live: &mut LiveOrder| {
            live.progress.closing = Some(Closing::because(ExitReason::Unprotected));
            live.progress.confirmed_stop = None;
        };
        self.save(live, give_up, None, events).await?;
        self.alert(live, format!("The stop could not be placed, so the position is being closed: {why}."), events).await
    }

    async fn observe(&self, live: &LiveOrder, entry: Fill) -> Result<Seen, Refusal> {
        let order = live.current();
        let mut position = in_time(self.broker.position(&order)).await?;
        let is_as_it_filled =
            |position: &Guarded| position.holding.qty == entry.qty && position.holding.entry.is_nearly(entry.price);
        let remaining = match &position {
            Some(position) if is_as_it_filled(position) => entry.qty,
            _ => match in_time(self.broker.history(&order, live.origin.confirmed_at - HISTORY_MARGIN))
                .await
                .map(|history| history.outcome(order.bracket.side, entry.qty))
            {
                Ok(Outcome::Closed(exit)) => return Ok(Seen::Closed(exit)),
                Ok(Outcome::Open { remaining }) => remaining,
                // What is held needs its stop, whatever its history.
                Err(_) if position.is_some() => entry.qty,
                Err(error) => return Err(error.into()),
            },
        };
        // The stop has to fit what is left of ours. Anything that the owner added by hand is theirs.
        let order = EntryOrder { qty: remaining, ..order };
        if remaining != entry.qty {
            position = in_time(self.broker.position(&order)).await?;
        }
        Ok(position.map_or(Seen::Nothing, |Guarded { holding, exits }| Seen::Held {
            order: EntryOrder { qty: remaining.min(holding.qty), ..order },
            stop: exits.map(|exits| exits.stop),
        }))
    }

    async fn confirm_stop(
        &self,
        live: &mut LiveOrder,
        stop: Price,
        events: &mut Vec<Event>,
    ) -> Result<Watch, StoreError> {
        let what = (live.progress.confirmed_stop != Some(stop)).then_some(Happened::StopConfirmed { stop_loss: stop });
        let confirm = |LiveOrder { progress, .. }: &mut LiveOrder| {
            (progress.confirmed_stop, progress.wanted_stop) = (Some(stop), None);
            if progress.missing_since.take().is_some() {
                progress.alert = None;
            }
        };
        self.save(live, confirm, what, events).await.map(|()| Watch::Keep)
    }

    /// The stops are left in place meanwhile, in case it is the position that is missing from the reply.
    async fn await_fills(&self, live: &mut LiveOrder, events: &mut Vec<Event>) -> Result<Watch, Refusal> {
        if self.has_been_missing(live, self.clock.now(), events).await? {
            self.alert(
                live,
                "The venue shows neither this position nor the fills that closed it. Check the account.".into(),
                events,
            )
            .await?;
        }
        Ok(Watch::Keep)
    }
}
