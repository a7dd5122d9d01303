//! Option chains, pricing, the exact condor search, positions, rolls and the monitor. Pure: time is an argument.

mod candidate;
mod chain;
mod exit_rules;
pub mod monitor;
mod position;
pub mod pricing;
pub mod reconcile;
pub mod rolls;
pub mod search;
mod smile;
pub mod strategy;
mod valuation;
mod wish;

pub use candidate::{Assumptions, Candidate};
pub use chain::{Chain, Expiry, Feed, Listed};
pub use exit_rules::{ExitRule, ExitRules};
pub use position::{Position, PositionStatus, Reopening};
pub use reconcile::{Holdings, LegFate};
pub use valuation::Valuation;
pub use wish::{Approvals, ExitFailure, ExitWish, FailedTry};

/// Ratios and estimates are reported to six decimals.
fn six_places(value: f64) -> f64 {
    (value * 1e6).round() / 1e6 + 0.0
}
