//! Personal Guard: takes a run's advice to one account's position, through its autonomy and its venue's price.

use jiff::Timestamp;
use lastword_gate::{
    ids::{OrderId, ProposalId, TargetId},
    manage::{Adjustment, Advice, personal_guard},
    order::{CancelReason, EntryOrder, ExitReason},
    proposal::{Approver, Autonomy, ProposalStatus, Refusal, RefusalCode},
};
use lastword_store::{AdviceProposal, Closing, Event, Happened, LiveOrder, Payload, Proposal};

use super::Trader;
use crate::{proposals::consume, venue_call::in_time};

/// Advice waits until something takes its place.
pub const NO_EXPIRY: Timestamp = Timestamp::constant(32_503_680_000, 0);

impl Trader {
    /// Never fails: whatever goes wrong is recorded, and leaves this position as it was.
    pub(super) async fn take_advice(&self, held: EntryOrder, target: &TargetId, advice: Advice) -> Vec<Event> {
        let mut events = Vec::new();
        if let Err(Refusal { cause, .. }) = self.adjust_or_propose(&held, target, advice, &mut events).await {
            self.note(&held.evaluation, Happened::AdjustmentSkipped { reason: cause }, &mut events).await;
        }
        events
    }

    async fn adjust_or_propose(
        &self,
        held: &EntryOrder,
        target: &TargetId,
        advice: Advice,
        events: &mut Vec<Event>,
    ) -> Result<(), Refusal> {
        let autonomy = self.store.account(&self.id).await?.settings.autonomy;
        if advice == Advice::Hold {
            if autonomy == Autonomy::Approval {
                let mut tx = self.store.begin().await?;
                tx.supersede_proposals(&self.id, &held.evaluation, self.clock.now()).await?;
                tx.commit().await?;
            }
            return Ok(());
        }
        let adjustment = self.guarded(held, advice).await?;
        if autonomy == Autonomy::Autonomous {
            events.extend(self.adjust(&held.id, adjustment).await?);
            return Ok(());
        }
        let (id, payload) =
            (ProposalId::of_advice(&held.id, target), AdviceProposal { held: held.clone(), advice, adjustment });
        let proposal = Proposal::pending(
            id.clone(),
            self.id.clone(),
            self.clock.now(),
            NO_EXPIRY,
            Payload::Advice(payload.into()),
        );
        let proposed = [self.event(&held.evaluation, Happened::AdjustmentProposed { proposal: id, adjustment })];
        let mut tx = self.store.begin().await?;
        tx.supersede_proposals(&self.id, &held.evaluation, self.clock.now()).await?;
        tx.insert_proposal(&proposal).await?;
        tx.append(&proposed)?;
        tx.commit().await?;
        events.extend(proposed);
        Ok(())
    }

    pub(super) async fn approve_advice(
        &self,
        proposal: &Proposal,
        details: &AdviceProposal,
    ) -> Result<Vec<Event>, Refusal> {
        let id = &details.held.id;
        let open = async || self.store.order(id).await?.filter(LiveOrder::is_open).ok_or_else(|| no_position(id));
        let adjustment = self.guarded(&open().await?.held(), details.advice).await?;
        let (live, mut locked) = (open().await?, self.store.lock_account(&self.id).await?);
        consume(&mut locked, proposal, id, Approver::Owner, self.clock.now()).await?;
        let mut changed = live.clone();
        want(&mut changed, adjustment);
        locked.tx.update_order(&live, &mut changed).await?;
        locked.tx.audit_proposal(proposal, ProposalStatus::Confirmed, self.clock.now())?;
        let mut events = vec![self.event(&live.order.evaluation, Happened::AdjustmentOrdered(adjustment))];
        locked.tx.append(&events)?;
        locked.tx.commit().await?;
        self.carry_out(id, &mut events).await;
        Ok(events)
    }

    /// Stores what is wanted first, so that a later pass carries it out if this one is cut short. No halt or limit
    /// stands in the way.
    pub async fn adjust(&self, id: &OrderId, adjustment: Adjustment) -> Result<Vec<Event>, Refusal> {
        let mut events = Vec::new();
        if !self
            .amend(id, |live| want(live, adjustment), Some(Happened::AdjustmentOrdered(adjustment)), &mut events)
            .await?
        {
            return Err(no_position(id));
        }
        self.carry_out(id, &mut events).await;
        Ok(events)
    }

    async fn guarded(&self, held: &EntryOrder, advice: Advice) -> Result<Adjustment, Refusal> {
        // An exit needs no price, so a failed read must not lose it.
        if advice == Advice::Exit {
            return Ok(Adjustment::Close);
        }
        let (market, account) = (in_time(self.broker.market(&held.symbol)).await?, self.store.account(&self.id).await?);
        personal_guard(advice, held, &account.settings.limits, market, self.clock.now()).map_err(|why| {
            RefusalCode::PriceDrift.because(why, "Reject it, or approve it again once that has changed.")
        })
    }

    async fn carry_out(&self, id: &OrderId, events: &mut Vec<Event>) {
        match self.reload().await {
            Ok(mut live) => drop(self.sync_all(&mut live, |live| live.order.id == *id, |_| None, events).await),
            Err(error) => tracing::warn!("account {}: order {id} is left for the reconciler: {error}", self.id),
        }
    }
}

/// False if there is nothing to act on. A close also withdraws an entry, and takes whatever fills before it is cancelled.
/// A stop never loosens, even if a tighter one was wanted in the meantime.
fn want(live: &mut LiveOrder, adjustment: Adjustment) -> bool {
    let bracket = live.current().bracket;
    match adjustment {
        Adjustment::Tighten { stop_loss } if bracket.side.is_ahead(stop_loss, bracket.stop_loss) => {
            live.progress.wanted_stop = Some(stop_loss);
        }
        Adjustment::Tighten { .. } => {}
        Adjustment::Reduce { qty } => live.progress.wanted_reduction = Some(qty),
        Adjustment::Close => {
            live.progress.closing = live.progress.closing.or(Some(Closing::because(ExitReason::Requested)));
            live.progress.withdrawn = live.progress.withdrawn.or(live.is_entering().then_some(CancelReason::Halted));
        }
    }
    live.is_open() || (live.is_entering() && adjustment == Adjustment::Close)
}

fn no_position(id: &OrderId) -> Refusal {
    RefusalCode::PositionNotFound.because(format!("order {id} has no open position"), "Look at the positions again.")
}
