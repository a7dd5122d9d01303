//! Venues that exist only in this process.

mod fills;
mod options;
mod perps;

pub use options::{PaperOptions, QuoteSource};
pub use perps::PaperBroker;
