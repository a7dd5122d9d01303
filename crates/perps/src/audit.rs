//! The audit records of the perpetuals desk: what happened to each signal.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, OrderId, ProposalId, SourceName, TargetId},
    manage::{Adjustment, TargetStatus},
    names::{Mode, Side},
    order::{CancelReason, EntryOrder, Fill, Trade},
    plan::{Finding, Resolution},
    proposal::{Approver, ProposalStatus},
    risk::Denial,
    run::{EntryRun, SentinelRun},
    units::{Price, Qty},
};
use lastword_market::{
    outside::Direction,
    setup::{EndReason, PoiState, Touch},
    signal::FrozenContext,
};
use serde::{Deserialize, Serialize};

use crate::PositionRule;

lastword_gate::named_by_serde!(Stage);

/// One audit record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub evaluation: EvaluationId,
    pub at: Timestamp,
    pub account: Option<AccountId>,
    pub what: Happened,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", content = "detail", rename_all = "snake_case")]
pub enum Happened {
    SetupConfirmed(Box<FrozenContext>),
    PoiEnded {
        state: PoiState,
        reason: Option<EndReason>,
    },
    EntryDecided(Box<EntryRun>),
    PlanResolved {
        mode: Mode,
        resolution: Resolution,
    },
    /// The same levels as were applied, now with what the gate made of the planner's answer.
    ShadowFinished(Resolution),
    /// The order passed the account's rules, and waits for a yes.
    Proposed {
        proposal: ProposalId,
        order: EntryOrder,
    },
    ProposalEnded {
        proposal: ProposalId,
        status: ProposalStatus,
        reason: Option<CancelReason>,
        /// Whose yes it was, if it was confirmed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approver: Option<Approver>,
    },
    RiskApproved(EntryOrder),
    RiskDenied(Vec<Finding<Denial>>),
    OrderPlaced {
        order: OrderId,
    },
    OrderUnconfirmed {
        order: OrderId,
        reason: String,
    },
    OrderRejected {
        order: OrderId,
        reason: String,
    },
    OrderCancelled {
        order: OrderId,
        reason: CancelReason,
    },
    /// Everything filled so far.
    Filled(Fill),
    /// Read back from the venue.
    StopConfirmed {
        stop_loss: Price,
    },
    /// Read back from the venue, whether the owner asked for it or moved it by hand.
    TakeProfitMoved {
        take_profit: Price,
    },
    BiasFlipped {
        to: Side,
    },
    TargetFired(Box<Touch>),
    Reassessed(Box<SentinelRun>),
    /// A target that ended without being seen through.
    TargetEnded {
        target: TargetId,
        status: TargetStatus,
        reason: String,
    },
    AdjustmentOrdered(Adjustment),
    /// A later signal from the order's own source wants it cancelled or closed.
    EndedBySignal {
        source: SourceName,
        side: Direction,
    },
    /// One of the account's exit rules has ordered this.
    ExitRuleApplied {
        rule: PositionRule,
        adjustment: Adjustment,
    },
    AdjustmentProposed {
        proposal: ProposalId,
        adjustment: Adjustment,
    },
    AdjustmentProposalEnded {
        proposal: ProposalId,
        status: ProposalStatus,
        /// Whose yes it was, if it was confirmed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approver: Option<Approver>,
    },
    AdjustmentSkipped {
        reason: String,
    },
    /// Read back from the venue.
    Reduced {
        remaining: Qty,
    },
    Alert {
        message: String,
    },
    /// What the alert with this message told of is over.
    AlertEnded {
        message: String,
    },
    Closed(Box<Trade>),
}

/// The part of a timeline that a record belongs to. They are in order of meaning, whatever the order of completion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Stage {
    Poi,
    Entry,
    Plan,
    Risk,
    Order,
    Fill,
    Manage,
    Close,
}

impl Event {
    /// A record that concerns the signal, and no one account.
    pub fn of_signal(evaluation: &EvaluationId, what: Happened, at: Timestamp) -> Event {
        Event { evaluation: evaluation.clone(), at, account: None, what }
    }

    /// Whether it says that an account has taken the signal, or asked its owner to.
    pub fn takes_the_signal(&self) -> bool {
        matches!(self.what, Happened::RiskApproved(_) | Happened::Proposed { .. })
    }

    /// The record of an account whose venue or database could not give the facts for a risk check.
    pub fn account_unavailable(evaluation: &EvaluationId, account: &AccountId, cause: String, at: Timestamp) -> Event {
        let what = Happened::RiskDenied(vec![Finding::new(Denial::AccountUnavailable, cause)]);
        Event { evaluation: evaluation.clone(), at, account: Some(account.clone()), what }
    }
}

impl Happened {
    pub fn stage(&self) -> Stage {
        use Happened::*;
        match self {
            SetupConfirmed(_) | PoiEnded { .. } => Stage::Poi,
            EntryDecided(_) => Stage::Entry,
            PlanResolved { .. } | ShadowFinished(_) => Stage::Plan,
            Proposed { .. } | ProposalEnded { .. } | RiskApproved(_) | RiskDenied(_) => Stage::Risk,
            OrderPlaced { .. } | OrderUnconfirmed { .. } | OrderRejected { .. } | OrderCancelled { .. } => Stage::Order,
            Filled(_) => Stage::Fill,
            StopConfirmed { .. }
            | BiasFlipped { .. }
            | TargetFired(_)
            | Reassessed(_)
            | TargetEnded { .. }
            | AdjustmentOrdered(_)
            | EndedBySignal { .. }
            | ExitRuleApplied { .. }
            | AdjustmentProposed { .. }
            | AdjustmentProposalEnded { .. }
            | AdjustmentSkipped { .. }
            | Reduced { .. }
            | TakeProfitMoved { .. }
            | Alert { .. }
            | AlertEnded { .. } => Stage::Manage,
            Closed(_) => Stage::Close,
        }
    }
}
