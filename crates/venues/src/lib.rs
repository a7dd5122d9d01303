//! Where orders go and where market data comes from.

mod broker;
pub mod files;
pub mod paper;
pub mod simulated;

pub use broker::{Broker, OrderReport, VenueError};
