//! Stock bars and quotes.

use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::Quote,
    ids::Symbol,
    names::Venue,
    units::{Price, Tick},
};
use lastword_market::{Calendar, Candle, Settlement, Timeframe};
use lastword_options::Feed;
use rust_decimal::{Decimal, dec};

use super::Alpaca;
use crate::{
    CandleSource, Candles, VenueError, candle_pages,
    http::{Fields, unreadable},
};

/// The one stock feed that is both free and current.
const STOCK_FEED: (&str, &str) = ("feed", "iex");

pub(super) fn tick_at(price: Price) -> Tick {
    Tick::clamped(if price.get() < Decimal::ONE { dec!(0.0001) } else { dec!(0.01) })
}

impl Alpaca {
    /// Always named in the request, because the reply does not say which it was. The indicative feed alters its quotes.
    pub(super) fn options_feed(&self) -> Feed {
        if self.transport.access.is_live { Feed::Opra } else { Feed::Indicative }
    }

    /// As Alpaca has them, extended hours included: those that open within `span`, oldest first.
    async fn bars(&self, symbol: &Symbol, timeframe: Timeframe, span: Range<Timestamp>) -> Result<Candles, VenueError> {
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
                bars.push(candle_pages::candle(row, row.required("t")?, ["o", "h", "l", "c", "v"]));
            }
        }
        // Alpaca's end is inclusive.
        Ok(Candles::within(&span, bars))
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
    ) -> Result<Candles, VenueError> {
        let (now, _) = self.clock().await?;
        // Alpaca's longer bars straddle the 09:30 open, so ours are built from half hours.
        let is_built = matches!(timeframe, Timeframe::H1 | Timeframe::H2 | Timeframe::H4);
        let asked = if is_built { Timeframe::M30 } else { timeframe };
        // The last candle may open just inside the span, and needs all of its parts.
        let end = span.end + (timeframe.duration() - asked.duration());
        let Candles { mut good, mut bad } = self.bars(symbol, asked, span.start..end).await?;
        let is_in_session =
            |open_time: Timestamp| Venue::Alpaca.is_open_during(open_time..open_time + asked.duration());
        good.retain(|bar| is_in_session(bar.open_time));
        bad.retain(|bar| is_in_session(bar.open_time));
        if is_built {
            // Without one of its parts, a candle's extremes are unknown.
            for part in &mut bad {
                part.open_time = Calendar::Utc.period(timeframe, part.open_time).start;
            }
            bad.dedup_by_key(|part| part.open_time);
            good = joined(&good, timeframe);
            good.retain(|candle| bad.iter().all(|part| part.open_time != candle.open_time));
        }
        // The newest may still be forming.
        let is_wanted = |open_time: Timestamp| span.contains(&open_time) && open_time + timeframe.duration() <= now;
        good.retain(|candle| is_wanted(candle.open_time));
        bad.retain(|candle| is_wanted(candle.open_time));
        Ok(Candles { good, bad })
    }

    async fn funding(&self, _: &Symbol, _: Range<Timestamp>) -> Result<Vec<Settlement>, VenueError> {
        Ok(Vec::new())
    }

    async fn most_traded(&self, _: usize) -> Result<Vec<Symbol>, VenueError> {
        Err(VenueError::Refused("alpaca lists no perpetuals; name each stock, as in alpaca:SPY".into()))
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
