//! One options account, as the engine needs it.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{Contract, Execution, Funds, PerShare, Ticket, TicketTerms, Usd},
};
use lastword_options::{Chain, Holdings, LegFate};

use crate::VenueError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Funding {
    /// Our own records are the only ledger, so they cannot disagree with it.
    Paper {
        starting_cash: Usd,
    },
    Reported(Funds),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TicketReport {
    NotFound,
    Working,
    /// Final, with whatever filled.
    Ended(Option<Execution>),
    Rejected(String),
}

#[async_trait]
pub trait OptionsBroker: Send + Sync {
    /// How long an order rests at each price on its way to the limit.
    fn step_wait(&self) -> SignedDuration;

    async fn funding(&self) -> Result<Funding, VenueError>;

    async fn market_is_open(&self) -> Result<bool, VenueError>;

    /// Fresh quotes for at least those expiries.
    async fn chain(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
        now: Timestamp,
    ) -> Result<Arc<Chain>, VenueError>;

    /// All legs go as one order. It takes the ticket by value, so one ticket is one send.
    async fn place(&self, ticket: Ticket) -> Result<(), VenueError>;

    async fn look_up(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError>;

    /// Returns how things stand afterwards, since a fill can beat the cancel.
    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError>;

    /// The latest orders whose client ids are of our making, whether or not we have a record of them.
    async fn recent_tickets(&self) -> Result<Vec<(TicketTerms, TicketReport)>, VenueError> {
        Ok(Vec::new())
    }

    /// `None` for a broker that keeps no ledger of its own.
    async fn holdings(&self) -> Result<Option<Holdings>, VenueError> {
        Ok(None)
    }

    /// Why a paper account's file of a ticker cannot be traded until a newer one is saved, if it cannot.
    fn fault_in_file(&self, _ticker: &Symbol) -> Option<String> {
        None
    }

    /// Whether a paper account's quotes have come as far as an expiry. Until they do, nothing of it is settled.
    fn has_reached(&self, _ticker: &Symbol, _expiry: Date) -> bool {
        true
    }

    /// The ex-dividend dates of the last year, and those that have been declared. `None` for a broker that has none.
    async fn ex_dividend_dates(&self, _ticker: &Symbol, _today: Date) -> Result<Option<Vec<Date>>, VenueError> {
        Ok(None)
    }

    /// What a paper account's options expire at. `None` if that day's price is not known.
    async fn settlement_price(
        &self,
        _ticker: &Symbol,
        _expiry: Date,
        _now: Timestamp,
    ) -> Result<Option<PerShare>, VenueError> {
        Ok(None)
    }

    /// Assignments, exercises and expiries. They can be reported a day after the position changes.
    async fn leg_fates(&self, _since: Timestamp) -> Result<BTreeMap<Contract, LegFate>, VenueError> {
        Ok(BTreeMap::new())
    }
}
