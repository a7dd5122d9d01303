//! The evidence report in words.

use std::{cmp::Reverse, collections::BTreeMap, fmt::Display};

use lastword_research::evidence::{Distribution, Edge, EvidenceReport, FloorEffects, Pair, PlannerStats};
use rust_decimal::Decimal;

use crate::numbers::places;

/// An edge in R, with its confidence interval.
pub fn interval(Edge { mean_r, low, high, .. }: &Edge) -> String {
    format!("{} ({} to {})", places(*mean_r, 3), places(*low, 3), places(*high, 3))
}

/// What the floor on reward to risk did.
pub fn floor_effects(conduct: &PlannerStats) -> String {
    let FloorEffects { baselines_under, repaired, rejected, repair_turns } = conduct.floor;
    format!(
        "{baselines_under} baselines were under it: {repaired} repaired, {rejected} rejected. \
         It sent back {repair_turns} first answers."
    )
}

/// A distribution, by its landmarks.
pub fn spread(Distribution { count, min, median, p90, max, .. }: &Distribution) -> String {
    format!("least {min}, median {median}, 90th percentile {p90}, most {max}, over {count} runs")
}

/// Counts by name, the commonest first.
pub fn ranked<K: Display>(counts: &BTreeMap<K, usize>) -> Vec<(String, usize)> {
    let mut ranked = Vec::from_iter(counts.iter().map(|(key, count)| (key.to_string(), *count)));
    ranked.sort_by_key(|(_, count)| Reverse(*count));
    ranked
}

/// One of the three ways in which each setup is scored.
#[derive(Clone, Copy)]
pub enum Way {
    Baseline,
    FloorOnly,
    Planner,
}

impl Way {
    pub const ALL: [Way; 3] = [Way::Baseline, Way::FloorOnly, Way::Planner];

    pub fn name(self) -> &'static str {
        match self {
            Way::Baseline => "Baseline",
            Way::FloorOnly => "Floor only",
            Way::Planner => "Planner",
        }
    }

    /// What it made of one setup, in R.
    pub fn r(self, pair: &Pair) -> Decimal {
        match self {
            Way::Baseline => pair.baseline_r,
            Way::FloorOnly => pair.floor_only_r,
            Way::Planner => pair.planner_r,
        }
    }

    pub fn total_r(self, pairs: &[Pair]) -> Decimal {
        pairs.iter().map(|pair| self.r(pair)).sum()
    }

    /// The planner's edge over it.
    pub fn edge(self, report: &EvidenceReport) -> Option<&Edge> {
        match self {
            Way::Baseline => report.edge.as_ref(),
            Way::FloorOnly => report.own_edge.as_ref(),
            Way::Planner => None,
        }
    }
}
