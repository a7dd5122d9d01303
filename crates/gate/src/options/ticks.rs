//! The steps that an order's price moves in.

use super::{NetCredit, OptionLeg, PerShare};

/// From this price up, a single contract's tick is coarser.
const COARSER_FROM: i64 = 30_000;

/// The price steps of one underlying's single contracts. An order of several legs is always priced in cents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ticks {
    /// 0.01 at any price.
    Pennies,
    /// 0.01 under 3, and 0.05 from there.
    PennyProgram,
    /// 0.05 under 3, and 0.10 from there.
    Standard,
}

impl Ticks {
    /// The coarsest steps that all of these quoted prices lie on.
    pub fn fitting(prices: impl Iterator<Item = PerShare> + Clone) -> Ticks {
        let fits = |ticks: &Ticks| prices.clone().all(|price| ticks.allows(price.received()));
        [Ticks::Standard, Ticks::PennyProgram].into_iter().find(fits).unwrap_or(Ticks::Pennies)
    }

    pub fn for_order(self, legs: &[OptionLeg]) -> Ticks {
        if legs.len() == 1 { self } else { Ticks::Pennies }
    }

    pub fn smallest(self) -> NetCredit {
        NetCredit::from_units(self.step_at(NetCredit::ZERO))
    }

    pub fn allows(self, price: NetCredit) -> bool {
        price.units() % self.step_at(price) == 0
    }

    /// The nearest price that receives no less, or pays no more.
    pub fn in_our_favour(self, price: NetCredit) -> NetCredit {
        -self.against_us(-price)
    }

    /// The nearest price that receives no more, or pays no less.
    pub fn against_us(self, price: NetCredit) -> NetCredit {
        let step = self.step_at(price);
        NetCredit::from_units(price.units().div_euclid(step) * step)
    }

    fn step_at(self, price: NetCredit) -> i64 {
        let is_dear = price.units().abs() >= COARSER_FROM;
        let cents = match (self, is_dear) {
            (Ticks::Pennies, _) | (Ticks::PennyProgram, false) => 1,
            (Ticks::PennyProgram, true) | (Ticks::Standard, false) => 5,
            (Ticks::Standard, true) => 10,
        };
        cents * NetCredit::ONE_CENT.units()
    }
}
