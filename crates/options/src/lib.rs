//! Option chains, pricing, the exact condor search, positions, rolls and the monitor. Pure: time is an argument.

pub mod analysis;
mod candidate;
mod chain;
mod events;
mod exit_rules;
pub mod grouping;
pub mod monitor;
mod parity;
pub mod performance;
mod position;
pub mod pricing;
pub mod reconcile;
pub mod rolls;
mod saved_chain;
pub mod search;
mod smile;
pub mod strategy;
mod valuation;
mod wish;

pub use candidate::{Assumptions, Candidate};
pub use chain::{Chain, Expiry, Feed, Listed, SpotSource};
pub use events::{Calendar, Dates, EventKind, Events};
pub use exit_rules::{ExitRule, ExitRules, StrategyRules};
pub use position::{ClosedBy, OpenedWith, Position, PositionStatus, Reopening};
pub use reconcile::{Holdings, LegFate};
pub use saved_chain::{FileStamp, SavedChain};
pub use valuation::{ShortStrike, Valuation};
pub use wish::{Approvals, ExitFailure, ExitWish, FailedTry};

/// Ratios and estimates are reported to six decimals.
fn six_places(value: f64) -> f64 {
    (value * 1e6).round() / 1e6 + 0.0
}
