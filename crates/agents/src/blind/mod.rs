//! Blind runs: a model is not told which market or time it sees, so that it cannot answer from memory.
//!
//! The whole run is played on a disguised copy of its input. The tools, the validator and the repair turn then have
//! nothing real to give away. Afterwards the answers are put back into real terms, and the gate judges those.

mod disguise;
mod inputs;
mod prose;
mod reveal;

pub use self::{disguise::Disguise, inputs::Disguisable};
