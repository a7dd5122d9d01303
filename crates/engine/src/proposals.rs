//! What both desks do with a proposal: find it, consume it, cancel it and sum it up.

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    ids::{AccountId, OrderId, ProposalId},
    manage::Adjustment,
    order::EntryOrder,
    proposal::{Approver, ProposalStatus, Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_store::{Connection, LockedAccount, Payload, Proposal, Store};

use crate::{clock::Clock, readings::Address};

/// A proposal that can still be confirmed or cancelled.
pub(crate) fn still_open(found: Option<Proposal>, id: &ProposalId, now: Timestamp) -> Result<Proposal, Refusal> {
    let proposal = found.ok_or_else(|| not_found(id))?;
    proposal.standing.still_open(now)?;
    Ok(proposal)
}

pub fn not_found(id: &ProposalId) -> Refusal {
    let cause = format!("this account has no proposal `{}`", clipped(id.as_str(), 60));
    RefusalCode::ProposalNotFound.because(cause, "Use the id that a propose action returned; action `list` shows them.")
}

/// `address` is the dashboard's, if it has one.
pub(crate) fn approval_required(id: &ProposalId, address: Option<Address>) -> Refusal {
    lastword_gate::proposal::approval_required(id, address.as_ref().map(|Address(url)| url.as_str()))
}

/// Marks a proposal as having become `order`. Call it in the transaction that stores the order, so that there is never one without the other.
pub(crate) async fn consume(
    locked: &mut LockedAccount,
    proposal: &Proposal,
    order: &OrderId,
    by: Approver,
    now: Timestamp,
) -> Result<(), Refusal> {
    let id = &proposal.standing.id;
    if !locked.account.settings.autonomy.accepts(by) {
        return Err(approval_required(id, None));
    }
    if locked.tx.confirm_proposal(proposal, order, by, now).await? {
        return Ok(());
    }
    Err(lost_the_race(locked, id, now).await)
}

/// Withdraws a proposal.
pub async fn cancel(store: &Store, account: &AccountId, id: &ProposalId, clock: &dyn Clock) -> Result<(), Refusal> {
    let mut locked = store.lock_account(account).await?;
    cancel_under(&mut locked, id, clock.now()).await?;
    Ok(locked.tx.commit().await?)
}

pub(crate) async fn cancel_under(locked: &mut LockedAccount, id: &ProposalId, now: Timestamp) -> Result<(), Refusal> {
    let proposal = still_open(locked.tx.proposal(&locked.account.id, id).await?, id, now)?;
    if !locked.tx.end_proposal(id, ProposalStatus::Cancelled).await? {
        return Err(lost_the_race(locked, id, now).await);
    }
    Ok(locked.tx.audit_proposal(&proposal, ProposalStatus::Cancelled, now)?)
}

/// Why the conditional write failed, from what the winner left.
async fn lost_the_race(locked: &mut LockedAccount, id: &ProposalId, now: Timestamp) -> Refusal {
    let found = locked.tx.proposal(&locked.account.id, id).await.map_err(Refusal::from);
    found.and_then(|found| still_open(found, id, now)).err().unwrap_or_else(|| not_found(id))
}

/// What the owner is asked to approve. The server writes it, and it holds none of the proposer's words.
pub fn summary(proposal: &Proposal, connection: &Connection) -> String {
    let action = match &proposal.payload {
        Payload::Condor(details) => return details.summary.clone(),
        Payload::Perpetual(details) => {
            let EntryOrder { symbol, qty, risk, bracket, .. } = &details.order;
            let Bracket { side, entry, stop_loss, take_profit } = bracket;
            let verb = side.pick("buy", "sell short");
            let risk = risk.to_cents();
            format!(
                "{verb} {qty} {symbol} at {entry} or better, stop {stop_loss}, target {take_profit}. Loss at the stop {risk}, with fees."
            )
        }
        Payload::Advice(details) => change_to(&details.held, details.adjustment),
        Payload::Change(details) => change_to(&details.held, details.adjustment),
    };
    format!("Account {} ({}): {action}", proposal.account, connection.money())
}

fn change_to(held: &EntryOrder, adjustment: Adjustment) -> String {
    let EntryOrder { symbol, qty, bracket, .. } = held;
    format!("of the {} {qty} {symbol} with its stop at {}, {adjustment}.", bracket.side, bracket.stop_loss)
}
