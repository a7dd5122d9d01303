//! The league: several planners on the same setups.

use jiff::civil::Date;
use lastword_engine::records::TrialFilter;
use lastword_research::{
    evidence::{Edge, EdgeVerdict, LeagueOf},
    league::{CurvePoint, HeadToHead, LeagueReport, Standing},
};
use lastword_views::{
    numbers::{float, places},
    words::{
        evidence::interval,
        league::{OWN_EDGE, cost, latency, scope, valid},
    },
};
use maud::{Markup, html};

use crate::{
    lab,
    page::{Page, Shown},
    parts::*,
    plot::{Estimate, Plot, Point},
};

/// How many colours the style sheet has for planners.
const HUES: usize = 8;

pub async fn show(page: Page) -> Shown {
    let filter = TrialFilter { viewer: page.caller.viewer(), ..TrialFilter::default() };
    let summary = page.service().summary(LeagueOf(filter)).await?;
    let Some(league) = summary.answer.as_ref() else {
        let how = "No planners have met yet. Add `[[planners]]` to the settings, and each runs in shadow here. \
                   Or play them on history with `lastword league FILE --db league.db`, and serve that file with `--db`.";
        return lab::show(
            &page,
            "League",
            "Several planners on the same setups.",
            card("Table", html! { (outdated(&summary)) (empty(prose(how))) }),
        );
    };
    let content = html! {
        (outdated(&summary))
        @if !league.notes.is_empty() {
            section.notice.stack.tight { @for note in &league.notes { p { (prose(note)) } } }
        }
        (card("Table", standings(league)))
        @if league.setups > 0 {
            (card("Total R, day by day", totals(league)))
            h2 { "Own edge in R a setup, with its interval as it stood on each day" }
            div.tiles {
                @for (place, planner) in league.planners.iter().enumerate() {
                    @if planner.curve.len() > 1 { (running_edge(place, planner)) }
                }
            }
            (card("Head to head", head_to_head(league)))
        }
    };
    lab::show(&page, "League", scope(league), content)
}

/// The table, with what its columns mean.
pub fn standings(league: &LeagueReport) -> Markup {
    let scale = Scale::of(league.planners.iter().filter(|row| !row.is_ceiling()).filter_map(|row| row.own_edge));
    let row = |(place, planner): (usize, &Standing)| {
        [
            name(place, planner),
            text(planner.setups),
            text(valid(planner)),
            html! {
                (maybe(planner.result.as_ref().map(interval)))
                @if let Some(gross) = &planner.gross { p.muted { "gross " (interval(gross)) } }
            },
            planner.own_edge.map_or_else(dash, |edge| scale.show(&edge)),
            verdict(planner.verdict),
            text(cost(planner)),
            text(latency(planner)),
        ]
    };
    let header = ["Planner", ">Setups", ">Valid", ">Mean R", ">Own edge", "Verdict", ">USD", ">Latency"];
    html! {
        (table(header, league.planners.iter().enumerate().map(row), ""))
        p.muted { (OWN_EDGE) }
    }
}

/// The class that colours a planner's name and its curves.
fn hue(place: usize) -> String {
    format!("hue-{}", place % HUES)
}

fn name(place: usize, planner: &Standing) -> Markup {
    html! {
        strong class={ "swatch " (hue(place)) } { (planner.name) }
        @if planner.control { " " (badge(Tone::Plain, "control")) }
        @if planner.name != planner.record {
            p.muted {
                @if planner.name != planner.agent { (planner.agent) " " }
                @if let Some(hash) = &planner.prompt_hash { "prompt " code { (hash) } }
            }
        }
    }
}

fn verdict(verdict: EdgeVerdict) -> Markup {
    let tone = match verdict {
        EdgeVerdict::Better => Tone::Good,
        EdgeVerdict::Worse | EdgeVerdict::Failing => Tone::Bad,
        EdgeVerdict::NotEnoughEvidence => Tone::Plain,
    };
    badge(tone, verdict)
}

/// One scale for a column of intervals, with zero in its middle.
struct Scale {
    reach: f64,
}

