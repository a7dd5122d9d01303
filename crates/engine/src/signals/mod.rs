//! Signals from outside, in a live service.
//!
//! A door only stores one (`receive`), so it can answer at once and on any node. The node that holds its market then
//! takes each account's signals in the order that they came (`worker`, `act`).

mod act;
mod receive;
mod worker;

pub use self::receive::{MOST_SIGNALS_A_MINUTE, Received};
pub(crate) use self::{act::expire_signals, worker::SignalWorker};
pub use lastword_market::outside::{RawSignal, SignalFault, SignalRefusal};
