//! The account, the market's clock, and whether both are fit to trade.

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::options::SPREADS_LEVEL;
use serde_json::Value;

use super::Alpaca;
use crate::{Broker, Check, Checkup, VenueError, http::Fields};

const SAMPLE_SYMBOL: &str = "SPY";

impl Alpaca {
    pub(super) async fn account(&self) -> Result<Value, VenueError> {
        self.get("/v2/account", &[]).await
    }

    /// The venue's time, and whether the market is open.
    pub(super) async fn clock(&self) -> Result<(Timestamp, bool), VenueError> {
        let clock = self.get("/v2/clock", &[]).await?;
        Ok((clock.required("timestamp")?, clock.required("is_open")?))
    }
}

pub(super) fn standing(account: &Value) -> Check {
    match ["trading_blocked", "account_blocked", "trade_suspended_by_user"]
        .into_iter()
        .find(|flag| account[flag] == true)
    {
        Some(flag) => {
            Check::fault("permissions", format!("the account has {flag} set"), "Clear it in Alpaca's dashboard.")
        }
        None if account.text("status") != "ACTIVE" => {
            Check::fault("permissions", "the account is not active", "See Alpaca's dashboard.")
        }
        None => Check::ok("permissions", "the account is active"),
    }
}

#[async_trait]
impl Checkup for Alpaca {
    async fn checks(&self) -> Vec<Check> {
        let account = match self.account().await {
            Ok(account) => account,
            Err(error) => return vec![Check::unreadable("key", &error)],
        };
        let clock = self.clock().await.map(|(time, _)| Check::clock(time.duration_since(self.transport.now())));
        let level = match account.maybe::<u8>("options_trading_level").ok().flatten() {
            Some(level) if level >= SPREADS_LEVEL => Check::ok("options level", format!("level {level}")),
            level => {
                let cause = format!(
                    "the options level is {}, and condors need {SPREADS_LEVEL}",
                    level.map_or("unknown".into(), |level| level.to_string())
                );
                Check::fault("options level", cause, "Apply for level 3 in Alpaca's dashboard.")
            }
        };
        let feed = self.options_feed();
        let options = self
            .get(&format!("/v1beta1/options/snapshots/{SAMPLE_SYMBOL}"), &[("feed", &feed.to_string()), ("limit", "1")])
            .await;
        let options = match options {
            Ok(_) if self.transport.access.is_live => Check::ok("data feed", "OPRA option quotes are available"),
            Ok(_) => {
                Check::note("data feed", "paper orders are priced from the indicative feed, whose quotes are altered")
            }
            Err(error @ VenueError::Refused(_)) => Check::fault(
                "data feed",
                error,
                "Subscribe to OPRA: live orders are never priced from the indicative feed.",
            ),
            Err(error) => Check::unreadable("data feed", &error),
        };
        let stocks = Check::data_feed(self.stock_quote(SAMPLE_SYMBOL).await.map(|quote| quote.price), SAMPLE_SYMBOL);
        vec![
            clock.unwrap_or_else(|error| Check::unreadable("clock", &error)),
            Check::key(self.balance().await),
            standing(&account),
            level,
            options,
            stocks,
        ]
    }
}
