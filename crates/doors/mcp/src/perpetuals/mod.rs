//! The tools of the perpetuals desk. An agent names levels by their ids, and no tool takes a price or a size.

pub mod calls;
pub mod replies;
pub mod specs;
