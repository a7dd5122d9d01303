//! Whether the planner has earned active mode.

use std::{collections::BTreeMap, fmt::Display};

use lastword_perps::Target;
use lastword_research::evidence::{Distribution, EdgeVerdict, EvidenceReport, Pair, PlannerStats};
use maud::{Markup, html};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{
    page::{Asking, Shown},
    parts::*,
    plot::Plot,
};
use crate::{
    http::Problem,
    render::{
        evidence::{WAYS, floor_effects, interval, ranked, spread},
        words,
    },
    views::ReportFilter,
};

const POINTS_PLOTTED: usize = 400;
const ROWS_LISTED: usize = 12;
const HUES: [&str; 3] = ["baseline", "armed", "applied"];

pub async fn show(Asking(page, filter): Asking<ReportFilter>) -> Shown {
    let report = EvidenceReport::read(page.store(), &filter.parse().map_err(Problem::invalid)?).await?;
    let ReportFilter { since, until, symbol, timeframe, model } = &filter;
    let fields = [
        ("From", "since", since, "date"),
        ("Before", "until", until, "date"),
        ("Symbol", "symbol", symbol, "text"),
        ("Timeframe", "timeframe", timeframe, "text"),
        ("Model", "model", model, "text"),
    ];
    page.show(
        "Evidence",
        html! {
            (heading("Evidence", "The planner beside the baseline, on the same setups and after costs."))
            form.row.filters method="get" action="/evidence" {
                @for (label, name, value, kind) in fields {
                    (field(label, html! { input type=(kind) name=(name) value=[value] size="12" placeholder="any"; }))
                }
                button { "Filter" }
            }
            (verdict(&report))
            @if !report.pairs.is_empty() { (outcomes(&report)) }
            @if report.runs > 0 { (conduct(&report)) }
            @if !report.targets.armed.is_empty() { (targets(&report)) }
        },
    )
}

pub fn verdict(EvidenceReport { judgement, notes, .. }: &EvidenceReport) -> Markup {
    let tone = match judgement.verdict {
        EdgeVerdict::Better => "good",
        EdgeVerdict::Worse => "bad",
        EdgeVerdict::NotEnoughEvidence => "warn",
    };
    html! {
        section class={ "notice verdict " (tone) } data-verdict=(judgement.verdict) {
            h2 { "Verdict: " (words(judgement.verdict)) }
            p { (prose(&judgement.explanation)) }
            @for note in notes { p.muted { (note) } }
        }
    }
}

fn outcomes(EvidenceReport { pairs, edge, own_edge, .. }: &EvidenceReport) -> Markup {
    let every = pairs.len().div_ceil(POINTS_PLOTTED);
    let curves = WAYS.map(|(_, r)| {
        let (mut count, mut total) = (0, Decimal::ZERO);
        let sums = pairs.chunks(every).map(|chunk| {
            (count, total) = (count + chunk.len(), total + chunk.iter().map(r).sum::<Decimal>());
            (count as f64, float(total))
        });
        Vec::from_iter([(0.0, 0.0)].into_iter().chain(sums))
    });
    let plot = Plot::around(curves.iter().flatten().copied());
    let lines =
        html! { @for (hue, curve) in HUES.iter().zip(&curves) { (plot.line(hue, curve, false)) } (plot.numbered()) };
    let row = |pair: &Pair| {
        let [baseline, floor_only, planner] = WAYS.map(|(_, r)| signed(r(pair), ""));
        let name = html! { a href={ "/setups/" (pair.evaluation_id) } { (pair.symbol) } @if pair.open { " " (badge("info", "open")) } };
        [name, when(pair.at), baseline, floor_only, planner]
    };
    let latest = pairs.iter().rev().filter(|pair| pair.planner_r != pair.floor_only_r).take(ROWS_LISTED).map(row);
    let latest =
        table(["Setup", "Confirmed", ">Baseline R", ">Floor only R", ">Planner R"], latest, "It has made none yet.");
    html! {
        div.plans {
            @for (((name, r), hue), edge) in WAYS.into_iter().zip(HUES).zip([edge, own_edge, &None]) {
                section class={ "card plan " (hue) } {
                    h2 { (name) }
                    (figures([("Total", signed(pairs.iter().map(r).sum(), " R"))]))
                    p.muted {
                        @if let Some(edge) = edge { "The planner's edge over it: " span.together { (interval(edge)) } " R a setup." }
                        @else { "What active mode would have applied." }
                    }
                }
            }
        }
        (card("Total R, setup by setup", html! {
            div.legend.solid { @for ((name, _), hue) in WAYS.iter().zip(HUES) { span class=(hue) { (name) } } }
            (plot.draw("Total R of the three plans", lines))
        }))
        (card("The latest setups where the planner made a difference", latest))
    }
}

