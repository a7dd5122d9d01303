//! Which levels apply: the whole valid plan, the whole baseline, or none.

use serde::{Deserialize, Serialize};

use super::{Cause, ErrorCode, Failure, Finding, PlanContext, PlanVerdict, Trigger, WarningCode, baseline_errors};
use crate::{
    bracket::Bracket,
    entry::EntryKind,
    ids::Symbol,
    names::Mode,
    units::{Price, Qty, Ratio},
};

crate::named_by_serde!(Source, Status);

/// Levels that may be offered to accounts. Only [`rule`] makes one, and it cannot be read from data:
///
/// ```compile_fail
/// let _: lastword_gate::plan::ResolvedPlan = serde_json::from_str("{}").unwrap();
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolvedPlan {
    symbol: Symbol,
    bracket: Bracket,
    entry_kind: EntryKind,
}

impl ResolvedPlan {
    pub fn symbol(&self) -> &Symbol {
        &self.symbol
    }

    pub fn bracket(&self) -> Bracket {
        self.bracket
    }

    pub fn entry_kind(&self) -> EntryKind {
        self.entry_kind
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

/// Terms that the server itself froze, as a signal's are. A [`PlanContext`] can be read from data, so it is not one:
///
/// ```compile_fail
/// use lastword_gate::{names::Mode, plan::{PlanContext, rule}};
/// let context: PlanContext = serde_json::from_str("{}").unwrap();
/// rule(&context, Mode::Deterministic, None);
/// ```
pub trait FrozenTerms {
    fn terms(&self) -> &PlanContext;
}

/// As [`resolve`], and with the authority to trade the levels.
pub fn rule(signal: &impl FrozenTerms, mode: Mode, verdict: Option<&PlanVerdict>) -> Ruling {
    let context = signal.terms();
    let resolution = resolve(context, mode, verdict);
    let plan = resolution.bracket(context).map(|bracket| ResolvedPlan {
        symbol: context.symbol.clone(),
        bracket,
        entry_kind: context.entry_kind,
    });
    Ruling { plan, resolution }
}

/// Says which levels apply. `verdict` is `None` when the planner was not started, or has not finished a shadow run yet.
pub fn resolve(context: &PlanContext, mode: Mode, verdict: Option<&PlanVerdict>) -> Resolution {
    let errors = baseline_errors(context);
    if !errors.is_empty() {
        let failure = Failure { cause: Cause::ValidationFailed, errors };
        return Resolution::new(context, Status::Failed, None).failed(failure);
    }
    let baseline = context.baseline_bracket();
    match (mode.on(context.venue), verdict) {
        (Mode::Deterministic, _) => Resolution::new(context, Status::Validated, Some(baseline)),
        (Mode::Shadow, verdict) => {
            let resolution = Resolution::new(context, Status::Shadow, Some(baseline));
            match verdict {
                Some(Ok(plan)) => Resolution { warnings: plan.warnings.clone(), ..resolution },
                Some(Err(failure)) => resolution.failed(failure.clone()),
                None => resolution,
            }
        }
        (Mode::Active, Some(Ok(plan))) => {
            let status = if plan.bracket == baseline { Status::BaselineKept } else { Status::Adjusted };
            let resolution = Resolution::new(context, status, Some(plan.bracket));
            Resolution { warnings: plan.warnings.clone(), triggers: plan.triggers.clone(), ..resolution }
        }
        (Mode::Active, Some(Err(failure))) => fall_back(context, failure.clone()),
        (Mode::Active, None) => fall_back(context, Cause::Unavailable.into()),
    }
}

/// Falling back is safe only if the baseline would have passed as the planner's own answer.
fn fall_back(context: &PlanContext, mut failure: Failure) -> Resolution {
    let baseline = context.baseline_bracket();
    let floor = context.planner_min_rr;
    if baseline.clears(floor) {
        return Resolution::new(context, Status::Fallback, Some(baseline)).failed(failure);
    }
    if !failure.errors.iter().any(|error| error.code == ErrorCode::RrBelowFloor) {
        let rr = baseline.rr().for_display();
        let message = format!("the baseline's RR {rr} is under the planner's floor of {floor}, so it is no fallback");
        failure.errors.push(Finding::new(ErrorCode::RrBelowFloor, message));
    }
    Resolution::new(context, Status::Failed, None).failed(failure)
}

impl Resolution {
    /// The levels that it lets through, if any.
    pub fn bracket(&self, context: &PlanContext) -> Option<Bracket> {
        Some(context.bracket(self.stop_loss?, self.take_profit?))
    }

    fn new(context: &PlanContext, status: Status, levels: Option<Bracket>) -> Resolution {
        let qty = |(bracket, amount): (Bracket, _)| {
            Qty::risking(amount, bracket.risk().get()).rounded_down_to(Qty::FINEST_LOT)
        };
        Resolution {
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
            qty: levels.zip(context.risk_amount).map(qty),
        }
    }

    fn failed(self, failure: Failure) -> Resolution {
        Resolution { cause: Some(failure.cause), errors: failure.errors, ..self }
    }
}
