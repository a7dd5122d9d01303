//! Watches one market, and gives a signal when a break confirms a POI.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{EvaluationId, PoiId},
    names::Side,
    plan::{PlanContext, StopAndTarget},
    units::{Distance, Price, Tick},
};

use super::{
    Confirmation, ConfirmedSetup, EndReason, PoiCounts, SetupSettings,
    baseline::{self, Baseline},
    poi::{Confirmed, PoiTracker},
    score::{Observed, score},
};
use crate::{
    Bar, Calendar, Candle, CandleError, FundingRates, Market, Timeframe,
    levels::{Change, Chart, Detector, Level, LevelSettings, LevelType},
    signal::{FrozenContext, MarketState, Signal, SignalSource, nearest_target_for, widest_stop_for},
};

/// Its parts are shared until one is changed, so that a [`SharedScanner`](super::SharedScanner) can lend them cheaply.
#[derive(Debug, Clone)]
pub struct Scanner {
    pub(super) market: Market,
    pub(super) settings: Arc<SetupSettings>,
    pub(super) detector: Arc<Detector>,
    pub(super) pois: Arc<PoiTracker>,
    /// The daily bias before the latest candle.
    pub(super) bias_before: Option<Side>,
}

impl Scanner {
    pub fn new(market: Market, levels: LevelSettings, settings: SetupSettings) -> Scanner {
        let detector = Detector::new(market.timeframe, Calendar::of(market.venue), levels).into();
        let settings = settings.for_symbol(&market.symbol).into();
        Scanner { market, settings, detector, pois: Arc::default(), bias_before: None }
    }

    /// Takes the next closed candle. A setup that it returns stays confirmed until [`Scanner::conclude`].
    pub fn push(&mut self, candle: &Candle) -> Result<Option<Signal>, CandleError> {
        let Some(choch) = self.advance(candle)? else { return Ok(None) };
        let horizon = self.detector.horizon();
        let confirmed = Arc::make_mut(&mut self.pois).confirm(&choch, horizon, &self.settings);
        let Some(confirmed) = confirmed else { return Ok(None) };
        let id = confirmed.poi.id.clone();
        match self.freeze(confirmed, &choch, candle) {
            Ok(setup) => Ok(Some(setup)),
            Err(reason) => {
                Arc::make_mut(&mut self.pois).end(&id, reason);
                Ok(None)
            }
        }
    }

    /// Brings the levels and the POIs up to this candle. Returns the change of character that it made, if any.
    pub(super) fn advance(&mut self, candle: &Candle) -> Result<Option<Level>, CandleError> {
        let now = candle.close_time(self.market.timeframe);
        let trend_before = self.detector.base().known_trend();
        self.bias_before = self.daily_bias();
        Arc::make_mut(&mut self.detector).push(candle)?;
        Arc::make_mut(&mut self.pois).on_candle(candle, now, &self.detector, trend_before, &self.settings);
        Ok(self.new_choch())
    }

    /// For a market whose tick is [inferred](crate::InferredTick). Setups already frozen keep theirs.
    pub fn set_tick(&mut self, tick: Tick) {
        self.market.tick = tick;
    }

    /// For a live market, whose rates come as they are settled.
    pub fn set_funding(&mut self, funding: FundingRates) {
        self.market.funding = funding;
    }

    /// Records how the POI of one of its signals ended: executed, or the reason why not.
    pub fn conclude(&mut self, signal: &Signal, not_executed: Option<EndReason>, now: Timestamp) {
        let Some(poi) = signal.context.poi() else { return };
        match not_executed {
            None => Arc::make_mut(&mut self.pois).execute(poi, now),
            Some(reason) => Arc::make_mut(&mut self.pois).end(poi, reason),
        }
    }

    pub fn market(&self) -> &Market {
        &self.market
    }

    pub(crate) fn settings(&self) -> &SetupSettings {
        &self.settings
    }

    pub(crate) fn detector(&self) -> &Detector {
        &self.detector
    }

    /// What has happened to POIs since this was last called.
    pub fn take_counts(&mut self) -> PoiCounts {
        std::mem::take(&mut Arc::make_mut(&mut self.pois).counts)
    }

    /// How many POIs price has not reached yet, and how many wait for a break.
    pub fn waiting_pois(&self) -> (usize, usize) {
        self.pois.waiting()
    }

    /// Of the market's own timeframe, at its latest close.
    pub fn atr(&self) -> lastword_gate::units::Distance {
        self.detector.base().atr()
    }

    pub fn daily_bias(&self) -> Option<Side> {
        self.detector.chart(Timeframe::D1)?.trend()
    }

    /// The side that Bitcoin's daily bias flipped to with the latest candle. `None` in any other market.
    pub fn bitcoin_bias_flip(&self) -> Option<Side> {
        let flipped = self.daily_bias().filter(|now| self.bias_before == Some(now.opposite()));
        flipped.filter(|_| self.market.id().is_bitcoin())
    }

    /// The latest closed candles, oldest first.
    pub fn bars(&self) -> impl DoubleEndedIterator<Item = &Bar> {
        self.detector.base().bars().iter()
    }

    /// Those of them that closed after `time`.
    pub fn bars_after(&self, time: Timestamp) -> impl Iterator<Item = &Bar> {
        let bars = self.detector.base().bars();
        let newer = bars.iter().rev().take_while(|bar| bar.close_time > time).count();
        bars.range(bars.len() - newer..)
    }

    /// Whether its zone has neither been closed through nor expired, whatever became of its setup.
    pub fn poi_zone_stands(&self, poi: &PoiId) -> bool {
        self.pois.state_of(poi).is_some()
    }

