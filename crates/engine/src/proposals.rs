//! What both desks do with a proposal: find it, consume it, cancel it and expire it.

use std::time::Duration;

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, OrderId, ProposalId},
    proposal::{Approver, Autonomy, ProposalStatus, Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_store::{LockedAccount, Proposal, Store};

use crate::clock::Clock;

const EXPIRY_SWEEP: Duration = Duration::from_secs(1);

/// A proposal that can still be confirmed or cancelled.
pub(crate) fn still_open(found: Option<Proposal>, id: &ProposalId, now: Timestamp) -> Result<Proposal, Refusal> {
    let proposal = found.ok_or_else(|| not_found(id))?;
    proposal.standing.still_open(now)?;
    Ok(proposal)
}

pub(crate) fn not_found(id: &ProposalId) -> Refusal {
    let cause = format!("this account has no proposal `{}`", clipped(id.as_str(), 60));
    RefusalCode::ProposalNotFound.because(cause, "Use the id that a propose action returned; action `list` shows them.")
}

pub(crate) fn check_approver(autonomy: Autonomy, approver: Approver, id: &ProposalId) -> Result<(), Refusal> {
    if autonomy.accepts(approver) {
        return Ok(());
    }
    let cause = format!("this account trades only with its owner's approval, and proposal {id} is waiting for it");
    Err(RefusalCode::ApprovalRequired.because(cause, "Ask the owner to approve it before it expires; an agent cannot."))
}

/// Call in the transaction that stores the order, so that there is never one without the other.
pub(crate) async fn consume(
    locked: &mut LockedAccount,
    proposal: &Proposal,
    order: &OrderId,
    by: Approver,
    now: Timestamp,
) -> Result<(), Refusal> {
    let id = &proposal.standing.id;
    check_approver(locked.account.settings.autonomy, by, id)?;
    if locked.tx.confirm_proposal(proposal, order, by, now).await? {
        return Ok(());
    }
    Err(lost_the_race(locked, id, now).await)
}

pub async fn cancel(store: &Store, account: &AccountId, id: &ProposalId, clock: &dyn Clock) -> Result<(), Refusal> {
    let (mut locked, now) = (store.lock_account(account).await?, clock.now());
    let proposal = still_open(locked.tx.proposal(account, id).await?, id, now)?;
    if !locked.tx.end_proposal(id, ProposalStatus::Cancelled).await? {
        return Err(lost_the_race(&mut locked, id, now).await);
    }
    locked.tx.audit_proposal(&proposal, ProposalStatus::Cancelled, now).await?;
    Ok(locked.tx.commit().await?)
}

/// Why the conditional write failed, from what the winner left.
async fn lost_the_race(locked: &mut LockedAccount, id: &ProposalId, now: Timestamp) -> Refusal {
    let found = locked.tx.proposal(&locked.account.id, id).await.map_err(Refusal::from);
    found.and_then(|found| still_open(found, id, now)).err().unwrap_or_else(|| not_found(id))
}

/// Keeps the stored statuses true. Confirming checks the time itself, so nothing depends on this having run.
pub async fn proposal_expirer(store: Store, real_time: impl Clock) {
    loop {
        if let Err(error) = store.expire_proposals(real_time.now()).await {
            tracing::warn!("proposal_expirer: {error}");
        }
        tokio::time::sleep(EXPIRY_SWEEP).await;
    }
}
