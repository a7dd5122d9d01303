//! The options desk's amounts. Each is a whole number of its smallest unit, so sums and comparisons are exact.
//! They are JSON numbers, which is safe because none has more than 15 digits.

use std::{fmt, str::FromStr};

use derive_more::{Add, AddAssign, Neg, Sub, Sum};
use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::number::{self, NumberError, Within};

/// How many of a spread or a condor.
pub type Contracts = Within<1, 10_000>;

macro_rules! fixed_point {
    ($(#[$meta:meta])* $name:ident, $places:literal, $limit:literal, $expected:literal) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Add, AddAssign, Sub, Neg, Sum)]
        pub struct $name(i64);

        impl $name {
            pub const ZERO: Self = Self(0);
            const ONE: i64 = 10_i64.pow($places);

            pub const fn from_units(units: i64) -> Self {
                Self(units)
            }

            pub const fn units(self) -> i64 {
                self.0
            }

            /// Digits past the smallest unit are a vendor's floating-point noise, and round to the nearest.
            pub fn new(value: Decimal) -> Result<Self, NumberError> {
                let mut rounded = value.round_dp_with_strategy($places, RoundingStrategy::MidpointNearestEven);
                rounded.rescale($places);
                let units = rounded.mantissa().to_i64().filter(|units| units.unsigned_abs() <= $limit * Self::ONE.unsigned_abs());
                units.map(Self).ok_or(NumberError::OutOfRange { value, expected: $expected })
            }

            /// For models and estimates, never for money.
            pub fn to_f64(self) -> f64 {
                self.0 as f64 / Self::ONE as f64
            }

            pub fn estimated(value: f64) -> Self {
                Self((value.clamp(-($limit as f64), $limit as f64) * Self::ONE as f64).round() as i64)
            }

            pub fn to_decimal(self) -> Decimal {
                Decimal::new(self.0, $places).normalize()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut value = self.to_decimal();
                if value.scale() == 1 {
                    value.rescale(2);
                }
                value.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = NumberError;

            fn from_str(text: &str) -> Result<Self, NumberError> {
                Self::new(number::parse_decimal(text)?)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if self.0 % Self::ONE == 0 { serializer.serialize_i64(self.0 / Self::ONE) } else { serializer.serialize_f64(self.to_f64()) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::new(number::decimal(deserializer)?).map_err(de::Error::custom)
            }
        }
    };
}

fixed_point!(
    /// A strike, quote, spot or width, in dollars a share.
    PerShare, 4, 1_000_000_u64, "a price is within a million"
);
fixed_point!(
    /// What an order receives a share. A debit is a negative credit.
    NetCredit, 4, 1_000_000_u64, "a price is within a million"
);
fixed_point!(Usd, 2, 1_000_000_000_000_u64, "an amount is within a trillion");

const CENT: i64 = 100;

impl PerShare {
    /// A contract is 100 shares, so a unit a share is a cent a contract.
    pub fn for_contracts(self, qty: u32) -> Usd {
        Usd(self.0 * i64::from(qty))
    }

    pub fn received(self) -> NetCredit {
        NetCredit(self.0)
    }

    pub fn paid(self) -> NetCredit {
        NetCredit(-self.0)
    }
}

impl NetCredit {
    pub const ONE_CENT: NetCredit = NetCredit(CENT);

    pub fn for_contracts(self, qty: u32) -> Usd {
        Usd(self.0 * i64::from(qty))
    }

    /// How far past a short strike the price can expire before the credit is used up.
    pub fn cushion(self) -> PerShare {
        PerShare(self.0)
    }

    /// Orders are priced in cents, and never for less than was agreed.
    pub fn up_to_cent(self) -> NetCredit {
        NetCredit(-(-self.0).div_euclid(CENT) * CENT)
    }
}

impl Usd {
    /// Rounded up to a cent. `None` if it is out of range.
    pub fn at_least(amount: Decimal) -> Option<Usd> {
        Usd::new(amount.round_dp_with_strategy(2, RoundingStrategy::ToPositiveInfinity)).ok()
    }

    pub fn times(self, count: u32) -> Usd {
        Usd(self.0.saturating_mul(count.into()))
    }

    /// `part` out of `whole` of this, rounded toward zero.
    pub fn share(self, part: u32, whole: u32) -> Usd {
        let share = (i128::from(self.0) * i128::from(part)).checked_div(whole.into());
        Usd(share.and_then(|share| share.try_into().ok()).unwrap_or_default())
    }

    pub fn per_share(self, qty: u32) -> NetCredit {
        NetCredit(self.share(1, qty).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact_as_json_numbers() {
        let amounts: Vec<NetCredit> =
            serde_json::from_str(r#"[1.42, "0.1", 450, 720.6500244140625, -0.0005]"#).unwrap();
        assert_eq!(serde_json::to_string(&amounts).unwrap(), "[1.42,0.1,450,720.65,-0.0005]");
        assert_eq!(amounts[0].for_contracts(3).to_string(), "426");
        assert!("1e7".parse::<PerShare>().is_err() && "7e28".parse::<Usd>().is_err());
    }

    #[test]
    fn rounding_to_a_cent_never_gives_up_credit() {
        for (credit, rounded) in [("1.421", "1.43"), ("1.42", "1.42"), ("-1.429", "-1.42")] {
            assert_eq!(credit.parse::<NetCredit>().unwrap().up_to_cent().to_string(), rounded);
        }
    }
}
