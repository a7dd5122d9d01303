use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

lastword_gate::named_by_serde!(Timeframe);

/// The length of a candle. Ordered from short to long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Timeframe {
    #[serde(rename = "1m")]
    M1,
    #[serde(rename = "3m")]
    M3,
    #[serde(rename = "5m")]
    M5,
    #[serde(rename = "15m")]
    M15,
    #[serde(rename = "30m")]
    M30,
    #[serde(rename = "1h")]
    H1,
    #[serde(rename = "2h")]
    H2,
    #[serde(rename = "4h")]
    H4,
    #[serde(rename = "1d")]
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
