//! What Bybit's codes mean for a request, by its published list.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;

use crate::{
    Pause,
    http::{Reply, no_result},
};

pub(super) const CLOCK_IS_OFF: i64 = 10002;
const OVER_ACCOUNT_LIMIT: i64 = 10006;
const OVERLOADED: i64 = 429;
const ADDRESS_BAN: Duration = Duration::from_secs(600);

pub(super) enum Meaning {
    Done,
    /// Nothing happened, and the same request may work in a moment.
    TooFast,
    Refused,
    Unknown,
}

/// A code that is not known to be a refusal leaves the outcome unknown.
pub(super) fn meaning(code: i64) -> Meaning {
    match code {
        // The others are leverage or a stop that already has the value asked for.
        0 | 110043 | 34040 => Meaning::Done,
        OVER_ACCOUNT_LIMIT => Meaning::TooFast,
        // A duplicate id means that the first one arrived, and the other is still being processed.
        110072 | 110079 => Meaning::Unknown,
        // The request, the key or the address.
        10001..=10005 | 10007..=10010 | 10017 | 10032 | 33004 => Meaning::Refused,
        // The account is restricted, or of the wrong kind.
        10024 | 10027..=10029 | 30133..=30136 | 100028 | 3100197 | 3200320 | 3200403 => Meaning::Refused,
        // The order.
        30208 | 30209 | 30228 | 110000..=110999 | 170346 | 170360 | 3400139 => Meaning::Refused,
        _ => Meaning::Unknown,
    }
}

pub(super) fn pause_asked(reply: &Reply, now: Timestamp) -> Option<Pause> {
    match reply.body["retCode"].as_i64() {
        None if reply.status == StatusCode::FORBIDDEN => {
            Some(Pause { cause: format!("bybit answered {}", no_result(reply.status)), remaining: ADDRESS_BAN })
        }
        Some(code @ (OVER_ACCOUNT_LIMIT | OVERLOADED)) => {
            let reset = reply.number_in_header("x-bapi-limit-reset-timestamp");
            let wait = reset.map_or(1_000, |reset| reset.saturating_sub(now.as_millisecond()));
            let remaining = Duration::from_millis(wait.clamp(0, 5_000).unsigned_abs());
            Some(Pause { cause: format!("bybit answered {code}, which means too many requests"), remaining })
        }
        _ => None,
    }
}