impl Scale {
    fn of(edges: impl Iterator<Item = Edge>) -> Scale {
        let farthest = edges.map(|edge| float(edge.low.abs().max(edge.high.abs()))).fold(0.01, f64::max);
        Scale { reach: farthest * 1.1 }
    }

    /// The figures, and beside them the interval as a bar. What lies off the scale is drawn at its end.
    fn show(&self, edge: &Edge) -> Markup {
        let across = |r| format!("{:.1}%", (50.0 + 50.0 * float(r) / self.reach).clamp(0.0, 100.0));
        html! {
            span.ranged {
                (interval(edge))
                svg aria-hidden="true" {
                    line.zero x1="50%" x2="50%" y1="0" y2="100%" {}
                    line.reach x1=(across(edge.low)) x2=(across(edge.high)) y1="50%" y2="50%" {}
                    circle cx=(across(edge.mean_r)) cy="50%" r="3.5" {}
                }
            }
        }
    }
}

/// Days since 1970.
fn x_of(day: Date) -> f64 {
    day.duration_since(Date::constant(1970, 1, 1)).as_hours() as f64 / 24.0
}

/// The first and last day, under the x axis.
fn dates<'a>(plot: &Plot, points: impl Iterator<Item = &'a CurvePoint> + Clone) -> Markup {
    let days = points.map(|point| point.day);
    html! { @for day in days.clone().min().into_iter().chain(days.max()) { (plot.label(x_of(day), &day.to_string())) } }
}

/// `hindsight` would flatten every other curve, so it is given as a figure.
fn totals(league: &LeagueReport) -> Markup {
    let shown = Vec::from_iter(league.planners.iter().enumerate().filter(|(_, planner)| !planner.is_ceiling()));
    let curve = |planner: &Standing| -> Vec<Point> {
        planner.curve.iter().map(|point| (x_of(point.day), float(point.total_r))).collect()
    };
    let plot = Plot::around(shown.iter().flat_map(|(_, planner)| curve(planner)));
    let marks = html! {
        @for (place, planner) in &shown { (plot.line(&hue(*place), &curve(planner))) }
        (dates(&plot, shown.iter().flat_map(|(_, planner)| &planner.curve)))
    };
    html! {
        div.legend.solid { @for (place, planner) in &shown { span class=(hue(*place)) { (planner.name) } } }
        (plot.draw("Total R of each planner", marks))
        @if let Some(ceiling) = league.planners.iter().find(|planner| planner.is_ceiling()) {
            p.muted { "Not drawn: hindsight, at " (places(ceiling.total_r, 1)) " R." }
        }
    }
}

fn running_edge(place: usize, planner: &Standing) -> Markup {
    let estimate = |CurvePoint { day, own_edge, .. }: &CurvePoint| Estimate {
        x: x_of(*day),
        mean: float(own_edge.mean_r),
        low: float(own_edge.low),
        high: float(own_edge.high),
    };
    let estimates = Vec::from_iter(planner.curve.iter().map(estimate));
    let plot = Plot::around_estimates(&estimates);
    let marks = html! {
        (plot.line_with_interval(&hue(place), &estimates))
        (dates(&plot, planner.curve.iter()))
    };
    html! {
        section.card {
            div.row.spread { h2 { (planner.name) } (verdict(planner.verdict)) }
            (plot.draw(&format!("The own edge of {}", planner.name), marks))
        }
    }
}

fn head_to_head(league: &LeagueReport) -> Markup {
    let pairs = Vec::from_iter(league.matches_worth_showing());
    let scale = Scale::of(pairs.iter().map(|pair| pair.difference));
    let row = |HeadToHead { planner, against, difference, verdict: outcome }: &HeadToHead| {
        [
            html! { strong { (planner) } span.muted { " against " } (against) },
            text(difference.pairs),
            scale.show(difference),
            verdict(*outcome),
        ]
    };
    let header = ["Planners", ">Setups", ">Difference, R a setup", "Verdict on the first"];
    table(header, pairs.into_iter().map(row), "No two have a setup in common yet.")
}
