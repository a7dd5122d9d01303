//! The paper venue: fills entries, stops and targets against the candles that it is shown.

mod advice;
mod fills;
mod funding;
mod ledger;
mod reports;

pub use fills::{PaperOrder, PaperState};
pub use ledger::{Ledger, Mark};
