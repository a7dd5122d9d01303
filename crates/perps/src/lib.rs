//! The decisions of the perpetuals desk. This crate has no async runtime, SQL, network or clock.

mod audit;
mod evaluation;
mod order;
pub mod position;
mod proposal;
mod targets;

pub use audit::{Event, Happened, Stage};
pub use evaluation::{Baseline, EvaluationRow};
pub use order::{EntryOrigin, LiveOrder};
pub use proposal::{AdviceProposal, PerpetualProposal};
pub use targets::{Target, Watched};
