//! What the setup's chart draws. The script in `assets/chart.js` only lays it out.

use std::ops::Range;

use jiff::Timestamp;
use lastword_engine::{
    records::StoreError,
    service::Service,
    timeline::{Detail, PlanStory, Plans, Timeline},
};
use lastword_gate::{bracket::Bracket, manage::TargetStatus, units::Price};
use lastword_market::{
    Candle,
    setup::{ConfirmedSetup, PoiState},
    signal::FrozenContext,
};
use lastword_perps::Happened;
use lastword_views::{numbers::float, words::words};
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::parts::empty;

const CANDLES_BEFORE: i32 = 300;
const CANDLES_AFTER_THE_END: i32 = 100;
const MOST_CANDLES_AFTER: i32 = 1_200;

/// Each class in the style sheet, with its name in the legend.
const LEGEND: [(&str, &str); 6] = [
    ("baseline", "Baseline"),
    ("proposed", "Proposed"),
    ("applied", "Applied"),
    ("poi", "Point of interest"),
    ("cited", "Cited level"),
    ("armed", "Management target"),
];

pub async fn chart(
    service: &Service,
    timeline: &Timeline,
    context: &FrozenContext,
    plans: &Plans,
) -> Result<Markup, StoreError> {
    let setup = &timeline.evaluation;
    let candles = service.candles_around(setup, span(timeline)).await?;
    if candles.is_empty() {
        return Ok(empty("No candles were kept for this setup."));
    }
    let poi = context.setup().map(|ConfirmedSetup { poi, .. }| {
        json!({
            "from": poi.reached(PoiState::Identified).unwrap_or(setup.at).as_second(),
            "bottom": number(poi.bottom),
            "top": number(poi.top),
            "label": format!("{} {}", poi.timeframe, words(poi.level_type)),
        })
    });
    let data = json!({
        "candles": Value::from_iter(candles.iter().map(candle)),
        "places": context.precision,
        "at": setup.at.as_second(),
        "entry": number(setup.entry),
        "poi": poi,
        "plans": [
            plan("baseline", "Baseline", Some(plans.baseline)),
            plan("proposed", "Proposed", plans.proposed),
            plan("applied", "Applied", plans.applied),
        ],
        "levels": ([cited_levels(timeline), armed_levels(timeline)].concat()),
        "marks": marks(timeline),
    });
    let description = "Candles with the three plans. Drag or use the arrow keys to pan, \
                       and scroll or use plus and minus to zoom.";
    Ok(html! {
        div.row.spread {
            p.legend { @for (class, name) in LEGEND { span class=(class) { (name) } } }
            div.segments {
                button type="button" data-chart-key="-" aria-label="Zoom out" { "−" }
                button type="button" data-chart-key="+" aria-label="Zoom in" { "+" }
                button type="button" data-chart-key="0" aria-label="Reset the view" { "Reset" }
            }
        }
        p.readout aria-live="off" {}
        div.chart #chart data-chart=(data) tabindex="0" role="img" aria-label=(description) {}
    })
}

/// From well before the setup to a little after its last event.
fn span(timeline: &Timeline) -> Range<Timestamp> {
    let confirmed_at = timeline.evaluation.at;
    let candle = timeline.evaluation.timeframe.duration();
    let last_event = timeline.events.iter().map(|step| step.at).max().unwrap_or(confirmed_at);
    let end = (last_event + candle * CANDLES_AFTER_THE_END).min(confirmed_at + candle * MOST_CANDLES_AFTER);
    confirmed_at - candle * CANDLES_BEFORE..end
}

fn candle(&Candle { open_time, open, high, low, close, .. }: &Candle) -> Value {
    json!([open_time.as_second(), number(open), number(high), number(low), number(close)])
}

fn plan(kind: &str, label: &str, levels: Option<Bracket>) -> Value {
    json!({
        "kind": kind,
        "label": label,
        "stop": levels.map(|levels| number(levels.stop_loss)),
        "target": levels.map(|levels| number(levels.take_profit)),
    })
}

/// The levels that the planner cited. Each is drawn where its tool put it, whatever the answer claimed.
fn cited_levels(timeline: &Timeline) -> Vec<Value> {
    let Some(PlanStory { proposal: Some(answer), run: Some(run), .. }) = timeline.plan() else { return Vec::new() };
    let legs = answer.stop_loss.iter().chain(&answer.take_profit);
    let cited = legs.filter_map(|leg| run.evidence.iter().find(|level| level.id == leg.level_id));
    cited.map(|it| level("cited", it.price, format!("{} {}", it.timeframe, words(&it.level_type)))).collect()
}

fn armed_levels(timeline: &Timeline) -> Vec<Value> {
    let armed = timeline.targets.iter().filter(|target| target.status != TargetStatus::Inactive);
    armed.filter_map(|it| Some(level("armed", it.landmark.price()?, format!("reassess: {}", it.status)))).collect()
}

fn level(kind: &str, price: Price, label: String) -> Value {
    json!({"kind": kind, "price": number(price), "label": label})
}

/// Fills, moved stops and closes. Accounts that did the same thing at the same time share a mark.
fn marks(timeline: &Timeline) -> Vec<Value> {
    let first_stop = timeline.plan().and_then(|plan| plan.applied.stop_loss);
    let mark =
        |at: Timestamp, price, label: &str| json!({"at": at.as_second(), "price": number(price), "label": label});
    let mut marks = Vec::new();
    for step in &timeline.events {
        let Detail::Other(what) = &step.detail else { continue };
        let mark = match what.as_ref() {
            Happened::Filled(fill) => mark(fill.at, fill.price, "filled"),
            Happened::StopConfirmed { stop_loss } if Some(*stop_loss) != first_stop => {
                mark(step.at, *stop_loss, "stop moved")
            }
            Happened::Closed(trade) => mark(trade.closed_at, trade.exit_price, &words(trade.exit_reason)),
            _ => continue,
        };
        if !marks.contains(&mark) {
            marks.push(mark);
        }
    }
    marks
}

fn number(price: Price) -> f64 {
    float(price.get())
}
