//! What differs between agents: the question, the form of the answer, and how the answer is judged.

mod entry;
mod planner;

use jiff::Timestamp;
use lastword_gate::plan::Failure;

pub use entry::{EntryAgent, EntryAnswer};
pub use planner::TradePlanner;

use crate::{model::ToolSpec, tools::Toolbox};

pub trait Role {
    type Accepted;

    const PROMPT: &'static str;

    fn submit_tool() -> ToolSpec;

    /// The built-in answer, as the same text that a model would send.
    fn by_rules(tools: &mut Toolbox) -> String;

    fn judge(text: &str, tools: &Toolbox, now: Timestamp) -> Result<Self::Accepted, Failure>;

    /// What the repair turn says after the list of errors.
    fn repair_hint(_tools: &Toolbox) -> String {
        String::new()
    }
}
