//! A paper ledger in memory, as a [`Broker`].

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::FillHistory,
    ids::{OrderId, Symbol},
    names::Venue,
    order::EntryOrder,
    risk::ApprovedOrder,
    units::{Money, Qty},
};
use lastword_market::{Candle, Market};
use lastword_perps::paper::Ledger;
use lastword_venues::{Broker, Guarded, Holding, OrderReport, VenueError};

#[derive(Debug)]
pub struct PaperBroker(Mutex<Ledger>);

impl PaperBroker {
    pub fn new(cash: Money) -> PaperBroker {
        PaperBroker(Mutex::new(Ledger::new(cash)))
    }

    pub fn on_candle(&self, market: &Market, candle: &Candle) {
        self.ledger().show(market, candle, candle.close_time(market.timeframe));
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Broker for PaperBroker {
    fn venue(&self) -> Venue {
        Venue::Paper
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        Ok(self.ledger().balance())
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        self.ledger().market(symbol)
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        self.ledger().instrument(symbol).map(Some)
    }

    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        Ok(Vec::new())
    }

    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError> {
        self.ledger().place(&order)
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        Ok(self.ledger().holdings())
    }

    async fn prepare(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }

    async fn look_up(&self, _: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        Ok(self.ledger().look_up(id))
    }

    async fn cancel(&self, _: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        self.ledger().cancel(id);
        Ok(())
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        Ok(self.ledger().position(order))
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.ledger().protect(order)
    }

    async fn close(&self, order: &EntryOrder, qty: Qty, _: &OrderId) -> Result<(), VenueError> {
        self.ledger().close(order, qty)
    }

    async fn history(&self, order: &EntryOrder, _: Timestamp) -> Result<FillHistory, VenueError> {
        Ok(self.ledger().history(order))
    }

    async fn clear_exits(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }
}
