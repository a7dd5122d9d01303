//! The options desk's own tools.

pub mod calls;
pub mod replies;
pub mod specs;
