//! Accounts, with their limits.

use lastword_engine::{
    limits::{cautions, limits_of},
    records::{Account, Connection},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::text;

#[derive(Serialize, JsonSchema)]
pub struct AccountView {
    pub name: String,
    pub owner: Option<String>,
    pub venue: String,
    /// Real money.
    pub live: bool,
    /// `autonomous` or `approval`.
    pub autonomy: String,
    /// The reason, if new entries are refused.
    pub halted: Option<String>,
    /// Where its prices come from. It names the variables that hold its keys, and never the keys.
    #[schemars(with = "Value")]
    pub connection: Connection,
    pub limits: Map<String, Value>,
    /// Limits that are valid, and probably not what was meant.
    pub cautions: Vec<String>,
}

impl AccountView {
    pub fn of(Account { id, owner, settings, halt, .. }: &Account) -> AccountView {
        AccountView {
            name: id.to_string(),
            owner: text(owner.as_ref()),
            venue: settings.connection.venue().to_string(),
            live: settings.connection.is_live(),
            autonomy: settings.autonomy.to_string(),
            halted: halt.clone(),
            connection: settings.connection.clone(),
            limits: limits_of(settings),
            cautions: cautions(settings).into_iter().map(|caution| caution.text).collect(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct AccountList {
    pub accounts: Vec<AccountView>,
}

impl AccountList {
    pub fn of(accounts: &[Account]) -> AccountList {
        AccountList { accounts: accounts.iter().map(AccountView::of).collect() }
    }
}
