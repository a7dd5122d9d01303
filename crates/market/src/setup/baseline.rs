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

pub(super) struct Baseline {
    pub stop_loss: Price,
    pub take_profit: Price,
    pub target_is_fallback: bool,
    pub steps: Vec<String>,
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
pub(super) fn find(
    detector: &Detector,
    choch: &Level,
    entry: Price,
    poi: &Poi,
    settings: &SetupSettings,
) -> Result<Baseline, EndReason> {
    let side = choch.id.backs;
    let buffer = settings.stop_buffer_percent;
    let stop = match settings.stop {
        StopModel::Swing => stop_level(detector, choch, entry).map(Anchor::of_level),
        StopModel::Origin => origin_of(detector, choch).map(Anchor::of_level),
        StopModel::Zone => Some(Anchor::of_zone(poi, side)),
    };
    let stop = stop.filter(|stop| side.is_behind(stop.price, entry)).ok_or(EndReason::NoStopLevel)?;
    let mut steps = vec![format!("stop: {buffer}% beyond {}", stop.name)];

    let pools = detector.charts().filter(|chart| chart.timeframe() >= poi.timeframe);
    let pools = pools.map(|chart| (chart, LevelType::is_pool as fn(LevelType) -> bool, "unswept liquidity"));
    let previous_day =
        detector.chart(Timeframe::D1).map(|chart| (chart, LevelType::is_previous_day as _, "previous-day level"));
    for (attempt, (chart, qualifies, name)) in pools.chain(previous_day).enumerate() {
        let timeframe = chart.timeframe();
        let mut ahead = chart.untouched(side.opposite()).filter(|level| side.is_ahead(level.near_edge(), entry));
        let Some(target) = ahead.find(|level| qualifies(level.id.level_type)) else {
            steps.push(format!("target: no {name} ahead on {timeframe}"));
            continue;
        };
        steps.push(format!("target: the nearest {name} on {timeframe}, {}", describe(target)));
        let stop_loss = beyond(stop.price, side, buffer);
        return Ok(Baseline { stop_loss, take_profit: target.near_edge(), target_is_fallback: attempt > 0, steps });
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

/// The price that a stop goes beyond, and what it is.
struct Anchor {
    price: Price,
    name: String,
}

impl Anchor {
    fn of_level(level: &Level) -> Anchor {
        let is_swing = level.id.level_type == LevelType::Swing;
        let kind = if is_swing { "the last unswept swing" } else { "the origin of the break" };
        Anchor { price: level.near_edge(), name: format!("{kind}, {}", describe(level)) }
    }

    fn of_zone(poi: &Poi, side: Side) -> Anchor {
        let price = side.pick(poi.bottom, poi.top);
        Anchor { price, name: format!("the far edge of the zone, {} at {price}", poi.id) }
    }
}

fn describe(level: &Level) -> String {
    format!("{} at {}", level.id, level.near_edge())
}
