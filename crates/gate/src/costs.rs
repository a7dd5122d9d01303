//! What trading costs.

use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};

use crate::{
    bracket::Bracket,
    entry::EntryKind,
    names::Venue,
    units::{Percent, Price},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Costs {
    pub maker_percent: Percent,
    pub taker_percent: Percent,
    /// On every order at market: a market entry, a stop, a close, and a target that does not rest in the book.
    pub stop_slippage_percent: Percent,
    pub funding_percent_per_8h: Percent,
}

impl Default for Costs {
    fn default() -> Self {
        Costs {
            maker_percent: Percent::clamped(dec!(0.02)),
            taker_percent: Percent::clamped(dec!(0.055)),
            stop_slippage_percent: Percent::clamped(dec!(0.02)),
            funding_percent_per_8h: Percent::clamped(dec!(0.01)),
        }
    }
}

impl Costs {
    /// These costs, less those that the venue does not charge. An exit slips on every venue.
    pub fn on(mut self, venue: Venue) -> Costs {
        let free = Percent::clamped(Decimal::ZERO);
        if !venue.capabilities().charges_commission {
            self.maker_percent = free;
            self.taker_percent = free;
        }
        if !venue.capabilities().charges_funding {
            self.funding_percent_per_8h = free;
        }
        self
    }

    /// These costs as an entry of this kind pays them. A market entry is never the maker.
    pub fn for_entry(self, kind: EntryKind) -> Costs {
        if kind.is_market() { Costs { maker_percent: self.taker_percent, ..self } } else { self }
    }

    /// Fees per unit for entering on a resting limit and leaving on a stop.
    pub fn round_trip(&self, entry: Price, exit: Price) -> Decimal {
        self.maker_percent.of(entry.get()) + self.taker_percent.of(exit.get())
    }

    /// What one unit loses at the stop, fees included.
    pub fn loss_at_stop(&self, bracket: &Bracket) -> Decimal {
        bracket.risk().get() + self.round_trip(bracket.entry, bracket.stop_loss)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stock_pays_only_slippage() {
        let costs = Costs::default().on(Venue::Alpaca);
        let price = Price::clamped(dec!(100));
        assert_eq!(costs.round_trip(price, price), Decimal::ZERO);
        assert_eq!(costs.stop_slippage_percent, Costs::default().stop_slippage_percent);
        assert_eq!(Costs::default().on(Venue::Okx), Costs::default());
    }
}
