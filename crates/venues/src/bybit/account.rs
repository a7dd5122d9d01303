//! The balance, and whether the account is fit to trade.

use async_trait::async_trait;
use lastword_gate::{account::Balance, units::Money};
use serde_json::Value;

use super::{Bybit, market::LINEAR};
use crate::{
    Check, Checkup, Health, VenueError,
    http::{Fields, take_list, unreadable},
};

/// The position mode is set for each symbol. A check-up reads it from this one, and an entry from its own.
const SAMPLE_SYMBOL: &str = "BTCUSDT";

impl Bybit {
    pub(super) async fn wallet(&self) -> Result<Balance, VenueError> {
        let envelope = self.get("/v5/account/wallet-balance", &[("accountType", "UNIFIED"), ("coin", "USDT")]).await?;
        let account = envelope["result"].list("list")?.first().ok_or_else(|| unreadable("list"))?;
        if let Some(available) = account.maybe("totalAvailableBalance")? {
            return Ok(Balance { equity: account.required("totalEquity")?, available });
        }
        // Under isolated margin the totals are empty, and the wallet still includes what positions and orders hold.
        let coin = account.list("coin")?.iter().find(|coin| coin.text("coin") == "USDT");
        let coin = coin.ok_or_else(|| VenueError::Refused("the account holds no USDT".into()))?;
        let extras = coin.maybe::<Money>("locked")?.into_iter().chain(coin.maybe("bonus")?).sum();
        let held = coin.required::<Money>("totalPositionIM")? + coin.required("totalOrderIM")? + extras;
        Ok(Balance { equity: coin.required("equity")?, available: coin.required::<Money>("walletBalance")? - held })
    }

    pub(super) async fn permissions(&self) -> Result<Check, VenueError> {
        let key = self.get("/v5/user/query-api", &[]).await?["result"].take();
        let granted =
            key.get("permissions").filter(|granted| granted.is_object()).ok_or_else(|| unreadable("permissions"))?;
        let has =
            |group: &str, name: &str| granted[group].as_array().is_some_and(|names| names.contains(&Value::from(name)));
        let can_trade =
            key.required::<u8>("readOnly")? == 0 && has("ContractTrade", "Order") && has("ContractTrade", "Position");
        Ok(Check::permissions(can_trade, has("Wallet", "Withdraw"), self.transport.access.is_live))
    }

    /// The demo environment may refuse to show it.
    pub(super) async fn account_id(&self) -> Result<Option<String>, VenueError> {
        match self.get("/v5/user/query-api", &[]).await {
            Err(VenueError::Refused(_)) if !self.transport.access.is_live => Ok(None),
            envelope => envelope?["result"].required("userID").map(Some),
        }
    }

    /// One symbol's rows, flat ones included.
    pub(super) async fn position_rows(&self, symbol: &str) -> Result<Vec<Value>, VenueError> {
        let mut envelope = self.get("/v5/position/list", &[LINEAR, ("symbol", symbol)]).await?;
        take_list(&mut envelope["result"], "list")
    }

    pub(super) async fn margin_mode(&self) -> Result<Check, VenueError> {
        let envelope = self.get("/v5/account/info", &[]).await?;
        Ok(match envelope["result"].text("marginMode") {
            "REGULAR_MARGIN" => Check::ok("margin mode", "the account is on cross margin"),
            "ISOLATED_MARGIN" => Check::ok("margin mode", "the account is on isolated margin"),
            "PORTFOLIO_MARGIN" => Check::fault(
                "margin mode",
                "the account is on portfolio margin, where leverage cannot be set",
                "Switch it to cross or isolated margin at Bybit.",
            ),
            _ => return Err(unreadable("marginMode")),
        })
    }
}

pub(super) fn position_mode(symbol: &str, rows: &[Value]) -> Result<Check, VenueError> {
    let indexes = rows.iter().map(|row| row.required::<u8>("positionIdx")).collect::<Result<Vec<_>, _>>()?;
    Ok(if indexes.iter().any(|index| *index != 0) {
        Check::fault("position mode", format!("{symbol} is in hedge mode"), "Switch it to one-way mode at Bybit.")
    } else {
        Check::ok("position mode", format!("{symbol} is in one-way mode"))
    })
}

#[async_trait]
impl Checkup for Bybit {
    async fn checks(&self) -> Vec<Check> {
        let mut checks = match self.sync_clock().await {
            Ok(offset) => vec![Check::clock(offset), Check::key(self.wallet().await)],
            Err(error) => return vec![Check::unreadable("connection", &error)],
        };
        if checks[1].status == Health::Fault {
            return checks;
        }
        checks.push(match self.permissions().await {
            Ok(check) => check,
            Err(VenueError::Refused(_)) if !self.transport.access.is_live => {
                Check::note("permissions", "the demo environment does not show them")
            }
            Err(error) => Check::unreadable("permissions", &error),
        });
        let mode = self.position_rows(SAMPLE_SYMBOL).await.and_then(|rows| position_mode(SAMPLE_SYMBOL, &rows));
        checks.push(mode.unwrap_or_else(|error| Check::unreadable("position mode", &error)));
        checks.push(self.margin_mode().await.unwrap_or_else(|error| Check::unreadable("margin mode", &error)));
        let price = self.get("/v5/market/tickers", &[LINEAR, ("symbol", SAMPLE_SYMBOL)]).await;
        checks.push(Check::data_feed(
            price.and_then(|envelope| envelope["result"]["list"][0].required("lastPrice")),
            SAMPLE_SYMBOL,
        ));
        checks
    }
}
