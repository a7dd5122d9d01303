//! The stop and target that code chooses, with no agent.

use lastword_gate::{
    names::Side,
    units::{Percent, Price},
};

use super::EndReason;
use crate::{
    Timeframe,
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

/// No level, no setup.
pub(super) fn find(
    detector: &Detector,
    choch: &Level,
    entry: Price,
    poi: Timeframe,
    buffer: Percent,
) -> Result<Baseline, EndReason> {
    let side = choch.id.backs;
    let stop = stop_level(detector, choch, entry).ok_or(EndReason::NoStopLevel)?;
    let name =
        if stop.id.level_type == LevelType::Swing { "the last unswept swing" } else { "the origin of the break" };
    let mut steps = vec![format!("stop: {buffer}% beyond {name}, {}", describe(stop))];

    let pools = detector.charts().filter(|chart| chart.timeframe() >= poi);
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
        let stop_loss = beyond(stop.near_edge(), side, buffer);
        return Ok(Baseline { stop_loss, take_profit: target.near_edge(), target_is_fallback: attempt > 0, steps });
    }
    Err(EndReason::NoTargetLevel)
}

/// The later of the last unswept swing and the break's own origin, which may be too fresh to be a swing yet.
fn stop_level<'a>(detector: &'a Detector, choch: &Level, entry: Price) -> Option<&'a Level> {
    let side = choch.id.backs;
    let behind_entry = || detector.base().untouched(side).filter(|level| side.is_behind(level.near_edge(), entry));
    let swings = behind_entry().filter(|level| level.id.level_type == LevelType::Swing);
    let swing = swings.max_by_key(|level| level.id.formed_at);
    let origin = behind_entry().find(|level| level.id == LevelId { level_type: LevelType::ChochOrigin, ..choch.id });
    // Of two unswept extremes the nearer is the later, or it would have been swept on the way to the other.
    swing.into_iter().chain(origin).min_by_key(|level| level.near_edge().distance_to(entry))
}

fn describe(level: &Level) -> String {
    format!("{} at {}", level.id, level.near_edge())
}
