//! The first phase: terms that pass the gate are stored as a proposal.

use lastword_gate::{
    ids::{PositionId, ProposalId, Symbol},
    options::{RollTerms, Terms},
    proposal::{Refusal, RefusalCode::PositionBusy},
};
use lastword_options::{Assumptions, Candidate, Events, OpenedWith};
use lastword_store::{
    CondorProposal, Found, LinkKind, LockedAccount, Payload, PlannedLegs, Proposal, StoreError, Trailed,
};

use super::{
    OptionsDesk, idle,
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
    /// These two are filled in as it is proposed.
    pub events: Option<Events>,
    pub opened_with: Option<OpenedWith>,
}

impl Draft {
    pub fn new(ticker: Symbol, terms: Terms, position: Option<PositionId>) -> Draft {
        Draft { ticker, terms, position, found: None, reason: None, replaces: None, events: None, opened_with: None }
    }
}

impl OptionsDesk {
    /// Judges a draft under the account's lock, and stores it.
    pub(super) async fn propose(&self, mut draft: Draft, broker_facts: &BrokerFacts) -> Result<Proposal, Refusal> {
        let calendar = match draft.terms {
            Terms::Entry { .. } => Some(self.calendar(&draft.ticker).await?),
            Terms::Roll(_) | Terms::Reopen { .. } => Some(self.calendar_for_held(&draft.ticker).await),
            Terms::Exit { .. } => None,
        };
        draft.events = calendar.map(|calendar| calendar.until(draft.terms.result().condor.last_expiry()));
        let mut locked = self.store.lock_account(&self.account).await?;
        if let Some(id) = draft.found.as_ref().and_then(|found| found.strategy.as_ref()) {
            draft.opened_with = locked.tx.strategy(&self.account, id).await?.map(|saved| saved.as_opened_with());
        }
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
        let Draft { ticker, terms, position, found, reason, replaces, events, opened_with } = draft;
        let position = position.as_ref();
        let candidate_id = found.as_ref().map(|found| found.id.clone());
        let candidate = match &terms {
            Terms::Entry { condor, credit, .. } => {
                Candidate::of(&broker_facts.chain, condor, Some(*credit), &Assumptions::default(), &judged.headroom)
            }
            _ => None,
        };
        let mut legs = judged.approved.legs().to_vec();
        if let Terms::Roll(RollTerms { to, side: None, .. }) = &terms {
            legs.extend(to.opening_legs(None));
        }
        let details = CondorProposal {
            planned: Some(PlannedLegs { legs, qty: judged.approved.qty() }),
            ticker,
            terms,
            summary: summary.clone(),
            candidate: candidate.map(|candidate| Candidate {
                candidate_id: candidate_id.clone(),
                events: events.clone().unwrap_or_default(),
                ..candidate
            }),
            events,
            opened_with,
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
