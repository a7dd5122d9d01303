//! The evidence report: the verdicts, the ways to trade, and how the planner behaved.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
};

use lastword_research::evidence::{Distribution, EvidenceReport, Group, Way, WayResult};
use lastword_views::{
    numbers::places,
    words::{
        evidence::{BREAKDOWN, RoleVerdict, floor_effects, interval, other_verdicts, ranked, spread, way_name},
        words,
    },
};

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
    for RoleVerdict { role, verdict, explanation } in other_verdicts(report) {
        writeln!(out, "\nOn the {role}: {}", words(verdict))?;
        wrapped(out, "", explanation)?;
    }
    writeln!(out)?;
    for note in &report.notes {
        wrapped(out, "", note)?;
    }
    if !report.pairs.is_empty() {
        outcomes(out, report)?;
        breakdown(out, &report.breakdown)?;
    }
    conduct(out, report)
}

fn outcomes(out: &mut impl Write, report: &EvidenceReport) -> io::Result<()> {
    heading(out, "Each setup that the Entry Agent took, followed to its end with no account's limits (95% intervals)")?;
    let row = |(way, WayResult { total_r, net, gross }): (&Way, &WayResult)| {
        [way_name(*way).into(), net.pairs.to_string(), places(*total_r, 2), interval(net), interval(gross)]
    };
    let header = ["plan", ">setups", ">total R", ">mean R", ">before fees and funding"];
    table(out, header, report.results.iter().map(row))?;
    match &report.edge {
        Some(edge) => writeln!(out, "The planner's edge over the baseline, floor included: {}", interval(edge)),
        None => Ok(()),
    }
}

fn breakdown(out: &mut impl Write, groups: &[Group]) -> io::Result<()> {
    heading(out, "By kind of setup")?;
    let row = |Group { by, name, setups, baseline, planner, own_edge }: &Group| {
        [format!("{by} {name}"), setups.to_string(), interval(baseline), interval(planner), interval(own_edge)]
    };
    table(out, ["", ">setups", ">baseline", ">planner", ">own edge"], groups.iter().map(row))?;
    wrapped(out, "", BREAKDOWN)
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
