//! The same trade at the present price, in place of a proposal that is pending or has expired.

use lastword_gate::{
    ids::ProposalId,
    options::{RollTerms, Terms, market_price},
    proposal::{ProposalStatus, Refusal, RefusalCode},
};
use lastword_options::rolls;
use lastword_store::{CondorProposal, LockedAccount, Payload, Proposal};

use super::{ExitRequest, OptionsDesk, propose::Draft};
use crate::proposals::not_found;

impl OptionsDesk {
    /// Proposes the same trade at the present price. A proposal has one successor, so asking twice gives the same one.
    pub async fn reprice(&self, id: &ProposalId) -> Result<Proposal, Refusal> {
        if let Some(successor) = self.store.proposal(&self.account, &ProposalId::repricing(id)).await? {
            return Ok(successor);
        }
        let Some(Payload::Condor(details)) = self.store.proposal(&self.account, id).await?.map(|old| old.payload)
        else {
            return Err(not_found(id));
        };
        let CondorProposal { ticker, terms, candidate_id, position, reason, .. } = *details;
        // The position may have been rolled or assigned since, so the new proposal starts from what is held now.
        let terms = match (terms, &position) {
            (Terms::Exit { part, .. }, Some(position)) => {
                let request = ExitRequest { part, limit_price: None, reason };
                return self.propose_exit_in_place_of(position, request, Some(id.clone())).await;
            }
            (Terms::Roll(roll), Some(position)) => {
                let held = self.rollable_position(position).await?.held;
                let to = match roll.side.and_then(|side| Some((side, roll.to.side(side)?))) {
                    Some((side, spread)) => held.condor.with_side(side, spread),
                    None => roll.to,
                };
                Terms::Roll(RollTerms { held, to, ..roll })
            }
            (terms, _) => terms,
        };
        let broker_facts = self.read_broker_for(&ticker, &terms).await?;
        let terms = match terms {
            Terms::Entry { condor, qty, .. } => {
                let unquoted =
                    |leg| RefusalCode::InvalidCandidate.because(format!("{leg} has no usable quote"), "Search again.");
                let (natural, _) =
                    market_price(&condor.opening_legs(None), broker_facts.chain.as_ref()).map_err(unquoted)?;
                Terms::Entry { condor, qty, credit: natural.up_to_cent() }
            }
            Terms::Roll(roll) => Terms::Roll(rolls::at_market(&broker_facts.chain, &roll.held, roll.to, roll.side)?),
            Terms::Exit { .. } | Terms::Reopen { .. } => return Err(not_found(id)),
        };
        let found = match candidate_id {
            Some(candidate) => self.store.candidate(&self.account, &candidate).await?,
            None => None,
        };
        let draft = Draft { found, reason, replaces: Some(id.clone()), ..Draft::new(ticker, terms, position) };
        self.propose(draft, &broker_facts).await
    }

    /// Ends the old proposal in the transaction that stores the new one, so that the two can never both be confirmed.
    pub(super) async fn retire(&self, locked: &mut LockedAccount, id: &ProposalId) -> Result<(), Refusal> {
        let old = locked.tx.proposal(&self.account, id).await?.ok_or_else(|| not_found(id))?;
        let status = match old.standing.still_open(self.now()) {
            Ok(()) => ProposalStatus::Cancelled,
            Err(refusal) if refusal.code == RefusalCode::ProposalExpired => ProposalStatus::Expired,
            Err(refusal) => return Err(refusal),
        };
        if locked.tx.end_proposal(id, status).await? {
            locked.tx.audit_proposal(&old, status, self.now())?;
        }
        Ok(())
    }
}
