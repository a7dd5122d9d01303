//! The entry, stop and target that code chooses, with no agent.

use lastword_gate::{
    names::Side,
    units::{Percent, Price},
};

use super::{EndReason, EntryModel, Poi, SetupSettings, StopModel};
use crate::{
    Candle, Timeframe,
    levels::{Detector, Level, LevelId, LevelType},
};

/// A stop and a target, and what they rest on.
pub(super) struct Baseline<'a> {
    pub stop_loss: Price,
    pub take_profit: Price,
    stop: Anchor<'a>,
    /// The searches that found no target, in order.
    misses: Vec<Search>,
    hit: Search,
    target: &'a Level,
}

/// One place to look for a target.
#[derive(Clone, Copy)]
struct Search {
    timeframe: Timeframe,
    name: &'static str,
}

impl Baseline<'_> {
    pub fn target_is_fallback(&self) -> bool {
        !self.misses.is_empty()
    }

    /// How it was found, in words.
    pub fn steps(&self, poi: &Poi, buffer: Percent) -> Vec<String> {
        let mut steps = vec![format!("stop: {buffer}% beyond {}", self.stop.name(poi))];
        for Search { timeframe, name } in &self.misses {
            steps.push(format!("target: no {name} ahead on {timeframe}"));
        }
        let Search { timeframe, name } = self.hit;
        steps.push(format!("target: the nearest {name} on {timeframe}, {}", describe(self.target)));
        steps
    }
}

/// Where a stop behind `level` goes.
pub fn beyond(level: Price, side: Side, buffer: Percent) -> Price {
    level.shifted(-side.signed(buffer.of(level.get())))
}

/// Where the setup that `breaking` has confirmed enters, before rounding.
pub(super) fn entry(
    detector: &Detector,
    choch: &Level,
    breaking: &Candle,
    settings: &SetupSettings,
) -> Result<Price, EndReason> {
    let side = choch.id.backs;
    match settings.entry {
        EntryModel::Break => Ok(choch.near_edge()),
        EntryModel::Market => Ok(breaking.close),
        EntryModel::Retrace => {
            let start = origin_of(detector, choch).ok_or(EndReason::NoEntryLevel)?.near_edge();
            let end = breaking.best(side);
            let retrace = Percent::clamped(settings.retrace_percent.get().into());
            Ok(end.shifted(-side.signed(retrace.of(start.distance_to(end).get()))))
        }
    }
}

/// No level, no setup.
pub(super) fn find<'a>(
    detector: &'a Detector,
    choch: &Level,
    entry: Price,
    poi: &Poi,
    settings: &SetupSettings,
) -> Result<Baseline<'a>, EndReason> {
    let side = choch.id.backs;
    let buffer = settings.stop_buffer_percent;
    let stop = match settings.stop {
        StopModel::Swing => stop_level(detector, choch, entry).map(Anchor::of_level),
        StopModel::Origin => origin_of(detector, choch).map(Anchor::of_level),
        StopModel::Zone => Some(Anchor::of_zone(poi, side)),
    };
    let stop = stop.filter(|stop| side.is_behind(stop.price, entry)).ok_or(EndReason::NoStopLevel)?;

    let pools = detector.charts().filter(|chart| chart.timeframe() >= poi.timeframe);
    let pools = pools.map(|chart| (chart, LevelType::is_pool as fn(LevelType) -> bool, "unswept liquidity"));
    let previous_day =
        detector.chart(Timeframe::D1).map(|chart| (chart, LevelType::is_previous_day as _, "previous-day level"));
    let mut misses = Vec::new();
    for (chart, qualifies, name) in pools.chain(previous_day) {
        let search = Search { timeframe: chart.timeframe(), name };
        let mut ahead = chart.untouched(side.opposite()).filter(|level| side.is_ahead(level.near_edge(), entry));
        let Some(target) = ahead.find(|level| qualifies(level.id.level_type)) else {
            misses.push(search);
            continue;
        };
        let stop_loss = beyond(stop.price, side, buffer);
        return Ok(Baseline { stop_loss, take_profit: target.near_edge(), stop, misses, hit: search, target });
    }
    Err(EndReason::NoTargetLevel)
}

/// The later of the last unswept swing and the break's own origin, which may be too fresh to be a swing yet.
fn stop_level<'a>(detector: &'a Detector, choch: &Level, entry: Price) -> Option<&'a Level> {
    let side = choch.id.backs;
    let behind_entry = detector.base().untouched(side).filter(|level| side.is_behind(level.near_edge(), entry));
    let swings = behind_entry.filter(|level| level.id.level_type == LevelType::Swing);
    let swing = swings.max_by_key(|level| level.id.formed_at);
    let origin = origin_of(detector, choch).filter(|level| side.is_behind(level.near_edge(), entry));
    // Of two unswept extremes the nearer is the later, or it would have been swept on the way to the other.
    swing.into_iter().chain(origin).min_by_key(|level| level.near_edge().distance_to(entry))
}

/// The extreme that the breaking leg began at.
fn origin_of<'a>(detector: &'a Detector, choch: &Level) -> Option<&'a Level> {
    let id = LevelId { level_type: LevelType::ChochOrigin, ..choch.id };
    detector.base().untouched(id.backs).find(|level| level.id == id)
}

/// The price that a stop goes beyond.
struct Anchor<'a> {
    price: Price,
    /// `None` for the POI's far edge.
    level: Option<&'a Level>,
}

impl<'a> Anchor<'a> {
    fn of_level(level: &'a Level) -> Anchor<'a> {
        Anchor { price: level.near_edge(), level: Some(level) }
    }

    fn of_zone(poi: &Poi, side: Side) -> Anchor<'a> {
        Anchor { price: side.pick(poi.bottom, poi.top), level: None }
    }

    fn name(&self, poi: &Poi) -> String {
        match self.level {
            Some(level) if level.id.level_type == LevelType::Swing => {
                format!("the last unswept swing, {}", describe(level))
            }
            Some(level) => format!("the origin of the break, {}", describe(level)),
            None => format!("the far edge of the zone, {} at {}", poi.id, self.price),
        }
    }
}

fn describe(level: &Level) -> String {
    format!("{} at {}", level.id, level.near_edge())
}
