//! The contract that the Trade Planner answers in. Nothing here is trusted: these are claims, not levels.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{PlanContext, StopAndTarget};
use crate::{
    bracket::Bracket,
    ids::EvidenceId,
    names::Side,
    number,
    units::{Fraction, Price},
    wrapper,
};

crate::named_by_serde!(Decision, Relation, Priority);

pub const MAX_TRIGGERS: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub decision: Decision,
    pub side: Side,
    pub entry: Price,
    pub baseline: StopAndTarget,
    /// Null keeps the baseline's.
    pub stop_loss: Option<Leg>,
    pub take_profit: Option<Leg>,
    #[serde(deserialize_with = "number::decimal")]
    pub rr: Decimal,
    pub management_triggers: Vec<Trigger>,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    KeepBaseline,
    Adjust,
    NoValidPlan,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leg {
    pub price: Price,
    pub level_id: EvidenceId,
    pub source_level: Price,
    pub source_type: String,
    pub timeframe: String,
    pub source_tool: String,
    pub relation_to_baseline: Relation,
    pub reason: String,
    pub confidence: Fraction,
}

/// Distance from entry, against the baseline's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    Closer,
    Farther,
    Same,
}

impl Relation {
    pub fn between(entry: Price, proposed: Price, baseline: Price) -> Relation {
        match entry.distance_to(proposed).cmp(&entry.distance_to(baseline)) {
            std::cmp::Ordering::Less => Relation::Closer,
            std::cmp::Ordering::Equal => Relation::Same,
            std::cmp::Ordering::Greater => Relation::Farther,
        }
    }
}

/// A level on the way to the target at which the position deserves another look.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    pub price: Price,
    pub level_id: EvidenceId,
    pub source_type: String,
    pub timeframe: String,
    pub source_tool: String,
    pub priority: Priority,
    pub rationale: String,
    pub expected_reaction: String,
    pub action_hint: ActionHint,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    Medium,
    High,
}

/// There is one hint, so a plan cannot authorise an exit in advance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ActionHint {
    ReassessPosition,
}

impl Answer {
    pub fn parse(text: &str) -> Result<Answer, String> {
        let answer: Answer = wrapper::parse_strictly(text)?;
        if answer.management_triggers.len() > MAX_TRIGGERS {
            return Err(format!("management_triggers: at most {MAX_TRIGGERS} are allowed"));
        }
        Ok(answer)
    }

    /// The levels that this answer asks for, on the tick. Entry and side always come from the context.
    pub fn bracket(&self, context: &PlanContext) -> Bracket {
        context.bracket(
            self.stop_loss.as_ref().map_or(context.baseline.stop_loss, |leg| leg.price),
            self.take_profit.as_ref().map_or(context.baseline.take_profit, |leg| leg.price),
        )
    }
}
