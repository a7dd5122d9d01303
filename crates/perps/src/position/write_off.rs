//! The owner's way to end an order whose end the venue will never show.

use std::fmt;

use jiff::Timestamp;
use lastword_gate::{
    fills::{FillOrigin, Outcome, VenueFill},
    order::{CancelReason, EntryOrder, Exit, ExitReason, Fill, Trade},
    units::{Money, Price},
};

use super::{AlertKind, Change, Life, OrderState, Position, Protection};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CannotWriteOff {
    HasEnded,
    /// The venue has just shown it, so it can be closed or cancelled in the usual way.
    IsKnown,
}

impl fmt::Display for CannotWriteOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CannotWriteOff::HasEnded => "it has already ended",
            CannotWriteOff::IsKnown => "no alert says that the venue has lost sight of it",
        })
    }
}

impl OrderState {
    /// Only what an alert says is out of our reach can be written off, so that a slip never drops a live position.
    pub fn can_be_written_off(&self) -> bool {
        use AlertKind::*;
        let has = |kinds: &[AlertKind]| self.alerts.iter().any(|alert| kinds.contains(&alert.kind));
        match &self.life {
            Life::Open(position) => {
                has(&[Dust]) || (has(&[PositionUnseen]) && matches!(position.protection, Protection::Unknown { .. }))
            }
            life => life.is_live() && has(&[EntryUnseen, CancelFailing, ExitsLeft]),
        }
    }

    /// Ends the order in our books, and does nothing at the venue. What was held is booked at `price`, or else at its stop.
    pub fn write_off(
        &mut self,
        order: &EntryOrder,
        price: Option<Price>,
        now: Timestamp,
    ) -> Result<Change, CannotWriteOff> {
        if self.life.is_live() && !self.can_be_written_off() {
            return Err(CannotWriteOff::IsKnown);
        }
        let (entry, exit, last_stop) = match &self.life {
            Life::Sending(_) | Life::Working(_) => {
                *self = OrderState { life: Life::Cancelled, alerts: Vec::new() };
                return Ok(Change::Cancelled(CancelReason::WrittenOff));
            }
            Life::Open(position) => {
                let exit = assumed_exit(order, position, price.unwrap_or(position.stop_loss), now);
                (position.entry, exit, position.last_confirmed)
            }
            Life::Flat(flat) => (flat.entry, flat.exit, flat.last_stop),
            Life::Closed { .. } | Life::Cancelled | Life::Rejected => return Err(CannotWriteOff::HasEnded),
        };
        let trade = Box::new(Trade::new(order, entry, exit));
        *self = OrderState { life: Life::Closed { entry, trade: trade.clone(), last_stop }, alerts: Vec::new() };
        Ok(Change::Closed(trade))
    }
}

/// The fills that we have seen, and then one more for all the rest.
fn assumed_exit(order: &EntryOrder, position: &Position, price: Price, now: Timestamp) -> Exit {
    let side = order.bracket.side;
    let reason = ExitReason::WrittenOff;
    let mut history = position.history.clone();
    // The venue's clock can be ahead of ours, and this fill has to come last.
    let at = history.fills.iter().map(|seen| seen.fill.at).fold(now.max(position.entry.at), Timestamp::max);
    let fill = Fill { at, price, qty: position.entry.qty, fee: Money::ZERO };
    let remaining = match history.outcome(side, &position.entry) {
        Outcome::Closed(exit) => return exit,
        Outcome::Open { remaining } => remaining,
    };
    let rest = Fill { qty: remaining, ..fill };
    history.fills.push(VenueFill { fill: rest, side: side.opposite(), origin: FillOrigin::Other(reason) });
    match history.outcome(side, &position.entry) {
        Outcome::Closed(exit) => exit,
        Outcome::Open { .. } => Exit { fill, reason, funding: Money::ZERO },
    }
}
