#![allow(clippy::unwrap_used)]

mod candles;
mod levels;
mod properties;
mod setups;
