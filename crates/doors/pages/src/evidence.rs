//! Whether the agents have earned their places.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use lastword_engine::records::{TrialChoices, TrialFilter};
use lastword_gate::{ids::Symbol, run::AgentId};
use lastword_perps::Target;
use lastword_research::evidence::{
    ChoicesOf, Distribution, EdgeVerdict, EvidenceOf, EvidenceReport, Group, Pair, RunningTotal, Way, WayResult,
};
use lastword_views::{
    input::{FieldFault, ReportFilter},
    numbers::float,
    words::{
        evidence::{BREAKDOWN, RoleVerdict, floor_effects, interval, other_verdicts, ranked, spread, way_name},
        words,
    },
};
use maud::{Markup, html};
use rust_decimal::Decimal;

use crate::{
    filters::Filters,
    league::standings,
    page::{Asking, Shown},
    parts::*,
    plot::{Plot, Point},
};

const ROWS_LISTED: usize = 12;
/// A [`Distribution`] has one value for every so many percent.
const PERCENTILE_STEP: u32 = 5;

pub async fn show(Asking(page, given): Asking<ReportFilter>) -> Shown {
    let title = heading("Evidence", "The planner beside the baseline, on the same setups and after costs.");
    let choices = page.service().summary(ChoicesOf(page.caller.viewer())).await?.answer;
    let filter = match given.parse(page.caller.viewer()).and_then(|filter| among(&choices, filter)) {
        Ok(filter) => filter,
        Err(fault) => {
            return page.show_refused("Evidence", html! { (title) (filter_form(&given, &choices, Some(&fault))) });
        }
    };
    let report = page.service().summary(EvidenceOf(filter)).await?;
    let content = html! {
        (title)
        @if !choices.planners.is_empty() { (filter_form(&given, &choices, None)) }
        div.stack #report data-live { (outdated(&report)) (findings(&report.answer)) }
    };
    page.show("Evidence", content)
}

/// Refuses a filter that names something with no run, on which any verdict would mislead.
fn among(choices: &TrialChoices, filter: TrialFilter) -> Result<TrialFilter, FieldFault> {
    let mut planners = choices.planners.clone();
    planners.extend(choices.planners.iter().map(|record| AgentId::read(record).label().to_owned()));
    for (field, given, known) in [
        ("symbol", filter.symbol.as_ref().map(Symbol::canonical), &choices.symbols),
        ("timeframe", filter.timeframe.map(|timeframe| timeframe.to_string()), &choices.timeframes),
        ("model", filter.planner.clone(), &planners),
        ("source", filter.source.as_ref().map(ToString::to_string), &choices.sources),
    ] {
        if let Some(given) = given.filter(|given| !known.contains(given)) {
            return Err(FieldFault::new(field, format!("no run has {given}; choose another")));
        }
    }
    Ok(filter)
}

fn findings(report: &EvidenceReport) -> Markup {
    html! {
        (verdict(report))
        @if let Some(league) = &report.league {
            (card("Every planner", html! { (standings(league)) p { a href="/lab" { "See their curves" } } }))
        }
        @if !report.pairs.is_empty() {
            div.tiles { @for (way, result) in &report.results { (total(*way, result)) } }
            (card("Total R, setup by setup", curves(&report.curve)))
            (card("By kind of setup", breakdown(&report.breakdown)))
            (card("The latest setups where the planner made a difference", differences(&report.pairs)))
        }
        @if report.runs > 0 { (conduct(report)) }
        @if !report.targets.armed.is_empty() { (targets(report)) }
    }
}

/// The verdict on the planner, and under it those on the other roles.
pub fn verdict(report: &EvidenceReport) -> Markup {
    let EvidenceReport { judgement, notes, .. } = report;
    html! {
        section class={ "notice verdict " (tone(judgement.verdict)) } data-verdict=(judgement.verdict) {
            h2 { "Verdict: " (words(judgement.verdict)) }
            p { (prose(&judgement.explanation)) }
            @for note in notes { p.muted { (prose(note)) } }
        }
        @for RoleVerdict { role, verdict, explanation } in other_verdicts(report) {
            section.card {
                div.row.spread { h2 { "The " (role) } (badge(tone(verdict), verdict)) }
                p { (explanation) }
            }
        }
    }
}

