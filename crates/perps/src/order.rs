//! An entry order with everything that is known and wanted of it.

use std::fmt;

use jiff::Timestamp;
use lastword_gate::{
    ids::{MarketId, PoiId},
    order::EntryOrder,
};
use serde::{Deserialize, Serialize};

use crate::position::{AlertKind, Life, OrderState, Protection, Wishes};

/// An order and its position, if it has one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveOrder {
    pub order: EntryOrder,
    pub origin: EntryOrigin,
    pub state: OrderState,
    pub wishes: Wishes,
    /// Of the state. Wishes change under the row's lock instead, so that adding one never upsets a pass.
    pub revision: i64,
}

/// The signal that an entry comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryOrigin {
    pub market: MarketId,
    pub poi: Option<PoiId>,
    pub confirmed_at: Timestamp,
    /// The entry is cancelled by then even if nothing watches its market any longer.
    pub cancel_by: Timestamp,
}

impl LiveOrder {
    /// Whether any of its entry can still fill.
    pub fn is_entering(&self) -> bool {
        self.state.life.open_entry().is_some()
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
