//! The Trade Planner, which may propose another stop or target than a setup's baseline.

use jiff::Timestamp;
use lastword_gate::plan::{PlanVerdict, ValidPlan, review};
use lastword_market::signal::Signal;

use super::Part;
use crate::{AgentSettings, model::ToolSpec, rules, schemas, tools::Toolbox};

pub struct TradePlanner;

impl Part for TradePlanner {
    type Input = Signal;
    type Accepted = ValidPlan;

    const PROMPT: &'static str = include_str!("planner.md");

    fn submit_tool() -> ToolSpec {
        schemas::submit_plan()
    }

    fn by_rules(tools: &mut Toolbox<Signal>, _: &AgentSettings) -> String {
        serde_json::to_string(&rules::plan(tools)).unwrap_or_default()
    }

    fn judge(text: &str, tools: &Toolbox<Signal>, now: Timestamp) -> PlanVerdict {
        review(&tools.input.context.terms, tools.evidence(), text, now)
    }

    fn repair_hint(tools: &Toolbox<Signal>) -> String {
        format!(
            "Levels that you may cite: {}\nIf none of them gives a valid plan, answer NO_VALID_PLAN.",
            tools.citable()
        )
    }
}
