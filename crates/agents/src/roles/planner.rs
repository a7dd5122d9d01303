use jiff::Timestamp;
use lastword_gate::plan::{ValidPlan, Verdict, review};
use lastword_market::setup::Setup;

use super::Part;
use crate::{model::ToolSpec, rules, schemas, tools::Toolbox};

pub struct TradePlanner;

impl Part for TradePlanner {
    type Scene = Setup;
    type Accepted = ValidPlan;

    const PROMPT: &'static str = include_str!("planner.md");

    fn submit_tool() -> ToolSpec {
        schemas::submit_plan()
    }

    fn by_rules(tools: &mut Toolbox<Setup>) -> String {
        serde_json::to_string(&rules::plan(tools)).unwrap_or_default()
    }

    fn judge(text: &str, tools: &Toolbox<Setup>, now: Timestamp) -> Verdict {
        review(&tools.scene.context.terms, tools.evidence(), text, now)
    }

    fn repair_hint(tools: &Toolbox<Setup>) -> String {
        format!(
            "Levels that you may cite: {}\nIf none of them gives a valid plan, answer NO_VALID_PLAN.",
            tools.citable()
        )
    }
}
