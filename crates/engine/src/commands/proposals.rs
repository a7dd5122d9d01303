//! Making a proposal on the options desk, and approving one from a process that is about to end.

use lastword_gate::{
    ids::{PositionId, ProposalId},
    names::Venue,
    proposal::{Approver, Refusal},
};
use lastword_store::{Account, Payload, Proposal};

use crate::{
    options::{EntryRequest, ExitRequest, OptionsDesk, RollRequest},
    service::Service,
};

/// What an agent or a person asks the options desk to propose.
pub enum ProposalRequest {
    Entry(EntryRequest),
    Roll(RollRequest),
    Exit { position: PositionId, request: ExitRequest },
}

impl ProposalRequest {
    /// Prices it, checks it and stores it as a proposal. Nothing is ordered.
    pub async fn propose_on(self, desk: &OptionsDesk) -> Result<Proposal, Refusal> {
        match self {
            ProposalRequest::Entry(entry) => desk.propose_entry(entry).await,
            ProposalRequest::Roll(roll) => desk.propose_roll(roll).await,
            ProposalRequest::Exit { position, request } => desk.propose_exit(&position, request).await,
        }
    }
}

impl Service {
    /// Approves as the owner, from a command. No worker may be running, so it looks after the order itself.
    pub async fn approve_standing_in(&self, account: &Account, id: &ProposalId) -> Result<Proposal, Refusal> {
        let accounts = std::slice::from_ref(account);
        self.stand_in(accounts).await?;
        let confirmed = self.confirm(accounts, id, Approver::Owner).await;
        self.step_down().await?;

        let proposal = confirmed?;
        let is_at_a_venue = account.settings.connection.venue() != Venue::Paper;
        if is_at_a_venue && matches!(proposal.payload, Payload::Condor(_)) {
            self.options_desk(account)?.see_orders_out().await;
        }
        Ok(proposal)
    }
}
