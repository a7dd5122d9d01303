//! The states that an order passes through.

use jiff::Timestamp;
use lastword_gate::{
    account::Instrument,
    fills::FillHistory,
    order::{CancelReason, EntryOrder, Exit, Fill, OrderStatus, Trade},
    units::{Price, Qty, Tick},
    venue::VenueError,
};
use serde::{Deserialize, Serialize};

use super::{Alert, Change, Doubt, Protection, Wishes, setback::Setback};
use crate::PositionRule;

/// All that is known of an order, as it is stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderState {
    pub life: Life,
    /// What is wrong with it now. Each ends with its cause.
    pub alerts: Vec<Alert>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    /// Stored, and perhaps sent. Only a look-up at the venue can tell, so it is never sent again.
    Sending(OpenEntry),
    /// The venue has the entry, and none of it has filled.
    Working(OpenEntry),
    Open(Box<Position>),
    /// The venue has shown the fills that ended the position, but its stop and target may still rest there.
    Flat(Box<Flat>),
    Closed {
        entry: Fill,
        trade: Box<Trade>,
        last_stop: Option<Price>,
    },
    Cancelled,
    Rejected,
}

/// An entry, or the rest of one, that can still fill.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenEntry {
    /// Why it is being cancelled.
    pub withdrawn: Option<CancelReason>,
    /// When the venue first answered that it has no such order.
    pub missing_since: Option<Timestamp>,
    /// When the venue first showed a position that may be its fill, while it could not be looked up.
    pub suspected_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Everything that has filled, at its average price.
    pub entry: Fill,
    /// Set while the rest of the entry can still fill.
    pub rest: Option<OpenEntry>,
    /// What the venue holds of ours. Anything that the owner has added is theirs.
    pub held: Qty,
    /// The tightest stop that the position has had.
    pub stop_loss: Price,
    /// The target, wherever the owner has moved it.
    pub take_profit: Price,
    /// The number of the latest [`TargetWish`](super::TargetWish) that the venue has shown.
    pub(super) target_wish_met: Option<u32>,
    pub protection: Protection,
    pub last_known_stop: LastKnownStop,
    /// The last stop that the venue showed, however long ago.
    pub last_confirmed: Option<Price>,
    /// The exit rule that put that stop there, if one did.
    pub(super) stop_rule: Option<PositionRule>,
    /// Why the stop or the target could not be set.
    pub(super) exits_setback: Option<(Price, Setback)>,
    /// It is being closed because its stop could not be placed.
    pub is_given_up: bool,
    pub closes: Closes,
    /// Set once a refusal has made us read the instrument again.
    pub(super) terms: Option<Terms>,
    /// The fills so far. They are kept because a venue forgets them.
    pub(super) history: FillHistory,
    /// `None` while something has happened that only the fills can explain.
    pub(super) history_read_at: Option<Timestamp>,
}

/// What to assume of the stop while it cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LastKnownStop {
    InPlace,
    /// We have tried to close since, which at some venues starts by cancelling the stop.
    Disturbed,
    /// It was missing, or has never been seen for this quantity.
    Absent,
}

/// Our tries at closing all or part of a position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closes {
    /// Numbers the client id of the try in flight, or of the next.
    pub number: u16,
    pub sent: Option<SentClose>,
    pub(super) setback: Option<Setback>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentClose {
    pub at: Timestamp,
    pub qty: Qty,
    /// How much of the entry had been closed before it.
    pub closed_before: Qty,
}

/// The parts of an instrument that an exit has to fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Terms {
    pub tick: Tick,
    pub lot: Qty,
    pub min_qty: Qty,
    pub max_qty: Option<Qty>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flat {
    pub entry: Fill,
    pub exit: Exit,
    pub last_stop: Option<Price>,
    pub seen_at: Timestamp,
}

impl Default for Life {
    fn default() -> Life {
        Life::Sending(OpenEntry::default())
    }
}

impl Life {
    /// The entry's own status, which says nothing of its position.
    pub fn status(&self) -> OrderStatus {
        match self {
            Life::Sending(_) => OrderStatus::Sending,
            Life::Working(_) => OrderStatus::Working,
            Life::Open(position) if position.rest.is_some() => OrderStatus::Working,
            Life::Open(_) | Life::Flat(_) | Life::Closed { .. } => OrderStatus::Filled,
            Life::Cancelled => OrderStatus::Cancelled,
            Life::Rejected => OrderStatus::Rejected,
        }
    }

    /// Whether it still needs looking after.
    pub fn is_live(&self) -> bool {
        !matches!(self, Life::Closed { .. } | Life::Cancelled | Life::Rejected)
    }

