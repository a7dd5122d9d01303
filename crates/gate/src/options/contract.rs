//! One listed option, and its OCC symbol.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, LazyLock},
};

use jiff::{
    Timestamp,
    civil::{Date, time},
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

use super::PerShare;
use crate::wrapper::clipped;

crate::named_by_serde!(Right);

/// Index options whose root is not the index's ticker.
const INDEX_ROOTS: [(&str, &str); 4] = [("SPXW", "SPX"), ("RUTW", "RUT"), ("NDXP", "NDX"), ("VIXW", "VIX")];
const MORNING_SETTLED: [&str; 6] = ["SPX", "RUT", "NDX", "DJX", "VIX", "VIXW"];
const CASH_SETTLED: [&str; 10] = ["SPX", "XSP", "OEX", "XEO", "RUT", "MRUT", "NDX", "XND", "DJX", "VIX"];
/// The date, the right and the strike.
const OCC_TAIL: usize = 15;
const UNITS_PER_THOUSANDTH: i64 = 10;

#[expect(clippy::expect_used, reason = "the time zone database is compiled in, and a test reads this zone")]
pub fn new_york() -> &'static TimeZone {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| TimeZone::get("America/New_York").expect("a bundled time zone"));
    &ZONE
}

pub fn new_york_date(time: Timestamp) -> Date {
    new_york().to_datetime(time).date()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Put,
    Call,
}

impl Right {
    pub const BOTH: [Right; 2] = [Right::Put, Right::Call];

    pub fn pick<T>(self, put: T, call: T) -> T {
        if self == Right::Put { put } else { call }
    }

    pub fn opposite(self) -> Right {
        self.pick(Right::Call, Right::Put)
    }

    /// How far `strike` is beyond `reference`, going out of the money.
    pub fn beyond(self, strike: PerShare, reference: PerShare) -> PerShare {
        self.pick(reference - strike, strike - reference)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Display)]
#[serde(try_from = "String")]
pub struct Root(Arc<str>);

impl Root {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn underlying(&self) -> &str {
        INDEX_ROOTS.iter().find(|(root, _)| *root == self.as_str()).map_or(self.as_str(), |(_, index)| index)
    }

    /// The root of the weekly options on the same underlying, which for some indexes is another.
    pub fn of_weeklies(self) -> Root {
        INDEX_ROOTS.iter().find(|(_, index)| *index == self.as_str()).map_or(self, |(root, _)| Root((*root).into()))
    }

    /// A digit marks a contract that a corporate action changed, so that it no longer delivers 100 shares.
    pub fn is_adjusted(&self) -> bool {
        self.0.ends_with(|c: char| c.is_ascii_digit())
    }

    /// Anything that is not a known index is taken to deliver shares, which is the cautious guess.
    pub fn delivers_shares(&self) -> bool {
        !CASH_SETTLED.contains(&self.underlying())
    }

    pub fn settles_in_the_morning(&self) -> bool {
        MORNING_SETTLED.contains(&self.as_str())
    }

    pub fn settles_at(&self, expiry: Date) -> Timestamp {
        let clock = if self.settles_in_the_morning() { time(9, 30, 0, 0) } else { time(16, 0, 0, 0) };
        new_york().to_timestamp(expiry.to_datetime(clock)).unwrap_or(Timestamp::MAX)
    }
}

impl FromStr for Root {
    type Err = String;

    fn from_str(text: &str) -> Result<Root, String> {
        let is_valid = (1..=6).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_valid {
            Ok(Root(text.to_ascii_uppercase().into()))
        } else {
            Err(format!("`{}` is not an option root", clipped(text, 20)))
        }
    }
}

impl TryFrom<String> for Root {
    type Error = String;

    fn try_from(text: String) -> Result<Root, String> {
        text.parse()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Contract {
    pub root: Root,
    pub expiry: Date,
    pub right: Right,
    pub strike: PerShare,
}

/// The OCC symbol, with no padding.
impl fmt::Display for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let date = self.expiry;
        let thousandths = self.strike.units() / UNITS_PER_THOUSANDTH;
        let year = date.year() % 100;
        let right = self.right.pick('P', 'C');
        write!(f, "{}{year:02}{:02}{:02}{right}{thousandths:08}", self.root, date.month(), date.day())
    }
}

impl FromStr for Contract {
    type Err = String;

    /// Read from the right, because only the root varies in length.
    fn from_str(text: &str) -> Result<Contract, String> {
        let read = || {
            let (root, tail) = text.split_at_checked(text.len().checked_sub(OCC_TAIL)?)?;
            let digits =
                |from, to| tail.get(from..to).filter(|part: &&str| part.bytes().all(|byte| byte.is_ascii_digit()));
            let expiry = Date::new(
                2000 + digits(0, 2)?.parse::<i16>().ok()?,
                digits(2, 4)?.parse().ok()?,
                digits(4, 6)?.parse().ok()?,
            );
            let right = match tail.get(6..7)? {
                "P" | "p" => Right::Put,
                "C" | "c" => Right::Call,
                _ => return None,
            };
            let thousandths = digits(7, OCC_TAIL)?.parse::<i64>().ok().filter(|strike| *strike > 0)?;
            let strike = PerShare::from_units(thousandths * UNITS_PER_THOUSANDTH);
            Some(Contract { root: root.trim().parse().ok()?, expiry: expiry.ok()?, right, strike })
        };
        read().ok_or_else(|| format!("`{}` is not an OCC symbol such as SPY261130P00721000", clipped(text, 30)))
    }
}

impl TryFrom<String> for Contract {
    type Error = String;

    fn try_from(text: String) -> Result<Contract, String> {
        text.parse()
    }
}

impl From<Contract> for String {
    fn from(contract: Contract) -> String {
        contract.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_occ_symbols() {
        let contract: Contract = "AAPL  140808C00092860".parse().unwrap();
        assert_eq!((contract.strike.to_string(), contract.expiry.to_string()), ("92.86".into(), "2014-08-08".into()));
        assert_eq!(contract.to_string(), "AAPL140808C00092860");
        assert!("GME1261016C00003000".parse::<Contract>().unwrap().root.is_adjusted());
        for text in [
            "",
            "SPY",
            "261130P00721000",
            "SPY261330P00721000",
            "SPY261130X00721000",
            "SPY261130P-0721000",
            "SPY26113é00721000",
        ] {
            assert!(text.parse::<Contract>().is_err(), "{text}");
        }
    }

    #[test]
    fn monthly_index_options_settle_in_the_morning() {
        let settles = |root: &str| root.parse::<Root>().unwrap().settles_at("2023-10-20".parse().unwrap()).to_string();
        assert_eq!([settles("SPX"), settles("SPXW")], ["2023-10-20T13:30:00Z", "2023-10-20T20:00:00Z"]);
    }
}
