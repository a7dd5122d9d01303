//! What is frozen when a setup confirms. Both agents and the gate see this, and nothing later.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    costs::Costs,
    ids::{EvaluationId, MarketId, Symbol},
    names::{Side, Venue},
    plan::PlanContext,
    units::{Distance, Percent, Price, Ratio, Tick},
};
use serde::{Deserialize, Serialize};

use super::{Poi, Score};
use crate::{
    Bar, Session, Timeframe,
    levels::{Detector, Level},
};

/// The latest bars of each timeframe that a snapshot keeps.
const SNAPSHOT_BARS: usize = 100;

/// One symbol on one venue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Market {
    pub venue: Venue,
    pub symbol: Symbol,
    pub timeframe: Timeframe,
    pub tick: Tick,
    #[serde(skip)]
    pub costs: Costs,
}

impl Market {
    pub fn id(&self) -> MarketId {
        MarketId { venue: self.venue, symbol: self.symbol.clone() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setup {
    pub context: FrozenContext,
    pub snapshot: Snapshot,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrozenContext {
    pub evaluation_id: EvaluationId,
    #[serde(flatten)]
    pub terms: PlanContext,
    pub timeframe: Timeframe,
    pub precision: u32,
    pub stop_buffer_percent: Percent,
    pub baseline_rr: Ratio,
    pub baseline_clears_floor: bool,
    pub baseline_steps: Vec<String>,
    /// The POI's own timeframe had no liquidity to aim at.
    pub baseline_target_is_fallback: bool,
    /// The nearest target that clears the floor with the baseline's stop.
    pub nearest_target_for_floor: Price,
    /// The widest stop that clears the floor with the baseline's target.
    pub widest_stop_for_floor: Price,
    pub poi: Poi,
    pub confirmation: Confirmation,
    pub score: Score,
    pub market: MarketState,
}

/// The change of character that confirmed the POI. The entry is a limit at its price.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confirmation {
    pub level_id: String,
    pub price: Price,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MarketState {
    /// On the base timeframe.
    pub atr: Distance,
    /// A timeframe with no remembered break of structure is absent.
    pub trends: BTreeMap<Timeframe, Side>,
    pub daily_bias: Option<Side>,
    pub open_sessions: Vec<Session>,
}

impl MarketState {
    pub(super) fn of(detector: &Detector, at: Timestamp, tick: Tick) -> MarketState {
        let trends: BTreeMap<_, _> =
            detector.charts().filter_map(|chart| Some((chart.timeframe(), chart.trend()?))).collect();
        let is_open = |session: &Session| session.window(at).contains(&at);
        MarketState {
            atr: tick.covering(detector.base().atr()),
            daily_bias: trends.get(&Timeframe::D1).copied(),
            trends,
            open_sessions: Session::ALL.into_iter().filter(is_open).collect(),
        }
    }
}

/// What the read-only tools answer from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    pub levels: Vec<Level>,
    /// Oldest first.
    pub bars: BTreeMap<Timeframe, Vec<Bar>>,
}

impl Snapshot {
    pub(super) fn of(detector: &Detector) -> Snapshot {
        let bars = detector.charts().map(|chart| {
            let skipped = chart.bars().len().saturating_sub(SNAPSHOT_BARS);
            (chart.timeframe(), chart.bars().range(skipped..).copied().collect())
        });
        Snapshot { levels: detector.levels().copied().collect(), bars: bars.collect() }
    }
}

pub(super) fn nearest_target_for(floor: Ratio, baseline: &Bracket, tick: Tick) -> Price {
    let Bracket { side, entry, .. } = *baseline;
    tick.next(entry.shifted(side.signed(baseline.risk().times(floor).get())), side.forward())
}

pub(super) fn widest_stop_for(floor: Ratio, baseline: &Bracket, tick: Tick) -> Price {
    let Bracket { side, entry, .. } = *baseline;
    // With a floor of zero any stop will do.
    let risk = baseline.reward().get().checked_div(floor.get()).unwrap_or(entry.get());
    tick.next(entry.shifted(-side.signed(risk)), side.forward())
}
