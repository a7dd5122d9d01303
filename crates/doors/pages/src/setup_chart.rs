//! The chart of a setup: its point of interest, its three plans, and the whole of its trade.

use std::ops::Range;

use jiff::Timestamp;
use lastword_engine::{
    records::StoreError,
    service::Service,
    timeline::{Detail, PlanStory, Timeline},
};
use lastword_gate::manage::TargetStatus;
use lastword_market::{
    Calendar, Candle, Timeframe,
    setup::{ConfirmedSetup, PoiState},
};
use lastword_perps::Happened;
use lastword_views::words::words;
use maud::{Markup, html};

use crate::{
    chart::{Chart, Line, Mark, Plan, Zone, candle, number},
    parts::empty,
};

const CANDLES_BEFORE: i32 = 300;
const CANDLES_AFTER_THE_END: i32 = 100;
/// A longer trade is drawn in longer candles.
const MOST_CANDLES: usize = 1_000;

const LEGEND: [(&str, &str); 6] = [
    ("baseline", "Baseline"),
    ("proposed", "Proposed"),
    ("applied", "Applied"),
    ("poi", "Point of interest"),
    ("cited", "Cited level"),
    ("armed", "Management target"),
];

/// `is_live` says that an order of it has not ended. `first_lines` are drawn with the setup's own.
pub async fn chart(
    service: &Service,
    timeline: &Timeline,
    is_live: bool,
    first_lines: Vec<Line>,
) -> Result<Markup, StoreError> {
    let setup = &timeline.evaluation;
    let candles = service.candles_around(setup, span(timeline, is_live)).await?;
    let Some((context, plans)) = timeline.context().zip(timeline.plans()).filter(|_| !candles.is_empty()) else {
        return Ok(empty("No candles were kept for this setup."));
    };
    let (timeframe, candles) = few_enough(candles, setup.timeframe);
    let zone = |ConfirmedSetup { poi, .. }: &ConfirmedSetup| Zone {
        kind: "poi",
        label: format!("{} {}", poi.timeframe, words(poi.level_type)),
        from: poi.reached(PoiState::Identified).unwrap_or(setup.at).as_second(),
        to: Some(setup.at.as_second()),
        bottom: number(poi.bottom),
        top: number(poi.top),
    };
    let chart = Chart {
        candles: candles.iter().map(|it| candle(it.open_time, [it.open, it.high, it.low, it.close])).collect(),
        places: context.precision,
        price: number(setup.entry),
        at: Some(setup.at.as_second()),
        is_live,
        zones: context.setup().map(zone).into_iter().collect(),
        plans: vec![
            Plan::new("baseline", "Baseline", Some(plans.baseline)),
            Plan::new("proposed", "Proposed", plans.proposed),
            Plan::new("applied", "Applied", plans.applied),
        ],
        lines: first_lines.into_iter().chain(cited_levels(timeline)).chain(armed_levels(timeline)).collect(),
        marks: marks(timeline),
    };
    Ok(html! {
        (chart.show(&format!("{timeframe} candles with the three plans"), &LEGEND))
        @if timeframe != setup.timeframe { p.muted { "It is drawn in " (timeframe) " candles, so that all of it fits." } }
    })
}

/// From well before the setup to a little after its last event, or while it is live, to the latest candle.
fn span(timeline: &Timeline, is_live: bool) -> Range<Timestamp> {
    let confirmed_at = timeline.evaluation.at;
    let candle = timeline.evaluation.timeframe.duration();
    let last_event = timeline.events.iter().map(|step| step.at).max().unwrap_or(confirmed_at);
    let end = if is_live { Timestamp::MAX } else { last_event + candle * CANDLES_AFTER_THE_END };
    confirmed_at - candle * CANDLES_BEFORE..end
}

/// The same candles, joined into the shortest timeframe in which they fit a chart.
fn few_enough(candles: Vec<Candle>, own: Timeframe) -> (Timeframe, Vec<Candle>) {
    let seconds = |timeframe: Timeframe| timeframe.duration().as_secs().unsigned_abs() as usize;
    let fits = |longer: &Timeframe| {
        seconds(*longer).is_multiple_of(seconds(own)) && candles.len() * seconds(own) <= MOST_CANDLES * seconds(*longer)
    };
    let timeframe = Timeframe::ALL.into_iter().find(fits).unwrap_or(Timeframe::D1);
    if timeframe == own {
        return (own, candles);
    }
    let period = |candle: &Candle| Calendar::Utc.period(timeframe, candle.open_time).start;
    let join = |parts: &[Candle]| {
        let mut whole = *parts.first()?;
        parts[1..].iter().for_each(|later| whole.extend(later));
        Some(whole)
    };
    (timeframe, candles.chunk_by(|one, next| period(one) == period(next)).filter_map(join).collect())
}

/// The levels that the planner cited. Each is drawn where its tool put it, whatever the answer claimed.
fn cited_levels(timeline: &Timeline) -> Vec<Line> {
    let Some(PlanStory { proposal: Some(answer), run: Some(run), .. }) = timeline.plan() else { return Vec::new() };
    let legs = answer.stop_loss.iter().chain(&answer.take_profit);
    let cited = legs.filter_map(|leg| run.evidence.iter().find(|level| level.id == leg.level_id));
    cited.map(|it| Line::new("cited", it.price, format!("{} {}", it.timeframe, words(&it.level_type)))).collect()
}

fn armed_levels(timeline: &Timeline) -> impl Iterator<Item = Line> {
    let armed = timeline.targets.iter().filter(|target| target.status != TargetStatus::Inactive);
    armed.filter_map(|it| Some(Line::new("armed", it.landmark.price()?, format!("reassess: {}", it.status))))
}

/// Fills, moved stops and closes. Accounts that did the same thing at the same time share a mark.
fn marks(timeline: &Timeline) -> Vec<Mark> {
    let first_stop = timeline.plan().and_then(|plan| plan.applied.stop_loss);
    let mut marks = Vec::new();
    // The close comes first, so that its label finds room.
    for step in timeline.events.iter().rev() {
        let Detail::Other(what) = &step.detail else { continue };
        let mark = match what.as_ref() {
            Happened::Filled(fill) => Mark::new(fill.at, fill.price, "filled"),
            Happened::StopConfirmed { stop_loss } if Some(*stop_loss) != first_stop => {
                Mark::new(step.at, *stop_loss, "stop moved")
            }
            Happened::Closed(trade) => Mark::new(trade.closed_at, trade.exit_price, words(trade.exit_reason)),
            _ => continue,
        };
        if !marks.contains(&mark) {
            marks.push(mark);
        }
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_trade_is_drawn_whole_in_longer_candles() {
        let five_minutes = |place: i32| {
            let price = (100 + place).to_string().parse().unwrap();
            Candle::new(Timestamp::UNIX_EPOCH + Timeframe::M5.duration() * place, [price; 4], None).unwrap()
        };
        let (timeframe, joined) = few_enough((0..5_000).map(five_minutes).collect(), Timeframe::M5);
        assert_eq!(timeframe, Timeframe::M30);
        assert_eq!([joined[0].open, joined[joined.len() - 1].close], [five_minutes(0).open, five_minutes(4_999).close]);
        assert_eq!(few_enough((0..1_000).map(five_minutes).collect(), Timeframe::M5).0, Timeframe::M5);
    }
}
