//! What the validator can say about an answer.

use serde::{Deserialize, Serialize};

use super::ValidPlan;

crate::named_by_serde!(Cause, ErrorCode, WarningCode);

pub type PlanVerdict = Result<ValidPlan, Failure>;

pub(crate) type Errors = Vec<Finding<ErrorCode>>;

pub(crate) fn unless(holds: bool, code: ErrorCode, message: impl FnOnce() -> String) -> Errors {
    if holds { Vec::new() } else { vec![Finding::new(code, message())] }
}

/// Why a planner run gave no plan that can be applied.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub errors: Vec<Finding<ErrorCode>>,
}

impl Failure {
    pub fn malformed(message: impl Into<String>) -> Failure {
        Failure { cause: Cause::Malformed, errors: vec![Finding::new(ErrorCode::Malformed, message)] }
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Failure {
        Failure { cause, errors: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Timeout,
    ModelError,
    Malformed,
    NoValidPlan,
    ValidationFailed,
    Unavailable,
    PersistenceFailed,
}

/// A code for programs, with a sentence for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding<Code> {
    pub code: Code,
    pub message: String,
}

impl<Code> Finding<Code> {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Finding { code, message: message.into() }
    }
}

impl<Code: std::fmt::Display> std::fmt::Display for Finding<Code> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    Malformed,
    EntryChanged,
    SideChanged,
    BaselineMismatch,
    Stale,
    ToolNotAllowed,
    UnknownLevel,
    SourceMismatch,
    PriceNotLevel,
    DecisionMismatch,
    WrongDirection,
    StopTooTight,
    AlreadyCrossed,
    TargetOutOfReach,
    RrMismatch,
    RrBelowFloor,
    TriggerDirection,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum WarningCode {
    RelationMismatch,
    TriggerBeyondTarget,
}
