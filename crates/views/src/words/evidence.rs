//! The evidence report in words.

use std::{cmp::Reverse, collections::BTreeMap, fmt::Display};

use lastword_research::evidence::{Distribution, Edge, EdgeVerdict, EvidenceReport, FloorEffects, PlannerStats, Way};

use crate::numbers::places;

/// An edge in R, with its confidence interval.
pub fn interval(edge @ Edge { mean_r, low, high, .. }: &Edge) -> String {
    if edge.is_of_too_few() {
        return format!("{} (too few)", places(*mean_r, 3));
    }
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

pub const BREAKDOWN: &str =
    "Mean R a setup, after costs. It only describes: among so many groups, some stand out by luck.";

pub fn way_name(way: Way) -> &'static str {
    match way {
        Way::Baseline => "Baseline",
        Way::FloorOnly => "Floor only",
        Way::Planner => "Planner",
        Way::Managed => "Planner and Sentinel",
    }
}

/// The verdict on one role.
pub struct RoleVerdict<'a> {
    pub role: &'static str,
    pub verdict: EdgeVerdict,
    pub explanation: &'a str,
}

/// The verdicts that stand beside the planner's.
pub fn other_verdicts(report: &EvidenceReport) -> Vec<RoleVerdict<'_>> {
    let EvidenceReport { management, entry_agent, .. } = report;
    let mut verdicts = Vec::new();
    if !report.pairs.is_empty() {
        verdicts.push(RoleVerdict {
            role: "Sentinel",
            verdict: management.verdict,
            explanation: &management.explanation,
        });
    }
    if let Some(entry) = entry_agent {
        verdicts.push(RoleVerdict { role: "Entry Agent", verdict: entry.verdict, explanation: &entry.explanation });
    }
    verdicts
}
