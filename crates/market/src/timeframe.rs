//! The lengths of candle that there are.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

lastword_gate::named_by_serde!(Timeframe);

/// The length of a candle. Ordered from short to long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Timeframe {
    #[serde(rename = "1m", alias = "1min", alias = "1Min")]
    M1,
    #[serde(rename = "3m", alias = "3min", alias = "3Min")]
    M3,
    #[serde(rename = "5m", alias = "5min", alias = "5Min")]
    M5,
    #[serde(rename = "15m", alias = "15min", alias = "15Min")]
    M15,
    #[serde(rename = "30m", alias = "30min", alias = "30Min")]
    M30,
    #[serde(rename = "1h", alias = "1H")]
    H1,
    #[serde(rename = "2h", alias = "2H")]
    H2,
    #[serde(rename = "4h", alias = "4H")]
    H4,
    #[serde(rename = "1d", alias = "1D")]
    D1,
}

impl Timeframe {
    pub const ALL: [Timeframe; 9] =
        [Self::M1, Self::M3, Self::M5, Self::M15, Self::M30, Self::H1, Self::H2, Self::H4, Self::D1];

    /// Built from the base timeframe.
    pub const HIGHER: [Timeframe; 3] = [Self::H1, Self::H4, Self::D1];

    pub const fn duration(self) -> SignedDuration {
        SignedDuration::from_mins(match self {
            Self::M1 => 1,
            Self::M3 => 3,
            Self::M5 => 5,
            Self::M15 => 15,
            Self::M30 => 30,
            Self::H1 => 60,
            Self::H2 => 120,
            Self::H4 => 240,
            Self::D1 => 1440,
        })
    }
}
