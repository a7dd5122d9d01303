//! Signals from outside, from each door to the fake venue.

mod once;
mod privacy;
mod refusals;
pub mod rig;
mod senders;
