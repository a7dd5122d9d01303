//! What the setup's chart draws. The script in `assets/chart.js` only lays it out.

use lastword_engine::timeline::{Detail, Plans, Timeline};
use lastword_gate::{bracket::Bracket, manage::TargetStatus, units::Price};
use lastword_market::{
    setup::PoiState,
    signal::{FrozenContext, SignalSource},
};
use lastword_perps::Happened;
use lastword_store::{Store, StoreError};
use maud::{Markup, html};
use rust_decimal::prelude::ToPrimitive;
use serde_json::{Value, json};

use super::parts::empty;
use crate::render::words;

const CANDLES_BEFORE: i32 = 300;
const CANDLES_AFTER_THE_END: i32 = 100;
const MOST_CANDLES_AFTER: i32 = 1_200;

pub async fn chart(
    store: &Store,
    timeline: &Timeline,
    context: &FrozenContext,
    plans: &Plans,
) -> Result<Markup, StoreError> {
    let (row, length) = (&timeline.evaluation, timeline.evaluation.timeframe.duration());
    let last_event = timeline.events.iter().map(|step| step.at).max().unwrap_or(row.at);
    let end = (last_event + length * CANDLES_AFTER_THE_END).min(row.at + length * MOST_CANDLES_AFTER);
    let candles = store.candles(&row.market(), row.timeframe, row.at - length * CANDLES_BEFORE..end).await?;
    if candles.is_empty() {
        return Ok(empty("No candles were kept for this setup."));
    }
    let plan = |kind: &str, label: &str, levels: Option<Bracket>| json!({"kind": kind, "label": label, "stop": levels.map(|it| number(it.stop_loss)), "target": levels.map(|it| number(it.take_profit))});
    let SignalSource::Scanner(setup) = &context.source;
    let poi = &setup.poi;
    let data = json!({
        "candles": Value::from_iter(candles.iter().map(|it| json!([it.open_time.as_second(), number(it.open), number(it.high), number(it.low), number(it.close)]))),
        "places": context.precision,
        "at": row.at.as_second(),
        "entry": number(row.entry),
        "poi": {
            "from": poi.reached(PoiState::Identified).unwrap_or(row.at).as_second(),
            "bottom": number(poi.bottom),
            "top": number(poi.top),
            "label": format!("{} {}", poi.timeframe, words(poi.level_type)),
        },
        "plans": [
            plan("baseline", "Baseline", Some(plans.baseline)),
            plan("proposed", "Proposed", plans.proposed),
            plan("applied", "Applied", plans.applied),
        ],
        "levels": levels(timeline),
        "marks": marks(timeline),
    });
    Ok(html! {
        div.row.spread {
            p.legend {
                @for (kind, name) in [("baseline", "Baseline"), ("proposed", "Proposed"), ("applied", "Applied"), ("poi", "Point of interest"), ("cited", "Cited level"), ("armed", "Management target")] {
                    span class=(kind) { (name) }
                }
            }
            div.segments { @for (key, label, name) in [("-", "−", "Zoom out"), ("+", "+", "Zoom in"), ("0", "Reset", "Reset the view")] {
                button type="button" data-chart-key=(key) aria-label=(name) { (label) }
            } }
        }
        p.readout aria-live="off" {}
        div.chart #chart data-chart=(data) tabindex="0" role="img"
            aria-label="Candles with the three plans. Drag or use the arrow keys to pan, and scroll or use plus and minus to zoom." {}
    })
}

/// A cited level is drawn where its tool put it, whatever the answer claimed.
fn levels(timeline: &Timeline) -> Vec<Value> {
    let cited = timeline.plan().and_then(|plan| plan.proposal.as_ref().zip(plan.run.as_ref())).into_iter().flat_map(
        |(answer, run)| {
            let legs = answer.stop_loss.iter().chain(&answer.take_profit);
            legs.filter_map(|leg| run.evidence.iter().find(|level| level.id == leg.level_id))
        },
    );
    let cited = cited.map(|level| json!({"kind": "cited", "price": number(level.price), "label": format!("{} {}", level.timeframe, words(&level.level_type))}));
    let armed = timeline.targets.iter().filter(|target| target.status != TargetStatus::Inactive);
    let armed = armed.filter_map(|target| Some(json!({"kind": "armed", "price": number(target.landmark.price()?), "label": format!("reassess: {}", target.status)})));
    cited.chain(armed).collect()
}

/// Accounts that did the same thing at the same time share a mark.
fn marks(timeline: &Timeline) -> Vec<Value> {
    let first_stop = timeline.plan().and_then(|plan| plan.applied.stop_loss);
    let mut marks = Vec::new();
    for step in &timeline.events {
        let Detail::Other(what) = &step.detail else { continue };
        let (at, price, label) = match what.as_ref() {
            Happened::Filled(fill) => (fill.at, fill.price, "filled".to_owned()),
            Happened::StopConfirmed { stop_loss } if Some(*stop_loss) != first_stop => {
                (step.at, *stop_loss, "stop moved".into())
            }
            Happened::Closed(trade) => (trade.closed_at, trade.exit_price, words(trade.exit_reason)),
            _ => continue,
        };
        let mark = json!({"at": at.as_second(), "price": number(price), "label": label});
        if !marks.contains(&mark) {
            marks.push(mark);
        }
    }
    marks
}

fn number(price: Price) -> f64 {
    price.get().to_f64().unwrap_or_default()
}
