//! What may be done to an open position.
//!
//! A [`Landmark`] is a reason to look again. [`review`] checks the Global Sentinel's answer, and [`personal_guard`] maps
//! it onto one account's position. Stops only tighten, and size only shrinks.

mod assessment;
mod guard;
mod landmark;
mod request;

pub use assessment::{Action, Advice, Assessment, CitedStop, Situation, review};
pub use guard::{Adjustment, personal_guard};
pub use landmark::{Landmark, TargetStatus};
pub use request::{PositionRequest, Reduction, SymbolFacts};
