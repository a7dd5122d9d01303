//! One account at one venue, as the engine needs it.

use async_trait::async_trait;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    ids::Symbol,
    order::{EntryOrder, Exit, Fill},
    proposal::{Refusal, RefusalCode},
    risk::ApprovedOrder,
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
        RefusalCode::Unavailable.because(error.to_string(), "Try again shortly.")
    }
}

/// What the venue knows about an entry order and the position that came of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OrderReport {
    NotFound,
    Working,
    Cancelled,
    Filled { entry: Fill, exit: Option<Exit> },
}

#[async_trait]
pub trait Broker: Send + Sync {
    async fn balance(&self) -> Result<Balance, VenueError>;

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError>;

    /// Sends the entry with its stop and target attached. It takes the order by value, so one approval is one send.
    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError>;

    async fn look_up(&self, order: &EntryOrder) -> Result<OrderReport, VenueError>;

    /// Cancels an unfilled entry, never a stop or target. Only a look-up says whether it was in time.
    async fn cancel(&self, order: &EntryOrder) -> Result<(), VenueError>;
}
