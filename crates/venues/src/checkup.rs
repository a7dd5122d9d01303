//! Read-only checks of an account, each with its cause and its fix.

use async_trait::async_trait;
use jiff::SignedDuration;
use lastword_gate::{account::Balance, units::Price};
use serde::Serialize;

use crate::VenueError;

/// Requests are signed with the venue's time whatever ours is, but prices are judged fresh or stale by ours.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Note,
    Fault,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Check {
    pub check: &'static str,
    pub status: Health,
    pub detail: String,
    pub fix: Option<String>,
}

#[async_trait]
pub trait Checkup: Send + Sync {
    async fn checks(&self) -> Vec<Check>;
}

impl Check {
    pub fn ok(check: &'static str, detail: impl Into<String>) -> Check {
        Check { check, status: Health::Ok, detail: detail.into(), fix: None }
    }

    pub fn note(check: &'static str, detail: impl Into<String>) -> Check {
        Check { status: Health::Note, ..Check::ok(check, detail) }
    }

    pub fn fault(check: &'static str, cause: impl ToString, fix: impl Into<String>) -> Check {
        Check { check, status: Health::Fault, detail: cause.to_string(), fix: Some(fix.into()) }
    }

    pub(crate) fn unreadable(check: &'static str, error: &VenueError) -> Check {
        let fix = match error {
            VenueError::Refused(_) if check == "connection" => {
                "If your region has its own host, add the account with --base-url."
            }
            VenueError::Refused(cause) if cause.contains("holds no USDT") => "Move USDT into the trading account.",
            VenueError::Refused(_) => {
                "Check the key, its secret and its IP list, and that it is for this environment: demo and live keys differ."
            }
            VenueError::Unknown(_) => {
                "Try again in a minute. If it lasts, check the network and the account's base URL."
            }
        };
        Check::fault(check, error, fix)
    }

    pub(crate) fn key(balance: Result<Balance, VenueError>) -> Check {
        match balance {
            Ok(balance) => Check::ok("key", format!("accepted; equity is {}", balance.equity.to_cents())),
            Err(error) => Check::unreadable("key", &error),
        }
    }

    pub(crate) fn clock(ahead_of_ours: SignedDuration) -> Check {
        let detail = format!("the venue's clock is {:.1} s from ours", ahead_of_ours.as_secs_f64().abs());
        if ahead_of_ours.abs() > MAX_CLOCK_SKEW {
            Check::fault("clock", detail, "Turn on this machine's time synchronisation.")
        } else {
            Check::ok("clock", detail)
        }
    }

    pub(crate) fn data_feed(price: Result<Price, VenueError>, symbol: &str) -> Check {
        price.map_or_else(
            |error| Check::unreadable("data feed", &error),
            |price| Check::ok("data feed", format!("{symbol} is at {price}")),
        )
    }

    pub(crate) fn permissions(can_trade: bool, can_withdraw: bool, is_live: bool) -> Check {
        match (can_trade, can_withdraw) {
            (_, true) if is_live => Check::fault(
                "permissions",
                "this live key can withdraw, so it is refused",
                "Make a key that can only read and trade.",
            ),
            (false, _) => {
                Check::fault("permissions", "the key cannot trade", "Give it permission for orders and positions.")
            }
            (true, true) => Check::note("permissions", "the key can withdraw; a live key that can is refused"),
            (true, false) => Check::ok("permissions", "the key can trade, and cannot withdraw"),
        }
    }

    /// The same checks stand in front of every entry.
    pub(crate) fn require(self) -> Result<(), VenueError> {
        match self.status {
            Health::Fault => Err(VenueError::Refused(format!("{}. {}", self.detail, self.fix.unwrap_or_default()))),
            Health::Ok | Health::Note => Ok(()),
        }
    }
}
