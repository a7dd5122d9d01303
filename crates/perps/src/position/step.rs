//! What the state machine asks for, what it is told, and what it has learned.

use std::time::Duration;

use lastword_gate::{
    account::Instrument,
    fills::FillHistory,
    ids::OrderId,
    order::{CancelReason, EntryOrder, Fill, Trade},
    units::{Price, Qty},
    venue::{Guarded, OrderReport, VenueError},
};

pub(super) type Reply<T> = Result<T, VenueError>;

/// The next thing to do at the venue. An order in a step has the quantity, stop and target that are meant now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    LookUpEntry,
    LookUpClose(OrderId),
    ReadPosition(EntryOrder),
    ReadHistory(EntryOrder),
    ReadInstrument,
    CancelEntry,
    /// Sets the stop and the target. It can be repeated safely, so it need not be stored first.
    Protect(EntryOrder),
    /// A market order that only reduces. The state must be stored before this is sent.
    Close {
        held: EntryOrder,
        qty: Qty,
        id: OrderId,
    },
    ClearExits(EntryOrder),
    /// Gives the venue time to show a write.
    Wait(Duration),
    /// Nothing more is to be done until the next pass.
    Rest,
}

/// What came of a [`Step`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Observation {
    /// At the start of a pass, and after a wait.
    Nothing,
    Entry(Reply<Option<OrderReport>>),
    Close(Reply<Option<OrderReport>>),
    Position(Reply<Option<Guarded>>),
    History(Reply<FillHistory>),
    /// `None` if the venue no longer lists the symbol.
    Instrument(Reply<Option<Instrument>>),
    CancelSent(Reply<()>),
    ProtectSent(Reply<()>),
    CloseSent(Reply<()>),
    ExitsCleared(Reply<()>),
}

/// Something for the audit log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Placed,
    Unconfirmed {
        reason: String,
    },
    Rejected {
        reason: String,
    },
    Cancelled(CancelReason),
    /// Everything filled so far.
    Filled(Fill),
    StopConfirmed(Price),
    /// The venue shows another target, which the owner asked for or set by hand.
    TargetMoved(Price),
    Reduced {
        remaining: Qty,
    },
    AlertRaised(String),
    AlertEnded(String),
    Closed(Box<Trade>),
}

impl Step {
    /// Whether it can change anything at the venue.
    pub fn is_write(&self) -> bool {
        matches!(self, Step::CancelEntry | Step::Protect(_) | Step::Close { .. } | Step::ClearExits(_))
    }
}
