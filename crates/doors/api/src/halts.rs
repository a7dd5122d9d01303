//! Halting, resuming and flattening.

use std::collections::BTreeMap;

use lastword_http::Problem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::{Call, Nothing};

const MAX_REASON_CHARS: usize = 200;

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
        let reason = self.reason.as_deref().unwrap_or_default().trim();
        if reason.is_empty() {
            return Ok(format!("by {}", call.caller.user.name));
        }
        if reason.chars().count() > MAX_REASON_CHARS || reason.contains(char::is_control) {
            return Err(Problem::invalid(format!("reason: one line of at most {MAX_REASON_CHARS} characters")));
        }
        Ok(reason.into())
    }
}

pub async fn list(call: Call, _: Nothing) -> Result<Halts, Problem> {
    halts(&call).await
}

/// Halts the account in the path, or else all of the caller's.
pub async fn halt(call: Call, halt: Halt) -> Result<Halts, Problem> {
    let reason = halt.reason(&call)?;
    let accounts = call.chosen_accounts(call.id.as_deref()).await?;
    call.service().halt_accounts(&accounts, &reason, &call.actor()).await?;
    call.service().pursue_briefly(&accounts).await?;
    halts(&call).await
}

/// Resumes the account in the path, or else all of the caller's.
pub async fn resume(call: Call, _: Nothing) -> Result<Halts, Problem> {
    let accounts = call.chosen_accounts(call.id.as_deref()).await?;
    call.service().resume(&accounts, &call.actor()).await?;
    halts(&call).await
}

pub async fn halt_service(call: Call, halt: Halt) -> Result<Halts, Problem> {
    call.service().halt_service(&halt.reason(&call)?, &call.actor()).await?;
    call.service().pursue_briefly(&call.accounts().await?).await?;
    halts(&call).await
}

pub async fn resume_service(call: Call, _: Nothing) -> Result<Halts, Problem> {
    call.service().resume_service(&call.actor()).await?;
    halts(&call).await
}

pub async fn flatten(call: Call, _: Nothing) -> Result<Flattened, Problem> {
    let accounts = [call.account(call.id()).await?];
    call.service().order_flatten(&accounts, &call.actor()).await?;
    let left = call.service().pursue_briefly(&accounts).await?;
    Ok(Flattened {
        still_open: left.iter().map(|open| open.what.clone()).collect(),
        refused: left.iter().filter(|open| open.has_failed).map(|open| open.what.clone()).collect(),
    })
}

/// The halts that bear on the caller now.
async fn halts(call: &Call) -> Result<Halts, Problem> {
    let service = call.service();
    let mut halts = Halts { service: service.service_halt().await?, accounts: BTreeMap::new(), still_open: Vec::new() };
    for account in call.accounts().await? {
        let Some(reason) = account.halt.clone() else { continue };
        halts.accounts.insert(account.id.to_string(), reason);
        let still_open = service.account_status(account).await?.still_open();
        halts.still_open.extend(still_open.iter().map(ToString::to_string));
    }
    Ok(halts)
}
