//! Making accounts, and changing their limits.

use std::path::Path;

use jiff::Timestamp;
use lastword_gate::{
    account::Limits,
    ids::AccountId,
    number::Within,
    options::{RiskProfile, new_york_date},
    proposal::Autonomy,
};
use lastword_options::Chain;
use lastword_store::{Account, AccountSettings, Connection, Store, StoreError, VenueLink};
use lastword_venues::files::DateOrder;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error(transparent)]
    Store(#[from] StoreError),

    #[error(transparent)]
    Name(#[from] lastword_gate::ids::InvalidName),
    #[error(
        "account {0} does not trade this ticker from a saved chain, or has already traded a later one; choose another --account"
    )]
    NotAChainAccount(AccountId),
}

/// The account that is used when none is named.
pub async fn default_paper(store: &Store) -> Result<Account, AccountError> {
    let account = Account::paper("paper".parse()?, Limits::default());
    store.add_account(&account).await?;
    Ok(store.account(&account.id).await?)
}

/// The paper account for a saved chain, named after its ticker and day unless `name` is given. Its clock starts at the
/// quote's time when it is first made, and runs on from there in every process.
pub async fn on_chain(
    store: &Store,
    name: Option<AccountId>,
    (path, chain): (&Path, &Chain),
    date_order: Option<DateOrder>,
    now: Timestamp,
) -> Result<Account, AccountError> {
    let Chain { ticker, spot, as_of, .. } = chain;
    let id = name.map_or_else(|| format!("paper-{ticker}-{}", new_york_date(*as_of)).to_lowercase().parse(), Ok)?;
    let day_first = date_order.map(|order| order == DateOrder::Dmy);
    let connection =
        Connection::ChainFile { path: path.to_owned(), ticker: ticker.clone(), spot: *spot, as_of: *as_of, day_first };
    let mut fresh =
        Account { clock_offset: as_of.duration_since(now), ..Account::paper(id.clone(), Limits::default()) };
    fresh.settings.connection = connection.clone();
    store.add_account(&fresh).await?;
    let account = store.change_account(&id, |account| {
        if let Connection::ChainFile { ticker: held, as_of: last, .. } = &account.settings.connection
            && held == ticker
            && new_york_date(*last) <= new_york_date(*as_of)
        {
            // A later chain moves the clock on. It never goes back, which would revive expired proposals.
            (account.settings.connection, account.clock_offset) =
                (connection, account.clock_offset.max(fresh.clock_offset));
        }
    });
    Some(account.await?)
        .filter(|account| account.settings.connection == fresh.settings.connection)
        .ok_or(AccountError::NotAChainAccount(id))
}

/// A paper account if there is no `link`. Real money needs its owner's approval until they say otherwise.
pub fn new(id: AccountId, link: Option<VenueLink>) -> Account {
    let mut account = Account::paper(id, Limits::default());
    if let Some(link) = link {
        account.settings.autonomy = if link.is_live { Autonomy::Approval } else { Autonomy::Autonomous };
        if link.venue.trades_stocks() {
            account.settings.limits.leverage = Within::of::<1>();
        }
        account.settings.connection = Connection::Venue(link);
    }
    account
}

/// Both desks' limits, by name.
pub fn limits_of(settings: &AccountSettings) -> Map<String, Value> {
    fields(&settings.limits).into_iter().chain(fields(&settings.risk_profile)).collect()
}

/// The limits after each `KEY=VALUE` in `changes`.
pub fn with_limits(settings: &AccountSettings, changes: &[String]) -> Result<(Limits, RiskProfile), String> {
    let (mut limits, mut profile) = (settings.limits, settings.risk_profile);
    for change in changes {
        let (key, value) = change.split_once('=').ok_or_else(|| format!("`{change}` is not KEY=VALUE"))?;
        let key = key.trim().replace('-', "_");
        if !(set(&mut limits, &key, value)? || set(&mut profile, &key, value)?) {
            let known: Vec<_> = limits_of(settings).into_iter().map(|(key, _)| key).collect();
            return Err(format!("`{key}` is not a limit; there are {}", known.join(", ")));
        }
    }
    Ok((limits, profile))
}

fn fields(record: &impl Serialize) -> Map<String, Value> {
    serde_json::to_value(record).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
}

/// False if `record` has no such field. The value is checked as a settings file's would be.
fn set<T: Serialize + DeserializeOwned>(record: &mut T, key: &str, text: &str) -> Result<bool, String> {
    let mut fields = fields(record);
    let Some(field) = fields.get_mut(key) else { return Ok(false) };
    *field = text.trim().parse::<i64>().map_or_else(|_| text.into(), Value::from);
    *record = serde_json::from_value(fields.into()).map_err(|error| format!("{key}: {error}"))?;
    Ok(true)
}
