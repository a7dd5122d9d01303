//! Making accounts, and changing their limits.

use jiff::Timestamp;
use lastword_gate::{
    account::Limits,
    ids::{AccountId, UserName},
    number::Within,
    proposal::Autonomy,
};
use lastword_store::{Account, Actor, Connection, Control, Store, StoreError, VenueLink};

use crate::limits::set_limit;

const MAX_OWN_ACCOUNTS: usize = 50;

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Name(#[from] lastword_gate::ids::InvalidName),
    #[error("{0}")]
    Invalid(String),
}

/// A change to an account. What it does not name stays as it is.
#[derive(Default)]
pub struct AccountChange {
    pub autonomy: Option<Autonomy>,
    /// Each limit's name, and its new value as it was typed.
    pub limits: Vec<(String, String)>,
}

/// The account that is used when none is named.
pub async fn default_paper(store: &Store) -> Result<Account, AccountError> {
    let account = Account::paper("paper".parse()?, Limits::default());
    store.add_account(&account).await?;
    Ok(store.account(&account.id).await?)
}

/// Adds a user's own paper account. Its name starts with theirs, so a clash tells them nothing about anyone else's.
pub async fn add_paper(store: &Store, owner: &UserName, name: &str, at: Timestamp) -> Result<Account, AccountError> {
    name.trim().parse::<AccountId>()?;
    let id = format!("{owner}.{}", name.trim()).parse()?;
    let account = Account { owner: Some(owner.clone()), ..new(id, None) };
    if store.accounts_of(owner).await?.len() >= MAX_OWN_ACCOUNTS {
        return Err(AccountError::Invalid(format!("a user can add at most {MAX_OWN_ACCOUNTS} accounts")));
    }
    add(store, &account, &Actor { user: Some(owner.clone()), at }).await
}

pub async fn add(store: &Store, account: &Account, by: &Actor) -> Result<Account, AccountError> {
    let mut tx = store.begin().await?;
    if !tx.add_account(account).await? {
        return Err(AccountError::Invalid(format!("there is already an account named {}", account.id)));
    }
    tx.control(by, Some(&account.id), Control::AccountAdded { settings: account.settings.clone().into() })?;
    tx.commit().await?;
    Ok(store.account(&account.id).await?)
}

pub async fn remove(store: &Store, id: &AccountId, by: &Actor) -> Result<(), StoreError> {
    let mut tx = store.begin().await?;
    tx.remove_account(id).await?;
    tx.control(by, Some(id), Control::AccountRemoved)?;
    tx.commit().await
}

/// A new account that is not stored yet, on paper if there is no `link`. Real money needs its owner's approval until
/// they say otherwise.
pub fn new(id: AccountId, link: Option<VenueLink>) -> Account {
    let mut account = Account::paper(id, Limits::default());
    if let Some(link) = link {
        account.settings.autonomy = if link.is_live { Autonomy::Approval } else { Autonomy::Autonomous };
        if !link.venue.capabilities().is_leveraged {
            account.settings.limits.leverage = Within::of::<1>();
        }
        account.settings.connection = Connection::Venue(link);
    }
    account
}

/// Changes an account's autonomy and limits, all or none, with an audit record.
pub async fn change(
    store: &Store,
    id: &AccountId,
    change: &AccountChange,
    by: &Actor,
) -> Result<Account, AccountError> {
    let mut locked = store.lock_account(id).await?;
    let mut settings = locked.account.settings.clone();
    settings.autonomy = change.autonomy.unwrap_or(settings.autonomy);
    for (key, value) in &change.limits {
        set_limit(&mut settings, key, value).map_err(|fault| AccountError::Invalid(fault.to_string()))?;
    }
    if settings.limits.counts_losses() && !locked.account.settings.limits.counts_losses() {
        locked.account.losses_counted_from = by.at;
    }
    if settings != locked.account.settings {
        locked.tx.control(by, Some(id), Control::SettingsChanged { settings: settings.clone().into() })?;
        locked.account.settings = settings;
    }
    Ok(locked.commit_account().await?)
}
