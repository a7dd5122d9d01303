use jiff::{Timestamp, ToSpan, civil::Date};
use lastword_gate::options::{BidAsk, Contract, PerShare, Right};
use lastword_options::{Chain, Feed, pricing::Forward};

pub fn as_of() -> Timestamp {
    "2025-06-02T20:00:00Z".parse().unwrap()
}

pub fn expiry(dte: i32) -> Date {
    Date::constant(2025, 6, 2) + dte.days()
}

/// Spot is 100, with a 5% rate and a 1% yield.
pub fn model(dte: i32) -> Forward {
    let years = f64::from(dte) / 365.0;
    Forward { spot: 100.0, forward: 100.0 * (0.04 * years).exp(), discount: (-0.05 * years).exp(), years }
}

pub fn contract(root: &str, dte: i32, right: Right, strike: f64) -> Contract {
    Contract { root: root.parse().unwrap(), expiry: expiry(dte), right, strike: PerShare::estimated(strike) }
}

pub fn chain(contracts: Vec<(Contract, BidAsk, Option<u64>)>) -> Chain {
    chain_at(100.0, contracts)
}

pub fn chain_at(spot: f64, contracts: Vec<(Contract, BidAsk, Option<u64>)>) -> Chain {
    Chain::new("XYZ".parse().unwrap(), PerShare::estimated(spot), as_of(), Feed::Simulated, contracts)
}

/// One 73-day expiry with no spread, at the volatility that `smile` gives each strike.
pub fn priced(smile: impl Fn(f64) -> f64) -> Chain {
    let quote = |(strike, right)| {
        let contract = contract("XYZ", 73, right, strike);
        let price = PerShare::estimated(model(73).price(right, contract.strike, smile(strike)));
        (contract, BidAsk { bid: price, ask: price }, Some(5))
    };
    chain((65..=140).flat_map(|strike| Right::BOTH.map(|right| (f64::from(strike), right))).map(quote).collect())
}
