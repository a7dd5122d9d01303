//! From a stored account to its broker, and the paper accounts that need no set-up.

use std::{path::Path, sync::Arc};

use jiff::Timestamp;
use lastword_gate::{account::Limits, ids::AccountId, options::new_york_date};
use lastword_options::Chain;
use lastword_store::{Account, Connection, Store, StoreError};
use lastword_venues::{
    OptionsBroker,
    files::{ChainOptions, DateOrder, FileError, read_chain},
    paper::{PaperOptions, QuoteSource},
};

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Name(#[from] lastword_gate::ids::InvalidName),
    #[error("account {0} does not trade a saved chain; leave out --chain, or choose another name")]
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
        if matches!(account.settings.connection, Connection::ChainFile { .. }) {
            // A later chain moves the clock on. It never goes back, which would revive expired proposals.
            (account.settings.connection, account.clock_offset) =
                (connection, account.clock_offset.max(fresh.clock_offset));
        }
    });
    Some(account.await?)
        .filter(|account| account.settings.connection == fresh.settings.connection)
        .ok_or(AccountError::NotAChainAccount(id))
}

pub fn options_broker(account: &Account) -> Result<Arc<dyn OptionsBroker>, AccountError> {
    let quotes = match account.settings.connection.clone() {
        Connection::Paper => QuoteSource::Simulated,
        Connection::ChainFile { path, ticker, spot, as_of, day_first } => {
            let date_order = day_first.map(|day_first| if day_first { DateOrder::Dmy } else { DateOrder::Mdy });
            let options = ChainOptions { ticker: Some(ticker), spot: Some(spot), as_of: Some(as_of), date_order };
            QuoteSource::Fixed(read_chain(&path, &options)?.into())
        }
    };
    Ok(Arc::new(PaperOptions::new(quotes)))
}
