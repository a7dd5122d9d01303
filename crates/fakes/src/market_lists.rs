//! Past funding rates, and the lists of every market, at Bybit and OKX.

use jiff::SignedDuration;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::{Exchange, Request};

type Refusal = (u32, &'static str);

const OKX_KEEPS_RATES_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);
/// More than any listed market's, for the contracts that a list of USDT perpetuals must leave out.
const HUGE_TURNOVER: Decimal = dec!(1_000_000_000_000);

/// A number that may be left out. `None` if it is there and is no number.
fn whole(request: &Request, name: &str, default: i64) -> Option<i64> {
    let text = request.param(name);
    if text.is_empty() { Some(default) } else { text.parse().ok() }
}

/// The rates that have been settled by now, newest first.
fn settled(exchange: &Exchange) -> impl Iterator<Item = (i64, Decimal)> {
    exchange.funding_rates.range(..=exchange.now().as_millisecond()).rev().map(|(at, rate)| (*at, *rate))
}

pub(crate) fn bybit_funding(exchange: &Exchange, request: &Request) -> Result<Value, Refusal> {
    let bad = (10001, "params error");
    if request.param("category") != "linear" {
        return Err((10001, "Illegal category"));
    }
    if request.param("symbol") != exchange.symbol {
        return Err((10001, "params error: symbol invalid"));
    }
    if !request.param("startTime").is_empty() && request.param("endTime").is_empty() {
        return Err(bad);
    }
    let start = whole(request, "startTime", 0).ok_or(bad)?;
    let end = whole(request, "endTime", i64::MAX).ok_or(bad)?;
    let limit = whole(request, "limit", 200).filter(|limit| (1..=200).contains(limit)).ok_or(bad)?;
    let rates = settled(exchange).filter(|(at, _)| (start..=end).contains(at)).take(limit as usize);
    let row = |(at, rate): (i64, Decimal)| json!({"symbol": exchange.symbol, "fundingRate": rate, "fundingRateTimestamp": at.to_string()});
    Ok(json!({"category": "linear", "list": Value::from_iter(rates.map(row))}))
}

/// `fundingRate` is only what was predicted.
pub(crate) fn okx_funding(exchange: &Exchange, request: &Request) -> Result<Vec<Value>, Refusal> {
    let bad = (51000, "Parameter error");
    if request.param("instId") != exchange.symbol {
        return Err((51001, "Instrument ID does not exist"));
    }
    let oldest_kept = (exchange.now() - OKX_KEEPS_RATES_FOR).as_millisecond();
    let newer_than = whole(request, "before", 0).ok_or(bad)?.max(oldest_kept);
    let older_than = whole(request, "after", i64::MAX).ok_or(bad)?;
    let limit = whole(request, "limit", 400).filter(|limit| (1..=400).contains(limit)).ok_or(bad)?;
    let rates = settled(exchange).filter(|(at, _)| *at > newer_than && *at < older_than).take(limit as usize);
    let row = |(at, rate): (i64, Decimal)| {
        json!({
            "instId": exchange.symbol, "instType": "SWAP", "fundingTime": at.to_string(),
            "fundingRate": rate + dec!(0.00001), "realizedRate": rate,
        })
    };
    Ok(rates.map(row).collect())
}

/// `linear` also holds dated futures and USDC perpetuals.
pub(crate) fn bybit_tickers<'a>(markets: impl Iterator<Item = &'a Exchange>) -> Value {
    let row = |symbol: &str, turnover: Decimal, price: Decimal| json!({"symbol": symbol, "lastPrice": price, "turnover24h": turnover, "volume24h": turnover / price});
    let listed = markets.map(|exchange| row(&exchange.symbol, exchange.turnover, exchange.price));
    let others = ["SIMUSDT-26DEC25", "SIMPERP"].map(|symbol| row(symbol, HUGE_TURNOVER, Decimal::ONE));
    json!({"category": "linear", "list": Value::from_iter(listed.chain(others))})
}

/// `SWAP` also holds inverse contracts. A swap's volume is in coins, and no field gives its turnover.
pub(crate) fn okx_tickers<'a>(markets: impl Iterator<Item = &'a Exchange>) -> Vec<Value> {
    let row = |id: &str, turnover: Decimal, price: Decimal| json!({"instType": "SWAP", "instId": id, "last": price, "volCcy24h": turnover / price});
    let listed = markets.map(|exchange| row(&exchange.symbol, exchange.turnover, exchange.price));
    listed.chain([row("SIM-USD-SWAP", HUGE_TURNOVER, Decimal::ONE)]).collect()
}
