//! Stock bars and quotes, and option chains.

use std::{
    collections::HashMap,
    ops::{Range, RangeInclusive},
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    account::Quote,
    ids::Symbol,
    names::Venue,
    options::{BidAsk, Contract, PerShare},
    units::{Price, Tick},
};
use lastword_market::{Calendar, Candle, Timeframe};
use lastword_options::{Chain, Feed};
use rust_decimal::{Decimal, dec};
use serde_json::Value;

use super::Alpaca;
use crate::{
    CandleSource, VenueError, candle_pages,
    http::{Fields, encoded, unreadable},
};

/// The one stock feed that is both free and current.
const STOCK_FEED: (&str, &str) = ("feed", "iex");
/// A quote this much older than the chain's newest has been withdrawn, for all we know.
const ABANDONED_QUOTE: SignedDuration = SignedDuration::from_hours(1);

pub(super) fn tick_at(price: Price) -> Tick {
    Tick::clamped(if price.get() < Decimal::ONE { dec!(0.0001) } else { dec!(0.01) })
}

impl Alpaca {
    /// Always named in the request, because the reply does not say which it was. The indicative feed alters its quotes.
    pub(super) fn options_feed(&self) -> Feed {
        if self.transport.access.is_live { Feed::Opra } else { Feed::Indicative }
    }

    /// As Alpaca has them, extended hours included: those that open within `span`, oldest first.
    async fn bars(
        &self,
        symbol: &Symbol,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Vec<Candle>, VenueError> {
        let length = timeframe.to_string().replace('m', "Min").replace('d', "Day");
        let start = span.start.to_string();
        let end = span.end.to_string();
        let pairs = [
            ("symbols", symbol.as_str()),
            ("timeframe", &length),
            ("start", &start),
            ("end", &end),
            ("limit", "10000"),
            ("adjustment", "split"),
            STOCK_FEED,
        ];
        let mut bars = Vec::new();
        for page in self.get_pages("/v2/stocks/bars", &pairs).await? {
            let rows = &page.get("bars").ok_or_else(|| unreadable("bars"))?[symbol.as_str()];
            for row in rows.as_array().into_iter().flatten() {
                bars.push(candle_pages::candle(row, row.required("t")?, ["o", "h", "l", "c", "v"])?);
            }
        }
        // Alpaca's end is inclusive.
        bars.retain(|bar| span.contains(&bar.open_time));
        bars.sort_by_key(|bar| bar.open_time);
        bars.dedup_by_key(|bar| bar.open_time);
        Ok(bars)
    }

    /// The mid, or the last trade when one side is not quoted.
    pub(super) async fn stock_quote(&self, symbol: &str) -> Result<Quote, VenueError> {
        let latest = async |kind: &str| {
            let reply = self.get(&format!("/v2/stocks/{kind}/latest"), &[("symbols", symbol), STOCK_FEED]).await?;
            let none =
                || VenueError::Refused(format!("alpaca has no price for {symbol}; index options are not supported"));
            reply.get(kind).ok_or_else(|| unreadable(kind))?.get(symbol).cloned().ok_or_else(none)
        };
        let quote = latest("quotes").await?;
        if let Some((bid, ask)) = quote.unless_zero::<Price>("bp")?.zip(quote.unless_zero("ap")?) {
            return Ok(Quote { price: bid.midpoint(ask).normalized(), at: quote.required("t")? });
        }
        let trade = latest("trades").await?;
        Ok(Quote { price: trade.required("p")?, at: trade.required("t")? })
    }

    pub(super) async fn option_chain(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
    ) -> Result<Chain, VenueError> {
        let spot = PerShare::new(self.stock_quote(ticker.as_str()).await?.price.get()).map_err(|_| unreadable("bp"))?;
        // Without both dates, the contracts stop at the coming weekend.
        let (first, last, feed) = (expiries.start().to_string(), expiries.end().to_string(), self.options_feed());
        let dates = [("expiration_date_gte", &*first), ("expiration_date_lte", &last)];
        let listing =
            [("underlying_symbols", ticker.as_str()), ("status", "active"), ("limit", "10000"), dates[0], dates[1]];
        let mut open_interest = HashMap::new();
        for page in self.get_pages("/v2/options/contracts", &listing).await? {
            let is_standard = |row: &&Value| row["tradable"] == true && row.maybe("multiplier") == Ok(Some(100_u32));
            for row in page.list("option_contracts")?.iter().filter(is_standard) {
                open_interest.insert(row.text("symbol").to_owned(), row.maybe::<u64>("open_interest")?);
            }
        }

        let path = format!("/v1beta1/options/snapshots/{}", encoded(ticker.as_str()));
        let mut quoted = HashMap::new();
        let pages = self.get_pages(&path, &[("feed", &feed.to_string()), ("limit", "1000"), dates[0], dates[1]]).await;
        // The ticker has a price, so a refusal here is about the subscription and not about what was asked for.
        for page in
            pages.map_err(|(VenueError::Refused(cause) | VenueError::Unknown(cause))| VenueError::Unknown(cause))?
        {
            let snapshots = page.get("snapshots").ok_or_else(|| unreadable("snapshots"))?;
            for (symbol, snapshot) in snapshots.as_object().into_iter().flatten() {
                let quote = &snapshot["latestQuote"];
                if let (Some(bid), Some(ask), Some(time)) =
                    (quote.maybe("bp")?, quote.maybe("ap")?, quote.maybe::<Timestamp>("t")?)
                {
                    quoted.insert(symbol.clone(), (BidAsk { bid, ask }, time));
                }
            }
        }
        let none = || VenueError::Refused(format!("alpaca quotes no {ticker} options from {first} to {last}"));
        let newest = quoted.values().map(|(_, time)| *time).max().ok_or_else(none)?;
        let contracts = open_interest.into_iter().filter_map(|(symbol, open_interest)| {
            let fresh = quoted.get(&symbol).filter(|(_, time)| newest.duration_since(*time) <= ABANDONED_QUOTE);
            Some((symbol.parse::<Contract>().ok()?, fresh.map_or(BidAsk::NONE, |(quote, _)| *quote), open_interest))
        });
        Ok(Chain::new(ticker.clone(), spot, newest, feed, contracts.collect()))
    }
}

#[async_trait]
impl CandleSource for Alpaca {
    async fn tick(&self, symbol: &Symbol) -> Result<Tick, VenueError> {
        Ok(tick_at(self.price(symbol).await?.price))
    }

