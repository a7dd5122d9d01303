//! A type for each unit. Values from outside are range-checked on the way in, so arithmetic on them cannot overflow.

use std::{cmp::Ordering, str::FromStr};

use derive_more::{Add, AddAssign, Display, Neg, Sub, Sum};
use rust_decimal::{Decimal, RoundingStrategy, dec};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::number::{self, NumberError};

/// Declares a decimal that is checked whenever it is built, parsed or deserialised.
macro_rules! checked_decimal {
    ($(#[$meta:meta])* $name:ident, $min:expr, $max:expr, $expected:literal) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Serialize, Display)]
        pub struct $name(Decimal);

        impl Ord for $name {
            #[inline(always)]
            fn cmp(&self, other: &Self) -> Ordering {
                number::compare(self.0, other.0)
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $name {}

        impl $name {
            const MIN: Self = Self($min);
            const MAX: Self = Self($max);

            #[inline]
            pub fn new(value: Decimal) -> Result<Self, NumberError> {
                if (Self::MIN..=Self::MAX).contains(&Self(value)) {
                    Ok(Self(value))
                } else {
                    Err(NumberError::OutOfRange { value, expected: $expected })
                }
            }

            /// The nearest value in range. For constants and computed values; input goes through `new`.
            #[inline]
            pub fn clamped(value: Decimal) -> Self {
                Self(value).max(Self::MIN).min(Self::MAX)
            }

            pub const fn get(self) -> Decimal {
                self.0
            }
        }

        impl FromStr for $name {
            type Err = NumberError;

            fn from_str(text: &str) -> Result<Self, NumberError> {
                Self::new(number::parse_decimal(text)?)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::new(number::decimal(deserializer)?).map_err(de::Error::custom)
            }
        }
    };
}

const SMALLEST: Decimal = dec!(0.000_000_000_001);
const TRILLION: Decimal = dec!(1_000_000_000_000);
const QUINTILLION: Decimal = dec!(1_000_000_000_000_000_000);

checked_decimal!(Price, SMALLEST, TRILLION, "a price is positive, from 1e-12 to 1e12");
checked_decimal!(
    /// The step between two prices that a venue accepts.
    Tick, SMALLEST, TRILLION, "a tick is positive, from 1e-12 to 1e12"
);
checked_decimal!(
    /// The gap between two prices.
    Distance, Decimal::ZERO, TRILLION, "a distance is from 0 to 1e12"
);
checked_decimal!(
    /// An amount of the traded asset: coins or shares, never a venue's contracts.
    Qty, Decimal::ZERO, QUINTILLION, "a quantity is from 0 to 1e18"
);
checked_decimal!(
    /// A multiple, such as reward to risk.
    Ratio, Decimal::ZERO, QUINTILLION, "a ratio is from 0 to 1e18"
);
checked_decimal!(
    /// 0.2 means 0.2%.
    Percent, Decimal::ZERO, dec!(100), "a percentage is from 0 to 100"
);
checked_decimal!(
    /// Where an optional rule acts: so many R, ATRs or percent. Zero would act at once, so it is not a way to say "off".
    Threshold, dec!(0.01), dec!(100), "expected 0.01 to 100"
);
checked_decimal!(
    /// A share of a whole, such as a confidence or a probability.
    Fraction, Decimal::ZERO, Decimal::ONE, "expected 0 to 1"
);
checked_decimal!(
    /// An amount of the account's currency. It can be negative.
    #[derive(Default, Add, AddAssign, Sub, Neg, Sum)]
    Money, dec!(-1_000_000_000_000_000_000), QUINTILLION, "an amount is within 1e18"
);

impl Price {
    pub fn distance_to(self, other: Price) -> Distance {
        Distance((self.0 - other.0).abs())
    }

    pub fn shifted(self, by: Decimal) -> Price {
        Price::clamped(self.0.saturating_add(by))
    }

    pub fn midpoint(self, other: Price) -> Price {
        Price((self.0 + other.0) / Decimal::TWO)
    }

    /// Of fills worth `value` in all, to twelve places.
    pub fn average(value: Decimal, qty: Qty) -> Price {
        let exact = value.checked_div(qty.0).unwrap_or_default();
        Price::clamped(exact.round_dp_with_strategy(12, RoundingStrategy::MidpointNearestEven).normalize())
    }

    /// Within a hundredth of a percent, since venues round an average price differently from one reply to another.
    pub fn is_nearly(self, other: Price) -> bool {
        self == other || self.distance_to(other).0 <= self.0 * dec!(0.0001)
    }

    /// Without trailing zeros, so that equal prices print alike.
    pub fn normalized(self) -> Price {
        Price(self.0.normalize())
    }
}

/// Which neighbouring tick a price goes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Toward {
    Down,
    Up,
}

impl Tick {
    /// Decimal places of a price on this tick.
    pub fn precision(self) -> u32 {
        self.0.normalize().scale()
    }

    /// The nearest tick, with `tie` deciding a price exactly between two.
    pub fn nearest(self, price: Price, tie: Toward) -> Price {
        let strategy = match tie {
            Toward::Down => RoundingStrategy::MidpointTowardZero,
            Toward::Up => RoundingStrategy::MidpointAwayFromZero,
        };
        self.price(price.0, strategy)
    }

    /// The price itself if it is on a tick, else the next tick in `direction`.
    pub fn next(self, price: Price, direction: Toward) -> Price {
        let strategy = match direction {
            Toward::Down => RoundingStrategy::ToZero,
            Toward::Up => RoundingStrategy::AwayFromZero,
        };
        self.price(price.0, strategy)
    }

    /// The smallest whole number of ticks that covers `distance`.
    pub fn covering(self, distance: Distance) -> Distance {
        Distance::clamped(self.snap(distance.0, RoundingStrategy::AwayFromZero))
    }

    /// One tick is the lowest price there is.
    fn price(self, value: Decimal, strategy: RoundingStrategy) -> Price {
        Price::clamped(self.snap(value.max(self.0), strategy))
    }

    fn snap(self, value: Decimal, strategy: RoundingStrategy) -> Decimal {
        // Most ticks are a power of ten, which needs no division.
        if self.0.mantissa() == 1 {
            let mut snapped = value.round_dp_with_strategy(self.0.scale(), strategy);
            snapped.rescale(self.0.scale());
            return snapped;
        }
        let mut snapped = (value / self.0).round_dp_with_strategy(0, strategy) * self.0;
        snapped.rescale(self.precision());
        snapped
    }
}

impl Distance {
    pub fn times(self, ratio: Ratio) -> Distance {
        Distance::clamped(self.0.saturating_mul(ratio.0))
    }
}

impl Qty {
    pub const ZERO: Qty = Qty(Decimal::ZERO);
    pub const FINEST_LOT: Qty = Qty(dec!(0.000_000_01));

    /// How much of something that loses `loss_per_unit` fits in `budget`.
    pub fn risking(budget: Money, loss_per_unit: Decimal) -> Qty {
        Qty::clamped(budget.0.checked_div(loss_per_unit).unwrap_or_default())
    }

    /// What is left after taking `other` away, and never less than nothing.
    pub fn less(self, other: Qty) -> Qty {
        Qty::clamped(self.0 - other.0)
    }

    pub fn rounded_down_to(self, lot: Qty) -> Qty {
        Qty((self.0 - self.0.checked_rem(lot.0).unwrap_or_default()).normalize())
    }

    pub fn at(self, price: Price) -> Money {
        self.times(price.0)
    }

    pub fn times(self, per_unit: Decimal) -> Money {
        Money::clamped(self.0.saturating_mul(per_unit))
    }
}

impl Ratio {
    /// Cut, not rounded, so that 1.4996 never reads as a floor of 1.5.
    pub fn for_display(self) -> Ratio {
        Ratio(self.0.round_dp_with_strategy(4, RoundingStrategy::ToZero).normalize())
    }
}

impl Threshold {
    pub fn ratio(self) -> Ratio {
        Ratio(self.0)
    }

    pub fn percent(self) -> Percent {
        Percent(self.0)
    }
}

impl Percent {
    /// An estimate from the most leverage that a venue allows: half of that tier's initial margin.
    pub fn maintenance_margin_at(max_leverage: Decimal) -> Percent {
        Percent::clamped(dec!(50).checked_div(max_leverage).unwrap_or(Decimal::ONE_HUNDRED))
    }

    pub fn of(self, amount: Decimal) -> Decimal {
        amount * self.0 / Decimal::ONE_HUNDRED
    }
}

impl Money {
    pub const ZERO: Money = Money(Decimal::ZERO);

    pub fn percent(self, percent: Percent) -> Money {
        Money(percent.of(self.0))
    }

    pub fn times(self, factor: Decimal) -> Money {
        Money::clamped(self.0.saturating_mul(factor))
    }

    /// This amount as a multiple of `unit`, to four places. `None` if `unit` is zero.
    pub fn per(self, unit: Money) -> Option<Decimal> {
        let ratio = self.0.checked_div(unit.0)?;
        Some(ratio.round_dp_with_strategy(4, RoundingStrategy::MidpointNearestEven).normalize())
    }

    /// A charge as it is booked: eight places, rounded against the account.
    pub fn as_charge(self) -> Money {
        Money(self.0.round_dp_with_strategy(8, RoundingStrategy::ToPositiveInfinity).normalize())
    }

    /// A gain or loss as it is booked: eight places, rounded against the account.
    pub fn as_gain(self) -> Money {
        Money(self.0.round_dp_with_strategy(8, RoundingStrategy::ToNegativeInfinity).normalize())
    }

    /// For messages and tables.
    pub fn to_cents(self) -> Money {
        let mut cents = self.0.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero).normalize();
        cents.rescale(2);
        Money(cents)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_to_the_tick() {
        for (tick, price, tie, expected) in [
            ("0.01", "1893.46548", Toward::Down, "1893.47"),
            ("0.01", "1990.005", Toward::Down, "1990.00"),
            ("0.01", "1990.005", Toward::Up, "1990.01"),
            ("0.25", "100.374", Toward::Up, "100.25"),
            ("5", "12.5", Toward::Down, "10"),
            ("0.10", "7", Toward::Down, "7.0"),
            ("0.01", "0.001", Toward::Down, "0.01"),
            ("1e-12", "1e12", Toward::Up, "1000000000000.000000000000"),
        ] {
            let rounded = tick.parse::<Tick>().unwrap().nearest(price.parse().unwrap(), tie);
            assert_eq!(rounded.to_string(), expected);
        }
    }

    #[test]
    fn a_quantity_rounds_down_to_the_lot() {
        assert_eq!(Qty(dec!(1.999)).rounded_down_to(Qty(dec!(0.01))), Qty(dec!(1.99)));
        assert_eq!(Qty(dec!(0.009)).rounded_down_to(Qty(dec!(0.01))), Qty::ZERO);
    }

    #[test]
    fn a_ratio_under_the_floor_never_prints_as_the_floor() {
        assert_eq!(Ratio(dec!(1.49999)).for_display().to_string(), "1.4999");
    }
}
