//! The lab: replays history through both desks, and says what the evidence for a planner is worth.

pub mod condors;
pub mod evidence;
pub mod fetch;
pub mod league;
pub mod replay;
pub mod sweep;
