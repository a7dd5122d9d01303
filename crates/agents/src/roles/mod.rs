//! What differs between agents: the question, the form of the answer, and how the answer is judged.

mod entry;
mod planner;
mod sentinel;

use jiff::Timestamp;
use lastword_gate::plan::Failure;

pub use entry::{EntryAgent, EntryAnswer};
pub use planner::TradePlanner;
pub use sentinel::GlobalSentinel;

use crate::{AgentSettings, blind::Disguisable, input::AgentInput, model::ToolSpec, tools::Toolbox};

/// How one role is played.
pub trait Part {
    type Input: AgentInput + Disguisable + Send;
    type Accepted;

    const PROMPT: &'static str;

    fn submit_tool() -> ToolSpec;

    /// The built-in answer, as the same text that a model would send.
    fn by_rules(tools: &mut Toolbox<Self::Input>, settings: &AgentSettings) -> String;

    fn judge(text: &str, tools: &Toolbox<Self::Input>, now: Timestamp) -> Result<Self::Accepted, Failure>;

    /// What the repair turn says after the list of errors.
    fn repair_hint(_tools: &Toolbox<Self::Input>) -> String {
        String::new()
    }
}
