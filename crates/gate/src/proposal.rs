//! A proposal is a trade that waits for a yes. It never changes, and it is consumed at most once.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{OrderId, ProposalId},
    plan::{ErrorCode, Finding},
};

crate::named_by_serde!(Approver, Autonomy, ProposalStatus, RefusalCode);

/// Whose yes an account needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Autonomy {
    Autonomous,
    /// The owner's, every time.
    Approval,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    Agent,
    Owner,
    /// The owner's yes, given in advance.
    StandingRule,
}

impl Approver {
    /// Who it is, in a sentence.
    pub fn in_words(self) -> &'static str {
        match self {
            Approver::Agent => "an agent",
            Approver::Owner => "the owner",
            Approver::StandingRule => "a standing rule",
        }
    }
}

impl Autonomy {
    pub fn accepts(self, approver: Approver) -> bool {
        self == Autonomy::Autonomous || approver != Approver::Agent
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProposalStatus {
    Pending,
    Confirmed,
    Cancelled,
    Expired,
}

/// Where a proposal stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub id: ProposalId,
    pub status: ProposalStatus,
    pub expires_at: Timestamp,
    pub order: Option<OrderId>,
}

impl Standing {
    /// Time expires a proposal, whether or not a worker has marked it yet.
    pub fn status_at(&self, now: Timestamp) -> ProposalStatus {
        if self.status == ProposalStatus::Pending && now >= self.expires_at {
            ProposalStatus::Expired
        } else {
            self.status
        }
    }

    pub fn still_open(&self, now: Timestamp) -> Result<(), Refusal> {
        let Standing { id, expires_at, order, .. } = self;
        Err(match self.status_at(now) {
            ProposalStatus::Pending => return Ok(()),
            ProposalStatus::Expired => RefusalCode::ProposalExpired
                .because(format!("proposal {id} expired at {expires_at:.0}"), "Propose it again."),
            ProposalStatus::Cancelled => {
                RefusalCode::ProposalCancelled.because(format!("proposal {id} was cancelled"), "Propose it again.")
            }
            ProposalStatus::Confirmed => RefusalCode::ProposalAlreadyConsumed.because(
                format!("proposal {id} already became order {}", order.as_ref().map_or("?", OrderId::as_str)),
                "Do not propose it again; follow that order with get_orders.",
            ),
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RefusalCode {
    ProposalNotFound,
    ProposalExpired,
    ProposalAlreadyConsumed,
    ProposalCancelled,
    ApprovalRequired,
    InvalidArgument,
    InvalidCandidate,
    /// A leg would be held both long and short, or sold without its wing.
    ConflictingLeg,
    PriceDrift,
    RiskLimit,
    PositionNotFound,
    PositionBusy,
    MarketClosed,
    Halted,
    BrokerRejected,
    /// The broker or the database did not answer.
    Unavailable,
    // The rest are the gate's own, for the levels that an agent names.
    UnknownLevel,
    WrongDirection,
    StopTooTight,
    AlreadyCrossed,
    TargetOutOfReach,
    RrBelowFloor,
    Stale,
}

impl RefusalCode {
    pub fn because(self, cause: impl Into<String>, next_step: impl Into<String>) -> Refusal {
        Refusal { code: self, cause: cause.into(), next_step: next_step.into() }
    }
}

/// A no, which cannot be made without saying what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Refusal {
    pub code: RefusalCode,
    pub cause: String,
    pub next_step: String,
}

impl Refusal {
    /// The first of the gate's findings, followed by the others. `None` if there are none.
    pub fn of_findings(findings: &[Finding<ErrorCode>]) -> Option<Refusal> {
        let (first, others) = findings.split_first()?;
        let mut refusal = Refusal::from(first.clone());
        for other in others {
            refusal.cause += &format!("; {other}");
        }
        Some(refusal)
    }
}

impl From<Finding<ErrorCode>> for Refusal {
    fn from(finding: Finding<ErrorCode>) -> Refusal {
        let (code, next_step) = match finding.code {
            ErrorCode::UnknownLevel => (RefusalCode::UnknownLevel, "Use an id that get_levels gives now."),
            ErrorCode::WrongDirection => (RefusalCode::WrongDirection, "Choose a level on the other side."),
            ErrorCode::StopTooTight => (RefusalCode::StopTooTight, "Choose a farther level for the stop."),
            ErrorCode::AlreadyCrossed => (RefusalCode::AlreadyCrossed, "Call get_levels again."),
            ErrorCode::TargetOutOfReach => (RefusalCode::TargetOutOfReach, "Choose a nearer level for the target."),
            ErrorCode::RrBelowFloor => (RefusalCode::RrBelowFloor, "Choose other levels, or do not trade."),
            // These are faults of a planner's written answer.
            _ => (RefusalCode::InvalidArgument, "Correct it, and call again."),
        };
        code.because(finding.message, next_step)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}", self.code, self.cause, self.next_step)
    }
}

/// The answer to an agent's yes on an account that needs its owner's. `dashboard` is its address, if it has one.
pub fn approval_required(id: &ProposalId, dashboard: Option<&str>) -> Refusal {
    let cause = format!("this account trades only with its owner's approval, and proposal {id} is waiting for it");
    let link = dashboard.map(|url| format!("at {url}/proposals/{id} or ")).unwrap_or_default();
    let next_step =
        format!("Ask the owner to approve it {link}with `lastword approve {id}` before it expires; an agent cannot.");
    RefusalCode::ApprovalRequired.because(cause, next_step)
}
