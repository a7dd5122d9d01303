//! What is kept of a planner run for statistics.

use std::collections::BTreeSet;

use lastword_gate::{
    plan::{Cause, ErrorCode, Leg, Resolution, Status},
    run::{Attempt, EntryRun, PlannerRun, RULES_AGENT},
    units::{Money, Ratio},
};
use lastword_market::signal::FrozenContext;
use serde::{Deserialize, Serialize};

/// How the planner behaved in one run, whatever the market then did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Behaviour {
    /// As active mode would have resolved it.
    pub status: Status,
    pub cause: Option<Cause>,
    pub baseline_clears_floor: bool,
    pub stop_source: Option<String>,
    pub target_source: Option<String>,
    /// Broken by any of its answers, the one before a repair included.
    pub broken_rules: BTreeSet<ErrorCode>,
    pub was_sent_back_by_floor: bool,
    pub wider_stop_rr: Option<Ratio>,
    pub latency_ms: u64,
    pub entry_latency_ms: Option<u64>,
    pub cost_usd: Option<Money>,
    /// No model that had a part in it was told which market or time it saw.
    #[serde(default)]
    pub was_blind: bool,
    /// `None` if it was turned off.
    #[serde(default)]
    pub entry_agent: Option<String>,
    #[serde(default)]
    pub entry_failure: Option<Cause>,
}

impl Behaviour {
    /// `resolution` is active mode's.
    pub(super) fn of(
        context: &FrozenContext,
        entry: &EntryRun,
        run: &PlannerRun,
        resolution: &Resolution,
    ) -> Behaviour {
        let accepted = if resolution.status == Status::Adjusted { run.proposal() } else { None };
        let source = |leg: &Leg| format!("{} {}", leg.timeframe, leg.source_type);
        let answers_sent_back = &run.attempts[..run.attempts.len().saturating_sub(1)];
        let baseline_risk = context.terms.baseline_bracket().risk();
        let is_wider = resolution.bracket(&context.terms).is_some_and(|bracket| bracket.risk() > baseline_risk);
        Behaviour {
            status: resolution.status,
            cause: resolution.cause,
            baseline_clears_floor: context.baseline_clears_floor,
            stop_source: accepted.as_ref().and_then(|answer| answer.stop_loss.as_ref()).map(source),
            target_source: accepted.as_ref().and_then(|answer| answer.take_profit.as_ref()).map(source),
            broken_rules: rules_broken_by(&run.attempts),
            was_sent_back_by_floor: rules_broken_by(answers_sent_back).contains(&ErrorCode::RrBelowFloor),
            wider_stop_rr: resolution.rr.filter(|_| is_wider),
            latency_ms: run.trace.latency_ms,
            entry_latency_ms: entry.trace.as_ref().map(|trace| trace.latency_ms),
            cost_usd: run.trace.cost_usd,
            was_blind: entry.trace.iter().chain([&run.trace]).all(|trace| trace.blind || trace.agent == RULES_AGENT),
            entry_agent: entry.trace.as_ref().map(|trace| trace.agent_id().to_string()),
            entry_failure: entry.failure,
        }
    }
}

fn rules_broken_by(attempts: &[Attempt]) -> BTreeSet<ErrorCode> {
    let failures = attempts.iter().filter_map(|attempt| attempt.failure.as_ref());
    failures.flat_map(|failure| &failure.errors).map(|error| error.code).collect()
}
