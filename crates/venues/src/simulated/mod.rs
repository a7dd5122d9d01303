//! Made-up markets, for trying lastword with no data. They say nothing about any real one.

mod candles;
mod chain;

pub use candles::candles;
pub use chain::chain;