fn tone(verdict: EdgeVerdict) -> Tone {
    match verdict {
        EdgeVerdict::Better => Tone::Good,
        EdgeVerdict::Worse | EdgeVerdict::Failing => Tone::Bad,
        EdgeVerdict::NotEnoughEvidence => Tone::Warn,
    }
}

fn filter_form(given: &ReportFilter, choices: &TrialChoices, fault: Option<&FieldFault>) -> Markup {
    let filters = Filters { fault };
    let choice = |label, name, given, known: &BTreeSet<String>| {
        filters.choice(label, name, given, known.iter().map(|value| Choice::new(value, value)))
    };
    html! {
        form.card.filters method="get" action="/evidence" {
            (choice("Symbol", "symbol", &given.symbol, &choices.symbols))
            (choice("Timeframe", "timeframe", &given.timeframe, &choices.timeframes))
            (choice("Planner", "model", &given.model, &choices.planners))
            (choice("Source", "source", &given.source, &choices.sources))
            (filters.dates(&given.since, &given.until))
            button { "Filter" }
        }
    }
}

/// The class that colours a way's card and its curve.
fn hue(way: Way) -> &'static str {
    match way {
        Way::Baseline => "baseline",
        Way::FloorOnly => "armed",
        Way::Planner => "applied",
        Way::Managed => "hue-2",
    }
}

fn total(way: Way, WayResult { total_r, net, gross }: &WayResult) -> Markup {
    html! {
        section class={ "card plan " (hue(way)) } {
            h2 { (way_name(way)) }
            (figures([("Total", signed(*total_r, " R")), ("Setups", text(net.pairs))]))
            p.muted { "Mean " span.together { (interval(net)) } }
            p.muted { "Before fees and funding " span.together { (interval(gross)) } }
        }
    }
}

fn curves(totals: &[RunningTotal]) -> Markup {
    let ways = Vec::from_iter(totals.iter().take(1).flat_map(|first| first.total_r.keys().copied()));
    let curve = |way: &Way| -> Vec<Point> {
        let point = |total: &RunningTotal| Some((total.setups as f64, float(*total.total_r.get(way)?)));
        [(0.0, 0.0)].into_iter().chain(totals.iter().filter_map(point)).collect()
    };
    let plot = Plot::around(ways.iter().flat_map(curve));
    let lines = html! {
        @for way in &ways { (plot.line(hue(*way), &curve(way))) }
        (plot.numbered())
    };
    html! {
        div.legend.solid { @for way in &ways { span class=(hue(*way)) { (way_name(*way)) } } }
        (plot.draw("Total R of each plan", lines))
    }
}

fn breakdown(groups: &[Group]) -> Markup {
    let row = |Group { by, name, setups, baseline, planner, own_edge }: &Group| {
        let [baseline, planner, own_edge] = [baseline, planner, own_edge].map(|edge| text(interval(edge)));
        [html! { span.muted { (by) " " } (name) }, text(setups), baseline, planner, own_edge]
    };
    html! {
        (table(["Group", ">Setups", ">Baseline", ">Planner", ">Own edge"], groups.iter().map(row), ""))
        p.muted { (BREAKDOWN) }
    }
}

