//! The evidence report: the verdict, the three ways to trade, and how the planner behaved.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
};

use lastword_research::evidence::{Distribution, EvidenceReport};
use lastword_views::{
    numbers::places,
    words::{
        evidence::{Way, floor_effects, interval, ranked, spread},
        words,
    },
};
use rust_decimal::Decimal;

use super::layout::{heading, table, wrapped};

pub fn evidence(out: &mut impl Write, report: &EvidenceReport) -> io::Result<()> {
    match &report.league {
        None if report.runs == 0 => wrapped(out, "", &report.judgement.explanation),
        None => one_planner(out, report),
        Some(league) if report.runs == 0 => super::league(out, league),
        Some(league) => {
            one_planner(out, report)?;
            heading(out, "Every planner; --model NAME gives the above for another")?;
            super::league(out, league)
        }
    }
}

fn one_planner(out: &mut impl Write, report: &EvidenceReport) -> io::Result<()> {
    writeln!(out, "Verdict: {}", words(report.judgement.verdict))?;
    wrapped(out, "", &report.judgement.explanation)?;
    for note in &report.notes {
        wrapped(out, "", note)?;
    }
    if !report.pairs.is_empty() {
        outcomes(out, report)?;
    }
    conduct(out, report)
}

fn outcomes(out: &mut impl Write, report: &EvidenceReport) -> io::Result<()> {
    let title =
        "Each setup that the Entry Agent took, to its stop or target: after costs, with no limits or management";
    heading(out, title)?;
    let row = |way: Way| {
        let total = way.total_r(&report.pairs);
        let mean = total / Decimal::from(report.pairs.len());
        [way.name().into(), places(total, 2), places(mean, 3), way.edge(report).map(interval).unwrap_or_default()]
    };
    table(out, ["plan", ">total R", ">mean R", "the planner's edge over it (95%)"], Way::ALL.map(row))
}

fn conduct(out: &mut impl Write, report: &EvidenceReport) -> io::Result<()> {
    let EvidenceReport { runs, conduct, targets, .. } = report;
    heading(out, &format!("The planner's {runs} runs"))?;
    let spread = |values: &Option<Distribution>| values.as_ref().map_or("none".into(), spread);
    let lines = [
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
    ];
    lines.iter().try_for_each(|(label, text)| wrapped(out, &format!("{label:<19}"), text))
}

fn ranked_text<K: Display>(counts: &BTreeMap<K, usize>) -> String {
    let items = Vec::from_iter(ranked(counts).into_iter().map(|(name, count)| format!("{name} {count}")));
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
