//! One account at one venue, as the engine needs it. An adapter only translates: what to do about a lost reply or a
//! missing stop is decided once, in the engine.

use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::FillHistory,
    ids::{OrderId, Symbol},
    names::Venue,
    order::EntryOrder,
    risk::ApprovedOrder,
    units::{Qty, Tick},
    venue::{Guarded, Holding, OrderReport, VenueError},
};
use lastword_market::{Settlement, Timeframe};

use crate::{Pause, Turn};

/// Where a method takes an [`EntryOrder`] that has filled, its quantity is what filled and its stop is the current one.
#[async_trait]
pub trait Broker: Send + Sync {
    fn venue(&self) -> Venue;

    /// Set while the venue has told us to be quiet. It asks the venue nothing.
    fn pause(&self) -> Option<Pause> {
        None
    }

    /// Waits until the venue's limits have room for a whole entry. Ask before its first request, with no lock held.
    async fn entry_turn(&self) -> Turn {
        Turn::default()
    }

    /// What the account is known by, whatever we call it: its key, and the venue's own id if that is shown. Two
    /// accounts that share one of these are the same account. Empty on paper.
    async fn identities(&self) -> Result<Vec<String>, VenueError> {
        Ok(Vec::new())
    }

    async fn balance(&self) -> Result<Balance, VenueError>;

    /// The terms and the price for a new entry. Refused if the symbol cannot be entered now.
    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError>;

    /// The symbol's terms, read afresh, even while it cannot be entered. `None` if the venue no longer lists it.
    /// `max_qty` is at most the largest market order.
    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError>;

    /// The working entries whose client ids have the form of ours, in every symbol, whether or not we have a record.
    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError>;

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError>;

    /// Checks that the account is safe to trade, and sets its leverage. It places nothing, and can be repeated.
    async fn prepare(&self, order: &EntryOrder) -> Result<(), VenueError>;

    /// Sends the entry with its stop and target attached. It takes the order by value, so one approval is one send.
    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError>;

    /// An entry or a close, by its client id. One `None` proves nothing, since a venue's records can lag.
    async fn look_up(&self, symbol: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError>;

    /// Cancels what is unfilled of an entry. Only a look-up says whether it was in time.
    async fn cancel(&self, symbol: &Symbol, id: &OrderId) -> Result<(), VenueError>;

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError>;

    /// Makes the venue's stop and target those of the order, and puts back whichever is missing. It never cancels a
    /// live stop for the sake of a target, nor loosens one that it finds. Repeating it never adds a second stop.
    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError>;

    /// A market order that can only reduce the position.
    async fn close(&self, order: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError>;

    async fn history(&self, order: &EntryOrder, since: Timestamp) -> Result<FillHistory, VenueError>;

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
    ) -> Result<crate::Candles, VenueError>;

    /// The funding that was settled within `span`, oldest first, as far back as the venue keeps it.
    async fn funding(&self, symbol: &Symbol, span: Range<Timestamp>) -> Result<Vec<Settlement>, VenueError>;

    /// Up to `count` of the USDT perpetuals that can be entered, by the value traded in the last 24 hours.
    async fn most_traded(&self, count: usize) -> Result<Vec<Symbol>, VenueError>;
}
