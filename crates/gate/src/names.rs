//! The small vocabularies that every crate shares.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::units::{Price, Toward};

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

/// Where orders go. [`Venue::capabilities`] says how they differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Venue {
    Bybit,
    Okx,
    Alpaca,
    Paper,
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
    /// The mode in force on a venue.
    pub fn on(self, venue: Venue) -> Mode {
        if venue.capabilities().runs_planner { self } else { Mode::Deterministic }
    }
}