    pub fn open_entry(&self) -> Option<&OpenEntry> {
        match self {
            Life::Sending(entry) | Life::Working(entry) => Some(entry),
            Life::Open(position) => position.rest.as_ref(),
            _ => None,
        }
    }

    pub(super) fn open_entry_mut(&mut self) -> Option<&mut OpenEntry> {
        match self {
            Life::Sending(entry) | Life::Working(entry) => Some(entry),
            Life::Open(position) => position.rest.as_mut(),
            _ => None,
        }
    }

    pub fn position(&self) -> Option<&Position> {
        if let Life::Open(position) = self { Some(position) } else { None }
    }

    pub fn position_mut(&mut self) -> Option<&mut Position> {
        if let Life::Open(position) = self { Some(position) } else { None }
    }

    pub fn fill(&self) -> Option<Fill> {
        match self {
            Life::Open(position) => Some(position.entry),
            Life::Flat(flat) => Some(flat.entry),
            Life::Closed { entry, .. } => Some(*entry),
            _ => None,
        }
    }

    pub fn trade(&self) -> Option<&Trade> {
        if let Life::Closed { trade, .. } = self { Some(trade) } else { None }
    }

    /// Takes in the venue's reply to the entry's one send. `None` if a look-up has already said more.
    pub fn after_send(&mut self, reply: &Result<(), VenueError>) -> Option<Change> {
        match (&*self, reply) {
            (Life::Sending(entry), Ok(())) => *self = Life::Working(entry.clone()),
            (Life::Sending(_), Err(VenueError::Refused(_))) => *self = Life::Rejected,
            (Life::Sending(_), Err(VenueError::Unknown(_))) => {}
            // The sender was paused for so long that another node gave the order up.
            (Life::Rejected, Ok(()) | Err(VenueError::Unknown(_))) => *self = Life::taken_back(),
            _ => return None,
        }
        Some(match reply.clone() {
            Ok(()) => Change::Placed,
            Err(VenueError::Refused(reason)) => Change::Rejected { reason },
            Err(VenueError::Unknown(reason)) => Change::Unconfirmed { reason },
        })
    }

    /// The state of an entry that had been given up, and has turned up at the venue. It is too late to want it.
    pub fn taken_back() -> Life {
        Life::Working(OpenEntry { withdrawn: Some(CancelReason::TimedOut), ..OpenEntry::default() })
    }
}

impl OrderState {
    /// Whether risk is waiting to be reduced: a stop may be missing, or a wish is not met yet.
    pub fn is_urgent(&self, wishes: &Wishes) -> bool {
        let Some(position) = self.life.position() else {
            return self.life.open_entry().is_some_and(|entry| entry.withdrawn.is_some());
        };
        position.last_known_stop != LastKnownStop::InPlace
            || position.is_given_up
            || wishes.hold_at_most.is_some_and(|most| most < position.held)
            || position.rest.is_some()
    }

    /// Whether the two say the same, and differ at most in when it was last read.
    pub fn says_the_same_as(&self, other: &OrderState) -> bool {
        let (Life::Open(ours), Life::Open(theirs)) = (&self.life, &other.life) else { return self == other };
        let mut ours = ours.clone();
        ours.history_read_at = ours.history_read_at.and(theirs.history_read_at).or(ours.history_read_at);
        ours.protection = ours.protection.dated(theirs.protection.at());
        ours == *theirs && self.alerts == other.alerts
    }
}

impl Position {
    /// A position that has just filled, and whose stop has not been read yet.
    pub fn new(order: &EntryOrder, entry: Fill, now: Timestamp) -> Position {
        Position {
            entry,
            rest: None,
            held: entry.qty,
            stop_loss: order.bracket.stop_loss,
            take_profit: order.bracket.take_profit,
            target_wish_met: None,
            protection: Protection::Unknown { since: now, doubt: Doubt::NotRead },
            last_known_stop: LastKnownStop::Absent,
            last_confirmed: None,
            stop_rule: None,
            exits_setback: None,
            is_given_up: false,
            closes: Closes::default(),
            terms: None,
            history: FillHistory::default(),
            history_read_at: None,
        }
    }

    /// How much of the entry is no longer held.
    pub(super) fn closed(&self) -> Qty {
        self.entry.qty.less(self.held)
    }
}

impl From<Instrument> for Terms {
    fn from(Instrument { tick, lot, min_qty, max_qty, .. }: Instrument) -> Terms {
        Terms { tick, lot, min_qty, max_qty }
    }
}