    async fn price(&self, symbol: &Symbol) -> Result<Quote, VenueError> {
        self.stock_quote(symbol.as_str()).await
    }

    /// Regular hours only, since a bracket order works in no others.
    async fn candles(
        &self,
        symbol: &Symbol,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Vec<Candle>, VenueError> {
        let (now, _) = self.clock().await?;
        // Alpaca's longer bars straddle the 09:30 open, so ours are built from half hours.
        let is_built = matches!(timeframe, Timeframe::H1 | Timeframe::H2 | Timeframe::H4);
        let asked = if is_built { Timeframe::M30 } else { timeframe };
        // The last candle may open just inside the span, and needs all of its parts.
        let end = span.end + (timeframe.duration() - asked.duration());
        let mut candles = self.bars(symbol, asked, span.start..end).await?;
        candles.retain(|bar| Venue::Alpaca.is_open_during(bar.open_time..bar.close_time(asked)));
        if is_built {
            candles = joined(&candles, timeframe);
        }
        // The newest may still be forming.
        candles.retain(|candle| span.contains(&candle.open_time) && candle.close_time(timeframe) <= now);
        Ok(candles)
    }
}

/// One candle for each period of `timeframe`, on the UTC grid, that has any of `parts` in it.
fn joined(parts: &[Candle], timeframe: Timeframe) -> Vec<Candle> {
    let mut candles: Vec<Candle> = Vec::new();
    for part in parts {
        let open_time = Calendar::Utc.period(timeframe, part.open_time).start;
        match candles.last_mut().filter(|candle| candle.open_time == open_time) {
            Some(candle) => candle.extend(part),
            None => {
                let mut candle = *part;
                candle.open_time = open_time;
                candles.push(candle);
            }
        }
    }
    candles
}
