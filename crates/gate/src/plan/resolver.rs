//! Which levels apply: the whole valid plan, the whole baseline, or none.

use serde::{Deserialize, Serialize};

use super::{Cause, ErrorCode, Failure, Finding, PlanContext, PlanVerdict, Trigger, WarningCode, baseline_errors};
use crate::{
    bracket::Bracket,
    ids::Symbol,
    names::Mode,
    units::{Price, Qty, Ratio},
};

crate::named_by_serde!(Source, Status);

/// Levels that may be offered to accounts. Only [`resolve`] makes one, and it cannot be read from data:
///
/// ```compile_fail
/// let _: lastword_gate::plan::ResolvedPlan = serde_json::from_str("{}").unwrap();
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolvedPlan {
    symbol: Symbol,
    bracket: Bracket,
}

impl ResolvedPlan {
    pub fn symbol(&self) -> &Symbol {
        &self.symbol
    }

    pub fn bracket(&self) -> Bracket {
        self.bracket
    }
}

/// The gate's decision: the authority to trade, if there is any, and the record of why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    pub plan: Option<ResolvedPlan>,
    pub resolution: Resolution,
}

/// The record of a decision. It can be stored and shown, but not traded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub source: Source,
    pub status: Status,
    pub execution_allowed: bool,
    pub stop_loss: Option<Price>,
    pub take_profit: Option<Price>,
    pub rr: Option<Ratio>,
    pub cause: Option<Cause>,
    pub errors: Vec<Finding<ErrorCode>>,
    pub warnings: Vec<Finding<WarningCode>>,
    /// Empty unless the planner's answer was applied.
    pub triggers: Vec<Trigger>,
    /// What the context's `risk_amount` would buy at this stop. Evidence only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub qty: Option<Qty>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Deterministic,
    Planner,
    DeterministicFallback,
    Rejected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Validated,
    Shadow,
    Adjusted,
    BaselineKept,
    Fallback,
    Failed,
}

impl Status {
    fn source(self) -> Source {
        match self {
            Status::Validated | Status::Shadow => Source::Deterministic,
            Status::Adjusted | Status::BaselineKept => Source::Planner,
            Status::Fallback => Source::DeterministicFallback,
            Status::Failed => Source::Rejected,
        }
    }
}

/// `verdict` is `None` when the planner was not started, or has not finished a shadow run yet.
pub fn resolve(context: &PlanContext, mode: Mode, verdict: Option<&PlanVerdict>) -> Ruling {
    let errors = baseline_errors(context);
    if !errors.is_empty() {
        return ruling(context, Status::Failed, None).failed(Failure { cause: Cause::ValidationFailed, errors });
    }
    let baseline = context.baseline_bracket();
    match (mode.on(context.venue), verdict) {
        (Mode::Deterministic, _) => ruling(context, Status::Validated, Some(baseline)),
        (Mode::Shadow, verdict) => {
            let mut ruling = ruling(context, Status::Shadow, Some(baseline));
            match verdict {
                Some(Ok(plan)) => ruling.resolution.warnings.clone_from(&plan.warnings),
                Some(Err(failure)) => ruling = ruling.failed(failure.clone()),
                None => {}
            }
            ruling
        }
        (Mode::Active, Some(Ok(plan))) => {
            let status = if plan.bracket == baseline { Status::BaselineKept } else { Status::Adjusted };
            let mut ruling = ruling(context, status, Some(plan.bracket));
            ruling.resolution.warnings.clone_from(&plan.warnings);
            ruling.resolution.triggers.clone_from(&plan.triggers);
            ruling
        }
        (Mode::Active, Some(Err(failure))) => fall_back(context, failure.clone()),
        (Mode::Active, None) => fall_back(context, Cause::Unavailable.into()),
    }
}

/// Falling back is safe only if the baseline would have passed as the planner's own answer.
fn fall_back(context: &PlanContext, mut failure: Failure) -> Ruling {
    let (baseline, floor) = (context.baseline_bracket(), context.planner_min_rr);
    if baseline.clears(floor) {
        return ruling(context, Status::Fallback, Some(baseline)).failed(failure);
    }
    if !failure.errors.iter().any(|error| error.code == ErrorCode::RrBelowFloor) {
        let rr = baseline.rr().for_display();
        let message = format!("the baseline's RR {rr} is under the planner's floor of {floor}, so it is no fallback");
        failure.errors.push(Finding::new(ErrorCode::RrBelowFloor, message));
    }
    ruling(context, Status::Failed, None).failed(failure)
}

fn ruling(context: &PlanContext, status: Status, levels: Option<Bracket>) -> Ruling {
    let resolution = Resolution {
        source: status.source(),
        status,
        execution_allowed: levels.is_some(),
        stop_loss: levels.map(|bracket| bracket.stop_loss),
        take_profit: levels.map(|bracket| bracket.take_profit),
        rr: levels.map(|bracket| bracket.rr().for_display()),
        cause: None,
        errors: Vec::new(),
        warnings: Vec::new(),
        triggers: Vec::new(),
        qty: levels
            .zip(context.risk_amount)
            .map(|(bracket, amount)| Qty::risking(amount, bracket.risk().get()).rounded_down_to(Qty::FINEST_LOT)),
    };
    Ruling { plan: levels.map(|bracket| ResolvedPlan { symbol: context.symbol.clone(), bracket }), resolution }
}

impl Ruling {
    fn failed(mut self, failure: Failure) -> Ruling {
        self.resolution.cause = Some(failure.cause);
        self.resolution.errors = failure.errors;
        self
    }
}
