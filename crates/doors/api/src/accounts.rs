//! The caller's accounts, and how they stand.

use std::collections::BTreeMap;

use lastword_engine::commands::AccountChange;
use lastword_gate::proposal::Autonomy;
use lastword_http::Problem;
use lastword_views::json::{AccountList, AccountView, StatusView};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::call::{Call, Nothing};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAccount {
    /// The account is named `USER.NAME`.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    #[schemars(with = "Option<String>", extend("enum" = ["autonomous", "approval", null]))]
    autonomy: Option<Autonomy>,
    /// Only those named change. Null turns a standing exit rule off.
    #[serde(default)]
    limits: BTreeMap<String, Value>,
}

pub async fn status(call: Call, _: Nothing) -> Result<StatusView, Problem> {
    let status = call.service().status(call.accounts().await?).await?;
    Ok(StatusView::of(&status))
}

pub async fn list(call: Call, _: Nothing) -> Result<AccountList, Problem> {
    Ok(AccountList::of(&call.accounts().await?))
}

pub async fn one(call: Call, _: Nothing) -> Result<AccountView, Problem> {
    Ok(AccountView::of(&call.account(call.id()).await?))
}

pub async fn add(call: Call, NewAccount { name }: NewAccount) -> Result<AccountView, Problem> {
    let added = call.service().add_paper_account(&call.caller.user.name, &name).await?;
    Ok(AccountView::of(&added))
}

pub async fn change(call: Call, Change { autonomy, limits }: Change) -> Result<AccountView, Problem> {
    let account = call.account(call.id()).await?;
    let limits = limits.into_iter().map(|(name, value)| (name, as_typed(value))).collect();
    let changed =
        call.service().change_account(&account.id, &AccountChange { autonomy, limits }, &call.actor()).await?;
    Ok(AccountView::of(&changed))
}

/// A limit's value as it would be typed in a form.
fn as_typed(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
