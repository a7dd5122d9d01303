//! Changes to an account's positions: the Sentinel's advice, through Personal Guard and the account's autonomy. No
//! halt or limit stands in their way.

use lastword_gate::{
    account::{Instrument, Quote},
    ids::{OrderId, ProposalId},
    manage::{Adjustment, Advice, personal_guard},
    proposal::{Approver, Autonomy, ProposalStatus, Refusal, RefusalCode},
};

use super::{Deciding, Decision, no_position, not_pending};
use crate::{AdviceProposal, Happened, LiveOrder, NO_EXPIRY, PendingProposal, Proposed, position::PendingAdvice};

impl Deciding<'_> {
    /// An exit needs no price, so it waits for none. A new stop or a reduction is queued until the venue has given one.
    pub(super) fn take_advice(&mut self, id: &OrderId, pending: &PendingAdvice) {
        let Some(mut live) = self.open_position(id) else { return };
        match pending.advice {
            Advice::Hold if self.account.autonomy == Autonomy::Autonomous => return,
            Advice::Hold => {
                live.wishes.advice.clear();
                self.supersede_proposals(&live);
            }
            Advice::Exit => {
                live.wishes.advice.clear();
                self.follow_advice(&mut live, pending, Adjustment::Close);
            }
            Advice::Defend { .. } | Advice::Reduce { .. } => live.wishes.advise(pending.clone()),
        }
        self.decide(Decision::Wish(live.into()));
    }

    /// Takes the oldest advice off the position's queue, and checks it against this account's own venue.
    pub(super) fn judge_queued_advice(&mut self, id: &OrderId, market: (Instrument, Quote)) {
        let Some(mut live) = self.open_position(id).filter(LiveOrder::has_advice) else { return };
        let pending = live.wishes.advice.remove(0);
        match personal_guard(pending.advice, &live.held(), &self.account.limits, market, self.now) {
            Ok(adjustment) => self.follow_advice(&mut live, &pending, adjustment),
            Err(reason) => self.record(&live.order.evaluation, Happened::AdjustmentSkipped { reason }),
        }
        self.decide(Decision::Wish(live.into()));
    }

    /// The advice is checked again, since the price has moved while it waited.
    pub(super) fn approve_advice(
        &mut self,
        id: &ProposalId,
        market: Option<(Instrument, Quote)>,
        by: Approver,
    ) -> Result<(), Refusal> {
        let proposal = self.account.proposal_to_approve(id, by, self.now)?;
        let Proposed::Advice(proposed) = &proposal.proposed else { return Err(not_pending(id)) };
        let order = &proposed.held.id;
        let live = self.open_position(order).ok_or_else(|| no_position(order))?;
        let judged = match (proposed.advice, market) {
            (Advice::Exit, _) => Ok(Adjustment::Close),
            (advice, Some(market)) => personal_guard(advice, &live.held(), &self.account.limits, market, self.now),
            (_, None) => Err("the venue gave no price".into()),
        };
        let next_step = "Reject it, or approve it again once that has changed.";
        let adjustment = judged.map_err(|why| RefusalCode::PriceDrift.because(why, next_step))?;

        self.confirm(proposal, order, by);
        self.adjust(order, adjustment)
    }

    pub(super) fn adjust(&mut self, id: &OrderId, adjustment: Adjustment) -> Result<(), Refusal> {
        let mut live = self.account.order(id).cloned().ok_or_else(|| no_position(id))?;
        if !live.wishes.add(adjustment, &live.order, &live.state.life) {
            return Err(no_position(id));
        }
        self.record(&live.order.evaluation, Happened::AdjustmentOrdered(adjustment));
        self.decide(Decision::Wish(live.into()));
        Ok(())
    }

    /// Makes advice that has passed the guard a wish, or a proposal.
    fn follow_advice(&mut self, live: &mut LiveOrder, pending: &PendingAdvice, adjustment: Adjustment) {
        if self.account.autonomy == Autonomy::Autonomous {
            live.wishes.add(adjustment, &live.order, &live.state.life);
            return self.record(&live.order.evaluation, Happened::AdjustmentOrdered(adjustment));
        }
        self.supersede_proposals(live);
        let id = ProposalId::of_advice(&live.order.id, &pending.target);
        self.record(&live.order.evaluation, Happened::AdjustmentProposed { proposal: id.clone(), adjustment });
        let proposed = AdviceProposal { held: live.held(), advice: pending.advice, adjustment };
        self.decide(Decision::Propose(PendingProposal {
            id,
            created_at: self.now,
            expires_at: NO_EXPIRY,
            proposed: Proposed::Advice(proposed.into()),
        }));
    }

    /// Newer advice takes the place of the advice that was waiting for the owner. What an agent has asked for stays.
    fn supersede_proposals(&mut self, live: &LiveOrder) {
        let evaluation = &live.order.evaluation;
        let advice = self.account.proposals.iter().filter(|proposal| matches!(proposal.proposed, Proposed::Advice(_)));
        for proposal in advice.filter(|proposal| proposal.evaluation() == evaluation) {
            self.decide(Decision::EndProposal(proposal.id.clone(), ProposalStatus::Cancelled));
            self.record(evaluation, proposal.ending(ProposalStatus::Cancelled, None));
        }
    }

    fn open_position(&self, id: &OrderId) -> Option<LiveOrder> {
        self.account.order(id).filter(|live| live.is_open()).cloned()
    }
}
