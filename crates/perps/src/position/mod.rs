//! One order's life, from its send to its booked trade.
//!
//! [`Life`] is the state, and [`Pass::advance`] is the one function that moves it: it takes an [`Observation`] of the
//! venue, and returns the next [`Step`]. The caller performs that step and observes again, until the step is to rest.

mod alerts;
mod close;
mod entry;
mod holding;
mod life;
mod pass;
mod protect;
mod protection;
mod setback;
mod step;
mod wishes;
mod write_off;

pub use alerts::{Alert, AlertKind};
pub use life::{Closes, Flat, LastKnownStop, Life, OpenEntry, OrderState, Position, SentClose};
pub use pass::{Authority, Pass};
pub use protection::{Doubt, Protection};
pub use step::{Change, Observation, Step};
pub use wishes::{CloseReason, PendingAdvice, TargetWish, Wishes};
pub use write_off::CannotWriteOff;
