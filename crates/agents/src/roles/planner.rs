use jiff::Timestamp;
use lastword_gate::plan::{ValidPlan, Verdict, review};
use serde_json::json;

use super::Role;
use crate::{model::ToolSpec, rules, schemas, tools::Toolbox};

const MAX_LEVELS_IN_REPAIR: usize = 100;

pub struct TradePlanner;

impl Role for TradePlanner {
    type Accepted = ValidPlan;

    const PROMPT: &'static str = include_str!("planner.md");

    fn submit_tool() -> ToolSpec {
        schemas::submit_plan()
    }

    fn by_rules(tools: &mut Toolbox) -> String {
        serde_json::to_string(&rules::plan(tools)).unwrap_or_default()
    }

    fn judge(text: &str, tools: &Toolbox, now: Timestamp) -> Verdict {
        review(&tools.setup.context.terms, tools.evidence(), text, now)
    }

    fn repair_hint(tools: &Toolbox) -> String {
        let entry = tools.setup.context.terms.entry;
        let mut citable: Vec<_> = tools.evidence().iter().collect();
        citable.sort_by_key(|level| entry.distance_to(level.price));
        citable.truncate(MAX_LEVELS_IN_REPAIR);
        format!(
            "Levels that you may cite: {}\nIf none of them gives a valid plan, answer NO_VALID_PLAN.",
            json!(citable)
        )
    }
}
