//! Instruments, prices, candles and funding rates. None needs a key.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Instrument, Quote},
    ids::Symbol,
    units::{Percent, Qty, Tick},
};
use lastword_market::{Settlement, Timeframe};
use rust_decimal::Decimal;
use serde_json::Value;

use super::Bybit;
use crate::{
    CandleSource, Candles, VenueError, candle_pages,
    funding_pages::{self, Spelling},
    http::{Fields, take_list, unreadable},
};

pub(super) const LINEAR: (&str, &str) = ("category", "linear");
const FUNDING: Spelling = Spelling { time: "fundingRateTimestamp", rate: "fundingRate", rows_a_page: 200 };

impl Bybit {
    /// The symbol's row in the list of instruments, unless it has been delisted.
    pub(super) async fn listing(&self, symbol: &Symbol) -> Result<Option<Value>, VenueError> {
        let name = symbol.canonical();
        let rows = match self.get_all("/v5/market/instruments-info", &[LINEAR, ("symbol", &name)]).await {
            // An unknown symbol has no code of its own.
            Err(VenueError::Refused(said)) if said.starts_with("bybit 10001:") && said.contains("symbol") => Vec::new(),
            rows => rows?,
        };
        for row in rows {
            if row.required::<String>("symbol")? == name && row.text("status") != "Closed" {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// The terms of a symbol that can be entered.
    pub(super) async fn open_instrument(&self, symbol: &Symbol) -> Result<Instrument, VenueError> {
        let name = symbol.canonical();
        let refusal = || VenueError::Refused(format!("{name} is not a USDT perpetual that is trading on bybit"));
        terms(&self.listing(symbol).await?.filter(is_trading).ok_or_else(refusal)?)
    }

    pub(super) async fn quote(&self, symbol: &Symbol) -> Result<Quote, VenueError> {
        let name = symbol.canonical();
        let envelope = self.get("/v5/market/tickers", &[LINEAR, ("symbol", &name)]).await?;
        let row = envelope["result"]
            .list("list")?
            .iter()
            .find(|row| row.text("symbol") == name)
            .ok_or_else(|| unreadable("list"))?;
        Ok(Quote { price: row.required("lastPrice")?, at: envelope.millis("time")? })
    }
}

/// Whether an instrument is a USDT perpetual that can be entered.
fn is_trading(row: &Value) -> bool {
    let wanted = [("contractType", "LinearPerpetual"), ("settleCoin", "USDT"), ("status", "Trading")];
    wanted.iter().all(|(field, value)| row.text(field) == *value) && matches!(row.text("deliveryTime"), "" | "0")
}

pub(super) fn terms(row: &Value) -> Result<Instrument, VenueError> {
    let lots = &row["lotSizeFilter"];
    let max_leverage = row["leverageFilter"].required::<Decimal>("maxLeverage")?;
    // A position has to be closable by one market order.
    let max_qty = lots.required::<Qty>("maxOrderQty")?.min(lots.required("maxMktOrderQty")?);
    Ok(Instrument {
        tick: row["priceFilter"].required("tickSize")?,
        lot: lots.required("qtyStep")?,
        min_qty: lots.required("minOrderQty")?,
        max_qty: Some(max_qty),
        min_notional: lots.required("minNotionalValue")?,
        max_leverage: max_leverage.try_into().map_err(|_| unreadable("maxLeverage"))?,
        maintenance_margin: Percent::maintenance_margin_at(max_leverage),
    })
}

#[async_trait]
impl CandleSource for Bybit {
    async fn tick(&self, symbol: &Symbol) -> Result<Tick, VenueError> {
        Ok(self.open_instrument(symbol).await?.tick)
    }

    async fn price(&self, symbol: &Symbol) -> Result<Quote, VenueError> {
        self.quote(symbol).await
    }

    async fn candles(
        &self,
        symbol: &Symbol,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Candles, VenueError> {
        let interval =
            if timeframe == Timeframe::D1 { "D".to_owned() } else { timeframe.duration().as_mins().to_string() };
        let name = &symbol.canonical();
        let interval = &interval;
        let first = span.start;
        let page = |before: Timestamp| async move {
            // Never more than one reply's worth, since which end of a longer range survives is not documented.
            let start =
                first.as_millisecond().max(before.as_millisecond() - 999 * 1_000 * timeframe.duration().as_secs());
            let [start, end] = [start, before.as_millisecond() - 1].map(|ms| ms.to_string());
            let pairs =
                [LINEAR, ("symbol", name), ("interval", interval), ("start", &start), ("end", &end), ("limit", "1000")];
            let envelope = self.get("/v5/market/kline", &pairs).await?;
            // The forming candle comes too, and nothing marks it but the time.
            let now = envelope.millis("time")?;
            let row = |row: &Value| {
                let open_time = row.millis("0")?;
                let is_closed = now.duration_since(open_time) >= timeframe.duration();
                Ok((candle_pages::candle(row, open_time, ["1", "2", "3", "4", "5"]), is_closed))
            };
            envelope["result"].list("list")?.iter().map(row).collect()
        };
        candle_pages::backward(timeframe, span, page).await
    }

    async fn funding(&self, symbol: &Symbol, span: Range<Timestamp>) -> Result<Vec<Settlement>, VenueError> {
        let name = &symbol.canonical();
        let page = |before: Timestamp| async move {
            // With no start, since only then is it documented which rows a full page holds.
            let end = (before.as_millisecond() - 1).to_string();
            let limit = FUNDING.rows_a_page.to_string();
            let pairs = [LINEAR, ("symbol", name), ("endTime", &end), ("limit", &limit)];
            take_list(&mut self.get("/v5/market/funding/history", &pairs).await?["result"], "list")
        };
        funding_pages::backward(&FUNDING, span, page).await
    }

    async fn most_traded(&self, count: usize) -> Result<Vec<Symbol>, VenueError> {
        let instruments = self.get_all("/v5/market/instruments-info", &[LINEAR, ("limit", "1000")]).await?;
        let trading =
            BTreeSet::from_iter(instruments.iter().filter(|row| is_trading(row)).map(|row| row.text("symbol")));
        let tickers = self.get("/v5/market/tickers", &[LINEAR]).await?;
        let mut ranked = Vec::new();
        for row in tickers["result"].list("list")?.iter().filter(|row| trading.contains(row.text("symbol"))) {
            let turnover = row.maybe::<Decimal>("turnover24h")?;
            ranked.extend(turnover.map(Reverse).zip(row.text("symbol").parse::<Symbol>().ok()));
        }
        ranked.sort();
        Ok(ranked.into_iter().take(count).map(|(_, symbol)| symbol).collect())
    }
}
