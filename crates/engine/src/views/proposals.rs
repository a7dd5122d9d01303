//! Lists of proposals, of both desks.

use lastword_gate::{
    ids::{OrderId, ProposalId},
    options::SpreadOrder,
    proposal::ProposalStatus,
};
use lastword_store::{Account, Payload, Proposal, StoreError};

use super::ShownOrder;
use crate::service::Service;

/// What a confirmed proposal has led to so far.
pub enum ProposalOutcome {
    /// The entry that it became, or the order that it changes.
    Order(Box<ShownOrder>),
    /// Its order on the options desk. A full roll gets a second once the first has filled.
    Spreads(Vec<SpreadOrder>),
}

impl Service {
    /// An account's latest proposals, newest first. `status` is the stored one, which [`Service::expire_proposals`]
    /// brings up to date.
    pub async fn proposals(
        &self,
        account: &Account,
        status: Option<ProposalStatus>,
        limit: u32,
    ) -> Result<Vec<Proposal>, StoreError> {
        self.store.proposals(&account.id, status, limit).await
    }

    /// An account's proposals that can still be answered, newest first.
    pub async fn pending_proposals(&self, account: &Account, limit: u32) -> Result<Vec<Proposal>, StoreError> {
        let mut pending = self.proposals(account, Some(ProposalStatus::Pending), limit).await?;
        pending.retain(|proposal| self.status_of(proposal, account) == ProposalStatus::Pending);
        Ok(pending)
    }

    /// A proposal of this account, if it can still be answered.
    pub async fn pending_proposal(&self, account: &Account, id: &ProposalId) -> Result<Option<Proposal>, StoreError> {
        let found = self.store.proposal(&account.id, id).await?;
        Ok(found.filter(|proposal| self.status_of(proposal, account) == ProposalStatus::Pending))
    }

    /// `None` unless it was confirmed.
    pub async fn outcome_of(
        &self,
        proposal: &Proposal,
        account: &Account,
    ) -> Result<Option<ProposalOutcome>, StoreError> {
        let Some(first) = &proposal.standing.order else { return Ok(None) };
        if !matches!(proposal.payload, Payload::Condor(_)) {
            return Ok(self.shown_order(account, first).await?.map(|order| ProposalOutcome::Order(order.into())));
        }
        let second = OrderId::of_proposal(&proposal.standing.id, 2);
        let mut orders = Vec::from_iter(self.condor_order(account, first).await?);
        if second != *first {
            orders.extend(self.condor_order(account, &second).await?);
        }
        Ok(Some(ProposalOutcome::Spreads(orders)))
    }

    /// Whether any account has a proposal with this id.
    pub async fn has_proposal(&self, id: &ProposalId) -> Result<bool, StoreError> {
        Ok(self.store.any_proposal(id).await?.is_some())
    }

    /// Marks as expired those whose time is up. A worker does so too, but none may be running.
    pub async fn expire_proposals(&self) -> Result<(), StoreError> {
        self.store.expire_proposals(self.now()).await?;
        Ok(())
    }
}
