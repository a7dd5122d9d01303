use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
};

use lastword_research::evidence::{Distribution, Edge, EvidenceReport, FloorEffects, Pair, PlannerStats};
use rust_decimal::Decimal;

use super::{heading, places, table, words, wrapped};

/// A way to trade each setup: its name, and what it made of one.
pub type Way = (&'static str, fn(&Pair) -> Decimal);

pub const WAYS: [Way; 3] = [
    ("Baseline", |pair| pair.baseline_r),
    ("Floor only", |pair| pair.floor_only_r),
    ("Planner", |pair| pair.planner_r),
];

pub fn evidence(out: &mut impl Write, report: &EvidenceReport) -> io::Result<()> {
    let EvidenceReport { runs, judgement, conduct, targets, pairs, .. } = report;
    if *runs == 0 {
        return wrapped(out, "", &judgement.explanation);
    }
    writeln!(out, "Verdict: {}", words(judgement.verdict))?;
    [&judgement.explanation].into_iter().chain(&report.notes).try_for_each(|text| wrapped(out, "", text))?;
    if !pairs.is_empty() {
        heading(
            out,
            "Each setup that the Entry Agent took, to its stop or target: after costs, with no limits or management",
        )?;
        let row = |((name, r), edge): (Way, Option<Edge>)| {
            let total: Decimal = pairs.iter().map(r).sum();
            [
                name.into(),
                places(total, 2),
                places(total / Decimal::from(pairs.len()), 3),
                edge.as_ref().map(interval).unwrap_or_default(),
            ]
        };
        table(
            out,
            ["plan", ">total R", ">mean R", "the planner's edge over it (95%)"],
            WAYS.into_iter().zip([report.edge, report.own_edge, None]).map(row),
        )?;
    }
    heading(out, &format!("The planner's {runs} runs"))?;
    let spread = |values: &Option<Distribution>| values.as_ref().map_or("none".into(), spread);
    [
        ("Planner", ranked_text(&report.planners)),
        ("Plans", ranked_text(&conduct.plans)),
        ("Failures", ranked_text(&conduct.failures)),
        ("Stops from", ranked_text(&conduct.stop_sources)),
        ("Targets from", ranked_text(&conduct.target_sources)),
        ("Rules broken", ranked_text(&conduct.broken_rules)),
        ("The RR floor", floor_effects(conduct)),
        ("RR of wider stops", spread(&conduct.wider_stop_rr)),
        ("Finished first", format!("{} of {runs} took no longer than the Entry Agent", conduct.finished_first)),
        ("Latency, ms", spread(&conduct.latency_ms)),
        ("Cost, USD", spread(&conduct.cost_usd)),
        ("Armed targets", ranked_text(&targets.statuses)),
        ("Sentinel's advice", ranked_text(&targets.advice)),
        ("Sentinel failures", targets.failures.to_string()),
    ]
    .iter()
    .try_for_each(|(label, text)| wrapped(out, &format!("{label:<19}"), text))
}

pub fn interval(Edge { mean_r, low, high, .. }: &Edge) -> String {
    format!("{} ({} to {})", places(*mean_r, 3), places(*low, 3), places(*high, 3))
}

pub fn floor_effects(conduct: &PlannerStats) -> String {
    let FloorEffects { baselines_under, repaired, rejected, repair_turns } = conduct.floor;
    format!(
        "{baselines_under} baselines were under it: {repaired} repaired, {rejected} rejected. It sent back {repair_turns} first answers."
    )
}

pub fn spread(Distribution { count, min, median, p90, max, .. }: &Distribution) -> String {
    format!("least {min}, median {median}, 90th percentile {p90}, most {max}, over {count} runs")
}

/// The commonest first.
pub fn ranked<K: Display>(counts: &BTreeMap<K, usize>) -> Vec<(String, usize)> {
    let mut ranked = Vec::from_iter(counts.iter().map(|(key, count)| (key.to_string(), *count)));
    ranked.sort_by_key(|(_, count)| Reverse(*count));
    ranked
}

fn ranked_text<K: Display>(counts: &BTreeMap<K, usize>) -> String {
    let items = Vec::from_iter(ranked(counts).into_iter().map(|(name, count)| format!("{name} {count}")));
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
