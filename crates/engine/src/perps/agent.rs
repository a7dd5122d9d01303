//! An agent's proposals on one account: read the venue, let the core decide, and store. Nothing is sent until a yes.

use jiff::SignedDuration;
use lastword_gate::{
    ids::{EvaluationId, OrderId, ProposalId},
    manage::PositionRequest,
    proposal::{Approver, Refusal},
};
use lastword_market::{
    agent_trade::{Asked, NamedTrade},
    setup::Outlook,
};
use lastword_perps::{
    ChangeProposal, Conclusion, Evaluation, Event, LiveOrder,
    account::{AskedChange, Input},
};

use super::Trader;

impl Trader {
    /// Stores the signal and its proposal together. A trade that is refused leaves nothing behind.
    pub(crate) async fn propose_trade(
        &self,
        outlook: &Outlook,
        trade: NamedTrade,
        ttl: SignedDuration,
    ) -> Result<ProposalId, Refusal> {
        self.tend_before_entry(&mut Vec::new()).await;
        let (venue, mut locked) = self.read_venue_then_lock(&outlook.market.symbol).await?;
        let now = self.clock.now();
        let asked = Asked {
            id: EvaluationId::of_agent(self.clock.new_id()),
            account: self.id.clone(),
            at: now,
            last_price: venue.quote.price,
        };
        let signal = outlook.signal_of(trade, asked)?;
        let (evaluation, offer) = Evaluation::of_agent(&signal, now)?;

        locked.tx.insert_evaluation(&evaluation).await?;
        locked.tx.conclude_evaluation(&Conclusion::of(signal.id(), true, now)).await?;
        self.decide_under(locked, Input::ProposeEntry { offer: &offer, venue: &venue, ttl }).await?;
        Ok(ProposalId::of_entry(&OrderId::of_entry(signal.id(), &self.id)))
    }

    pub(crate) async fn propose_change(
        &self,
        live: &LiveOrder,
        request: PositionRequest,
        ttl: SignedDuration,
    ) -> Result<ProposalId, Refusal> {
        live.can_take(request)?;
        let asked = AskedChange {
            proposal: ProposalId::new(self.clock.new_id().to_string()),
            order: live.order.id.clone(),
            request,
            facts: self.read_facts_for(request, &live.order.symbol).await?,
        };
        self.decide(Input::ProposeChange { asked: &asked, ttl }).await?;
        Ok(asked.proposal)
    }

    pub(super) async fn approve_change(
        &self,
        proposal: &ProposalId,
        change: &ChangeProposal,
        by: Approver,
    ) -> Result<Vec<Event>, Refusal> {
        let facts = self.read_facts_for(change.adjustment.into(), &change.held.symbol).await?;
        let mut events = self.decide(Input::ApproveChange { proposal, facts, by }).await?.events;
        self.make_first_try(&change.held.id, &mut events).await;
        Ok(events)
    }
}