fn conduct(EvidenceReport { runs, conduct, .. }: &EvidenceReport) -> Markup {
    let PlannerStats { plans, failures, stop_sources, target_sources, broken_rules, finished_first, .. } = conduct;
    let (latency, cost) = (
        distribution(&conduct.latency_ms, "No run was timed."),
        distribution(&conduct.cost_usd, "No model has a price in the settings."),
    );
    html! {
        div.tiles {
            (card(&format!("Plans, of {runs} runs"), html! { (bars(plans, "None.")) p.muted { "The RR floor: " (floor_effects(conduct)) } }))
            (card("Why no plan was applied", bars(failures, "Every run gave a plan.")))
            (card("Rules broken", bars(broken_rules, "No answer broke a rule.")))
            (card("Stops came from", bars(stop_sources, "No stop was adjusted.")))
            (card("Targets came from", bars(target_sources, "No target was adjusted.")))
            (card("RR of plans with a wider stop", distribution(&conduct.wider_stop_rr, "No stop was widened.")))
            (card("Latency, ms", html! { (latency) p.muted { (finished_first) " of " (runs) " took no longer than the Entry Agent." } }))
            (card("Cost of a run, USD", cost))
        }
    }
}

fn targets(EvidenceReport { targets, .. }: &EvidenceReport) -> Markup {
    let row = |target: &Target| {
        [
            html! { a href={ "/setups/" (target.evaluation_id) } { (when(target.created_at)) } },
            maybe(target.landmark.price()),
            badge("", target.status),
            maybe(target.error.clone().or(target.result.map(|advice| advice.action().to_string()))),
        ]
    };
    let latest =
        table(["Armed", ">Price", "Status", "Result"], targets.armed.iter().rev().take(ROWS_LISTED).map(row), "");
    html! {
        div.tiles {
            (card("Armed targets", bars(&targets.statuses, "None.")))
            (card("The Sentinel's advice", html! {
                (bars(&targets.advice, "It has given none."))
                @if targets.failures > 0 { p { (badge("bad", "failed")) " Runs with no usable answer: " (targets.failures) } }
            }))
        }
        (card("The latest armed targets", latest))
    }
}

fn bars<K: Display>(counts: &BTreeMap<K, usize>, if_none: &str) -> Markup {
    let total: usize = counts.values().sum();
    html! {
        @if counts.is_empty() { (empty(if_none)) }
        ul.pairs {
            @for (name, count) in ranked(counts).into_iter().take(ROWS_LISTED) {
                li { span { (words(&name).to_lowercase()) } span.together { (count) " " progress max=(total) value=(count) aria-label=(name) {} } }
            }
        }
    }
}

fn distribution(values: &Option<Distribution>, if_none: &str) -> Markup {
    let Some(values) = values else { return empty(if_none) };
    let points =
        Vec::from_iter(values.percentiles.iter().zip(0..).map(|(value, step)| (f64::from(step * 5), float(*value))));
    let plot = Plot::around(points.iter().copied());
    html! {
        @if values.min < values.max { (plot.draw("By percentile", html! { (plot.line("applied", &points, false)) (plot.numbered()) })) }
        p.muted { (sentence(&spread(values))) }
    }
}

fn float(value: Decimal) -> f64 {
    value.to_f64().unwrap_or_default()
}
