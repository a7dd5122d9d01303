//! An option chain, and the price of its underlying.

use std::{collections::HashMap, ops::RangeInclusive};

use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{BidAsk, Contract, PerShare, Ticks},
};
use lastword_options::Chain;
use serde_json::Value;

use crate::{
    Alpaca, VenueError,
    http::{Fields, encoded, unreadable},
};

/// A quote this much older than the chain's newest has been withdrawn, for all we know.
const ABANDONED_QUOTE: SignedDuration = SignedDuration::from_hours(1);
/// A price of the underlying this much older than the chain's newest quote says nothing of where it is now.
const OLD_SPOT: SignedDuration = SignedDuration::from_mins(5);
/// One exchange's book can be all but empty, and its mid far from any trade. A spread may be one part in this many of
/// the price, or `ALWAYS_NARROW`.
const WIDEST_SPREAD: i64 = 500;
const ALWAYS_NARROW: PerShare = PerShare::from_units(200);
/// These trade in pennies at any price, which no field of a contract says.
const ALWAYS_IN_PENNIES: [&str; 3] = ["SPY", "QQQ", "IWM"];

/// The standard contracts that can be traded.
struct Listing {
    open_interest: HashMap<String, Option<u64>>,
    ticks: Ticks,
}

struct Spot {
    price: PerShare,
    at: Timestamp,
}

impl Alpaca {
    /// A refusal is about the ticker or the dates. Any other trouble, such as a bad key, is not the asker's to fix.
    pub(super) async fn option_chain(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
    ) -> Result<Chain, VenueError> {
        let mid = narrow_mid(&self.latest("quotes", ticker).await?)?;
        // Without both dates, the contracts stop at the coming weekend.
        let first = expiries.start().to_string();
        let last = expiries.end().to_string();
        let dates = [("expiration_date_gte", &*first), ("expiration_date_lte", &last)];
        let listing = self.listing(ticker, dates).await.map_err(unavailable)?;
        let quoted = self.option_quotes(ticker, dates).await.map_err(unavailable)?;
        let none = || VenueError::Refused(format!("alpaca quotes no {ticker} options from {first} to {last}"));
        let newest = quoted.values().map(|(_, time)| *time).max().ok_or_else(none)?;

        let is_current = |spot: &Spot| newest.duration_since(spot.at) <= OLD_SPOT;
        let spot = match mid.filter(is_current) {
            Some(mid) => mid,
            None => {
                let trade = self.latest("trades", ticker).await?;
                Spot { price: trade.required("p")?, at: trade.required("t")? }
            }
        };
        let contracts = listing.open_interest.into_iter().filter_map(|(symbol, open_interest)| {
            let fresh = quoted.get(&symbol).filter(|(_, time)| newest.duration_since(*time) <= ABANDONED_QUOTE);
            Some((symbol.parse::<Contract>().ok()?, fresh.map_or(BidAsk::NONE, |(quote, _)| *quote), open_interest))
        });
        let mut chain = Chain::new(ticker.clone(), spot.price, newest, self.options_feed(), contracts);
        chain.ticks = listing.ticks;
        chain.spot_is_current = is_current(&spot);
        Ok(chain)
    }

    /// With no feed named, Alpaca answers from the best that the account has: every exchange, or else IEX alone.
    async fn latest(&self, kind: &str, ticker: &Symbol) -> Result<Value, VenueError> {
        let no_price =
            || VenueError::Refused(format!("alpaca has no price for {ticker}; index options are not supported"));
        match self.get(&format!("/v2/stocks/{kind}/latest"), &[("symbols", ticker.as_str())]).await {
            Ok(reply) => {
                reply.get(kind).ok_or_else(|| unreadable(kind))?.get(ticker.as_str()).cloned().ok_or_else(no_price)
            }
            Err(VenueError::Refused(cause)) if cause.contains("invalid symbol") => Err(no_price()),
            Err(error) => Err(unavailable(error)),
        }
    }

    async fn listing(&self, ticker: &Symbol, dates: [(&str, &str); 2]) -> Result<Listing, VenueError> {
        let pairs = [("underlying_symbols", ticker.as_str()), ("status", "active"), ("limit", "10000")];
        let mut listing = Listing { open_interest: HashMap::new(), ticks: Ticks::PennyProgram };
        for page in self.get_pages("/v2/options/contracts", &[&pairs[..], &dates].concat()).await? {
            let is_standard = |row: &&Value| row["tradable"] == true && row.maybe("multiplier") == Ok(Some(100_u32));
            for row in page.list("option_contracts")?.iter().filter(is_standard) {
                listing.open_interest.insert(row.text("symbol").to_owned(), row.maybe("open_interest")?);
                if row["ppind"] != true {
                    listing.ticks = Ticks::Standard;
                }
            }
        }
        if ALWAYS_IN_PENNIES.contains(&ticker.as_str()) {
            listing.ticks = Ticks::Pennies;
        }
        Ok(listing)
    }

    async fn option_quotes(
        &self,
        ticker: &Symbol,
        dates: [(&str, &str); 2],
    ) -> Result<HashMap<String, (BidAsk, Timestamp)>, VenueError> {
        let path = format!("/v1beta1/options/snapshots/{}", encoded(ticker.as_str()));
        let feed = self.options_feed().to_string();
        let mut quoted = HashMap::new();
        for page in self.get_pages(&path, &[("feed", &feed), ("limit", "1000"), dates[0], dates[1]]).await? {
            let snapshots = page.get("snapshots").ok_or_else(|| unreadable("snapshots"))?;
            for (symbol, snapshot) in snapshots.as_object().into_iter().flatten() {
                let quote = &snapshot["latestQuote"];
                if let (Some(bid), Some(ask), Some(time)) = (quote.maybe("bp")?, quote.maybe("ap")?, quote.maybe("t")?)
                {
                    quoted.insert(symbol.clone(), (BidAsk { bid, ask }, time));
                }
            }
        }
        Ok(quoted)
    }
}

/// `None` for a stock quote that is one-sided, crossed or wide.
fn narrow_mid(quote: &Value) -> Result<Option<Spot>, VenueError> {
    let bid: PerShare = quote.maybe("bp")?.unwrap_or_default();
    let ask: PerShare = quote.maybe("ap")?.unwrap_or_default();
    let widest = PerShare::from_units(bid.units() / WIDEST_SPREAD).max(ALWAYS_NARROW);
    if bid <= PerShare::ZERO || !(bid..=bid + widest).contains(&ask) {
        return Ok(None);
    }
    Ok(Some(Spot { price: PerShare::from_units((bid + ask).units() / 2), at: quote.required("t")? }))
}

fn unavailable((VenueError::Refused(cause) | VenueError::Unknown(cause)): VenueError) -> VenueError {
    VenueError::Unknown(cause)
}
