//! What the perpetuals desk asks an account's owner to approve.

use jiff::Timestamp;
use lastword_gate::{
    costs::Costs,
    ids::{EvaluationId, ProposalId},
    manage::{Adjustment, Advice},
    order::{CancelReason, EntryOrder},
    proposal::ProposalStatus,
};
use serde::{Deserialize, Serialize};

use crate::{EntryOrigin, Happened};

/// The expiry of advice, which waits until something takes its place.
pub const NO_EXPIRY: Timestamp = Timestamp::constant(32_503_680_000, 0);

/// A proposal that has had no answer yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PendingProposal {
    pub id: ProposalId,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub proposed: Proposed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Proposed {
    Entry(Box<PerpetualProposal>),
    Advice(Box<AdviceProposal>),
}

/// An entry. A limit waits for as long as it would have waited to fill, and a market entry for some minutes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerpetualProposal {
    pub order: EntryOrder,
    pub origin: EntryOrigin,
    pub costs: Costs,
}

/// A change to an open position. It has no time limit, and ends when newer advice comes or the position closes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdviceProposal {
    pub held: EntryOrder,
    pub advice: Advice,
    pub adjustment: Adjustment,
}

impl PendingProposal {
    pub fn evaluation(&self) -> &EvaluationId {
        match &self.proposed {
            Proposed::Entry(entry) => &entry.order.evaluation,
            Proposed::Advice(advice) => &advice.held.evaluation,
        }
    }

    /// The audit record of its end. Only an entry that the market has spent has a reason.
    pub fn ending(&self, status: ProposalStatus, reason: Option<CancelReason>) -> Happened {
        let proposal = self.id.clone();
        match self.proposed {
            Proposed::Entry(_) => Happened::ProposalEnded { proposal, status, reason },
            Proposed::Advice(_) => Happened::AdjustmentProposalEnded { proposal, status },
        }
    }
}
