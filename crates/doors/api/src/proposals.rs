//! Making, listing and answering proposals.

use lastword_engine::records::{Account, Proposal};
use lastword_gate::{
    ids::ProposalId,
    number::Within,
    proposal::{Approver, ProposalStatus},
};
use lastword_http::Problem;
use lastword_views::{
    input::{Arguments, TradeCall, trade_schema::trade_spec},
    json::{ProposalList, ProposalView},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::call::{Call, Nothing, limit_or_default};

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
    let accounts = call.chosen_accounts(account.as_deref()).await?;
    Ok(ProposalList::read(call.service(), &accounts, status, limit_or_default(limit)).await?)
}

pub async fn propose(
    call: Call,
    NewProposal { account, action, mut arguments }: NewProposal,
) -> Result<ProposalView, Problem> {
    let accounts = call.chosen_accounts(account.as_deref()).await?;
    let [account] = &accounts[..] else { return Err(Problem::invalid("account: name one of your accounts")) };
    let wrong_action = || Problem::invalid(format!("action: expected one of {}", ACTIONS.join(", ")));
    if !ACTIONS.contains(&action.as_str()) {
        return Err(wrong_action());
    }
    let desk = call.service().latest_options_desk(account).await?;
    arguments.insert("action".into(), action.into());
    let TradeCall::Propose(request) = TradeCall::read(Arguments::of(&trade_spec(), arguments)?)? else {
        return Err(wrong_action());
    };
    let proposal = request.propose_on(&desk).await?;
    Ok(ProposalView::of(call.service(), &proposal, account))
}

pub async fn one(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let accounts = call.accounts().await?;
    let (proposal, account) = call.service().proposal(&accounts, &ProposalId::new(call.id())).await?;
    Ok(ProposalView::of(call.service(), &proposal, account))
}

pub async fn confirm(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    confirm_as(&call, Approver::Agent).await
}

pub async fn approve(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    confirm_as(&call, Approver::Owner).await
}

pub async fn reject(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let accounts = call.accounts().await?;
    let id = ProposalId::new(call.id());
    let rejected = if call.caller.is_person() {
        call.service().reject_as_owner(&accounts, &id).await?
    } else {
        call.service().reject(&accounts, &id).await?
    };
    view(&call, &accounts, &rejected)
}

pub async fn reprice(call: Call, _: Nothing) -> Result<ProposalView, Problem> {
    let accounts = call.accounts().await?;
    let replacement = call.service().reprice(&accounts, &ProposalId::new(call.id())).await?;
    view(&call, &accounts, &replacement)
}

async fn confirm_as(call: &Call, approver: Approver) -> Result<ProposalView, Problem> {
    let accounts = call.accounts().await?;
    let confirmed = call.service().confirm(&accounts, &ProposalId::new(call.id()), approver).await?;
    view(call, &accounts, &confirmed)
}

fn view(call: &Call, accounts: &[Account], proposal: &Proposal) -> Result<ProposalView, Problem> {
    let account = accounts.iter().find(|account| account.id == proposal.account);
    Ok(ProposalView::of(call.service(), proposal, account.ok_or_else(|| Problem::not_found("proposal"))?))
}
