//! What an agent asks for. It always becomes a proposal first, and whose yes that needs is the account's autonomy.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{OrderId, ProposalId},
    manage::{PositionRequest, SymbolFacts},
    proposal::{Approver, Autonomy, Refusal, RefusalCode},
    risk::approve,
};

use super::{Deciding, Decision, Offer, VenueFacts, entries::refusal_for, no_position, not_pending};
use crate::{ChangeProposal, Happened, PendingProposal, Proposed};

/// An account with this many waiting takes no more from an agent, so that a loop cannot bury its owner.
const MOST_PENDING: usize = 20;
/// The least that a person gets to see a message and answer it.
const TIME_FOR_AN_OWNER: SignedDuration = SignedDuration::from_mins(10);

/// A change to one order, as an agent asks for it.
pub struct AskedChange {
    /// The id that its proposal is to have.
    pub proposal: ProposalId,
    pub order: OrderId,
    pub request: PositionRequest,
    pub facts: SymbolFacts,
}

impl Deciding<'_> {
    pub(super) fn propose_entry(
        &mut self,
        offer: &Offer,
        venue: &VenueFacts,
        ttl: SignedDuration,
    ) -> Result<(), Refusal> {
        self.require_room(|proposed| matches!(proposed, Proposed::Entry(_)))?;
        let book = self.book(&OrderId::of_entry(&offer.evaluation, &self.account.id), venue);
        let facts = self.facts(&book, offer.costs, venue);
        let approved = approve(&offer.evaluation, &offer.plan, &facts)
            .map_err(|denials| refusal_for(&denials, "Nothing was proposed. get_account shows the limits."))?;
        let deadline = self.expiry(ttl).min(offer.deadline);
        self.propose(&approved, &Offer { deadline, ..offer.clone() });
        Ok(())
    }

    /// No halt or limit stands in its way, since it can only lower the risk.
    pub(super) fn propose_change(&mut self, asked: &AskedChange, ttl: SignedDuration) -> Result<(), Refusal> {
        self.require_room(|proposed| matches!(proposed, Proposed::Change(_)))?;
        let live = self.account.order(&asked.order).ok_or_else(|| no_position(&asked.order))?;
        live.can_take(asked.request)?;
        let held = live.held();
        let adjustment = asked.request.check(&held, &self.account.limits, asked.facts, self.now)?;

        self.record(&held.evaluation, Happened::AdjustmentProposed { proposal: asked.proposal.clone(), adjustment });
        self.decide(Decision::Propose(PendingProposal {
            id: asked.proposal.clone(),
            created_at: self.now,
            expires_at: self.expiry(ttl),
            proposed: Proposed::Change(ChangeProposal { held, adjustment }.into()),
        }));
        Ok(())
    }

    /// The change is checked again, since the price and the position have moved while it waited.
    pub(super) fn approve_change(&mut self, id: &ProposalId, facts: SymbolFacts, by: Approver) -> Result<(), Refusal> {
        let proposal = self.account.proposal_to_approve(id, by, self.now)?;
        let Proposed::Change(change) = &proposal.proposed else { return Err(not_pending(id)) };
        self.confirm(proposal, &change.held.id, by);
        self.take_request(&change.held.id, change.adjustment.into(), facts)
    }

    /// Each kind has its own room, so that waiting entries never keep out an exit.
    fn require_room(&self, is_of_its_kind: fn(&Proposed) -> bool) -> Result<(), Refusal> {
        let waiting = self.account.proposals.iter().filter(|proposal| self.now < proposal.expires_at);
        if waiting.filter(|proposal| is_of_its_kind(&proposal.proposed)).count() < MOST_PENDING {
            return Ok(());
        }
        let cause = format!("{MOST_PENDING} such proposals are already waiting");
        Err(RefusalCode::RiskLimit.because(cause, "Cancel those that you no longer want; action `list` shows them."))
    }

    fn expiry(&self, ttl: SignedDuration) -> Timestamp {
        match self.account.autonomy {
            Autonomy::Autonomous => self.now + ttl,
            Autonomy::Approval => self.now + ttl.max(TIME_FOR_AN_OWNER),
        }
    }
}
