//! The Global Sentinel, which takes another look at an open position.

use jiff::Timestamp;
use lastword_gate::{
    manage::{Advice, review},
    plan::Failure,
};
use lastword_market::setup::Review;

use super::Part;
use crate::{AgentSettings, model::ToolSpec, rules, schemas, tools::Toolbox};

pub struct GlobalSentinel;

impl Part for GlobalSentinel {
    type Input = Review;
    type Accepted = (Advice, String);

    const PROMPT: &'static str = include_str!("sentinel.md");

    fn submit_tool() -> ToolSpec {
        schemas::submit_assessment()
    }

    fn by_rules(tools: &mut Toolbox<Review>, settings: &AgentSettings) -> String {
        serde_json::to_string(&rules::assess(tools, settings)).unwrap_or_default()
    }

    fn judge(text: &str, tools: &Toolbox<Review>, now: Timestamp) -> Result<(Advice, String), Failure> {
        review(&tools.input.context.situation, tools.evidence(), text, now)
    }

    fn repair_hint(tools: &Toolbox<Review>) -> String {
        format!("Levels that you may cite: {}\nIf none of them gives a valid stop, answer HOLD.", tools.citable())
    }
}
