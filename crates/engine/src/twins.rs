//! Two names for one account at a venue. Each would send its own order for every setup, under limits of its own.

use lastword_gate::ids::AccountId;
use lastword_store::{Account, Connection, Store, VenueLink};

use crate::accounts::AccountError;

/// What to do about a second name.
pub(crate) fn fix(one: &AccountId, other: &AccountId) -> String {
    format!("Keep one of {one} and {other}: remove the other, or if it has traded, `lastword halt --account` it.")
}

/// Refuses a key that another name already trades with. It asks no venue, so it cannot see two keys of one account.
pub async fn refuse_known_key(
    store: &Store,
    name: &AccountId,
    link: &VenueLink,
    read_env: impl Fn(&str) -> Option<String>,
) -> Result<(), AccountError> {
    let key_of = |link: &VenueLink| read_env(&link.key_env).map(|key| key.trim().to_owned());
    let key = key_of(link).filter(|key| !key.is_empty());
    let has_the_key = |other: &VenueLink| {
        let is_same_place =
            other.venue == link.venue && other.is_live == link.is_live && other.base_url == link.base_url;
        let is_same_key = other.key_env == link.key_env || (key.is_some() && key_of(other) == key);
        is_same_place && is_same_key
    };
    let is_twin = |other: &Account| {
        other.id != *name
            && !other.has_own_halt
            && matches!(&other.settings.connection, Connection::Venue(other) if has_the_key(other))
    };
    match store.accounts().await?.into_iter().find(is_twin) {
        Some(twin) => Err(AccountError::Invalid(format!(
            "account {} already trades with this key, and a second name would double its orders",
            twin.id
        ))),
        None => Ok(()),
    }
}
