#![allow(clippy::unwrap_used)]

mod candle_files;
mod chain_files;
