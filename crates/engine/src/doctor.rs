//! Read-only checks of the accounts, the markets and the models.

mod accounts;
mod models;

use lastword_gate::{ids::MarketId, units::Price};
use lastword_store::StoreError;
use lastword_venues::Check;
use serde::Serialize;

use crate::{connect::ConnectError, service::Service, venue_call::in_time};

pub use self::{accounts::accounts, models::agents};

/// The checks of one account, market or role.
#[derive(Debug, Serialize)]
pub struct Findings {
    pub subject: String,
    pub checks: Vec<Check>,
}

/// Asks each market of the settings for its price.
pub async fn markets(service: &Service) -> Result<Vec<Findings>, StoreError> {
    service.refresh_roster().await?;
    let mut findings = Vec::new();
    for market in &service.settings.markets {
        let check = match last_price(service, market).await {
            Ok(price) => Check::ok("data feed", format!("its last price is {price}")),
            Err(error) => {
                Check::fault("data feed", error, "Check the symbol, the network, and any `data_urls` in the settings.")
            }
        };
        findings.push(Findings { subject: format!("market {market}"), checks: vec![check] });
    }
    Ok(findings)
}

/// Reads a market as its worker would: first its tick, and then its price.
async fn last_price(service: &Service, market: &MarketId) -> Result<Price, ConnectError> {
    let source = service.market_data(market.venue)?;
    in_time(source.tick(&market.symbol)).await?;
    Ok(in_time(source.price(&market.symbol)).await?.price)
}
