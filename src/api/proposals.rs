use lastword_gate::{
    ids::ProposalId,
    number::Within,
    proposal::{Approver, ProposalStatus, Refusal},
};
use lastword_store::{Account, Proposal};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::table::{Call, Nothing};
use crate::{
    http::Problem,
    mcp::Desk,
    views::{ProposalList, ProposalView},
};

const ACTIONS: [&str; 3] = ["propose_entry", "propose_roll", "propose_exit"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    account: Option<String>,
    /// `pending`, `confirmed`, `cancelled` or `expired`.
    #[schemars(with = "Option<String>")]
    status: Option<ProposalStatus>,
    /// For each account; 50 by default.
    #[schemars(with = "Option<u32>", range(min = 1, max = 500))]
    limit: Option<Within<1, 500>>,
}

/// The other fields are those of the MCP `trade` tool.
#[derive(Deserialize, JsonSchema)]
pub struct NewProposal {
    /// It can be left out if the credential reaches only one.
    account: Option<String>,
    #[schemars(extend("enum" = ACTIONS))]
    action: String,
    #[serde(flatten)]
    arguments: Map<String, Value>,
}

pub async fn list(call: Call, Filter { account, status, limit }: Filter) -> Result<ProposalList, Problem> {
    let accounts = call.accounts(account.as_deref()).await?;
    Ok(ProposalList::of(&call.app.service, &accounts, status, limit.map_or(50, Within::get)).await?)
}

pub async fn propose(
    call: Call,
    NewProposal { account, action, mut arguments }: NewProposal,
) -> Result<ProposalView, Problem> {
    let accounts = call.accounts(account.as_deref()).await?;
    let [account] = &accounts[..] else { return Err(Problem::invalid("account: name one of your accounts")) };
    if !ACTIONS.contains(&action.as_str()) {
        return Err(Problem::invalid(format!("action: expected one of {}", ACTIONS.join(", "))));
    }
    arguments.insert("action".into(), action.into());
    let reply = Desk::of(&call.app.service, account)?.trade(arguments).await?;
    let (proposal, _) =
        call.app.service.proposal(&accounts, &ProposalId::new(reply["id"].as_str().unwrap_or_default())).await?;
    Ok(ProposalView::of(&call.app.service, &proposal, account))
}

pub async fn one(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let (accounts, id) = subject(&call).await?;
    view(&call, &accounts, call.app.service.proposal(&accounts, &id).await.map(|(proposal, _)| proposal))
}

pub async fn confirm(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let (accounts, id) = subject(&call).await?;
    view(&call, &accounts, call.app.service.confirm(&accounts, &id, Approver::Agent).await)
}

pub async fn approve(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let (accounts, id) = subject(&call).await?;
    view(&call, &accounts, call.app.service.confirm(&accounts, &id, Approver::Owner).await)
}

pub async fn reject(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let (accounts, id) = subject(&call).await?;
    view(&call, &accounts, call.app.service.reject(&accounts, &id).await)
}

pub async fn reprice(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let (accounts, id) = subject(&call).await?;
    view(&call, &accounts, call.app.service.reprice(&accounts, &id).await)
}

async fn subject(call: &Call) -> Result<(Vec<Account>, ProposalId), Problem> {
    Ok((call.accounts(None).await?, ProposalId::new(call.id())))
}

fn view(call: &Call, accounts: &[Account], outcome: Result<Proposal, Refusal>) -> Result<ProposalView, Problem> {
    let proposal = outcome?;
    let account =
        accounts.iter().find(|account| account.id == proposal.account).ok_or_else(|| Problem::not_found("proposal"))?;
    Ok(ProposalView::of(&call.app.service, &proposal, account))
}
