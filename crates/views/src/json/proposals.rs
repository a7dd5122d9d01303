//! Proposals of both desks.

use lastword_engine::{
    proposals::summary,
    records::{Account, Payload, Proposal, StoreError},
    service::Service,
};
use lastword_gate::proposal::ProposalStatus;
use lastword_perps::NO_EXPIRY;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{condor_terms, text};

#[derive(Serialize, JsonSchema)]
pub struct ProposalView {
    pub id: String,
    pub account: String,
    /// Real money.
    pub live: bool,
    /// `condor`, `entry` or `adjustment`.
    pub kind: &'static str,
    /// `pending`, `confirmed`, `cancelled` or `expired`.
    pub status: String,
    /// Written by the server, for the person who approves.
    pub summary: String,
    pub created_at: String,
    /// By its account's clock. The Sentinel's advice has none: it lasts until it is superseded.
    pub expires_at: Option<String>,
    /// While it is pending.
    pub seconds_left: Option<i64>,
    pub setup_id: Option<String>,
    pub order_id: Option<String>,
    /// The order, the adjustment, or the `trade` tool's payload.
    pub terms: Value,
}

impl ProposalView {
    pub fn of(service: &Service, proposal: &Proposal, account: &Account) -> ProposalView {
        let standing = &proposal.standing;
        let connection = &account.settings.connection;
        let (kind, terms) = match &proposal.payload {
            Payload::Condor(details) => ("condor", condor_terms(details)),
            Payload::Perpetual(details) => ("entry", json!(details.order)),
            Payload::Change(details) => ("adjustment", json!(details.adjustment)),
            Payload::Advice(details) => ("adjustment", json!(details.adjustment)),
        };
        let status = service.status_of(proposal, account);
        ProposalView {
            id: standing.id.to_string(),
            account: account.id.to_string(),
            live: connection.is_live(),
            kind,
            status: status.to_string(),
            summary: summary(proposal, connection),
            created_at: proposal.created_at.to_string(),
            expires_at: text(Some(standing.expires_at).filter(|at| *at != NO_EXPIRY)),
            seconds_left: service.seconds_left(proposal, account).filter(|_| status == ProposalStatus::Pending),
            setup_id: text(proposal.payload.setup()),
            order_id: text(standing.order.as_ref()),
            terms,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ProposalList {
    pub proposals: Vec<ProposalView>,
}

impl ProposalList {
    /// Up to `limit` for each account, newest first.
    pub async fn read(
        service: &Service,
        accounts: &[Account],
        status: Option<ProposalStatus>,
        limit: u32,
    ) -> Result<ProposalList, StoreError> {
        service.expire_proposals().await?;
        let mut proposals = Vec::new();
        for account in accounts {
            let found = service.proposals(account, status, limit).await?;
            proposals.extend(found.iter().map(|proposal| ProposalView::of(service, proposal, account)));
        }
        Ok(ProposalList { proposals })
    }
}
