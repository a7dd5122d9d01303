//! How the planner behaves, whatever the market then does.

use std::collections::BTreeMap;

use lastword_gate::plan::{Cause, ErrorCode, Status};
use lastword_perps::trial::Behaviour;
use rust_decimal::Decimal;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PlannerStats {
    /// As active mode would have resolved them.
    pub plans: BTreeMap<Status, usize>,
    pub failures: BTreeMap<Cause, usize>,
    /// The kinds of level behind the adjustments that the gate accepted.
    pub stop_sources: BTreeMap<String, usize>,
    pub target_sources: BTreeMap<String, usize>,
    /// How many runs broke each rule.
    pub broken_rules: BTreeMap<ErrorCode, usize>,
    pub floor: FloorEffects,
    pub wider_stop_rr: Option<Distribution>,
    /// Runs that took no longer than the Entry Agent, and so would have delayed no order.
    pub finished_first: usize,
    pub latency_ms: Option<Distribution>,
    /// Of the runs whose model has a price.
    pub cost_usd: Option<Distribution>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FloorEffects {
    pub baselines_under: usize,
    /// Of those, how many the planner lifted to the floor, and how many were rejected.
    pub repaired: usize,
    pub rejected: usize,
    /// First answers that were sent back for being under it.
    pub repair_turns: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Distribution {
    pub count: usize,
    pub min: Decimal,
    pub median: Decimal,
    pub p90: Decimal,
    pub max: Decimal,
    pub mean: Decimal,
    /// Every fifth, from 0 to 100.
    pub percentiles: Vec<Decimal>,
}

impl PlannerStats {
    pub(super) fn of(runs: &[&Behaviour]) -> PlannerStats {
        let (all, count) =
            (|| runs.iter(), |holds: fn(&Behaviour) -> bool| runs.iter().filter(|run| holds(run)).count());
        PlannerStats {
            plans: tally(all().map(|run| run.status)),
            failures: tally(all().filter_map(|run| run.cause)),
            stop_sources: tally(all().filter_map(|run| run.stop_source.clone())),
            target_sources: tally(all().filter_map(|run| run.target_source.clone())),
            broken_rules: tally(all().flat_map(|run| run.broken_rules.iter().copied())),
            floor: FloorEffects {
                baselines_under: count(|run| !run.baseline_clears_floor),
                repaired: count(|run| !run.baseline_clears_floor && run.status == Status::Adjusted),
                rejected: count(|run| run.status == Status::Failed),
                repair_turns: count(|run| run.was_sent_back_by_floor),
            },
            wider_stop_rr: Distribution::of(all().filter_map(|run| Some(run.wider_stop_rr?.get()))),
            finished_first: count(|run| Some(run.latency_ms) <= run.entry_latency_ms),
            latency_ms: Distribution::of(all().map(|run| run.latency_ms.into())),
            cost_usd: Distribution::of(all().filter_map(|run| Some(run.cost_usd?.get()))),
        }
    }
}

impl Distribution {
    fn of(values: impl Iterator<Item = Decimal>) -> Option<Distribution> {
        let mut sorted = Vec::from_iter(values.map(|value| value.normalize()));
        sorted.sort();
        let (count, last) = (sorted.len(), sorted.len().checked_sub(1)?);
        let percentile = |percent: usize| sorted[(last * percent + 50) / 100];
        let total = sorted.iter().fold(Decimal::ZERO, |total, value| total.saturating_add(*value));
        Some(Distribution {
            count,
            min: percentile(0),
            median: percentile(50),
            p90: percentile(90),
            max: percentile(100),
            mean: (total / Decimal::from(count)).round_dp(6).normalize(),
            percentiles: (0..=100).step_by(5).map(percentile).collect(),
        })
    }
}

pub(super) fn tally<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}
