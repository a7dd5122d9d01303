//! One symbol on one venue.

use lastword_gate::{
    costs::Costs,
    ids::{MarketId, Symbol},
    names::Venue,
    units::Tick,
};
use serde::Serialize;

use crate::{FundingRates, Timeframe};

/// One symbol on one venue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Market {
    pub venue: Venue,
    pub symbol: Symbol,
    pub timeframe: Timeframe,
    pub tick: Tick,
    #[serde(skip)]
    pub costs: Costs,
    #[serde(skip)]
    pub funding: FundingRates,
}

impl Market {
    pub fn id(&self) -> MarketId {
        MarketId { venue: self.venue, symbol: self.symbol.clone() }
    }
}
