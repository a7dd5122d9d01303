//! The small vocabularies that every crate shares.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{
    options::new_york_date,
    trading_days::regular_hours,
    units::{Price, Tick, Toward},
};

/// Gives enums `Display` and `FromStr` from their serde names, so that each name is written once.
#[macro_export]
macro_rules! named_by_serde {
    ($($name:ty),+) => {$(
        serde_plain::derive_display_from_serialize!($name);
        serde_plain::derive_fromstr_from_deserialize!($name);
    )+};
}

named_by_serde!(Side, Venue, Mode);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    Long,
    Short,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Long, Side::Short];

    #[inline]
    pub fn opposite(self) -> Side {
        self.pick(Side::Short, Side::Long)
    }

    pub fn pick<T>(self, long: T, short: T) -> T {
        match self {
            Side::Long => long,
            Side::Short => short,
        }
    }

    /// Whether `price` is strictly past `reference` in the direction that this side profits from.
    #[inline]
    pub fn is_ahead(self, price: Price, reference: Price) -> bool {
        match self {
            Side::Long => price > reference,
            Side::Short => price < reference,
        }
    }

    /// Whether `price` is strictly past `reference` in the direction that this side loses from.
    #[inline]
    pub fn is_behind(self, price: Price, reference: Price) -> bool {
        self.is_ahead(reference, price)
    }

    /// What one unit gains as price moves from `from` to `to`.
    pub fn gain(self, from: Price, to: Price) -> Decimal {
        self.signed(to.get() - from.get())
    }

    /// A move of `amount` in this side's favour, as a change in price.
    pub fn signed(self, amount: Decimal) -> Decimal {
        self.pick(amount, -amount)
    }

    pub fn forward(self) -> Toward {
        self.pick(Toward::Up, Toward::Down)
    }

    pub fn backward(self) -> Toward {
        self.opposite().forward()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Venue {
    Bybit,
    Okx,
    Alpaca,
    Paper,
}

impl Venue {
    /// Stocks are quoted in cents, whatever finer prices they trade at. Each perpetual has a tick of its own.
    pub fn standard_tick(self) -> Option<Tick> {
        self.trades_stocks().then(|| Tick::clamped(Decimal::new(1, 2)))
    }

    pub fn trades_stocks(self) -> bool {
        self == Venue::Alpaca
    }

    /// Whether a target rests in the book as a limit order. Otherwise it is a trigger, and exits at market.
    pub fn rests_targets(self) -> bool {
        self == Venue::Alpaca
    }

    /// Whether our orders work at `time`. A stock's do only in regular hours.
    pub fn is_open_at(self, time: Timestamp) -> bool {
        self.is_open_during(time..time + SignedDuration::from_nanos(1))
    }

    /// Whether our orders work for any part of `span`, which is at most a day long.
    pub fn is_open_during(self, span: Range<Timestamp>) -> bool {
        if !self.trades_stocks() {
            return true;
        }
        let days = [span.start, span.end].map(new_york_date);
        days.into_iter().filter_map(regular_hours).any(|hours| hours.start < span.end && span.start < hours.end)
    }

    /// Stocks and perpetuals never reach each other's accounts.
    pub fn can_trade_on_prices_of(self, market: Venue) -> bool {
        self == Venue::Paper || self.trades_stocks() == market.trades_stocks()
    }
}

/// How much say the Trade Planner has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Deterministic,
    Shadow,
    Active,
}

impl Mode {
    /// The mode in force on a venue. The planner never runs for stocks.
    pub fn on(self, venue: Venue) -> Mode {
        if venue.trades_stocks() { Mode::Deterministic } else { self }
    }
}
