//! Watches one market, and freezes a setup when a break confirms a POI.

use jiff::Timestamp;
use lastword_gate::{
    ids::{EvaluationId, PoiId},
    names::Side,
    plan::{PlanContext, StopAndTarget},
    units::{Distance, Price},
};

use super::{
    Confirmation, EndReason, FrozenContext, Market, MarketState, Poi, PoiCounts, PoiState, Setup, SetupSettings,
    Snapshot, baseline,
    context::{nearest_target_for, widest_stop_for},
    poi::PoiTracker,
    score::{Observed, score},
};
use crate::{
    Bar, Calendar, Candle, CandleError, Timeframe,
    levels::{Change, Detector, Level, LevelId, LevelSettings, LevelType},
};

#[derive(Debug, Clone)]
pub struct Scanner {
    market: Market,
    pub(super) settings: SetupSettings,
    pub(super) detector: Detector,
    pois: PoiTracker,
    /// When liquidity behind a long, and behind a short, was last swept.
    last_sweeps: [Option<Timestamp>; 2],
}

impl Scanner {
    pub fn new(market: Market, levels: LevelSettings, settings: SetupSettings) -> Scanner {
        let detector = Detector::new(market.timeframe, Calendar::of(market.venue), levels);
        Scanner { market, settings, detector, pois: PoiTracker::default(), last_sweeps: [None; 2] }
    }

    /// Takes the next closed candle. A setup that it returns stays confirmed until [`Scanner::conclude`].
    pub fn push(&mut self, candle: &Candle) -> Result<Option<Setup>, CandleError> {
        let (base, now) = (self.market.timeframe, candle.close_time(self.market.timeframe));
        let events = self.detector.push(candle)?;
        self.pois.on_candle(candle, now, events, &self.settings);
        let mut choch = None;
        for event in events {
            let LevelId { level_type, timeframe, backs, .. } = event.level.id;
            let is_liquidity = level_type.is_pool() || level_type.is_previous_day() || level_type.is_session();
            match event.change {
                Change::Swept if is_liquidity => self.last_sweeps[backs.pick(0, 1)] = Some(now),
                Change::Formed if level_type == LevelType::Choch && timeframe == base => choch = Some(event.level),
                _ => {}
            }
        }
        let Some((choch, poi)) = choch.and_then(|choch| Some((choch, self.pois.confirm(choch.id.backs, now)?))) else {
            return Ok(None);
        };
        let id = poi.id.clone();
        Ok(self.freeze(poi, &choch, candle).inspect_err(|reason| self.pois.end(&id, *reason)).ok())
    }

    /// Records how a confirmed POI ended: executed, or the reason why not.
    pub fn conclude(&mut self, poi: &PoiId, not_executed: Option<EndReason>, now: Timestamp) {
        match not_executed {
            None => self.pois.execute(poi, now),
            Some(reason) => self.pois.end(poi, reason),
        }
    }

    pub fn market(&self) -> &Market {
        &self.market
    }

    /// What has happened to POIs since this was last called.
    pub fn take_counts(&mut self) -> PoiCounts {
        std::mem::take(&mut self.pois.counts)
    }

    /// How many POIs price has not reached yet, and how many wait for a break.
    pub fn waiting_pois(&self) -> (usize, usize) {
        self.pois.waiting()
    }

    pub fn daily_bias(&self) -> Option<Side> {
        self.detector.chart(Timeframe::D1)?.trend()
    }

    /// The latest closed candles, oldest first.
    pub fn bars(&self) -> impl DoubleEndedIterator<Item = &Bar> {
        self.detector.base().bars().iter()
    }

    pub fn poi_is_alive(&self, poi: &PoiId) -> bool {
        self.pois.state_of(poi).is_some_and(|state| state <= PoiState::Executed)
    }

    /// Whether it would still be alive, had it been traded.
    pub fn poi_zone_stands(&self, poi: &PoiId) -> bool {
        self.pois.state_of(poi).is_some()
    }

    pub fn last_close(&self) -> Option<Timestamp> {
        self.detector.base().bars().back().map(|bar| bar.close_time)
    }

    /// When an entry placed at `placed_at` runs out of candles, if the market stays open.
    pub fn entry_deadline(&self, placed_at: Timestamp) -> Timestamp {
        placed_at + self.market.timeframe.duration() * self.settings.entry_candles.get().cast_signed()
    }

    /// A stock's night has no candles and does not count. A perpetual trades on whether we see its candles or not.
    pub fn entry_has_timed_out(&self, placed_at: Timestamp, now: Timestamp) -> bool {
        if !self.market.venue.trades_stocks() {
            return now >= self.entry_deadline(placed_at);
        }
        let oldest_allowed = self.detector.base().bars().iter().rev().nth(self.settings.entry_candles.count() - 1);
        oldest_allowed.is_some_and(|bar| bar.close_time > placed_at)
    }

    fn freeze(&self, poi: Poi, choch: &Level, candle: &Candle) -> Result<Setup, EndReason> {
        let Market { venue, symbol, timeframe, tick, .. } = self.market.clone();
        let SetupSettings { stop_buffer_percent, planner_min_rr: floor, .. } = self.settings;
        let (side, as_of) = (choch.id.backs, choch.known_at);
        let entry = tick.nearest(choch.near_edge(), side.forward());
        let found = baseline::find(&self.detector, side, entry, poi.timeframe, stop_buffer_percent)?;
        let round = |price| tick.nearest(price, side.backward());
        let terms = PlanContext {
            venue,
            symbol,
            as_of,
            side,
            entry,
            last_price: candle.close,
            tick_size: tick,
            baseline: StopAndTarget { stop_loss: round(found.stop_loss), take_profit: round(found.take_profit) },
            planner_min_rr: floor,
            min_stop_distance: self.min_stop_distance(entry),
            max_age_seconds: self.settings.max_age_seconds.get(),
            risk_amount: None,
        };
        let (baseline, market) = (terms.baseline_bracket(), MarketState::of(&self.detector, candle.open_time, tick));
        let context = FrozenContext {
            evaluation_id: EvaluationId::of(venue, &terms.symbol, &poi.id, as_of),
            timeframe,
            precision: tick.precision(),
            stop_buffer_percent,
            baseline_rr: baseline.rr().for_display(),
            baseline_clears_floor: baseline.clears(floor),
            baseline_steps: found.steps,
            baseline_target_is_fallback: found.target_is_fallback,
            nearest_target_for_floor: nearest_target_for(floor, &baseline, tick),
            widest_stop_for_floor: widest_stop_for(floor, &baseline, tick),
            confirmation: Confirmation { level_id: choch.id.to_string(), price: entry },
            score: score(&self.observed(&market, &poi, side, entry, candle)),
            terms,
            poi,
            market,
        };
        Ok(Setup { context, snapshot: Snapshot::of(&self.detector) })
    }

    fn observed<'a>(
        &'a self,
        market: &'a MarketState,
        poi: &Poi,
        side: Side,
        entry: Price,
        candle: &'a Candle,
    ) -> Observed<'a> {
        let (activated_at, last_sweep) = (poi.reached(PoiState::Activated), self.last_sweeps[side.pick(0, 1)]);
        Observed { detector: &self.detector, market, side, entry, breaking_candle: candle, activated_at, last_sweep }
    }

    pub(super) fn min_stop_distance(&self, entry: Price) -> Distance {
        let noise = self.detector.base().atr().times(self.settings.min_stop_atr);
        let fees =
            Distance::clamped(self.market.costs.round_trip(entry, entry)).times(self.settings.min_stop_fee_multiple);
        self.market.tick.covering(noise.max(fees))
    }
}
