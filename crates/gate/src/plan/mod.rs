//! From a model's answer to the stop and target that apply.
//!
//! [`review`] holds an [`Answer`] against the frozen [`PlanContext`] and the [`Evidence`] that tools really returned.
//! [`resolve`] then picks the whole valid plan, the whole baseline, or nothing. [`rule`] does that for a signal of the
//! server's own, and only its result can become an order.

mod answer;
mod citation;
mod context;
mod resolver;
mod validator;
mod verdict;

pub use answer::{ActionHint, Answer, Decision, Leg, MAX_TRIGGERS, Priority, Relation, Trigger};
pub(crate) use citation::Citation;
pub use context::{Evidence, LevelTool, PlanContext, StopAndTarget};
pub use resolver::{FrozenTerms, Resolution, ResolvedPlan, Ruling, Source, Status, resolve, rule};
pub use validator::{ValidPlan, baseline_errors, named_level_errors, review};
pub use verdict::{Cause, ErrorCode, Failure, Finding, PlanVerdict, WarningCode};
pub(crate) use verdict::{Errors, unless};
