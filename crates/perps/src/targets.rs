//! Management targets: reasons to look at a signal's positions again.

use jiff::Timestamp;
use lastword_gate::{
    ids::{EvaluationId, NodeId, TargetId},
    manage::{Advice, Landmark, TargetStatus},
    names::Side,
    units::Price,
};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Target {
    pub id: TargetId,
    pub evaluation_id: EvaluationId,
    pub status: TargetStatus,
    pub landmark: Landmark,
    pub created_at: Timestamp,
    #[serde(skip)]
    pub claimed_by: Option<NodeId>,
    pub fired_at: Option<Timestamp>,
    pub fired_price: Option<Price>,
    pub finished_at: Option<Timestamp>,
    pub result: Option<Advice>,
    pub error: Option<String>,
}

/// An active target, with how its run stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Watched {
    pub target: Target,
    pub side: Side,
    /// Of the oldest of its positions that is still open.
    pub open_since: Option<Timestamp>,
    /// An entry is working or proposed, or a position is open.
    pub is_in_play: bool,
}
