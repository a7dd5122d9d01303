//! Where orders go and where market data comes from.

mod alpaca;
mod broker;
mod bybit;
mod candle_pages;
mod checkup;
mod funding_pages;
mod http;
mod okx;
mod options_broker;
pub mod paper;
pub mod simulated;

pub use alpaca::Alpaca;
pub use broker::{Broker, CandleSource};
pub use bybit::Bybit;
pub use candle_pages::{BadCandle, Candles};
pub use checkup::{Check, Checkup, Health};
pub use http::{
    Access, BaseUrl, Internet, Keys, Lane, Network, Pause, Turn, Wire, WireReply, WireRequest, in_lane, send_by, within,
};
pub use lastword_gate::venue::{Exits, Guarded, Holding, OrderReport, VenueError};
pub use okx::Okx;
pub use options_broker::{Funding, OptionsBroker, TicketReport};
