#![allow(clippy::unwrap_used)]

mod candle_files;
mod chain_files;
mod event_files;
mod feather_files;
mod funding_files;
