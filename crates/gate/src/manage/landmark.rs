//! The reasons for which a position is reassessed. None of them closes anything by itself.

use serde::{Deserialize, Serialize};

use crate::{names::Side, plan::Trigger, units::Price};

crate::named_by_serde!(TargetStatus);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Landmark {
    /// A level that the plan named.
    Level(Trigger),
    /// Bitcoin's daily bias has turned to this side.
    BiasFlip { to: Side },
}

impl Landmark {
    pub fn event_name(&self) -> String {
        match self {
            Landmark::Level(trigger) => format!("opposite_poi_detected_trade_plan_{}", trigger.source_type),
            Landmark::BiasFlip { .. } => "bias_flip".into(),
        }
    }

    pub fn price(&self) -> Option<Price> {
        if let Landmark::Level(trigger) = self { Some(trigger.price) } else { None }
    }

    /// `best` is the farthest that price has gone in the position's favour.
    pub fn is_reached(&self, side: Side, best: Price) -> bool {
        self.price().is_none_or(|planned| !side.is_behind(best, planned))
    }
}

/// `inactive` -> `active` -> `processing` -> `triggered` or `error`; `active` -> `cancelled`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetStatus {
    /// Its plan was never traded.
    Inactive,
    Active,
    Processing,
    Triggered,
    Error,
    Cancelled,
}
