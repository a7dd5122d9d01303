//! The life of a point of interest: a 1h or 4h zone that price may return to.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_gate::{
    ids::PoiId,
    names::Side,
    units::{Distance, Price},
};
use serde::{Deserialize, Serialize};

use super::{LivePoi, SetupSettings};
use crate::{
    Candle, Timeframe,
    levels::{Change, Detector, Level, LevelId, LevelType, Trend},
};

lastword_gate::named_by_serde!(PoiState, EndReason);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum PoiState {
    Identified,
    PendingActivation,
    Activated,
    Confirmed,
    Executed,
    Invalidated,
    Expired,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    NeverReached,
    ClosedThrough,
    NoConfirmation,
    /// The same break confirmed another POI.
    Superseded,
    /// These six are the trader's own rules, each under the name of its setting.
    #[serde(rename = "enabled")]
    RuleEnabled,
    #[serde(rename = "sides")]
    RuleSides,
    #[serde(rename = "sessions")]
    RuleSessions,
    #[serde(rename = "poi_types")]
    RulePoiTypes,
    #[serde(rename = "poi_timeframes")]
    RulePoiTimeframes,
    #[serde(rename = "require")]
    RuleRequire,
    /// The breaking leg has no known origin to retrace towards.
    NoEntryLevel,
    NoStopLevel,
    NoTargetLevel,
    /// It confirmed while the service was down, or its candle came too late.
    Missed,
    BaselineUnsound,
    /// The Entry Agent gave no usable answer.
    EntryFailed,
    EntryRejected,
    PlanRejected,
    NoAccountTookIt,
}

impl EndReason {
    pub const RULES: [EndReason; 6] = [
        Self::RuleEnabled,
        Self::RuleSides,
        Self::RuleSessions,
        Self::RulePoiTypes,
        Self::RulePoiTimeframes,
        Self::RuleRequire,
    ];

    /// As a person reads it. A rule keeps the spelling of its setting.
    pub fn in_words(self) -> String {
        if Self::RULES.contains(&self) { format!("removed by `{self}`") } else { self.to_string().replace('_', " ") }
    }

