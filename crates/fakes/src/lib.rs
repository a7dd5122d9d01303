//! Fake Bybit, OKX and Alpaca servers for tests. Each checks keys and signatures, keeps orders and positions, and has
//! its venue's quirks. One market is listed at first: `SIMUSDT`, `SIM-USDT-SWAP` or `SIM`.

// A request that a fake cannot read should stop the test that sent it.
#![allow(clippy::unwrap_used, clippy::panic)]

mod accounts;
mod alpaca;
mod bybit;
mod candles;
pub mod database;
mod exchange;
mod host;
mod limits;
mod market_lists;
pub mod model;
mod okx;
mod request;
mod seeds;
mod server;
pub mod telegram;

pub use accounts::COIN;
pub use alpaca::options::OptionBook;
pub use exchange::{Cause, Exchange, Order, Quirks, Status};
pub use host::{Fake, Fault, Lost, Reply, Venue};
pub use request::Request;
pub use seeds::seeds;

pub const KEY: &str = "fake-key";
pub const SECRET: &str = "fake-secret";
pub const PASSPHRASE: &str = "fake-passphrase";
