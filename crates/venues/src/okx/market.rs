//! Instruments, prices, candles and funding rates. None needs a key.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range, sync::PoisonError};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Instrument, Quote},
    ids::Symbol,
    units::{Money, Percent, Qty, Tick},
};
use lastword_market::{Settlement, Timeframe};
use rust_decimal::Decimal;
use serde_json::Value;

use super::Okx;
use crate::{
    CandleSource, Candles, VenueError, candle_pages,
    funding_pages::{self, Spelling},
    http::{Fields, unreadable},
};

pub(super) const INSTRUMENTS: &str = "/api/v5/public/instruments";
pub(super) const SWAP: (&str, &str) = ("instType", "SWAP");
const USDT_SWAP: &str = "-USDT-SWAP";
/// Its `fundingRate` is only what was predicted.
const FUNDING: Spelling = Spelling { time: "fundingTime", rate: "realizedRate", rows_a_page: 100 };

/// OKX counts contracts where everything else counts coins. Every size crosses through this.
#[derive(Debug, Clone, Copy)]
pub(super) struct ContractSize(Qty);

impl ContractSize {
    pub fn coins(self, contracts: Decimal) -> Qty {
        Qty::clamped(contracts.abs().saturating_mul(self.0.get()).normalize())
    }

    pub fn contracts(self, coins: Qty) -> String {
        coins.get().checked_div(self.0.get()).unwrap_or_default().normalize().to_string()
    }
}

pub(super) fn instrument_id(symbol: &Symbol) -> String {
    let name = symbol.canonical();
    format!("{}{USDT_SWAP}", name.strip_suffix("USDT").unwrap_or(&name))
}

/// `None` for an instrument that is not a USDT swap.
pub(super) fn symbol_of(id: &str) -> Result<Option<Symbol>, VenueError> {
    let symbol = |coin| format!("{coin}USDT").parse().map_err(|_| unreadable("instId"));
    id.strip_suffix(USDT_SWAP).map(symbol).transpose()
}

impl Okx {
    /// The instrument's row in the venue's list, unless it has been delisted.
    pub(super) async fn listing(&self, id: &str) -> Result<Option<(Value, ContractSize)>, VenueError> {
        let rows = self.get(INSTRUMENTS, &[SWAP, ("instId", id)]).await?;
        if rows.is_empty() {
            return Ok(None);
        }
        let row = rows
            .into_iter()
            .find(|row| [row.text("instId"), row.text("ctType"), row.text("settleCcy")] == [id, "linear", "USDT"]);
        let row = row.ok_or_else(|| not_a_swap(id))?;
        let coins = row.required::<Qty>("ctVal")?.get().saturating_mul(row.maybe("ctMult")?.unwrap_or(Decimal::ONE));
        let size =
            (coins > Decimal::ZERO).then(|| ContractSize(Qty::clamped(coins))).ok_or_else(|| unreadable("ctVal"))?;
        self.contract_sizes.lock().unwrap_or_else(PoisonError::into_inner).insert(id.to_owned(), size);
        Ok(Some((row, size)))
    }

    async fn specification(&self, id: &str) -> Result<(Value, ContractSize), VenueError> {
        self.listing(id).await?.ok_or_else(|| not_a_swap(id))
    }

    /// Read afresh before each entry, and remembered for the life of its position.
    pub(super) async fn contract_size(&self, id: &str) -> Result<ContractSize, VenueError> {
        let known = self.contract_sizes.lock().unwrap_or_else(PoisonError::into_inner).get(id).copied();
        match known {
            Some(size) => Ok(size),
            None => Ok(self.specification(id).await?.1),
        }
    }

    /// The terms of an instrument that can be entered.
    pub(super) async fn open_instrument(&self, id: &str) -> Result<Instrument, VenueError> {
        let (row, size) = self.specification(id).await?;
        if !is_trading(&row) {
            return Err(VenueError::Refused(format!("{id} is not trading normally on okx, or is to be delisted")));
        }
        terms(&row, size)
    }

