//! Signals from outside: a trader's own alerts, scripts and files.
//!
//! [`RawSignal`] holds the fields as they were sent, and [`SignalRequest`] holds them checked. A market's scanner then
//! makes a [`Signal`](crate::signal::Signal) of that, with its price and its levels.

mod fields;
mod freeze;
mod request;

use lastword_gate::ids::SourceName;
use serde::{Deserialize, Serialize};

pub(crate) use self::request::bare_symbol;
pub use self::{
    fields::RawSignal,
    freeze::Arrival,
    request::{Direction, SignalRequest, names_symbol},
};

lastword_gate::named_by_serde!(SignalFault);

/// What only an outside signal's sender knows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutsideSignal {
    pub source: SourceName,
    /// The sender's own `id`.
    pub signal_id: Option<String>,
    /// The sender's own words. Nothing is ever decided by them.
    pub note: Option<String>,
}

/// Why a signal places nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {cause}")]
pub struct SignalRefusal {
    pub code: SignalFault,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum SignalFault {
    /// Its body or one of its fields cannot be read.
    Malformed,
    UnwatchedSymbol,
    Stale,
    FutureTime,
    PriceFarOff,
    /// Its stop or target is on the wrong side, too tight, or already crossed.
    UnsoundLevels,
    /// It left out its stop or target, and the market has no level to supply one.
    NoLevel,
    TooManySignals,
    RevokedHook,
    /// Its `id` is that of an earlier signal, which said something else.
    ReusedId,
    /// A later signal from its source came while it was still waiting.
    Superseded,
    /// The Entry Agent or the gate said no.
    Skipped,
    /// The account's own rules said no.
    Denied,
    /// The venue refused its order, or the service stopped before it had sent one.
    NotPlaced,
}

impl SignalFault {
    pub fn because(self, cause: impl Into<String>) -> SignalRefusal {
        SignalRefusal { code: self, cause: cause.into() }
    }
}
