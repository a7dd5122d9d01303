//! An entry order with everything that is known and wanted of it.

use std::fmt;

use jiff::Timestamp;
use lastword_gate::{
    ids::{MarketId, OrderId, PoiId, SourceName},
    order::EntryOrder,
    risk::ApprovedOrder,
};
use serde::{Deserialize, Serialize};

use crate::{
    Event, Happened,
    position::{AlertKind, Change, Life, OrderState, Protection, Wishes},
};

/// An order and its position, if it has one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveOrder {
    pub order: EntryOrder,
    pub origin: EntryOrigin,
    pub state: OrderState,
    pub wishes: Wishes,
    /// Counts the changes to its state. Wishes change under the account's lock instead, so that adding one never upsets a pass.
    pub revision: i64,
}

/// The signal that an entry comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryOrigin {
    pub market: MarketId,
    /// `None` for a built-in setup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceName>,
    pub poi: Option<PoiId>,
    pub confirmed_at: Timestamp,
    /// The entry is cancelled by then even if nothing watches its market any longer.
    pub cancel_by: Timestamp,
}

impl LiveOrder {
    /// An order that is about to be stored, and has not been sent.
    pub fn new(approved: &ApprovedOrder, origin: EntryOrigin) -> LiveOrder {
        let order = approved.order().clone();
        LiveOrder { order, origin, state: OrderState::default(), wishes: Wishes::default(), revision: 0 }
    }

    /// The audit record of a change in its life.
    pub fn event(&self, change: Change, at: Timestamp) -> Event {
        let order = self.order.id.clone();
        let what = match change {
            Change::Placed => Happened::OrderPlaced { order },
            Change::Unconfirmed { reason } => Happened::OrderUnconfirmed { order, reason },
            Change::Rejected { reason } => Happened::OrderRejected { order, reason },
            Change::Cancelled(reason) => Happened::OrderCancelled { order, reason },
            Change::Filled(fill) => Happened::Filled(fill),
            Change::StopConfirmed(stop_loss) => Happened::StopConfirmed { stop_loss },
            Change::TargetMoved(take_profit) => Happened::TakeProfitMoved { take_profit },
            Change::Reduced { remaining } => Happened::Reduced { remaining },
            Change::AlertRaised(message) => Happened::Alert { message },
            Change::AlertEnded(message) => Happened::AlertEnded { message },
            Change::Closed(trade) => Happened::Closed(trade),
        };
        self.record(what, at)
    }

    /// An audit record about it.
    pub fn record(&self, what: Happened, at: Timestamp) -> Event {
        Event { evaluation: self.order.evaluation.clone(), at, account: Some(self.order.account.clone()), what }
    }

    /// The same order, one change later.
    pub fn with_state(&self, state: OrderState) -> LiveOrder {
        let LiveOrder { order, origin, wishes, revision, .. } = self;
        LiveOrder {
            order: order.clone(),
            origin: origin.clone(),
            state,
            wishes: wishes.clone(),
            revision: revision + 1,
        }
    }

    /// What an account's orders are sorted by, oldest first.
    pub fn age(&self) -> (Timestamp, OrderId) {
        (self.origin.confirmed_at, self.order.id.clone())
    }

    /// Whether its entry can still fill, and nobody has asked to cancel it.
    pub fn awaits_fill(&self) -> bool {
        self.is_entering() && self.wishes.cancel_entry.is_none()
    }

    /// Whether it is a position with advice that waits for its venue's price.
    pub fn has_advice(&self) -> bool {
        self.is_open() && !self.wishes.advice.is_empty()
    }

    /// How many things wait for its venue's price: each piece of advice, and what the exit rules have made due.
    pub fn prices_needed(&self, now: Timestamp) -> usize {
        let advice = if self.is_open() { self.wishes.advice.len() } else { 0 };
        advice + usize::from(self.due_exits(now).is_some())
    }

    /// Whether any of its entry can still fill.
    pub fn is_entering(&self) -> bool {
        self.state.life.open_entry().is_some()
    }

    /// Whether it is a market entry whose outcome is not known yet.
    pub fn is_entering_at_market(&self) -> bool {
        self.is_entering() && self.order.entry_kind.is_market()
    }

    pub fn is_open(&self) -> bool {
        self.state.life.position().is_some()
    }

    /// The order with the quantity that is held, and the stop and target that it should have now.
    pub fn held(&self) -> EntryOrder {
        self.wishes.applied_to(&self.order, &self.state.life)
    }

    /// `None` unless it is open.
    pub fn protection(&self) -> Option<&Protection> {
        self.state.life.position().map(|position| &position.protection)
    }
}

/// The one line by which every door names an order: what it is, its protection and its alerts.
impl fmt::Display for LiveOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let EntryOrder { bracket, qty, symbol, .. } = self.held();
        let is_unseen = self.state.alerts.iter().any(|alert| alert.kind == AlertKind::PositionUnseen);
        write!(f, "{} {qty} {symbol}, ", bracket.side)?;
        match &self.state.life {
            // That alert gives the cause.
            Life::Open(position) if is_unseen && position.protection.name() == "unknown" => {
                write!(f, "stop UNKNOWN since {:.0}.", position.protection.at())?
            }
            Life::Open(position) => write!(f, "{}.", position.protection)?,
            Life::Flat(_) => f.write_str("closed at the venue, and its stop is being removed.")?,
            Life::Closed { trade, .. } => write!(f, "closed at {} ({}).", trade.exit_price, trade.exit_reason)?,
            life => write!(f, "entry {} at {}.", life.status(), bracket.entry)?,
        }
        self.state.alerts.iter().try_for_each(|alert| write!(f, " {}", alert.message))
    }
}