    pub(super) async fn quote(&self, id: &str) -> Result<Quote, VenueError> {
        let row = self.get_one("/api/v5/market/ticker", &[("instId", id)]).await?;
        Ok(Quote { price: row.required("last")?, at: row.millis("ts")? })
    }
}

fn is_trading(row: &Value) -> bool {
    row.text("state") == "live" && matches!(row.text("ruleType"), "normal" | "") && row.text("expTime").is_empty()
}

fn not_a_swap(id: &str) -> VenueError {
    VenueError::Refused(format!("{id} is not a USDT swap on okx"))
}

pub(super) fn terms(row: &Value, size: ContractSize) -> Result<Instrument, VenueError> {
    let max_leverage = row.required::<Decimal>("lever")?;
    let caps = [row.maybe("maxLmtSz")?, row.maybe("maxMktSz")?, row.maybe("maxStopSz")?];
    Ok(Instrument {
        tick: row.required("tickSz")?,
        lot: size.coins(row.required("lotSz")?),
        min_qty: size.coins(row.required("minSz")?),
        max_qty: caps.into_iter().flatten().min().map(|contracts| size.coins(contracts)),
        min_notional: Money::ZERO,
        max_leverage: max_leverage.try_into().map_err(|_| unreadable("lever"))?,
        maintenance_margin: Percent::maintenance_margin_at(max_leverage),
    })
}

#[async_trait]
impl CandleSource for Okx {
    async fn tick(&self, symbol: &Symbol) -> Result<Tick, VenueError> {
        Ok(self.open_instrument(&instrument_id(symbol)).await?.tick)
    }

    async fn price(&self, symbol: &Symbol) -> Result<Quote, VenueError> {
        self.quote(&instrument_id(symbol)).await
    }

    async fn candles(
        &self,
        symbol: &Symbol,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Candles, VenueError> {
        // Without `utc`, a day ends at midnight in Hong Kong.
        let bar = if timeframe == Timeframe::D1 { "1Dutc".to_owned() } else { timeframe.to_string().replace('h', "H") };
        let id = &instrument_id(symbol);
        let bar = &bar;
        let page = |before: Timestamp| async move {
            let pairs = [
                ("instId", id.as_str()),
                ("bar", bar),
                ("after", &before.as_millisecond().to_string()),
                ("limit", "300"),
            ];
            let row = |row: &Value| {
                Ok((candle_pages::candle(row, row.millis("0")?, ["1", "2", "3", "4", "6"]), row.text("8") == "1"))
            };
            self.get("/api/v5/market/history-candles", &pairs).await?.iter().map(row).collect()
        };
        candle_pages::backward(timeframe, span, page).await
    }

    async fn funding(&self, symbol: &Symbol, span: Range<Timestamp>) -> Result<Vec<Settlement>, VenueError> {
        let id = &instrument_id(symbol);
        let page = |before: Timestamp| async move {
            let after = before.as_millisecond().to_string();
            let limit = FUNDING.rows_a_page.to_string();
            self.get("/api/v5/public/funding-rate-history", &[("instId", id), ("after", &after), ("limit", &limit)])
                .await
        };
        funding_pages::backward(&FUNDING, span, page).await
    }

    async fn most_traded(&self, count: usize) -> Result<Vec<Symbol>, VenueError> {
        let instruments = self.get(INSTRUMENTS, &[SWAP]).await?;
        let trading =
            BTreeSet::from_iter(instruments.iter().filter(|row| is_trading(row)).map(|row| row.text("instId")));
        let tickers = self.get("/api/v5/market/tickers", &[SWAP]).await?;
        let mut ranked = Vec::new();
        for row in tickers.iter().filter(|row| trading.contains(row.text("instId"))) {
            // A swap's volume is in coins.
            let coins = row.maybe::<Decimal>("volCcy24h")?;
            let turnover = coins.zip(row.maybe("last")?).map(|(coins, price)| coins.saturating_mul(price));
            ranked.extend(turnover.map(Reverse).zip(symbol_of(row.text("instId")).ok().flatten()));
        }
        ranked.sort();
        Ok(ranked.into_iter().take(count).map(|(_, symbol)| symbol).collect())
    }
}
