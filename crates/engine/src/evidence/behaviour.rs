use std::collections::BTreeSet;

use lastword_gate::{
    plan::{Cause, ErrorCode, Leg, Ruling, Status},
    run::{EntryRun, PlannerRun},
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
}

impl Behaviour {
    pub fn of(
        context: &FrozenContext,
        entry: &EntryRun,
        run: &PlannerRun,
        Ruling { plan, resolution }: &Ruling,
    ) -> Behaviour {
        let accepted = (resolution.status == Status::Adjusted).then(|| run.proposal()).flatten();
        let (stop, target) = accepted.map(|answer| (answer.stop_loss, answer.take_profit)).unwrap_or_default();
        let source = |leg: Option<Leg>| leg.map(|leg| format!("{} {}", leg.timeframe, leg.source_type));
        let broken_by = |attempts: usize| {
            let failures = run.attempts.iter().take(attempts).filter_map(|attempt| attempt.failure.as_ref());
            BTreeSet::from_iter(failures.flat_map(|failure| &failure.errors).map(|error| error.code))
        };
        let is_wider =
            plan.as_ref().is_some_and(|plan| plan.bracket().risk() > context.terms.baseline_bracket().risk());
        Behaviour {
            status: resolution.status,
            cause: resolution.cause,
            baseline_clears_floor: context.baseline_clears_floor,
            stop_source: source(stop),
            target_source: source(target),
            broken_rules: broken_by(run.attempts.len()),
            was_sent_back_by_floor: broken_by(run.attempts.len().saturating_sub(1)).contains(&ErrorCode::RrBelowFloor),
            wider_stop_rr: resolution.rr.filter(|_| is_wider),
            latency_ms: run.trace.latency_ms,
            entry_latency_ms: entry.trace.as_ref().map(|trace| trace.latency_ms),
            cost_usd: run.trace.cost_usd,
        }
    }
}
