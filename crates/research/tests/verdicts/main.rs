//! Whether a verdict keeps its promise.

#![allow(clippy::unwrap_used)]

mod sequence;