    pub fn state(self) -> PoiState {
        match self {
            Self::NeverReached | Self::NoConfirmation | Self::Superseded | Self::Missed | Self::NoAccountTookIt => {
                PoiState::Expired
            }
            _ => PoiState::Invalidated,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transition {
    pub state: PoiState,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Poi {
    pub id: PoiId,
    #[serde(rename = "type")]
    pub level_type: LevelType,
    pub timeframe: Timeframe,
    pub bottom: Price,
    pub top: Price,
    pub history: Vec<Transition>,
}

impl Poi {
    pub fn reached(&self, state: PoiState) -> Option<Timestamp> {
        self.history.iter().find(|transition| transition.state == state).map(|transition| transition.at)
    }
}

/// How far the POIs of one market got.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoiCounts {
    pub reached: BTreeMap<PoiState, u64>,
    pub ended: BTreeMap<EndReason, u64>,
}

impl PoiCounts {
    pub fn add(&mut self, more: &PoiCounts) {
        for (state, count) in &more.reached {
            *self.reached.entry(*state).or_default() += count;
        }
        for (reason, count) in &more.ended {
            *self.ended.entry(*reason).or_default() += count;
        }
    }

    pub fn reaching(&self, state: PoiState) -> u64 {
        self.reached.get(&state).copied().unwrap_or(0)
    }
}

#[derive(Debug, Clone)]
pub(super) struct Tracked {
    zone: LevelId,
    size: ZoneSize,
    /// Price at or past this is within the approach distance.
    approach: Price,
    state: PoiState,
    activated_at_candle: u64,
    /// The open of the earliest candle that its state depends on. See [`Memory`](crate::Memory).
    needs_from: Timestamp,
    /// The same for the liquidity behind it that was swept since activation. Of several, the one remembered longest.
    sweep_needs_from: Option<Timestamp>,
    poi: Poi,
}

/// A zone's height, and its timeframe's ATR when it formed.
#[derive(Debug, Clone, Copy)]
struct ZoneSize {
    height: Distance,
    atr: Distance,
}

impl ZoneSize {
    fn is_enough(self, settings: &SetupSettings) -> bool {
        self.height >= self.atr.times(settings.min_zone_atr)
    }
}

/// A POI that a break has just confirmed.
pub(super) struct Confirmed {
    pub poi: Poi,
    /// Liquidity behind it was swept since its activation.
    pub follows_sweep: bool,
}

impl Tracked {
    pub fn poi(&self) -> &Poi {
        &self.poi
    }

    pub fn confirmed(&self, horizon: Timestamp) -> Confirmed {
        Confirmed { poi: self.poi.clone(), follows_sweep: self.sweep_needs_from >= Some(horizon) }
    }

    fn waits_for(&self, side: Side) -> bool {
        self.state == PoiState::Activated && self.zone.backs == side
    }

    fn has_waited_too_long(&self, candles_seen: u64, settings: &SetupSettings) -> bool {
        candles_seen - self.activated_at_candle > settings.confirmation_candles.get().into()
    }

    /// One break confirms one POI: of a kind that the rules allow if there is one, then the one on the highest
    /// timeframe, and then the latest activated.
    fn precedence(&self, settings: &SetupSettings) -> (bool, Timeframe, u64, LevelId) {
        (settings.allows(&self.poi), self.zone.timeframe, self.activated_at_candle, self.zone)
    }

    fn enter(&mut self, state: PoiState, at: Timestamp, counts: &mut PoiCounts) {
        self.state = state;
        self.poi.history.push(Transition { state, at });
        *counts.reached.entry(state).or_default() += 1;
    }
}

/// Holds a POI no longer than its zone lives, so the zones' lifetime bounds it.
#[derive(Debug, Clone, Default)]
pub(super) struct PoiTracker {
    live: Vec<Tracked>,
    candles_seen: u64,
    pub counts: PoiCounts,
}

impl PoiTracker {
    /// `detector` has just taken the candle, and `trend_before` is the base timeframe's from before it did.
    pub fn on_candle(
        &mut self,
        candle: &Candle,
        now: Timestamp,
        detector: &Detector,
        trend_before: Option<Trend>,
        settings: &SetupSettings,
    ) {
        self.candles_seen += 1;
        for tracked in self.live.iter_mut().filter(|tracked| tracked.state == PoiState::Identified) {
            let side = tracked.zone.backs;
            if !side.is_ahead(candle.worst(side), tracked.approach) {
                tracked.enter(PoiState::PendingActivation, now, &mut self.counts);
            }
        }
        for event in detector.events().iter().filter(|event| is_poi(&event.level.id)) {
            let is_this = |tracked: &Tracked| tracked.zone == event.level.id;
            match event.change {
                Change::Formed => self.identify(&event.level, detector, settings),
                Change::Mitigated => self.activate(event.level.id, trend_before, now),
                Change::Invalidated | Change::Swept => self.end_where(EndReason::ClosedThrough, is_this),
                Change::Expired => self.end_where(EndReason::NeverReached, is_this),
            }
        }
        for event in detector.events().iter().filter(|event| event.change == Change::Swept) {
            self.note_sweep(&event.level);
        }
        let horizon = detector.horizon();
        let candles_seen = self.candles_seen;
        self.end_where(EndReason::NeverReached, |tracked| {
            let is_forgotten = tracked.state <= PoiState::Activated && tracked.needs_from < horizon;
            let has_timed_out =
                tracked.state == PoiState::Activated && tracked.has_waited_too_long(candles_seen, settings);
            is_forgotten || has_timed_out
        });
    }

    /// Confirms one of the POIs that wait for this break, and ends the others.
    pub fn confirm(&mut self, choch: &Level, horizon: Timestamp, settings: &SetupSettings) -> Option<Confirmed> {
        let is_waiting = |tracked: &Tracked| tracked.waits_for(choch.id.backs);
        let waiting = self.live.iter_mut().filter(|tracked| is_waiting(tracked));
        let chosen = waiting.max_by_key(|tracked| tracked.precedence(settings))?;
        chosen.enter(PoiState::Confirmed, choch.known_at, &mut self.counts);
        let confirmed = chosen.confirmed(horizon);
        self.end_where(EndReason::Superseded, is_waiting);
        Some(confirmed)
    }

    /// Confirms them all, for stricter settings to [choose](PoiTracker::choose) among.
    pub fn confirm_all(&mut self, choch: &Level) -> Vec<Tracked> {
        let mut candidates = Vec::new();
        for tracked in self.live.iter_mut().filter(|tracked| tracked.waits_for(choch.id.backs)) {
            tracked.enter(PoiState::Confirmed, choch.known_at, &mut self.counts);
            candidates.push(tracked.clone());
        }
        candidates
    }

    /// Which of the latest candle's candidates a tracker with these settings would have confirmed. A break uses up
    /// every POI that waits for it, so such a tracker would hold just those that pass its own limits.
    pub fn choose(&self, candidates: &[Tracked], settings: &SetupSettings) -> Option<usize> {
        let held = candidates.iter().enumerate().filter(|(_, tracked)| {
            !tracked.has_waited_too_long(self.candles_seen, settings) && tracked.size.is_enough(settings)
        });
        held.max_by_key(|(_, tracked)| tracked.precedence(settings)).map(|(place, _)| place)
    }

    pub fn execute(&mut self, id: &PoiId, now: Timestamp) {
        if let Some(tracked) = self.live.iter_mut().find(|tracked| tracked.poi.id == *id) {
            tracked.enter(PoiState::Executed, now, &mut self.counts);
        }
    }

    pub fn end(&mut self, id: &PoiId, reason: EndReason) {
        if let Some(tracked) = self.live.iter_mut().find(|tracked| tracked.poi.id == *id) {
            tracked.state = reason.state();
            *self.counts.ended.entry(reason).or_default() += 1;
        }
    }

    /// `None` once its zone has died.
    pub fn state_of(&self, id: &PoiId) -> Option<PoiState> {
        self.live.iter().find(|tracked| tracked.poi.id == *id).map(|tracked| tracked.state)
    }

    /// Those that can still give a setup.
    pub fn live(&self) -> impl Iterator<Item = LivePoi> {
        let waiting = self.live.iter().filter(|tracked| tracked.state <= PoiState::Activated);
        waiting.map(|tracked| LivePoi { poi: tracked.poi.clone(), side: tracked.zone.backs, state: tracked.state })
    }

    pub fn waiting(&self) -> (usize, usize) {
        let count = |states: &[PoiState]| self.live.iter().filter(|tracked| states.contains(&tracked.state)).count();
        (count(&[PoiState::Identified, PoiState::PendingActivation]), count(&[PoiState::Activated]))
    }

    fn identify(&mut self, zone: &Level, detector: &Detector, settings: &SetupSettings) {
        let near = zone.near_edge();
        let far = zone.far_edge();
        let LevelId { level_type, timeframe, backs, .. } = zone.id;
        let Some(atr) = detector.chart(timeframe).map(|chart| chart.lasting_atr(zone.known_at)) else { return };
        let size = ZoneSize { height: near.distance_to(far), atr: atr.value };
        if !size.is_enough(settings) {
            return;
        }
        let id = PoiId::new(zone.id.to_string());
        let poi = Poi { id, level_type, timeframe, bottom: near.min(far), top: near.max(far), history: Vec::new() };
        let approach = near.shifted(backs.signed(settings.approach_percent.of(near.get())));
        let mut tracked = Tracked {
            zone: zone.id,
            size,
            approach,
            state: PoiState::Identified,
            activated_at_candle: 0,
            needs_from: zone.needs_from.min(atr.needs_from),
            sweep_needs_from: None,
            poi,
        };
        tracked.enter(PoiState::Identified, zone.known_at, &mut self.counts);
        self.live.push(tracked);
    }

    fn activate(&mut self, zone: LevelId, trend: Option<Trend>, now: Timestamp) {
        let Some(tracked) = self.live.iter_mut().find(|tracked| tracked.zone == zone) else { return };
        if tracked.state == PoiState::Identified {
            tracked.enter(PoiState::PendingActivation, now, &mut self.counts);
        }
        tracked.activated_at_candle = self.candles_seen;
        // Any change of character from now on uses it up, and only a run that knows the trend sees them all.
        tracked.needs_from = trend.map_or(Timestamp::MIN, |trend| trend.needs_from.min(tracked.needs_from));
        tracked.enter(PoiState::Activated, now, &mut self.counts);
    }

    fn note_sweep(&mut self, swept: &Level) {
        let LevelId { level_type, backs, .. } = swept.id;
        if !(level_type.is_pool() || level_type.is_previous_day() || level_type.is_session()) {
            return;
        }
        for tracked in self.live.iter_mut().filter(|tracked| tracked.waits_for(backs)) {
            tracked.sweep_needs_from = tracked.sweep_needs_from.max(Some(swept.needs_from));
        }
    }

    /// A POI that was confirmed is only forgotten when its zone dies: it already has its ending.
    fn end_where(&mut self, reason: EndReason, ends: impl Fn(&Tracked) -> bool) {
        for tracked in self.live.extract_if(.., |tracked| ends(tracked)) {
            let reason = match (tracked.state, reason) {
                (PoiState::Executed | PoiState::Invalidated | PoiState::Expired, _) => continue,
                (PoiState::Activated, EndReason::NeverReached) => EndReason::NoConfirmation,
                _ => reason,
            };
            *self.counts.ended.entry(reason).or_default() += 1;
        }
    }
}

pub(super) fn is_poi(level: &LevelId) -> bool {
    level.level_type.is_zone() && matches!(level.timeframe, Timeframe::H1 | Timeframe::H4)
}
