//! The balance, and whether the account is fit to trade.

use async_trait::async_trait;
use lastword_gate::account::Balance;

use super::Okx;
use crate::{Check, Checkup, VenueError, http::Fields};

const SAMPLE_INSTRUMENT: &str = "BTC-USDT-SWAP";

impl Okx {
    pub(super) async fn wallet(&self) -> Result<Balance, VenueError> {
        let account = self.get_one("/api/v5/account/balance", &[("ccy", "USDT")]).await?;
        let usdt = account.list("details")?.iter().find(|row| row.text("ccy") == "USDT");
        let usdt = usdt.ok_or_else(|| VenueError::Refused("the trading account holds no USDT".into()))?;
        Ok(Balance {
            equity: usdt.required("eq")?,
            available: usdt.maybe("availEq")?.map_or_else(|| usdt.required("availBal"), Ok)?,
        })
    }

    /// The key's permissions, and the account's modes.
    pub(super) async fn configuration(&self) -> Result<[Check; 2], VenueError> {
        let config = self.get_one("/api/v5/account/config", &[]).await?;
        let granted = config.required::<String>("perm")?;
        let has = |name| granted.split(',').any(|permission| permission.trim() == name);
        let mode = match (config.text("acctLv"), config.text("posMode")) {
            ("2" | "3", "net_mode") => Check::ok("position mode", "the account is in net mode"),
            ("2" | "3", _) => Check::fault(
                "position mode",
                "the account is in hedge (long/short) mode",
                "Switch it to one-way (net) mode at OKX.",
            ),
            _ => Check::fault(
                "position mode",
                "the account's mode does not suit swaps",
                "Switch it to futures or multi-currency margin mode at OKX.",
            ),
        };
        Ok([Check::permissions(has("trade"), has("withdraw"), self.transport.access.is_live), mode])
    }
}

#[async_trait]
impl Checkup for Okx {
    async fn checks(&self) -> Vec<Check> {
        let clock = match self.sync_clock().await {
            Ok(offset) => Check::clock(offset),
            Err(error) => return vec![Check::unreadable("connection", &error)],
        };
        let [permissions, mode] = match self.configuration().await {
            Ok(checks) => checks,
            Err(error) => return vec![clock, Check::unreadable("key", &error)],
        };
        let key = Check::key(self.wallet().await);
        let price = self.quote(SAMPLE_INSTRUMENT).await.map(|quote| quote.price);
        vec![clock, key, permissions, mode, Check::data_feed(price, SAMPLE_INSTRUMENT)]
    }
}
