#![allow(clippy::unwrap_used)]

mod analysis;
mod chains;
mod grouping;
mod pricing;
mod search;
