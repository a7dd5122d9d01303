//! `[costs]`, and each venue's own section under it.

use lastword_gate::{costs::Costs, names::Venue, units::Percent};
use serde::Deserialize;

/// What is not set for a venue comes from the keys at the top, and then from the defaults.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CostSettings {
    maker_percent: Option<Percent>,
    taker_percent: Option<Percent>,
    stop_slippage_percent: Option<Percent>,
    funding_percent_per_8h: Option<Percent>,
    bybit: NamedCosts,
    okx: NamedCosts,
    alpaca: NamedCosts,
    paper: NamedCosts,
}

/// The costs that one section names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NamedCosts {
    maker_percent: Option<Percent>,
    taker_percent: Option<Percent>,
    stop_slippage_percent: Option<Percent>,
    funding_percent_per_8h: Option<Percent>,
}

impl CostSettings {
    /// The keys at the top give a venue no cost of a kind that it does not charge. Its own section can.
    pub fn on(&self, venue: Venue) -> Costs {
        let CostSettings { maker_percent, taker_percent, stop_slippage_percent, funding_percent_per_8h, .. } = *self;
        let everywhere = NamedCosts { maker_percent, taker_percent, stop_slippage_percent, funding_percent_per_8h };
        let own = match venue {
            Venue::Bybit => self.bybit,
            Venue::Okx => self.okx,
            Venue::Alpaca => self.alpaca,
            Venue::Paper => self.paper,
        };
        own.over(everywhere.over(Costs::default()).on(venue))
    }
}

impl NamedCosts {
    fn over(self, base: Costs) -> Costs {
        Costs {
            maker_percent: self.maker_percent.unwrap_or(base.maker_percent),
            taker_percent: self.taker_percent.unwrap_or(base.taker_percent),
            stop_slippage_percent: self.stop_slippage_percent.unwrap_or(base.stop_slippage_percent),
            funding_percent_per_8h: self.funding_percent_per_8h.unwrap_or(base.funding_percent_per_8h),
        }
    }
}
