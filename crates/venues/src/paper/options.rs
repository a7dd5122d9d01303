//! A broker that fills an order only at a marketable price. It keeps no state, so it is the same in every process.

use std::{ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{Execution, PerShare, Ticket, TicketTerms, Usd, market_price},
};
use lastword_market::{Calendar, Timeframe};
use lastword_options::{Assumptions, Chain};

use crate::{Funding, OptionsBroker, TicketReport, VenueError, simulated};

pub enum QuoteSource {
    /// Its quotes never move and never go stale.
    Fixed(Arc<Chain>),
    Simulated,
}

pub struct PaperOptions {
    quotes: QuoteSource,
}

impl PaperOptions {
    pub const STARTING_CASH: Usd = Usd::from_units(10_000_000);

    pub fn new(quotes: QuoteSource) -> PaperOptions {
        PaperOptions { quotes }
    }

    fn quotes_for(&self, ticker: &Symbol, now: Timestamp) -> Result<Arc<Chain>, VenueError> {
        match &self.quotes {
            QuoteSource::Fixed(chain) if chain.ticker == *ticker => Ok(chain.clone()),
            QuoteSource::Fixed(chain) => {
                Err(VenueError::Refused(format!("this account has quotes only for {}, not {ticker}", chain.ticker)))
            }
            // Dated at the start of the day, so that a price holds from a search to its confirm.
            QuoteSource::Simulated => simulated::chain(ticker, Calendar::NewYork.period(Timeframe::D1, now).start)
                .map(Arc::new)
                .ok_or_else(|| VenueError::Refused(format!("{ticker} has no options"))),
        }
    }

    fn execution(&self, ticket: &TicketTerms, now: Timestamp) -> Result<Option<Execution>, VenueError> {
        let natural =
            market_price(&ticket.legs, self.quotes_for(&ticket.ticker, now)?.as_ref()).ok().map(|(natural, _)| natural);
        let fees = ticket.legs.iter().map(|_| Assumptions::default().fee_per_contract.times(ticket.qty)).sum();
        Ok(natural.filter(|natural| *natural >= ticket.limit).map(|net_credit| Execution {
            qty: ticket.qty,
            net_credit,
            fees,
        }))
    }
}

#[async_trait]
impl OptionsBroker for PaperOptions {
    fn step_wait(&self) -> SignedDuration {
        SignedDuration::ZERO
    }

    async fn funding(&self) -> Result<Funding, VenueError> {
        Ok(Funding::Paper { starting_cash: Self::STARTING_CASH })
    }

    async fn market_is_open(&self) -> Result<bool, VenueError> {
        Ok(true)
    }

    async fn chain(&self, ticker: &Symbol, _: RangeInclusive<Date>, now: Timestamp) -> Result<Arc<Chain>, VenueError> {
        self.quotes_for(ticker, now)
    }

    async fn place(&self, _: Ticket) -> Result<(), VenueError> {
        Ok(())
    }

    async fn look_up(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        Ok(self.execution(ticket, now)?.map_or(TicketReport::Working, |execution| TicketReport::Ended(Some(execution))))
    }

    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        Ok(TicketReport::Ended(self.execution(ticket, now)?))
    }

    /// These quotes never move, so today's price is the expiry's.
    async fn settlement_price(&self, ticker: &Symbol, _: Date, now: Timestamp) -> Result<Option<PerShare>, VenueError> {
        Ok(Some(self.quotes_for(ticker, now)?.spot))
    }
}
