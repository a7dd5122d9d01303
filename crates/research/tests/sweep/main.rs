//! Sweeps: the walk-forward arithmetic, and that each variant is its own replay.

#![allow(clippy::unwrap_used, clippy::panic)]

mod walk_forward;