    pub fn last_close(&self) -> Option<Timestamp> {
        self.detector.base().bars().back().map(|bar| bar.close_time)
    }

    /// When an entry placed at `placed_at` runs out of candles, if the market stays open.
    pub(super) fn entry_deadline(&self, placed_at: Timestamp) -> Timestamp {
        placed_at + self.entry_life()
    }

    /// No entry times out sooner than this.
    pub fn entry_life(&self) -> SignedDuration {
        self.market.timeframe.duration() * self.settings.entry_candles.get().cast_signed()
    }

    /// A stock's night has no candles and does not count. A perpetual trades on whether we see its candles or not.
    pub fn entry_has_timed_out(&self, placed_at: Timestamp, now: Timestamp) -> bool {
        if self.market.venue.capabilities().is_always_open {
            return now >= self.entry_deadline(placed_at);
        }
        let oldest_allowed = self.detector.base().bars().iter().rev().nth(self.settings.entry_candles.count() - 1);
        oldest_allowed.is_some_and(|bar| bar.close_time > placed_at)
    }

    /// The change of character on the base timeframe that the latest candle made, if any.
    fn new_choch(&self) -> Option<Level> {
        let formed = self.detector.events().iter().filter(|event| event.change == Change::Formed);
        let mut levels = formed.map(|event| event.level);
        levels.rfind(|level| level.id.level_type == LevelType::Choch && level.id.timeframe == self.market.timeframe)
    }

    pub(super) fn freeze(&self, confirmed: Confirmed, choch: &Level, candle: &Candle) -> Result<Signal, EndReason> {
        let Confirmed { poi, follows_sweep } = confirmed;
        let Market { venue, timeframe, tick, costs, .. } = self.market;
        let SetupSettings { stop_buffer_percent, planner_min_rr: floor, .. } = *self.settings;
        let side = choch.id.backs;
        let as_of = choch.known_at;
        self.settings.check_confirmation(&poi, side, as_of)?;
        let entry = self.entry(choch, candle)?;
        let market = MarketState::of(&self.detector, candle.open_time, tick);
        let score = score(&Observed {
            detector: &self.detector,
            market: &market,
            side,
            entry,
            breaking_candle: candle,
            follows_sweep,
        });
        self.settings.check_score(&score)?;

        let found = baseline::find(&self.detector, choch, entry, &poi, &self.settings)?;
        let terms = self.terms(choch, candle, entry, &found);
        let baseline_steps = found.steps(&poi, stop_buffer_percent);
        let baseline_target_is_fallback = found.target_is_fallback();
        let baseline = terms.baseline_bracket();
        let broken_level = tick.nearest(choch.near_edge(), side.forward());
        let confirmation = Confirmation { level_id: choch.id.to_string(), price: broken_level };
        let context = FrozenContext {
            evaluation_id: EvaluationId::of(venue, &terms.symbol, &poi.id, as_of),
            timeframe,
            precision: tick.precision(),
            stop_buffer_percent,
            baseline_rr: baseline.rr().for_display(),
            baseline_clears_floor: baseline.clears(floor),
            baseline_steps,
            baseline_target_is_fallback,
            nearest_target_for_floor: nearest_target_for(floor, &baseline, tick),
            widest_stop_for_floor: widest_stop_for(floor, &baseline, tick),
            source: SignalSource::Scanner(ConfirmedSetup { poi, confirmation, score }),
            terms,
            market,
        };
        Ok(Signal {
            context,
            snapshot: self.detector.snapshot(),
            costs,
            entry_deadline: self.entry_deadline(as_of),
            account: None,
        })
    }

    /// Where the setup that `candle` has confirmed enters, on the tick.
    pub(super) fn entry(&self, choch: &Level, candle: &Candle) -> Result<Price, EndReason> {
        let entry = baseline::entry(&self.detector, choch, candle, &self.settings)?;
        Ok(self.market.tick.nearest(entry, choch.id.backs.forward()))
    }

    /// All that the gate needs to know of that setup.
    pub(super) fn terms(&self, choch: &Level, candle: &Candle, entry: Price, found: &Baseline) -> PlanContext {
        let side = choch.id.backs;
        let round = |price| self.market.tick.nearest(price, side.backward());
        let take_profit = round(found.take_profit);
        PlanContext {
            venue: self.market.venue,
            symbol: self.market.symbol.clone(),
            as_of: choch.known_at,
            side,
            entry,
            entry_kind: self.settings.entry.kind(),
            last_price: candle.close,
            tick_size: self.market.tick,
            baseline: StopAndTarget { stop_loss: round(found.stop_loss), take_profit },
            planner_min_rr: self.settings.planner_min_rr,
            min_stop_distance: self.min_stop_distance(entry),
            max_target_distance: Some(self.max_target_distance(entry, take_profit)),
            max_age_seconds: self.settings.max_age_seconds.get(),
            risk_amount: None,
        }
    }

    /// The baseline's own target is always within reach.
    pub(super) fn max_target_distance(&self, entry: Price, baseline_target: Price) -> Distance {
        let daily_range = self.detector.chart(Timeframe::D1).map(Chart::mean_range);
        let reach =
            daily_range.map(|range| self.market.tick.covering(range.times(self.settings.max_target_daily_ranges)));
        let baseline = entry.distance_to(baseline_target);
        reach.map_or(baseline, |reach| reach.max(baseline))
    }

    pub(crate) fn min_stop_distance(&self, entry: Price) -> Distance {
        let noise = self.detector.base().atr().times(self.settings.min_stop_atr);
        let fees =
            Distance::clamped(self.market.costs.round_trip(entry, entry)).times(self.settings.min_stop_fee_multiple);
        self.market.tick.covering(noise.max(fees))
    }
}
