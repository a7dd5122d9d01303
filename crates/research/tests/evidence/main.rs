//! Whether the evidence can be believed: the verdict keeps its promise, and a blind model is told nothing.

#![allow(clippy::unwrap_used, clippy::panic)]

mod blind;
mod sequence;
mod walks;

use lastword_gate::{costs::Costs, names::Venue};
use lastword_market::{Market, Timeframe};

fn market(symbol: &str) -> Market {
    Market {
        venue: Venue::Bybit,
        symbol: symbol.parse().unwrap(),
        timeframe: Timeframe::M15,
        tick: "0.01".parse().unwrap(),
        costs: Costs::default(),
        funding: Default::default(),
    }
}
