//! Sweeps: the walk-forward arithmetic, and that each variant is its own replay.

#![allow(clippy::unwrap_used, clippy::panic)]

mod equality;
mod verdicts;
mod walk_forward;
