//! One account at one venue, as the engine needs it. An adapter only translates: what to do about a lost reply or a
//! missing stop is decided once, in the engine.

use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::History,
    ids::{OrderId, Symbol},
    names::{Side, Venue},
    order::{EntryOrder, Fill},
    proposal::{Refusal, RefusalCode},
    risk::ApprovedOrder,
    units::{Price, Qty, Tick},
};
use lastword_market::{Candle, Timeframe};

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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guarded {
    pub holding: Holding,
    /// Set only if a live stop covers our part of it. A position whose stops cannot be read can still be closed.
    pub stop: Result<Option<Price>, VenueError>,
}

/// Where a method takes an [`EntryOrder`] that has filled, its quantity is what filled and its stop is the current one.
#[async_trait]
pub trait Broker: Send + Sync {
    fn venue(&self) -> Venue;

    async fn balance(&self) -> Result<Balance, VenueError>;

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError>;

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError>;

    /// Checks that the account is safe to trade, and sets its leverage. It places nothing, and can be repeated.
    async fn prepare(&self, order: &EntryOrder) -> Result<(), VenueError>;

    /// Sends the entry with its stop and target attached. It takes the order by value, so one approval is one send.
    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError>;

    /// An entry or a close, by its client id. One `None` proves nothing, since a venue's records can lag.
    async fn look_up(&self, symbol: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError>;

    /// Cancels what is unfilled of an entry. Only a look-up says whether it was in time.
    async fn cancel(&self, order: &EntryOrder) -> Result<(), VenueError>;

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError>;

    /// Moves the stop, or places the stop and target if there are none. Repeating it never adds a second stop.
    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError>;

    /// A market order that can only reduce the position.
    async fn close(&self, order: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError>;

    async fn history(&self, order: &EntryOrder, since: Timestamp) -> Result<History, VenueError>;

    /// Removes our stops and targets in the symbol, which can outlive their position.
    async fn clear_exits(&self, order: &EntryOrder) -> Result<(), VenueError>;
}

#[async_trait]
pub trait CandleSource: Send + Sync {
    async fn tick(&self, symbol: &Symbol) -> Result<Tick, VenueError>;

    async fn price(&self, symbol: &Symbol) -> Result<Quote, VenueError>;

    /// The closed candles that open within `span`, oldest first. `span` is at most a few thousand candles long.
    async fn candles(
        &self,
        symbol: &Symbol,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Vec<Candle>, VenueError>;
}
