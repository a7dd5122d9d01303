//! The paper broker, on whichever day of a history the clock has reached.

use std::{ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time, time},
};
use lastword_engine::clock::Clock;
use lastword_files::ChainHistory;
use lastword_gate::{
    ids::Symbol,
    options::{PerShare, Ticket, TicketTerms, new_york, new_york_date},
    trading_days::trading_days_back_from,
    units::Fraction,
};
use lastword_options::Chain;
use lastword_venues::{
    Funding, OptionsBroker, TicketReport, VenueError,
    paper::{PaperOptions, QuoteSource},
};

pub(super) const CLOSE: Time = time(16, 0, 0, 0);

pub(super) struct HistoryBroker {
    pub history: Arc<ChainHistory>,
    pub clock: Arc<dyn Clock>,
    pub fill: Fraction,
}

impl HistoryBroker {
    fn today(&self) -> Result<PaperOptions, VenueError> {
        let today = new_york_date(self.clock.now());
        let chain = self.history.chain(today).map_err(|error| VenueError::Refused(error.to_string()))?;
        let chain = chain.ok_or_else(|| VenueError::Refused(format!("the history has no quotes for {today}")))?;
        Ok(PaperOptions::new(QuoteSource::Fixed(chain)).filling(self.fill))
    }
}

#[async_trait]
impl OptionsBroker for HistoryBroker {
    fn step_wait(&self) -> SignedDuration {
        SignedDuration::ZERO
    }

    async fn funding(&self) -> Result<Funding, VenueError> {
        self.today()?.funding().await
    }

    async fn market_is_open(&self) -> Result<bool, VenueError> {
        Ok(new_york().to_datetime(self.clock.now()).time() < CLOSE)
    }

    async fn chain(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
        now: Timestamp,
    ) -> Result<Arc<Chain>, VenueError> {
        self.today()?.chain(ticker, expiries, now).await
    }

    async fn place(&self, ticket: Ticket) -> Result<(), VenueError> {
        self.today()?.place(ticket).await
    }

    async fn look_up(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        self.today()?.look_up(ticket, now).await
    }

    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        self.today()?.cancel(ticket, now).await
    }

    /// The spot on the last trading day up to the expiry: until 2015 monthly options were dated the Saturday after. No
    /// neighbouring day stands in for one that the history lacks.
    async fn settlement_price(&self, _: &Symbol, expiry: Date, _: Timestamp) -> Result<Option<PerShare>, VenueError> {
        let last_day = trading_days_back_from(expiry).next();
        Ok(last_day.and_then(|day| self.history.days.get(&day)).map(|day| day.spot))
    }
}
