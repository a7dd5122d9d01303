//! What the perpetuals desk asks an account's owner to approve.

use jiff::Timestamp;
use lastword_gate::{
    costs::Costs,
    ids::{EvaluationId, ProposalId},
    manage::{Adjustment, Advice},
    order::{CancelReason, EntryOrder},
    proposal::{Approver, ProposalStatus},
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
    Change(Box<ChangeProposal>),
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

/// A change to a position or an entry that an agent has asked for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeProposal {
    pub held: EntryOrder,
    pub adjustment: Adjustment,
}

impl PendingProposal {
    pub fn evaluation(&self) -> &EvaluationId {
        match &self.proposed {
            Proposed::Entry(entry) => &entry.order.evaluation,
            Proposed::Advice(advice) => &advice.held.evaluation,
            Proposed::Change(change) => &change.held.evaluation,
        }
    }

    /// The audit record of its end. Only an entry that the market has spent has a reason.
    pub fn ending(&self, status: ProposalStatus, reason: Option<CancelReason>) -> Happened {
        self.ended(status, reason, None)
    }

    /// The audit record of its yes.
    pub fn confirmation(&self, by: Approver) -> Happened {
        self.ended(ProposalStatus::Confirmed, None, Some(by))
    }

    fn ended(&self, status: ProposalStatus, reason: Option<CancelReason>, approver: Option<Approver>) -> Happened {
        let proposal = self.id.clone();
        match self.proposed {
            Proposed::Entry(_) => Happened::ProposalEnded { proposal, status, reason, approver },
            Proposed::Advice(_) | Proposed::Change(_) => {
                Happened::AdjustmentProposalEnded { proposal, status, approver }
            }
        }
    }
}
