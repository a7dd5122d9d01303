//! The built-in agents: fixed heuristics, with no model. They see only what the tools return, and pass the same gate.

mod entry;
mod planner;
mod sentinel;

use lastword_gate::plan::LevelTool;

pub use entry::entry;
pub use planner::{leg, plan, unchanged};
pub use sentinel::assess;

use crate::{
    input::AgentInput,
    tools::{ToolLevel, ToolReply, Toolbox},
};

/// A tool error, such as a timeframe that this market lacks, is the same as finding nothing.
fn ask(tools: &mut Toolbox<impl AgentInput>, tool: LevelTool, arguments: &str) -> Vec<ToolLevel> {
    match tools.call(0, &tool.to_string(), arguments) {
        Ok(ToolReply::Levels { levels }) => levels,
        _ => Vec::new(),
    }
}
