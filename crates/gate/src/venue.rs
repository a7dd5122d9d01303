//! What a venue says about an order or a position, and how asking it can fail.

use crate::{
    ids::Symbol,
    names::Side,
    order::Fill,
    proposal::{Refusal, RefusalCode},
    units::{Price, Qty},
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum VenueError {
    /// The venue said no, so nothing happened.
    #[error("the venue refused: {0}")]
    Refused(String),
    /// The request may or may not have taken effect.
    #[error("no usable reply from the venue: {0}")]
    Unknown(String),
}

impl From<VenueError> for Refusal {
    fn from(error: VenueError) -> Self {
        let next_step = match error {
            VenueError::Refused(_) => "Run `lastword doctor` for the fix.",
            VenueError::Unknown(_) => "Try again shortly; if it lasts, run `lastword doctor`.",
        };
        RefusalCode::Unavailable.because(error.to_string(), next_step)
    }
}

/// An order that is cancelled or rejected can still have a fill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OrderReport {
    /// A status that we do not know counts as working, so that the order is watched.
    pub is_working: bool,
    /// Everything filled so far, at its average price.
    pub fill: Option<Fill>,
}

/// A position as the venue holds it, whoever opened it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holding {
    pub symbol: Symbol,
    pub side: Side,
    pub qty: Qty,
    pub entry: Price,
}

impl Holding {
    /// Whether it is in none of the markets that we have an order or a position in.
    pub fn is_none_of<'a>(&self, ours: impl IntoIterator<Item = &'a Symbol>) -> bool {
        !ours.into_iter().any(|symbol| symbol.is_same_market(&self.symbol))
    }
}

impl std::fmt::Display for Holding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {} at {}", self.side, self.qty, self.symbol, self.entry)
    }
}

/// The live stop and target that cover our part of a position.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Exits {
    pub stop: Option<Price>,
    pub target: Option<Price>,
}

/// A position with its exits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guarded {
    pub holding: Holding,
    /// A position whose exits cannot be read can still be closed.
    pub exits: Result<Exits, VenueError>,
}
