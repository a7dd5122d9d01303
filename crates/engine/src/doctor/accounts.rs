//! Whether each account is fit to trade.

use futures::future::join_all;
use lastword_options::SavedChain;
use lastword_store::{Account, Connection, Store, StoreError};
use lastword_venues::Check;

use super::Findings;
use crate::{
    connect::{Adapter, ConnectError},
    service::Service,
    twins,
    venue_call::in_time,
};

/// An account, with what its venue knows it by.
struct Identified {
    account: Account,
    identities: Vec<String>,
}

/// Checks each of the `chosen` accounts, and whether another name trades the same account at its venue.
pub async fn accounts(service: &Service, chosen: &[Account]) -> Result<Vec<Findings>, StoreError> {
    let venue_of = |account: &Account| account.settings.connection.venue();
    let mut neighbours = service.store.accounts().await?;
    neighbours.retain(|other| chosen.iter().any(|account| venue_of(account) == venue_of(other)));
    let known = join_all(neighbours.into_iter().map(|account| identify(service, account))).await;

    let mut findings = Vec::new();
    for account in chosen {
        let mut found = check_account(service, account).await?;
        found.checks.extend(other_names(account, &known));
        findings.push(found);
    }
    Ok(findings)
}

/// Asks the venue what it knows an account by. One that cannot be read has its fault reported by the other checks.
async fn identify(service: &Service, account: Account) -> Identified {
    let identities = match &account.settings.connection {
        Connection::Venue(link) if let Ok(adapter) = service.adapter(link) => {
            in_time(adapter.broker.identities()).await
        }
        _ => Ok(Vec::new()),
    };
    Identified { account, identities: identities.unwrap_or_default() }
}

fn other_names(account: &Account, known: &[Identified]) -> Vec<Check> {
    let Some(own) = known.iter().find(|known| known.account.id == account.id) else { return Vec::new() };
    let is_twin = |other: &&Identified| {
        other.account.id != account.id && other.identities.iter().any(|identity| own.identities.contains(identity))
    };
    let check = |twin: &Identified| {
        let twin = &twin.account;
        let cause = format!("{} is the same account at the venue", twin.id);
        if account.has_own_halt || twin.has_own_halt {
            Check::note("name", format!("{cause}; a name that is halted enters nothing"))
        } else {
            Check::fault("name", format!("{cause}, and only one name can enter"), twins::fix(&account.id, &twin.id))
        }
    };
    known.iter().filter(is_twin).map(check).collect()
}

async fn check_account(service: &Service, account: &Account) -> Result<Findings, StoreError> {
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
        Connection::CandleFile(_) => vec![Check::ok("key", "none is needed: it trades at a candle file's last close")],
        Connection::ChainFile(files) => files.iter().map(check_chain_file).collect(),
    };
    checks.extend(account.halt.as_ref().map(|reason| Check::note("halt", format!("new entries are halted: {reason}"))));
    Ok(Findings { subject: format!("account {} ({}, {})", account.id, connection.venue(), connection.money()), checks })
}

fn check_chain_file(saved: &SavedChain) -> Check {
    let file = lastword_files::follow_chain(saved);
    // Unchanged, it may need the spot or the date that it was given.
    let is_as_saved = saved.fault.is_none() && file.stamp.is_some() && file.stamp == saved.stamp;
    match file.fault.filter(|_| !is_as_saved) {
        None => Check::ok("data feed", format!("its saved {} chain can be read", saved.ticker)),
        Some(fault) => {
            Check::fault("data feed", fault, "Save the file again, or pass its new place to `lastword mcp --chain`.")
        }
    }
}

/// A note for each position that is not ours. An account that cannot be read has its fault reported by the other
/// checks.
async fn foreign_positions(store: &Store, account: &Account, adapter: &Adapter) -> Result<Vec<Check>, StoreError> {
    let ours = store.live_orders(&account.id).await?;
    let holdings = adapter.broker.holdings().await.unwrap_or_default();
    let foreign = holdings.iter().filter(|holding| holding.is_none_of(ours.iter().map(|live| &live.order.symbol)));
    let note = |holding| {
        Check::note("position", format!("{holding} is not ours; it is left alone, and blocks entries in that symbol"))
    };
    Ok(foreign.map(note).collect())
}
