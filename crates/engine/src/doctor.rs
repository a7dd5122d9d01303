//! Read-only checks of the accounts, the markets and the models.

mod models;

use lastword_store::{Account, Connection, Store, StoreError};
use lastword_venues::Check;
use serde::Serialize;

pub use self::models::agents;
use crate::{
    connect::{Adapter, ConnectError},
    service::Service,
    venue_call::in_time,
};

#[derive(Debug, Serialize)]
pub struct Findings {
    pub subject: String,
    pub checks: Vec<Check>,
}

pub async fn account(service: &Service, account: &Account) -> Result<Findings, StoreError> {
    let store = &service.store;
    let connection = &account.settings.connection;
    let mut checks = match connection {
        Connection::Venue(link) => match service.adapter(link) {
            Ok(adapter) => {
                [adapter.checkup.checks().await, foreign_positions(store, account, &adapter).await?].concat()
            }
            Err(error @ ConnectError::MissingVariable(_)) => {
                vec![Check::fault("key", error, "Export it where lastword runs.")]
            }
            Err(error) => vec![Check::fault("connection", error, "Add the account again.")],
        },
        Connection::Paper => {
            vec![Check::ok("key", "none is needed: it trades the watched markets, and simulated options")]
        }
        Connection::ChainFile { .. } => vec![match service.options_broker(account) {
            Ok(_) => Check::ok("data feed", "its saved chain can be read"),
            Err(error) => {
                Check::fault("data feed", error, "Put the file back, or pass its new place to `lastword mcp --chain`.")
            }
        }],
    };
    checks.extend(account.halt.as_ref().map(|reason| Check::note("halt", format!("new entries are halted: {reason}"))));
    Ok(Findings { subject: format!("account {} ({}, {})", account.id, connection.venue(), connection.money()), checks })
}

/// An account that cannot be read has its fault reported by the other checks.
async fn foreign_positions(store: &Store, account: &Account, adapter: &Adapter) -> Result<Vec<Check>, StoreError> {
    let (ours, holdings) = (store.live_orders(&account.id).await?, adapter.broker.holdings().await.unwrap_or_default());
    let foreign = holdings.iter().filter(|holding| holding.is_none_of(ours.iter().map(|live| &live.order.symbol)));
    Ok(foreign
        .map(|holding| {
            Check::note(
                "position",
                format!("{holding} is not ours; it is left alone, and blocks entries in that symbol"),
            )
        })
        .collect())
}

/// Asks each market of the settings for its price.
pub async fn markets(service: &Service) -> Result<Vec<Findings>, StoreError> {
    service.refresh_roster().await?;
    let mut findings = Vec::new();
    for market in &service.settings.markets {
        let price = async {
            let source = service.market_data(market.venue)?;
            in_time(source.tick(&market.symbol)).await?;
            Ok::<_, ConnectError>(in_time(source.price(&market.symbol)).await?.price)
        };
        let check = match price.await {
            Ok(price) => Check::ok("data feed", format!("its last price is {price}")),
            Err(error) => {
                Check::fault("data feed", error, "Check the symbol, the network, and any `data_urls` in the settings.")
            }
        };
        findings.push(Findings { subject: format!("market {market}"), checks: vec![check] });
    }
    Ok(findings)
}
