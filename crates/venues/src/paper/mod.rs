//! Venues that exist only in this process.

mod fills;
mod options;
mod perps;

pub use fills::{PaperOrder, State};
pub use options::{PaperOptions, QuoteSource};
pub use perps::{Ledger, Mark, PaperBroker};
