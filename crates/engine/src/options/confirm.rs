//! The second phase: a proposal is checked again, and becomes one order.

use lastword_gate::{
    ids::{OrderId, PositionId, ProposalId},
    options::{ApprovedSpread, SpreadOrder, SpreadStatus},
    proposal::{Approver, ProposalStatus, Refusal, RefusalCode},
};
use lastword_options::Position;
use lastword_store::{LinkKind, LockedAccount, Payload, Proposal, StoreError, Trailed};

use super::{OptionsDesk, exit::Confirmation, idle};
use crate::proposals::{approval_required, consume, not_found, still_open};

impl OptionsDesk {
    /// Confirms a proposal, and returns its order as it was stored. It has been sent by then, and may already have
    /// filled.
    pub async fn confirm(&self, id: &ProposalId, approver: Approver) -> Result<SpreadOrder, Refusal> {
        let order = self.store_order(id, approver).await?;
        // The order stands now, so trouble from here on is the worker's to retry, and is no refusal.
        self.work().await;
        match self.order(&order.id).await {
            Ok(SpreadOrder { status: SpreadStatus::Rejected, note, .. }) => {
                let cause = format!("the broker rejected order {}: {}", order.id, note.unwrap_or_default());
                let next_step = if order.adds_risk() {
                    "Fix the cause, and propose again."
                } else {
                    "The exit is tried again today, at its price or better. Cancel the proposal to stop that."
                };
                Err(RefusalCode::BrokerRejected.because(cause, next_step))
            }
            _ => Ok(order),
        }
    }

    /// The account's proposals, newest first.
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
        let broker_facts = self.read_broker_for(&details.ticker, &details.terms).await?;

        let mut locked = self.store.lock_account(&self.account).await?;
        // Consumed first, so that the loser of a race hears that, and not about the risk that the winner took.
        self.accept(&mut locked, &proposal, approver).await?;
        let mut position = match &details.position {
            Some(id) => Some(idle(locked.tx.position(&self.account, id).await?, id)?),
            None => None,
        };
        if position.as_ref().map(|position| &position.held) != details.terms.held() {
            return Err(RefusalCode::PositionBusy
                .because("the position has changed since this was proposed", "Propose it again."));
        }
        let judged = self.judge(&mut locked, &details.terms, details.position.as_ref(), &broker_facts).await?;
        if let Some(position) = &mut position {
            self.update_exit_wish(
                &locked.account,
                position,
                Confirmation { proposal: id, terms: &details.terms, approver },
            )?;
        }
        let order = self.add_order(&mut locked, judged.approved, id, position).await?;
        locked.tx.commit().await?;
        Ok(order)
    }

    /// Consumes a proposal. Its order has to be stored in the same transaction.
    pub(super) async fn accept(
        &self,
        locked: &mut LockedAccount,
        proposal: &Proposal,
        approver: Approver,
    ) -> Result<(), Refusal> {
        let id = &proposal.standing.id;
        consume(locked, proposal, &OrderId::of_proposal(id, 1), approver, self.now()).await?;
        Ok(locked.tx.trail(&self.account, id.as_str(), self.now(), &Trailed::Confirmed { approver })?)
    }

    /// Stores an approved order, and marks the position that it closes or rolls as busy.
    pub(super) async fn add_order(
        &self,
        locked: &mut LockedAccount,
        approved: ApprovedSpread,
        proposal: &ProposalId,
        position: Option<Position>,
    ) -> Result<SpreadOrder, StoreError> {
        let position_id = match &position {
            Some(position) => position.id.clone(),
            None => PositionId::opened_by(&OrderId::of_proposal(proposal, 1)),
        };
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
