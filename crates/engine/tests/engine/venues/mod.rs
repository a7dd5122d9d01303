//! The adapters and the execution path together, against the fake venues.

mod adoption;
mod assignment;
mod bad_replies;
mod behaviour;
mod contract;
mod crowd;
mod exits;
mod fan_out;
mod late_condors;
pub mod loopback;
mod lost_replies;
mod market_entries;
mod options;
mod pauses;
mod quirks;
mod refusals;
mod requests;
mod rig;
mod samples;
pub mod sdks;
