//! The audit records of the perpetuals desk: what happened to each signal.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, OrderId, ProposalId, TargetId},
    manage::{Adjustment, TargetStatus},
    names::{Mode, Side},
    order::{CancelReason, EntryOrder, Fill, Trade},
    plan::{Finding, Resolution},
    proposal::ProposalStatus,
    risk::Denial,
    run::{EntryRun, SentinelRun},
    units::{Price, Qty},
};
use lastword_market::{
    setup::{EndReason, PoiState, Touch},
    signal::FrozenContext,
};
use serde::{Deserialize, Serialize};

lastword_gate::named_by_serde!(Stage);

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
    /// The order passed the account's rules, and waits for its owner.
    Proposed {
        proposal: ProposalId,
        order: EntryOrder,
    },
    ProposalEnded {
        proposal: ProposalId,
        status: ProposalStatus,
        reason: Option<CancelReason>,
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
    /// The owner has moved the take-profit at the venue, and it is kept there.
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
    AdjustmentProposed {
        proposal: ProposalId,
        adjustment: Adjustment,
    },
    AdjustmentProposalEnded {
        proposal: ProposalId,
        status: ProposalStatus,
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

/// In order of meaning, whatever the order of completion.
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
