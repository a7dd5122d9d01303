//! Reading exact decimals, and whole numbers that must stay in a range.

use std::{cmp::Ordering, fmt};

use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, de};

/// More digits than a `Decimal` holds, so nothing legitimate is longer.
const MAX_NUMBER_CHARS: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("`{0}` is not a number")]
    NotANumber(String),
    #[error("{value} is out of range: {expected}")]
    OutOfRange { value: Decimal, expected: &'static str },
}

/// Reads plain or scientific notation.
pub fn parse_decimal(text: &str) -> Result<Decimal, NumberError> {
    let text = text.trim();
    // `Decimal` would read "1_0" as ten.
    let plausible = text.len() <= MAX_NUMBER_CHARS && !text.bytes().any(|byte| byte == b'_');
    let parsed = if plausible { text.parse().ok() } else { None };
    parsed.ok_or_else(|| NumberError::NotANumber(text.chars().take(MAX_NUMBER_CHARS).collect()))
}

/// `Decimal`'s own order. Comparing prices is most of level detection, so those that fit 64 bits take a short cut.
#[inline(always)]
pub(crate) fn compare(a: Decimal, b: Decimal) -> Ordering {
    const POWERS_OF_TEN: [u64; 16] = {
        let mut powers = [1; 16];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1] * 10;
            exponent += 1;
        }
        powers
    };
    let x = a.unpack();
    let y = b.unpack();
    if (x.negative | y.negative) || (x.hi | y.hi) != 0 || (x.scale | y.scale) >= 16 {
        return a.cmp(&b);
    }
    let scaled = |mid: u32, low: u32, places: u32| {
        u128::from(u64::from(mid) << 32 | u64::from(low)) * u128::from(POWERS_OF_TEN[places as usize % 16])
    };
    scaled(x.mid, x.lo, y.scale).cmp(&scaled(y.mid, y.lo, x.scale))
}

/// Reads a decimal written as a string or as a number.
pub fn decimal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Decimal, D::Error> {
    struct Visitor;
    impl de::Visitor<'_> for Visitor {
        type Value = Decimal;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a decimal number")
        }
        fn visit_str<E: de::Error>(self, text: &str) -> Result<Decimal, E> {
            parse_decimal(text).map_err(E::custom)
        }
        fn visit_i64<E: de::Error>(self, value: i64) -> Result<Decimal, E> {
            Ok(value.into())
        }
        fn visit_u64<E: de::Error>(self, value: u64) -> Result<Decimal, E> {
            Ok(value.into())
        }
        /// The shortest text that reads back as this float is what was written, up to 15 digits.
        fn visit_f64<E: de::Error>(self, value: f64) -> Result<Decimal, E> {
            self.visit_str(&format!("{value:e}"))
        }
    }
    deserializer.deserialize_any(Visitor)
}

/// A whole-number setting from `MIN` to `MAX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(try_from = "i64")]
pub struct Within<const MIN: u32, const MAX: u32>(u32);

impl<const MIN: u32, const MAX: u32> Within<MIN, MAX> {
    pub const fn of<const N: u32>() -> Self {
        const { assert!(MIN <= N && N <= MAX) };
        Self(N)
    }

    pub const fn get(self) -> u32 {
        self.0
    }

    pub const fn count(self) -> usize {
        self.0 as usize
    }
}

impl<const MIN: u32, const MAX: u32> TryFrom<i64> for Within<MIN, MAX> {
    type Error = String;

    fn try_from(value: i64) -> Result<Self, String> {
        let valid = u32::try_from(value).ok().filter(|n| (MIN..=MAX).contains(n));
        valid.map(Self).ok_or_else(|| format!("{value} is out of range: expected {MIN} to {MAX}"))
    }
}

#[cfg(test)]
mod tests {
    use rust_decimal::dec;

    use super::*;

    #[test]
    fn reads_numbers_and_nothing_else() {
        assert_eq!(parse_decimal(" 1.2e-5 "), Ok(dec!(0.000012)));
        for text in ["", "NaN", "inf", "1_0", "1e999999999", "1e-4294967295", "0x10", "1,5", &"9".repeat(40)] {
            assert!(parse_decimal(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_short_cut_orders_as_decimal_does() {
        let mantissas =
            [0, 1, -1, 10, 99, 100, i64::MAX.into(), i64::MIN.into(), (1 << 64) - 1, 1 << 64, (1 << 96) - 1];
        let values =
            || mantissas.into_iter().flat_map(|m| [0, 1, 2, 15, 16, 28].map(|s| Decimal::from_i128_with_scale(m, s)));
        for (a, b) in values().flat_map(|a| values().map(move |b| (a, b))) {
            assert_eq!(compare(a, b), a.cmp(&b), "{a} {b}");
        }
    }

    #[test]
    fn a_json_number_keeps_the_digits_that_were_written() {
        let read = |text| decimal(&mut serde_json::Deserializer::from_str(text)).unwrap();
        assert_eq!(read("1990.005"), dec!(1990.005));
        assert_eq!(read("0.00001036"), dec!(0.00001036));
        assert_eq!(read("2010.0").to_string(), "2010");
    }
}
