use std::collections::BTreeMap;

use lastword_engine::accounts;
use lastword_gate::proposal::Autonomy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::table::{Call, Nothing};
use crate::{
    http::Problem,
    views::{AccountList, AccountView, StatusView},
};

const MAX_REASON_CHARS: usize = 200;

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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Halt {
    /// Shown with each refusal.
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Halts {
    /// The reason, if every account is halted.
    service: Option<String>,
    /// Each of your halted accounts, with the reason.
    accounts: BTreeMap<String, String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Flattened {
    /// What could not be ordered closed. `/v1/positions` shows when the rest has been.
    refused: Vec<String>,
}

impl Halt {
    fn reason(&self, call: &Call) -> Result<String, Problem> {
        match self.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty()) {
            None => Ok(format!("by {}", call.caller.user.name)),
            Some(reason) if reason.chars().count() <= MAX_REASON_CHARS && !reason.contains(char::is_control) => {
                Ok(reason.into())
            }
            Some(_) => Err(Problem::invalid(format!("reason: one line of at most {MAX_REASON_CHARS} characters"))),
        }
    }
}

pub async fn status(call: Call, _: Nothing) -> Result<StatusView, Problem> {
    Ok(StatusView::of(&call.app.service.status(call.accounts(None).await?).await?))
}

pub async fn list(call: Call, _: Nothing) -> Result<AccountList, Problem> {
    Ok(AccountList::of(&call.accounts(None).await?))
}

pub async fn one(call: Call, _: Nothing) -> Result<AccountView, Problem> {
    Ok(AccountView::of(&call.account().await?))
}

pub async fn add(Call { app, caller, .. }: Call, NewAccount { name }: NewAccount) -> Result<AccountView, Problem> {
    Ok(AccountView::of(&accounts::add_paper(&app.service.store, &caller.user.name, &name, app.service.now()).await?))
}

pub async fn change(call: Call, Change { autonomy, limits }: Change) -> Result<AccountView, Problem> {
    let as_text = |value| match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let (limits, id) =
        (Vec::from_iter(limits.into_iter().map(|(key, value)| (key, as_text(value)))), call.account().await?.id);
    Ok(AccountView::of(&accounts::change(&call.app.service.store, &id, (autonomy, &limits), &call.actor()).await?))
}

pub async fn flatten(call: Call, _: Nothing) -> Result<Flattened, Problem> {
    Ok(Flattened { refused: call.app.service.flatten(&call.account().await?, &call.actor()).await? })
}

pub async fn halts(call: Call, _: Nothing) -> Result<Halts, Problem> {
    let halted =
        call.accounts(None).await?.into_iter().filter_map(|account| Some((account.id.to_string(), account.halt?)));
    Ok(Halts { service: call.app.service.store.service_halt().await?, accounts: halted.collect() })
}

pub async fn halt(call: Call, halt: Halt) -> Result<Halts, Problem> {
    let reason = halt.reason(&call)?;
    for account in call.accounts(call.id.as_deref()).await? {
        call.app.service.halt(Some(&account), &reason, &call.actor()).await?;
    }
    halts(call, Nothing {}).await
}

pub async fn resume(call: Call, nothing: Nothing) -> Result<Halts, Problem> {
    call.app.service.resume(&call.accounts(call.id.as_deref()).await?, &call.actor()).await?;
    halts(call, nothing).await
}

pub async fn halt_service(call: Call, halt: Halt) -> Result<Halts, Problem> {
    call.app.service.halt(None, &halt.reason(&call)?, &call.actor()).await?;
    halts(call, Nothing {}).await
}

pub async fn resume_service(call: Call, nothing: Nothing) -> Result<Halts, Problem> {
    call.app.service.store.set_halt(None, None, &call.actor()).await?;
    halts(call, nothing).await
}
