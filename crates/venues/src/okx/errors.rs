//! What OKX's codes mean for a request, by its published list.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use serde_json::Value;

use crate::{
    Pause,
    http::{Fields, Reply},
};

pub(super) const CLOCK_IS_OFF: [u32; 3] = [50102, 50112, 50036];
pub(super) const ORDER_NOT_FOUND: u32 = 51603;
pub(super) const INSTRUMENT_NOT_FOUND: u32 = 51001;
const LIMIT_WINDOW: Duration = Duration::from_secs(2);

#[derive(PartialEq, Eq)]
pub(super) enum Meaning {
    Done,
    /// Nothing happened, and the same request may work in a moment.
    TooFast,
    Refused,
    Unknown,
}

/// A code that is not known to be a refusal leaves the outcome unknown.
pub(super) fn meaning(code: u32) -> Meaning {
    match code {
        0 => Meaning::Done,
        50011 | 50040 | 50061 => Meaning::TooFast,
        // Unavailable, busy or at fault, and time-outs.
        50001 | 50004 | 50013 | 50026 | 51054 | 51149 | 51412 => Meaning::Unknown,
        // A duplicate means that the first one arrived.
        50042 | 50071 | 51016 | 51065 | 51068 => Meaning::Unknown,
        // The request, the account and the key.
        50000..=50077 | 50100..=50199 => Meaning::Refused,
        // The order, and the account's settings.
        51000..=51999 | 54000..=54999 | 59000..=59999 => Meaning::Refused,
        _ => Meaning::Unknown,
    }
}

/// A write's own code is inside `data`, and the outer one then says only that something failed.
pub(super) fn verdict(body: &Value) -> Option<(u32, &str)> {
    let failed = body["data"].as_array().into_iter().flatten().find(|item| !matches!(item.text("sCode"), "" | "0"));
    let (code, message) =
        failed.map_or((body.text("code"), body.text("msg")), |item| (item.text("sCode"), item.text("sMsg")));
    Some((code.split('_').next()?.parse().ok()?, message))
}

pub(super) fn pause_asked(reply: &Reply, _: Timestamp) -> Option<Pause> {
    let is_too_fast = verdict(&reply.body).is_some_and(|(code, _)| meaning(code) == Meaning::TooFast);
    (is_too_fast || reply.status == StatusCode::TOO_MANY_REQUESTS)
        .then(|| Pause { cause: "okx answered that there were too many requests".into(), remaining: LIMIT_WINDOW })
}
