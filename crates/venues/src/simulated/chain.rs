//! An option chain from a formula: any ticker is at 500, with a put skew.

use jiff::{Timestamp, ToSpan, civil::Weekday};
use lastword_gate::{
    ids::Symbol,
    options::{BidAsk, Contract, PerShare, Right, Root, new_york_date},
};
use lastword_options::{Chain, Feed, pricing::Forward};

const SPOT: i64 = 500;
const STRIKES: std::ops::RangeInclusive<i64> = 400..=580;
const WEEKS: usize = 16;
const RATE: f64 = 0.04;

/// Friday expiries from `as_of` on. `None` if the ticker could not be an option's root.
pub fn chain(ticker: &Symbol, as_of: Timestamp) -> Option<Chain> {
    let root: Root = ticker.as_str().parse().ok()?;
    let fridays = new_york_date(as_of).series(1.day()).filter(|date| date.weekday() == Weekday::Friday);
    let mut contracts = Vec::new();
    for expiry in fridays.take(WEEKS).filter(|expiry| root.settles_at(*expiry) > as_of) {
        let spot = SPOT as f64;
        let years = root.settles_at(expiry).duration_since(as_of).as_secs_f64() / (365.0 * 86_400.0);
        let model = Forward { spot, forward: spot * (RATE * years).exp(), discount: (-RATE * years).exp(), years };
        for (dollars, right) in STRIKES.flat_map(|dollars| Right::BOTH.map(|right| (dollars, right))) {
            let strike = PerShare::estimated(dollars as f64);
            let moneyness = (dollars as f64 / model.forward).ln();
            let value = model.price(right, strike, 0.17 - 0.45 * moneyness + 1.5 * moneyness * moneyness);
            let cents = |dollars: f64| PerShare::estimated((dollars * 100.0).round().max(0.0) / 100.0);
            let half_spread = 0.01 + value * 0.004;
            let quote = BidAsk { bid: cents(value - half_spread), ask: cents(value + half_spread) };
            contracts.push((Contract { root: root.clone(), expiry, right, strike }, quote, Some(1_000)));
        }
    }
    Some(Chain::new(ticker.clone(), PerShare::estimated(SPOT as f64), as_of, Feed::Simulated, contracts))
}
