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
    /// What a halt of yours has yet to cancel, or a flatten to close. It is tried until it is done.
    still_open: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Flattened {
    /// What was still open after a few seconds. It is tried until it is closed, or the account is resumed.
    still_open: Vec<String>,
    /// Those of them that a try has already failed to close, each with the cause.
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
    let accounts = [call.account().await?];
    call.app.service.order_flatten(&accounts, &call.actor()).await?;
    let left = call.app.service.pursue_briefly(&accounts).await?;
    Ok(Flattened {
        still_open: left.iter().map(|open| open.what.clone()).collect(),
        refused: left.iter().filter(|open| open.has_failed).map(|open| open.what.clone()).collect(),
    })
}

pub async fn halts(call: Call, _: Nothing) -> Result<Halts, Problem> {
    let service = &call.app.service;
    let mut halts =
        Halts { service: service.store.service_halt().await?, accounts: BTreeMap::new(), still_open: Vec::new() };
    for account in call.accounts(None).await? {
        if let Some(reason) = account.halt.clone() {
            halts.accounts.insert(account.id.to_string(), reason);
            let still_open = service.account_status(account).await?.still_open();
            halts.still_open.extend(still_open.iter().map(ToString::to_string));
        }
    }
    Ok(halts)
}

pub async fn halt(call: Call, halt: Halt) -> Result<Halts, Problem> {
    let reason = halt.reason(&call)?;
    let accounts = call.accounts(call.id.as_deref()).await?;
    for account in &accounts {
        call.app.service.halt(Some(account), &reason, &call.actor()).await?;
    }
    call.app.service.pursue_briefly(&accounts).await?;
    halts(call, Nothing {}).await
}

pub async fn resume(call: Call, nothing: Nothing) -> Result<Halts, Problem> {
    call.app.service.resume(&call.accounts(call.id.as_deref()).await?, &call.actor()).await?;
    halts(call, nothing).await
}

pub async fn halt_service(call: Call, halt: Halt) -> Result<Halts, Problem> {
    call.app.service.halt(None, &halt.reason(&call)?, &call.actor()).await?;
    call.app.service.pursue_briefly(&call.accounts(None).await?).await?;
    halts(call, Nothing {}).await
}

pub async fn resume_service(call: Call, nothing: Nothing) -> Result<Halts, Problem> {
    call.app.service.store.set_halt(None, None, &call.actor()).await?;
    halts(call, nothing).await
}
