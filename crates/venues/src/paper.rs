//! A broker that fills an order only at a marketable price. It keeps no state, so it is the same in every process.

use std::{ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_files::read_saved_chain;
use lastword_gate::{
    ids::Symbol,
    options::{
        Action, Execution, NetCredit, PerShare, Right, Ticket, TicketTerms, Ticks, Usd, market_price, new_york_date,
    },
    trading_days::trading_days_back_from,
    units::Fraction,
};
use lastword_market::{Calendar, Timeframe};
use lastword_options::{Assumptions, Chain, SavedChain};
use rust_decimal::Decimal;
use tokio::sync::OnceCell;

use crate::{Funding, OptionsBroker, TicketReport, VenueError, simulated};

pub enum QuoteSource {
    /// Its quotes never move and never go stale.
    Fixed(Arc<Chain>),
    /// Fixed quotes for each ticker, read when they are first needed.
    Files(Vec<QuoteFile>),
    Simulated,
}

pub struct QuoteFile {
    saved: SavedChain,
    chain: OnceCell<Arc<Chain>>,
}

impl From<SavedChain> for QuoteFile {
    fn from(saved: SavedChain) -> QuoteFile {
        QuoteFile { saved, chain: OnceCell::new() }
    }
}

impl QuoteFile {
    async fn chain(&self) -> Result<Arc<Chain>, VenueError> {
        if let Some(fault) = &self.saved.fault {
            return Err(VenueError::Unknown(fault.clone()));
        }
        let read = || async {
            let saved = self.saved.clone();
            let chain = off_thread(move || read_saved_chain(&saved)).await?;
            chain.map(Arc::new).map_err(|error| VenueError::Unknown(error.to_string()))
        };
        self.chain.get_or_try_init(read).await.cloned()
    }
}

pub struct PaperOptions {
    quotes: QuoteSource,
    /// How far from the natural price toward the mid an order fills.
    toward_mid: Fraction,
}

impl PaperOptions {
    pub const STARTING_CASH: Usd = Usd::from_units(10_000_000);

    pub fn new(quotes: QuoteSource) -> PaperOptions {
        PaperOptions { quotes, toward_mid: Fraction::clamped(Decimal::ZERO) }
    }

    /// For a replay that assumes better fills than the quotes promise.
    pub fn filling(self, toward_mid: Fraction) -> PaperOptions {
        PaperOptions { toward_mid, ..self }
    }

    /// The natural price, improved by whole cents. What costs money never comes to pay.
    fn fill_price(&self, natural: NetCredit, mid: NetCredit) -> NetCredit {
        let improvement = (mid - natural).to_decimal() * self.toward_mid.get();
        let improved = natural + NetCredit::new(improvement.trunc_with_scale(2)).unwrap_or_default();
        if natural < NetCredit::ZERO { improved.min(NetCredit::ZERO) } else { improved }
    }

    async fn quotes_for(&self, ticker: &Symbol, now: Timestamp) -> Result<Arc<Chain>, VenueError> {
        let only_for =
            |known: &str| VenueError::Refused(format!("this account has quotes only for {known}, not {ticker}"));
        match &self.quotes {
            QuoteSource::Fixed(chain) if chain.ticker == *ticker => Ok(chain.clone()),
            QuoteSource::Fixed(chain) => Err(only_for(chain.ticker.as_str())),
            QuoteSource::Files(files) => match self.file_of(ticker) {
                Some(file) => file.chain().await,
                None => Err(only_for(&Vec::from_iter(files.iter().map(|file| file.saved.ticker.as_str())).join(", "))),
            },
            QuoteSource::Simulated => {
                // Dated at the start of the day, so that a price holds from a search to its confirm.
                let day = Calendar::NewYork.period(Timeframe::D1, now).start;
                let asked = ticker.clone();
                let chain = off_thread(move || simulated::chain(&asked, day)).await?;
                chain.map(Arc::new).ok_or_else(|| VenueError::Refused(format!("{ticker} has no options")))
            }
        }
    }

    fn file_of(&self, ticker: &Symbol) -> Option<&QuoteFile> {
        let QuoteSource::Files(files) = &self.quotes else { return None };
        files.iter().find(|file| file.saved.ticker == *ticker)
    }

    async fn execution(&self, ticket: &TicketTerms, now: Timestamp) -> Result<Option<Execution>, VenueError> {
        if has_lapsed(ticket, now) {
            return Ok(None);
        }
        let chain = self.quotes_for(&ticket.ticker, now).await?;
        let price = market_price(&ticket.legs, chain.as_ref()).ok().map(|(natural, mid)| self.fill_price(natural, mid));
        let fees = ticket.legs.iter().map(|_| Assumptions::default().fee_per_contract.times(ticket.qty)).sum();
        Ok(price.filter(|price| *price >= ticket.limit).map(|net_credit| Execution {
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
        self.quotes_for(ticker, now).await
    }

    async fn place(&self, ticket: Ticket) -> Result<(), VenueError> {
        let terms = ticket.terms();
        let ticks = match &self.quotes {
            QuoteSource::Simulated => Ticks::Pennies,
            QuoteSource::Fixed(_) | QuoteSource::Files(_) => {
                let chain = self.quotes_for(&terms.ticker, terms.sent_at).await;
                chain.map_err(|error| VenueError::Refused(error.to_string()))?.ticks
            }
        };
        check_order(terms, ticks)
    }

    async fn look_up(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        Ok(match self.execution(ticket, now).await? {
            None if !has_lapsed(ticket, now) => TicketReport::Working,
            execution => TicketReport::Ended(execution),
        })
    }

    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        Ok(TicketReport::Ended(self.execution(ticket, now).await?))
    }

    /// One that lags another would be traded with a knowledge of what the market did next.
    fn fault_in_file(&self, ticker: &Symbol) -> Option<String> {
        let QuoteSource::Files(files) = &self.quotes else { return None };
        let saved = &self.file_of(ticker)?.saved;
        let latest = files.iter().map(|file| file.saved.day()).max()?;
        let lag = || format!("{ticker} needs a newer chain: its quotes are of {}, and others of {latest}", saved.day());
        saved.fault.clone().or_else(|| (saved.day() < latest).then(lag))
    }

    fn has_reached(&self, ticker: &Symbol, expiry: Date) -> bool {
        self.file_of(ticker).is_none_or(|file| Some(file.saved.day()) >= trading_days_back_from(expiry).next())
    }

    /// A saved chain knows one day's price, and no other day's stands in for it. Simulated quotes have the same
    /// price every day.
    async fn settlement_price(
        &self,
        ticker: &Symbol,
        expiry: Date,
        now: Timestamp,
    ) -> Result<Option<PerShare>, VenueError> {
        let last_day = trading_days_back_from(expiry).next();
        if let Some(file) = self.file_of(ticker) {
            return Ok(last_day.and_then(|day| file.saved.spot_on(day)));
        }
        let chain = self.quotes_for(ticker, now).await?;
        let is_that_day = last_day == Some(new_york_date(chain.as_of));
        Ok((is_that_day || matches!(self.quotes, QuoteSource::Simulated)).then_some(chain.spot))
    }
}

/// What a real broker checks of an order on its own. Conflicts with what is held are the gate's to find, since a
/// paper account's only ledger is ours.
fn check_order(ticket: &TicketTerms, ticks: Ticks) -> Result<(), VenueError> {
    if !ticks.for_order(&ticket.legs).allows(ticket.limit) {
        return Err(VenueError::Refused(format!("{} is not on the contract's tick", ticket.limit)));
    }
    let count =
        |right, action| ticket.legs.iter().filter(|leg| leg.symbol.right == right && leg.action == action).count();
    let is_uncovered = |right| {
        let sold = count(right, Action::SellToOpen) + count(right, Action::SellToClose);
        let bought = count(right, Action::BuyToOpen) + count(right, Action::BuyToClose);
        count(right, Action::SellToOpen) > count(right, Action::BuyToOpen) || (ticket.legs.len() > 1 && sold > bought)
    };
    if Right::BOTH.into_iter().any(is_uncovered) {
        return Err(VenueError::Refused("a leg that is sold is not covered in the same order".into()));
    }
    Ok(())
}

/// An order is good for its day, so the next day's quotes never fill it.
fn has_lapsed(ticket: &TicketTerms, now: Timestamp) -> bool {
    new_york_date(now) > new_york_date(ticket.sent_at)
}

/// Reading or working out a whole chain takes too long for the thread that sends orders.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, VenueError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| VenueError::Unknown(error.to_string()))
}
