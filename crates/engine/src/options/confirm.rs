//! The second phase: a proposal is checked again, and becomes one order.

use lastword_gate::{
    ids::{OrderId, PositionId, ProposalId},
    options::{ApprovedSpread, SpreadOrder, SpreadStatus},
    proposal::{Approver, ProposalStatus, Refusal, RefusalCode},
};
use lastword_options::Position;
use lastword_store::{LinkKind, LockedAccount, Payload, Proposal, StoreError, Trailed};

use super::{OptionsDesk, idle};
use crate::proposals::{self, approval_required, consume, not_found, still_open};

impl OptionsDesk {
    /// Returns the order as it was stored. It has been sent by then, and may already have filled.
    pub async fn confirm(&self, id: &ProposalId, approver: Approver) -> Result<SpreadOrder, Refusal> {
        let order = self.store_order(id, approver).await?;
        // The order stands now, so trouble from here on is the worker's to retry, and is no refusal.
        self.work().await;
        match self.order(&order.id).await {
            Ok(SpreadOrder { status: SpreadStatus::Rejected, note, .. }) => Err(RefusalCode::BrokerRejected.because(
                format!("the broker rejected order {}: {}", order.id, note.unwrap_or_default()),
                "Fix the cause, and propose again.",
            )),
            _ => Ok(order),
        }
    }

    pub async fn cancel(&self, id: &ProposalId) -> Result<(), Refusal> {
        proposals::cancel(&self.store, &self.account, id, &self.clock).await
    }

    /// Newest first.
    pub async fn proposals(&self, status: Option<ProposalStatus>, limit: u32) -> Result<Vec<Proposal>, Refusal> {
        self.store.expire_proposals(self.clock.real_time.now()).await?;
        Ok(self.store.proposals(&self.account, status, limit).await?)
    }

    async fn store_order(&self, id: &ProposalId, approver: Approver) -> Result<SpreadOrder, Refusal> {
        let proposal = still_open(self.store.proposal(&self.account, id).await?, id, self.now())?;
        if !self.store.account(&self.account).await?.settings.autonomy.accepts(approver) {
            return Err(approval_required(id, self.store.reading("").await?));
        }
        let Payload::Condor(details) = &proposal.payload else { return Err(not_found(id)) };
        let outside = self.outside_for(&details.ticker, &details.terms).await?;

        let mut locked = self.store.lock_account(&self.account).await?;
        let order_id = OrderId::of_proposal(id, 1);
        // Consumed first, so that the loser of a race hears that, and not about the risk that the winner took.
        consume(&mut locked, &proposal, &order_id, approver, self.now()).await?;
        let position = match &details.position {
            Some(id) => Some(idle(locked.tx.position(&self.account, id).await?, id)?),
            None => None,
        };
        if position.as_ref().map(|position| &position.held) != details.terms.held() {
            return Err(RefusalCode::PositionBusy
                .because("the position has changed since this was proposed", "Propose it again."));
        }
        let (approved, _) = self.judge(&mut locked, &details.terms, details.position.as_ref(), &outside).await?;
        locked.tx.trail(&self.account, id.as_str(), self.now(), &Trailed::Confirmed { approver })?;
        let order = self.add_order(&mut locked, approved, id, position).await?;
        locked.tx.commit().await?;
        Ok(order)
    }

    pub(super) async fn add_order(
        &self,
        locked: &mut LockedAccount,
        approved: ApprovedSpread,
        proposal: &ProposalId,
        position: Option<Position>,
    ) -> Result<SpreadOrder, StoreError> {
        let position_id = position
            .as_ref()
            .map_or_else(|| PositionId::opened_by(&OrderId::of_proposal(proposal, 1)), |position| position.id.clone());
        let order = SpreadOrder::new(approved, proposal, position_id, self.now());
        locked.tx.link(&self.account, LinkKind::Order, order.id.as_str(), Some(proposal.as_str())).await?;
        locked.save_order(&order).await?;
        let stored = Trailed::OrderStored { qty: order.qty, limit: order.limit() };
        locked.tx.trail(&self.account, order.id.as_str(), order.created_at, &stored)?;
        if let Some(mut position) = position {
            position.begin(&order);
            locked.save_position(&position).await?;
        }
        Ok(order)
    }
}