fn differences(pairs: &[Pair]) -> Markup {
    let row = |pair: &Pair| {
        let name = html! {
            a href={ "/setups/" (pair.evaluation_id) } { (pair.symbol) }
            @if pair.open { " " (badge(Tone::Info, "open")) }
            @if pair.unwatched { " " (badge(Tone::Plain, "unwatched")) }
        };
        let result = |way| pair.r(way).map_or_else(dash, |r| signed(r, ""));
        let [baseline, floor_only, planner, managed] = Way::ALL.map(result);
        [name, when(pair.at), baseline, floor_only, planner, managed]
    };
    let latest = pairs.iter().rev().filter(|pair| pair.planner_r != pair.floor_only_r).take(ROWS_LISTED);
    let header = ["Setup", "Confirmed", ">Baseline R", ">Floor only R", ">Planner R", ">Managed R"];
    table(header, latest.map(row), "It has made none yet.")
}

fn conduct(EvidenceReport { runs, conduct, .. }: &EvidenceReport) -> Markup {
    let plans = html! {
        (bars(&conduct.plans, "None."))
        p.muted { "The RR floor: " (floor_effects(conduct)) }
    };
    let latency = html! {
        (distribution(&conduct.latency_ms, "No run was timed."))
        p.muted { (conduct.finished_first) " of " (runs) " took no longer than the Entry Agent." }
    };
    html! {
        div.tiles {
            (card(&format!("Plans, of {runs} runs"), plans))
            (card("Why no plan was applied", bars(&conduct.failures, "Every run gave a plan.")))
            (card("Rules broken", bars(&conduct.broken_rules, "No answer broke a rule.")))
            (card("Stops came from", bars(&conduct.stop_sources, "No stop was adjusted.")))
            (card("Targets came from", bars(&conduct.target_sources, "No target was adjusted.")))
            (card("RR of plans with a wider stop", distribution(&conduct.wider_stop_rr, "No stop was widened.")))
            (card("Latency, ms", latency))
            (card("Cost of a run, USD", distribution(&conduct.cost_usd, "No model has a price in the settings.")))
        }
    }
}

fn targets(EvidenceReport { targets, .. }: &EvidenceReport) -> Markup {
    let row = |target: &Target| {
        [
            html! { a href={ "/setups/" (target.evaluation_id) } { (when(target.created_at)) } },
            maybe(target.landmark.price()),
            badge(Tone::Plain, target.status),
            maybe(target.error.clone().or(target.result.map(|advice| advice.action().to_string()))),
        ]
    };
    let latest = targets.armed.iter().rev().take(ROWS_LISTED).map(row);
    let advice = html! {
        (bars(&targets.advice, "It has given none."))
        @if targets.failures > 0 {
            p { (badge(Tone::Bad, "failed")) " Runs with no usable answer: " (targets.failures) }
        }
    };
    html! {
        div.tiles {
            (card("Armed targets", bars(&targets.statuses, "None.")))
            (card("The Sentinel's advice", advice))
        }
        (card("The latest armed targets", table(["Armed", ">Price", "Status", "Result"], latest, "")))
    }
}

/// The commonest of some counts, each as its share of them all.
fn bars<K: Display>(counts: &BTreeMap<K, usize>, if_none: &str) -> Markup {
    let total: usize = counts.values().sum();
    html! {
        @if counts.is_empty() { (empty(if_none)) }
        ul.pairs {
            @for (name, count) in ranked(counts).into_iter().take(ROWS_LISTED) {
                li {
                    span { (words(&name).to_lowercase()) }
                    span.together { (count) " " progress max=(total) value=(count) aria-label=(name) {} }
                }
            }
        }
    }
}

fn distribution(values: &Option<Distribution>, if_none: &str) -> Markup {
    let Some(values) = values else { return empty(if_none) };
    let point = |(value, step): (&Decimal, u32)| (f64::from(step * PERCENTILE_STEP), float(*value));
    let points: Vec<_> = values.percentiles.iter().zip(0..).map(point).collect();
    let plot = Plot::around(points.iter().copied());
    let curve = html! { (plot.line("applied", &points)) (plot.numbered()) };
    html! {
        @if values.min < values.max { (plot.draw("By percentile", curve)) }
        p.muted { (sentence(&spread(values))) }
    }
}
