//! The Entry Agent, which says whether to take a setup.

use jiff::Timestamp;
use lastword_gate::{plan::Failure, run::EntryDecision, wrapper::parse_strictly};
use lastword_market::signal::Signal;
use serde::{Deserialize, Serialize};

use super::Part;
use crate::{AgentSettings, model::ToolSpec, rules, schemas, tools::Toolbox};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EntryAnswer {
    pub decision: EntryDecision,
    pub reasons: Vec<String>,
}

pub struct EntryAgent;

impl Part for EntryAgent {
    type Input = Signal;
    type Accepted = EntryAnswer;

    const PROMPT: &'static str = include_str!("entry.md");

    fn submit_tool() -> ToolSpec {
        schemas::submit_decision()
    }

    fn by_rules(tools: &mut Toolbox<Signal>, settings: &AgentSettings) -> String {
        serde_json::to_string(&rules::entry(tools, settings)).unwrap_or_default()
    }

    fn judge(text: &str, _: &Toolbox<Signal>, _: Timestamp) -> Result<EntryAnswer, Failure> {
        let answer: EntryAnswer = parse_strictly(text).map_err(Failure::malformed)?;
        if answer.reasons.is_empty() { Err(Failure::malformed("reasons: give at least one")) } else { Ok(answer) }
    }
}
