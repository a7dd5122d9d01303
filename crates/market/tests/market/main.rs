#![allow(clippy::unwrap_used)]

mod candles;
mod levels;
mod memory;
mod properties;
mod rules;
mod setups;
