//! Provenance: a cited level must be one that a tool really returned, exactly as it was returned.

use super::{ErrorCode::*, Errors, Evidence, Finding, Leg, LevelTool, Trigger, unless};
use crate::{ids::EvidenceId, units::Price, wrapper::clipped};

/// What an answer claims about where a price came from.
pub(crate) struct Citation<'a> {
    pub name: &'static str,
    pub id: &'a EvidenceId,
    pub tool: &'a str,
    pub level_type: &'a str,
    pub timeframe: &'a str,
    pub price: Price,
    pub source_level: Option<Price>,
}

impl<'a> Citation<'a> {
    pub fn of_leg(name: &'static str, leg: &'a Leg) -> Self {
        let Leg { level_id: id, source_tool: tool, source_type: level_type, timeframe, .. } = leg;
        Citation { name, id, tool, level_type, timeframe, price: leg.price, source_level: Some(leg.source_level) }
    }

    pub fn of_trigger(trigger: &'a Trigger) -> Self {
        let Trigger { level_id: id, source_tool: tool, source_type: level_type, timeframe, .. } = trigger;
        Citation { name: "trigger", id, tool, level_type, timeframe, price: trigger.price, source_level: None }
    }

    pub fn errors(&self, evidence: &[Evidence], round: impl Fn(Price) -> Price) -> Errors {
        let name = self.name;
        let id = clipped(self.id.as_str(), 80);
        let allowed = unless(self.tool.parse::<LevelTool>().is_ok(), ToolNotAllowed, || {
            format!("{name}: `{}` is not a level tool", clipped(self.tool, 80))
        });
        // Two tools may have returned the same id; the citation stands if it matches either.
        let returned = evidence.iter().filter(|level| level.id == *self.id);
        let closest = returned.map(|level| self.differences(level, &round)).min_by_key(Vec::len);
        let unknown = || vec![Finding::new(UnknownLevel, format!("{name}: no tool call in this run returned `{id}`"))];
        [allowed, closest.unwrap_or_else(unknown)].concat()
    }

    fn differences(&self, level: &Evidence, round: impl Fn(Price) -> Price) -> Errors {
        let Evidence { id, tool, level_type, timeframe, .. } = level;
        let name = self.name;
        let price = round(level.price);
        let same_source = self.tool == tool
            && self.level_type == level_type
            && self.timeframe == timeframe
            && self.source_level.is_none_or(|claimed| round(claimed) == price);
        [
            unless(same_source, SourceMismatch, || {
                format!("{name}: `{id}` is a {timeframe} {level_type} at {price}, from {tool}")
            }),
            unless(round(self.price) == price, PriceNotLevel, || {
                format!("{name}: `{id}` is at {price}, not {}", self.price)
            }),
        ]
        .concat()
    }
}
