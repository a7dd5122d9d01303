//! Sweeps: try every combination of some settings, and say what choosing among them would really have made.
//!
//! A [`Grid`] names the variants, and a [`WalkForward`] takes each one's trades and makes the [`SweepReport`]. Neither
//! knows which desk made the trades. [`Sweep`] makes them on the perpetuals desk.

mod grid;
mod interval;
mod overfitting;
mod perps;
mod report;
mod walk_forward;

pub use self::{
    grid::{Axis, Grid, GridError, MAX_VARIANTS, Variant},
    perps::{Sweep, SweepError, SweptMarkets, VariantSettings},
    report::{CurvePoint, Fold, OutOfSample, SweepReport, SweepVerdict, Total, VariantResult},
    walk_forward::{FoldError, MAX_FOLDS, ScoredTrade, WalkForward},
};
