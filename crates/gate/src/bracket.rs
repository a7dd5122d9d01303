//! An entry with its stop and target.

use serde::{Deserialize, Serialize};

use crate::{
    names::Side,
    units::{Distance, Price, Ratio, Tick},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bracket {
    pub side: Side,
    pub entry: Price,
    pub stop_loss: Price,
    pub take_profit: Price,
}

impl Bracket {
    pub fn risk(&self) -> Distance {
        self.entry.distance_to(self.stop_loss)
    }

    pub fn reward(&self) -> Distance {
        self.entry.distance_to(self.take_profit)
    }

    /// Reward to risk, unrounded. A stop on the entry has none, and counts as zero.
    pub fn rr(&self) -> Ratio {
        Ratio::clamped(self.reward().get().checked_div(self.risk().get()).unwrap_or_default())
    }

    pub fn clears(&self, floor: Ratio) -> bool {
        self.rr() >= floor
    }

    pub fn is_in_order(&self) -> bool {
        self.side.is_behind(self.stop_loss, self.entry) && self.side.is_ahead(self.take_profit, self.entry)
    }

    pub fn stop_reached_by(&self, price: Price) -> bool {
        !self.side.is_ahead(price, self.stop_loss)
    }

    pub fn target_reached_by(&self, price: Price) -> bool {
        !self.side.is_behind(price, self.take_profit)
    }

    /// On another venue's tick. As everywhere, a tie goes the way that lowers RR.
    pub fn on(&self, tick: Tick) -> Bracket {
        let side = self.side;
        let level = |price| tick.nearest(price, side.backward());
        Bracket {
            side,
            entry: tick.nearest(self.entry, side.forward()),
            stop_loss: level(self.stop_loss),
            take_profit: level(self.take_profit),
        }
    }

    /// `stop` on the tick, if it lies between the present stop and the price. Stops only tighten.
    pub fn tightened(&self, stop: Price, tick: Tick, price: Price) -> Option<Price> {
        let stop = tick.nearest(stop, self.side.backward());
        (self.side.is_ahead(stop, self.stop_loss) && self.side.is_behind(stop, price)).then_some(stop)
    }

    pub fn is_crossed_by(&self, price: Price) -> bool {
        self.stop_reached_by(price) || self.target_reached_by(price)
    }
}
