//! One signal, the agents' answers and the gate. Nothing here knows about accounts.

use jiff::Timestamp;
use lastword_gate::{
    ids::{EvaluationId, MarketId, Symbol},
    names::{Side, Venue},
    plan::{Status, StopAndTarget},
    run::EntryDecision,
    units::{Price, Ratio},
};
use lastword_market::{Timeframe, setup::EndReason};
use serde::{Deserialize, Serialize};

/// What a list of setups shows. The rest is in the timeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EvaluationRow {
    pub id: EvaluationId,
    pub at: Timestamp,
    pub venue: Venue,
    pub symbol: Symbol,
    pub timeframe: Timeframe,
    pub side: Side,
    pub entry: Price,
    pub score: Option<u8>,
    pub baseline_rr: Ratio,
    /// Of the levels that the gate let through.
    pub rr: Option<Ratio>,
    pub entry_decision: EntryDecision,
    pub plan_status: Status,
    /// Why it was not traded.
    pub skipped: Option<EndReason>,
}

impl EvaluationRow {
    pub fn market(&self) -> MarketId {
        MarketId { venue: self.venue, symbol: self.symbol.clone() }
    }
}

/// A signal's own stop and target, before any planner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Baseline {
    #[serde(flatten)]
    pub levels: StopAndTarget,
    pub rr: Ratio,
}
