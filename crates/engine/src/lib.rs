//! Use cases. The engine decides what happens in what order; the rules themselves are in the gate.

pub mod accounts;
pub mod clock;
pub mod connect;
pub mod doctor;
pub mod fetch;
pub mod options;
pub mod perps;
pub mod proposals;
pub mod replay;
pub mod settings;
pub mod timeline;
mod venue_call;
