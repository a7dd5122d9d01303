//! From closed candles to a setup with its baseline. Pure, and incremental: each candle is seen once, in order, so
//! nothing known at one time can be revised by a later one.

pub mod agent_trade;
mod calendar;
mod candle;
mod funding;
mod inferred_tick;
pub mod levels;
mod market;
mod memory;
pub mod outside;
mod rollup;
pub mod setup;
pub mod signal;
mod timeframe;

pub use calendar::{Calendar, Session};
pub use candle::{Bar, Candle, CandleError};
pub use funding::{FundingRates, Held, ImpossibleRate, Settlement};
pub use inferred_tick::InferredTick;
pub use market::Market;
pub use memory::Memory;
pub use rollup::Rollup;
pub use timeframe::Timeframe;
