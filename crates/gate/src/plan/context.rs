//! What the gate knows without asking the model: the terms of the setup, and the levels that tools returned.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    bracket::Bracket,
    entry::EntryKind,
    ids::{EvidenceId, Symbol},
    names::{Side, Venue},
    units::{Distance, Money, Price, Ratio, Tick},
};

crate::named_by_serde!(LevelTool);

/// Frozen before any agent starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanContext {
    pub venue: Venue,
    pub symbol: Symbol,
    pub as_of: Timestamp,
    pub side: Side,
    pub entry: Price,
    #[serde(default, skip_serializing_if = "EntryKind::is_limit")]
    pub entry_kind: EntryKind,
    pub last_price: Price,
    pub tick_size: Tick,
    pub baseline: StopAndTarget,
    pub planner_min_rr: Ratio,
    pub min_stop_distance: Distance,
    /// How far from the entry an answer's target may be. Without it there is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_target_distance: Option<Distance>,
    pub max_age_seconds: u32,
    /// Only ever used to show a quantity as evidence. Accounts size their own orders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk_amount: Option<Money>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StopAndTarget {
    pub stop_loss: Price,
    pub take_profit: Price,
}

impl PlanContext {
    /// Rounds a stop, target or trigger. A tie goes backward, which widens a stop and shortens a target.
    pub fn round(&self, price: Price) -> Price {
        self.tick_size.nearest(price, self.side.backward())
    }

    /// For an entry, the tie that lowers RR is the one forward.
    pub fn round_entry(&self, price: Price) -> Price {
        self.tick_size.nearest(price, self.side.forward())
    }

    /// This setup's entry with the given stop and target, all on the tick.
    pub fn bracket(&self, stop_loss: Price, take_profit: Price) -> Bracket {
        Bracket { side: self.side, entry: self.entry, stop_loss, take_profit }.on(self.tick_size)
    }

    pub fn baseline_bracket(&self) -> Bracket {
        self.bracket(self.baseline.stop_loss, self.baseline.take_profit)
    }
}

/// A level that a tool call returned during one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub id: EvidenceId,
    pub tool: String,
    #[serde(rename = "type")]
    pub level_type: String,
    pub timeframe: String,
    pub price: Price,
}

/// The only tools whose results can be cited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LevelTool {
    GetSwings,
    GetStructure,
    GetOrderBlocks,
    GetFvgs,
    GetLiquidity,
    GetPreviousDayLevels,
    GetSessionLevels,
}

impl LevelTool {
    pub const ALL: [LevelTool; 7] = [
        Self::GetSwings,
        Self::GetStructure,
        Self::GetOrderBlocks,
        Self::GetFvgs,
        Self::GetLiquidity,
        Self::GetPreviousDayLevels,
        Self::GetSessionLevels,
    ];
}
