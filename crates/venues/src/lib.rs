//! Where orders go and where market data comes from.

mod broker;
pub mod files;
mod options_broker;
pub mod paper;
pub mod simulated;

pub use broker::{Broker, OrderReport, VenueError};
pub use options_broker::{Funding, OptionsBroker, TicketReport};
