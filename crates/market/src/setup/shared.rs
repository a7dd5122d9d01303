//! One scan of a market for many settings that have the same `[levels]`, as a sweep needs.
//!
//! It follows the POIs that the loosest of them would. Each then picks its own among those that a break confirms, and
//! gets the setup that a [`Scanner`] of its own would have given.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_gate::{
    costs::Costs,
    ids::Symbol,
    plan::{FrozenTerms, PlanContext},
    units::Tick,
};

use super::{
    RulesBySymbol, Scanner, SetupSettings, baseline,
    poi::{Tracked, is_poi},
};
use crate::{
    Candle, CandleError, Market,
    levels::{Change, Level, LevelSettings},
    signal::Signal,
};

pub struct SharedScanner {
    loosest: Scanner,
    /// Set if the latest candle confirmed any POI.
    latest_break: Option<Break>,
}

struct Break {
    choch: Level,
    candle: Candle,
    candidates: Vec<Tracked>,
}

/// One of the POIs that the latest candle confirmed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate(usize);

/// The settings and the costs that one market is looked at with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Viewpoint {
    settings: Arc<SetupSettings>,
    pub costs: Costs,
}

/// A setup's terms without the rest of its signal, which only agents and people read.
pub struct SetupTerms(PlanContext);

impl FrozenTerms for SetupTerms {
    fn terms(&self) -> &PlanContext {
        &self.0
    }
}

impl Viewpoint {
    pub fn new(settings: SetupSettings, symbol: &Symbol, costs: Costs) -> Viewpoint {
        Viewpoint { settings: settings.for_symbol(symbol).into(), costs }
    }

    /// Only what decides a setup's prices. Viewpoints that agree in it can share each setup that both take.
    pub fn pricing(&self) -> Viewpoint {
        let own = &*self.settings;
        let usual = SetupSettings::default();
        // Each field is named, so that a new one has to be put on one side or the other.
        let settings = SetupSettings {
            entry: own.entry,
            retrace_percent: own.retrace_percent,
            stop: own.stop,
            stop_buffer_percent: own.stop_buffer_percent,
            min_stop_atr: own.min_stop_atr,
            min_stop_fee_multiple: own.min_stop_fee_multiple,
            max_target_daily_ranges: own.max_target_daily_ranges,
            planner_min_rr: own.planner_min_rr,
            max_age_seconds: own.max_age_seconds,

            enabled: usual.enabled,
            sides: usual.sides,
            sessions: usual.sessions,
            require: usual.require,
            poi_types: usual.poi_types,
            poi_timeframes: usual.poi_timeframes,
            by_symbol: RulesBySymbol::default(),
            approach_percent: usual.approach_percent,
            min_zone_atr: usual.min_zone_atr,
            confirmation_candles: usual.confirmation_candles,
            // A waiting entry is timed by the scanner that reviews it.
            entry_candles: usual.entry_candles,
        };
        Viewpoint { settings: settings.into(), costs: self.costs }
    }

    /// Whether a setup has earned the score factors that it requires.
    pub fn accepts_score_of(&self, signal: &Signal) -> bool {
        signal.context.setup().is_none_or(|setup| self.settings.check_score(&setup.score).is_ok())
    }
}

impl SharedScanner {
    pub fn new<'a>(
        market: Market,
        levels: LevelSettings,
        viewpoints: impl IntoIterator<Item = &'a Viewpoint>,
    ) -> SharedScanner {
        let mut loosest = SetupSettings::default();
        for Viewpoint { settings, .. } in viewpoints {
            loosest.min_zone_atr = loosest.min_zone_atr.min(settings.min_zone_atr);
            loosest.confirmation_candles = loosest.confirmation_candles.max(settings.confirmation_candles);
        }
        SharedScanner { loosest: Scanner::new(market, levels, loosest), latest_break: None }
    }

    /// Takes the next closed candle.
    pub fn push(&mut self, candle: &Candle) -> Result<(), CandleError> {
        self.latest_break = None;
        let Some(choch) = self.loosest.advance(candle)? else { return Ok(()) };
        let candidates = Arc::make_mut(&mut self.loosest.pois).confirm_all(&choch);
        if !candidates.is_empty() {
            self.latest_break = Some(Break { choch, candle: *candle, candidates });
        }
        Ok(())
    }

    pub fn set_tick(&mut self, tick: Tick) {
        self.loosest.set_tick(tick);
    }

    /// For what no setting changes, such as the tick and Bitcoin's bias.
    pub fn common(&self) -> &Scanner {
        &self.loosest
    }

    /// A scanner with those settings, as of the latest candle. Drop it before the next, which would copy the levels.
    pub fn seen_from(&self, viewpoint: &Viewpoint) -> Scanner {
        let Scanner { market, detector, pois, bias_before, .. } = &self.loosest;
        Scanner {
            market: Market { costs: viewpoint.costs, ..market.clone() },
            settings: viewpoint.settings.clone(),
            detector: detector.clone(),
            pois: pois.clone(),
            bias_before: *bias_before,
        }
    }

    /// Whether the latest candle ended a zone that could be a waiting entry's POI.
    pub fn has_lost_a_zone(&self) -> bool {
        let mut events = self.loosest.detector.events().iter();
        events.any(|event| is_poi(&event.level.id) && !matches!(event.change, Change::Formed | Change::Mitigated))
    }

    pub fn has_candidates(&self) -> bool {
        self.latest_break.is_some()
    }

    /// The POI that the latest candle confirmed for this viewpoint, if its rules let the setup through so far.
    pub fn choose(&self, viewpoint: &Viewpoint) -> Option<Candidate> {
        let Break { choch, candidates, .. } = self.latest_break.as_ref()?;
        let settings = &viewpoint.settings;
        let place = self.loosest.pois.choose(candidates, settings)?;
        settings.check_confirmation(candidates[place].poi(), choch.id.backs, choch.known_at).ok()?;
        Some(Candidate(place))
    }

    /// `None` if it has no entry, stop or target.
    pub fn signal(&self, candidate: Candidate, viewpoint: &Viewpoint) -> Option<Signal> {
        let Break { choch, candle, candidates } = self.latest_break.as_ref()?;
        let confirmed = candidates.get(candidate.0)?.confirmed(self.horizon());
        self.seen_from(viewpoint).freeze(confirmed, choch, candle).ok()
    }

    /// The terms that its signal would have.
    pub fn terms(&self, candidate: Candidate, viewpoint: &Viewpoint) -> Option<SetupTerms> {
        let Break { choch, candle, candidates } = self.latest_break.as_ref()?;
        let poi = candidates.get(candidate.0)?.poi();
        let scanner = self.seen_from(viewpoint);
        let entry = scanner.entry(choch, candle).ok()?;
        let found = baseline::find(&scanner.detector, choch, entry, poi, &scanner.settings).ok()?;
        Some(SetupTerms(scanner.terms(choch, candle, entry, &found)))
    }

    fn horizon(&self) -> Timestamp {
        self.loosest.detector.horizon()
    }
}
