//! Instruments, prices and candles. None needs a key.

use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Instrument, Quote},
    ids::Symbol,
    units::{Percent, Tick},
};
use lastword_market::{Candle, Timeframe};
use rust_decimal::Decimal;

use super::Bybit;
use crate::{
    CandleSource, VenueError, candle_pages,
    http::{Fields, unreadable},
};

pub(super) const LINEAR: (&str, &str) = ("category", "linear");

impl Bybit {
    pub(super) async fn instrument(&self, symbol: &Symbol) -> Result<Instrument, VenueError> {
        let name = symbol.canonical();
        let rows = self.get_all("/v5/market/instruments-info", &[LINEAR, ("symbol", &name)]).await?;
        let wanted =
            [("symbol", &*name), ("contractType", "LinearPerpetual"), ("settleCoin", "USDT"), ("status", "Trading")];
        let row = rows.iter().find(|row| {
            wanted.iter().all(|(field, value)| row.text(field) == *value)
                && matches!(row.text("deliveryTime"), "" | "0")
        });
        let row =
            row.ok_or_else(|| VenueError::Refused(format!("{name} is not a USDT perpetual that is trading on bybit")))?;
        let (lots, max_leverage) = (&row["lotSizeFilter"], row["leverageFilter"].required::<Decimal>("maxLeverage")?);
        // A position has to be closable by one market order.
        let max_qty = lots.required::<lastword_gate::units::Qty>("maxOrderQty")?.min(lots.required("maxMktOrderQty")?);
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

#[async_trait]
impl CandleSource for Bybit {
    async fn tick(&self, symbol: &Symbol) -> Result<Tick, VenueError> {
        Ok(self.instrument(symbol).await?.tick)
    }

    async fn price(&self, symbol: &Symbol) -> Result<Quote, VenueError> {
        self.quote(symbol).await
    }

    async fn candles(
        &self,
        symbol: &Symbol,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Vec<Candle>, VenueError> {
        let interval =
            if timeframe == Timeframe::D1 { "D".to_owned() } else { timeframe.duration().as_mins().to_string() };
        let (name, interval, first) = (&symbol.canonical(), &interval, span.start);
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
            let row = |row: &serde_json::Value| {
                let candle = candle_pages::candle(row, row.millis("0")?, ["1", "2", "3", "4", "5"])?;
                Ok((candle, candle.close_time(timeframe) <= now))
            };
            envelope["result"].list("list")?.iter().map(row).collect()
        };
        candle_pages::backward(timeframe, span, page).await
    }
}
