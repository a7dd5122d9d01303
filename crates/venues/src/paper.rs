//! A broker that fills an order only at a marketable price. It keeps no state, so it is the same in every process.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_files::{ChainOptions, read_chain};
use lastword_gate::{
    ids::Symbol,
    options::{
        Action, Execution, NetCredit, PerShare, Right, Ticket, TicketTerms, Ticks, Usd, market_price, new_york_date,
    },
    trading_days::trading_days_back_from,
    units::Fraction,
};
use lastword_market::{Calendar, Timeframe};
use lastword_options::{Assumptions, Chain};
use rust_decimal::Decimal;
use tokio::sync::OnceCell;

use crate::{Funding, OptionsBroker, TicketReport, VenueError, simulated};

pub enum QuoteSource {
    /// Its quotes never move and never go stale.
    Fixed(Arc<Chain>),
    /// Fixed quotes, read when they are first needed.
    File(PathBuf, ChainOptions),
    Simulated,
}

pub struct PaperOptions {
    quotes: QuoteSource,
    file: OnceCell<Arc<Chain>>,
    /// How far from the natural price toward the mid an order fills.
    toward_mid: Fraction,
}

impl PaperOptions {
    pub const STARTING_CASH: Usd = Usd::from_units(10_000_000);

    pub fn new(quotes: QuoteSource) -> PaperOptions {
        PaperOptions { quotes, file: OnceCell::new(), toward_mid: Fraction::clamped(Decimal::ZERO) }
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
        let chain = match &self.quotes {
            QuoteSource::Fixed(chain) => chain.clone(),
            QuoteSource::File(path, options) => self.file.get_or_try_init(|| read_file(path, options)).await?.clone(),
            QuoteSource::Simulated => {
                // Dated at the start of the day, so that a price holds from a search to its confirm.
                let day = Calendar::NewYork.period(Timeframe::D1, now).start;
                let asked = ticker.clone();
                let chain = off_thread(move || simulated::chain(&asked, day)).await?;
                chain.ok_or_else(|| VenueError::Refused(format!("{ticker} has no options")))?.into()
            }
        };
        if chain.ticker != *ticker {
            return Err(VenueError::Refused(format!(
                "this account has quotes only for {}, not {ticker}",
                chain.ticker
            )));
        }
        Ok(chain)
    }

    async fn execution(&self, ticket: &TicketTerms, now: Timestamp) -> Result<Option<Execution>, VenueError> {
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
        let ticks = match &self.quotes {
            QuoteSource::Fixed(chain) => chain.ticks,
            QuoteSource::File(path, options) => {
                let chain = self.file.get_or_try_init(|| read_file(path, options)).await;
                chain.map_err(|error| VenueError::Refused(error.to_string()))?.ticks
            }
            QuoteSource::Simulated => Ticks::Pennies,
        };
        check_order(ticket.terms(), ticks)
    }

    async fn look_up(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        Ok(self
            .execution(ticket, now)
            .await?
            .map_or(TicketReport::Working, |execution| TicketReport::Ended(Some(execution))))
    }

    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        Ok(TicketReport::Ended(self.execution(ticket, now).await?))
    }

    /// A saved chain knows one day's price, and no other day's stands in for it. Simulated quotes have the same
    /// price every day.
    async fn settlement_price(
        &self,
        ticker: &Symbol,
        expiry: Date,
        now: Timestamp,
    ) -> Result<Option<PerShare>, VenueError> {
        let chain = self.quotes_for(ticker, now).await?;
        let is_that_day = trading_days_back_from(expiry).next() == Some(new_york_date(chain.as_of));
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

async fn read_file(path: &Path, options: &ChainOptions) -> Result<Arc<Chain>, VenueError> {
    let path = path.to_owned();
    let options = options.clone();
    let chain = off_thread(move || read_chain(&path, &options)).await?;
    chain.map(Arc::new).map_err(|error| VenueError::Unknown(error.to_string()))
}

/// Reading or working out a whole chain takes too long for the thread that sends orders.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, VenueError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| VenueError::Unknown(error.to_string()))
}
