//! Option chains, pricing, the exact condor search, positions, rolls and the monitor. Pure: time is an argument.

mod candidate;
mod chain;
pub mod monitor;
mod position;
pub mod pricing;
pub mod reconcile;
pub mod rolls;
pub mod search;
mod smile;
pub mod strategy;

pub use candidate::{Assumptions, Candidate};
pub use chain::{Chain, Expiry, Feed, Listed};
pub use position::{Position, PositionStatus, Reopening, Valuation};
pub use reconcile::LegFate;

/// Ratios and estimates are reported to six decimals.
fn six_places(value: f64) -> f64 {
    (value * 1e6).round() / 1e6 + 0.0
}
