#![allow(clippy::unwrap_used)]

mod fixtures;
mod plans;
mod properties;
mod risk;
mod unwrapping;
