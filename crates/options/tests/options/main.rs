#![allow(clippy::unwrap_used)]

mod chains;
mod pricing;
mod search;
