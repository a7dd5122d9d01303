//! Whether a position has its stop, as far as we have seen.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::units::Price;
use serde::{Deserialize, Serialize};

/// Longer than the slowest polling that the settings allow, with time for the read itself.
const A_READ_LASTS: SignedDuration = SignedDuration::from_secs(90);
/// Nodes' clocks differ a little. A read from further in the future means that a clock has been stepped.
const CLOCKS_DIFFER_BY: SignedDuration = SignedDuration::from_secs(5);

/// What the latest read of the venue said about a position's stop. Every door shows this one value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Protection {
    Confirmed { stop_loss: Price, at: Timestamp },
    Missing { at: Timestamp },
    Unknown { since: Timestamp, doubt: Doubt },
}

/// Why a position's protection is unknown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// It has not been read since it filled, or since we tried to change it.
    NotRead,
    ReadFailed(String),
    /// The venue shows no such position.
    NotShown,
    /// Nothing has read it lately.
    TooOld,
}

impl Protection {
    /// What may be said of it at `now`: an old read says nothing.
    pub fn as_of(&self, now: Timestamp) -> Protection {
        let age = now.duration_since(self.at());
        match self {
            Protection::Unknown { .. } => self.clone(),
            _ if (-CLOCKS_DIFFER_BY..=A_READ_LASTS).contains(&age) => self.clone(),
            _ => Protection::Unknown { since: self.at(), doubt: Doubt::TooOld },
        }
    }

    /// When it was read, or since when it has been unknown.
    pub fn at(&self) -> Timestamp {
        match self {
            Protection::Confirmed { at, .. } | Protection::Missing { at } => *at,
            Protection::Unknown { since, .. } => *since,
        }
    }

    pub fn confirmed_stop(&self) -> Option<Price> {
        if let Protection::Confirmed { stop_loss, .. } = self { Some(*stop_loss) } else { None }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Protection::Confirmed { .. } => "confirmed",
            Protection::Missing { .. } => "missing",
            Protection::Unknown { .. } => "unknown",
        }
    }

    /// Makes it unknown. If it already was, it keeps the time at which that began.
    pub(super) fn void(&mut self, doubt: Doubt, now: Timestamp) {
        let since = if let Protection::Unknown { since, .. } = self { now.min(*since) } else { now };
        *self = Protection::Unknown { since, doubt };
    }

    /// The same reading, as if it had been taken at another time.
    pub(super) fn dated(&self, at: Timestamp) -> Protection {
        match self {
            Protection::Confirmed { stop_loss, .. } => Protection::Confirmed { stop_loss: *stop_loss, at },
            Protection::Missing { .. } => Protection::Missing { at },
            Protection::Unknown { .. } => self.clone(),
        }
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Protection::Confirmed { stop_loss, at } => write!(f, "stop {stop_loss} confirmed at the venue at {at:.0}"),
            Protection::Missing { at } => write!(f, "NO STOP at the venue at {at:.0}"),
            Protection::Unknown { since, doubt } => write!(f, "stop UNKNOWN since {since:.0} ({doubt})"),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Doubt::NotRead => "it has not been read back yet",
            Doubt::ReadFailed(cause) => cause,
            Doubt::NotShown => "the venue does not show the position",
            Doubt::TooOld => "nothing has read it since",
        })
    }
}
