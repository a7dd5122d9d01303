//! The first phase: terms that pass the gate are stored as a proposal.

use lastword_gate::{
    ids::{PositionId, ProposalId, Symbol},
    options::{Closing, Terms},
    proposal::{
        Refusal,
        RefusalCode::{PositionBusy, PositionNotFound},
    },
};
use lastword_options::{Assumptions, Candidate, Position};
use lastword_store::{CondorProposal, Found, LinkKind, LockedAccount, Payload, Proposal, StoreError, Trailed};

use super::{
    OptionsDesk, expiries_of, idle,
    risk::{BrokerFacts, Judged},
};

/// A proposal that has been neither judged nor stored.
pub(super) struct Draft {
    pub ticker: Symbol,
    pub terms: Terms,
    /// The position that it closes or rolls.
    pub position: Option<PositionId>,
    /// The search that its condor came from.
    pub found: Option<Found>,
    pub reason: Option<String>,
    /// The proposal that it re-prices.
    pub replaces: Option<ProposalId>,
}

impl Draft {
    pub fn new(ticker: Symbol, terms: Terms, position: Option<PositionId>) -> Draft {
        Draft { ticker, terms, position, found: None, reason: None, replaces: None }
    }
}

impl OptionsDesk {
    /// Proposes to close a position at the natural price.
    pub async fn propose_exit(&self, id: &PositionId, reason: Option<String>) -> Result<Proposal, Refusal> {
        self.propose_exit_in_place_of(id, reason, None).await
    }

    pub(super) async fn propose_exit_in_place_of(
        &self,
        id: &PositionId,
        reason: Option<String>,
        replaces: Option<ProposalId>,
    ) -> Result<Proposal, Refusal> {
        let seen = self.idle_position(id).await?;
        let broker_facts = self.read_broker_for_exit(&seen.ticker, expiries_of([&seen.held.condor])).await?;
        // Reading the broker may have shown a leg to be gone.
        let Position { ticker, held, .. } = self.idle_position(id).await?;
        if held.legs().is_empty() {
            let cause = format!("the broker holds none of the legs of position {id}");
            return Err(PositionNotFound.because(cause, "Call get_positions."));
        }
        let chain = broker_facts.chain.as_ref();
        let credit = Closing::next_of(&held, chain)?.natural_price(chain)?;
        let terms = Terms::Exit { held, credit };
        self.propose(Draft { reason, replaces, ..Draft::new(ticker, terms, Some(id.clone())) }, &broker_facts).await
    }

    /// Judges a draft under the account's lock, and stores it.
    pub(super) async fn propose(&self, draft: Draft, broker_facts: &BrokerFacts) -> Result<Proposal, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        if let Some(old) = &draft.replaces {
            self.retire(&mut locked, old).await?;
        }
        if let Some(id) = &draft.position {
            let position = idle(locked.tx.position(&self.account, id).await?, id)?;
            if Some(&position.held) != draft.terms.held() {
                return Err(PositionBusy.because(format!("position {id} has just changed"), "Call get_positions."));
            }
        }
        let judged = self.judge(&mut locked, &draft.terms, draft.position.as_ref(), broker_facts).await?;
        let proposal = self.store_proposal(&mut locked, draft, &judged, broker_facts).await?;
        locked.tx.commit().await?;
        Ok(proposal)
    }

    pub(super) async fn store_proposal(
        &self,
        locked: &mut LockedAccount,
        draft: Draft,
        judged: &Judged,
        broker_facts: &BrokerFacts,
    ) -> Result<Proposal, StoreError> {
        let summary = self.summary(locked, &draft, &judged.approved, &broker_facts.chain).await?;
        let Draft { ticker, terms, position, found, reason, replaces } = draft;
        let position = position.as_ref();
        let candidate_id = found.as_ref().map(|found| found.id.clone());
        let candidate = match &terms {
            Terms::Entry { condor, credit, .. } => {
                Candidate::of(&broker_facts.chain, condor, Some(*credit), &Assumptions::default(), &judged.headroom)
            }
            _ => None,
        };
        let details = CondorProposal {
            ticker,
            terms,
            summary: summary.clone(),
            candidate: candidate.map(|candidate| Candidate { candidate_id: candidate_id.clone(), ..candidate }),
            candidate_id,
            saved_strategy_id: found.as_ref().and_then(|found| found.strategy.clone()),
            position: position.cloned(),
            reason: reason.clone(),
        };
        let id = match &replaces {
            Some(old) => ProposalId::repricing(old),
            None => ProposalId::new(self.clock.real_time.new_id().to_string()),
        };
        let now = self.now();
        let proposal = Proposal::pending(
            id.clone(),
            self.account.clone(),
            now,
            now + self.proposal_ttl,
            Payload::Condor(details.into()),
        );
        let parent = found.as_ref().map(|found| found.search.as_str()).or(position.map(PositionId::as_str));
        locked.tx.link(&self.account, LinkKind::Proposal, id.as_str(), parent).await?;
        locked.tx.insert_proposal(&proposal).await?;
        locked.tx.trail(&self.account, id.as_str(), now, &Trailed::Proposed { summary, reason })?;
        Ok(proposal)
    }
}
