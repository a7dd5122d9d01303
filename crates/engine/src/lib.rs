//! Use cases. The engine decides what happens in what order; the rules themselves are in the gate.

pub mod clock;
pub mod perps;
pub mod replay;
pub mod settings;
pub mod timeline;
