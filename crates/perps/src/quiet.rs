//! Which candles can be skipped, because they would change nothing. Only a sweep asks.
//!
//! Each rule that reads candles says here how long it is content. To say too little is safe, and only slower.

use jiff::Timestamp;
use lastword_gate::{account::Limits, names::Side, units::Price};
use lastword_market::setup::Scanner;

use crate::{LiveOrder, Watched};

/// A market's candle changes nothing if it stays strictly between the two prices, and closes before `until`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quiet {
    pub floor: Option<Price>,
    pub ceiling: Option<Price>,
    pub until: Timestamp,
}

impl Quiet {
    pub const ALWAYS: Quiet = Quiet::until(Timestamp::MAX);
    pub const NEVER: Quiet = Quiet::until(Timestamp::MIN);

    pub const fn until(until: Timestamp) -> Quiet {
        Quiet { floor: None, ceiling: None, until }
    }

    /// Until the market, moving in favour of `side`, reaches `price`.
    pub fn short_of(price: Price, side: Side) -> Quiet {
        match side {
            Side::Long => Quiet { ceiling: Some(price), ..Quiet::ALWAYS },
            Side::Short => Quiet { floor: Some(price), ..Quiet::ALWAYS },
        }
    }

    /// For as long as both are.
    pub fn and(self, other: Quiet) -> Quiet {
        Quiet {
            floor: self.floor.max(other.floor),
            ceiling: self.ceiling.into_iter().chain(other.ceiling).min(),
            until: self.until.min(other.until),
        }
    }
}

impl LiveOrder {
    /// As far as the desk's own rules go. Its venue's fills, and the end of its POI, are told apart.
    pub fn quiet(&self, scanner: &Scanner, limits: &Limits) -> Quiet {
        if !self.is_entering() {
            return self.quiet_under_exit_rules(scanner.market(), limits);
        }
        let bracket = self.order.bracket;
        let in_time = Quiet::until(self.origin.confirmed_at + scanner.entry_life());
        in_time.and(Quiet::short_of(bracket.take_profit, bracket.side))
    }
}

impl Watched {
    /// While its signal has an open position.
    pub fn quiet(&self) -> Quiet {
        self.target.landmark.price().map_or(Quiet::NEVER, |price| Quiet::short_of(price, self.side))
    }
}
