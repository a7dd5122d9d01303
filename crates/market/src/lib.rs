//! From closed candles to a setup with its baseline. Pure, and incremental: each candle is seen once, in order, so
//! nothing known at one time can be revised by a later one.

mod calendar;
mod candle;
pub mod levels;
mod rollup;
pub mod setup;
mod timeframe;

pub use calendar::{Calendar, Session};
pub use candle::{Bar, Candle, CandleError};
pub use rollup::Rollup;
pub use timeframe::Timeframe;
