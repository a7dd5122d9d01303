//! The disguised copy of a setup or a position.
//!
//! What a model is shown is built field by field, so that a new field does not compile until it is dealt with here.

use std::sync::Arc;

use lastword_gate::{
    bracket::Bracket,
    entry::EntryKind,
    ids::{EvidenceId, PlannerRunId, PoiId, SourceName},
    manage::{Landmark, Situation},
    names::Venue,
    plan::{PlanContext, StopAndTarget, Trigger},
};
use lastword_market::{
    outside::OutsideSignal,
    setup::{Confirmation, ConfirmedSetup, Poi, Review, ReviewContext, Touch, Transition},
    signal::{FrozenContext, MarketState, Signal, SignalSource, Snapshot},
};

use super::{Disguise, disguise::Identity};

const VENUE: Venue = Venue::Paper;

/// What a blind run can be played on.
pub trait Disguisable {
    fn disguise(&self) -> Disguise;

    /// It is for one run's tools and validator, and must never be traded.
    fn wearing(&self, disguise: &Disguise) -> Self;
}

impl Disguisable for Signal {
    fn disguise(&self) -> Disguise {
        let PlanContext { ref symbol, as_of, entry, tick_size: tick, .. } = self.context.terms;
        Disguise::of(Identity { evaluation: self.id(), symbol, as_of, entry, tick }, &self.snapshot)
    }

    fn wearing(&self, disguise: &Disguise) -> Signal {
        let mut signal = self.clone();
        signal.context = disguise.context(&self.context);
        disguise.cover(Arc::make_mut(&mut signal.snapshot));
        signal
    }
}

impl Disguisable for Review {
    fn disguise(&self) -> Disguise {
        let ReviewContext { evaluation_id: evaluation, symbol, situation, .. } = &self.context;
        let Situation { as_of, position, tick_size: tick, .. } = *situation;
        Disguise::of(Identity { evaluation, symbol, as_of, entry: position.entry, tick }, &self.snapshot)
    }

    fn wearing(&self, disguise: &Disguise) -> Review {
        let real = &self.context;
        let context = ReviewContext {
            evaluation_id: disguise.evaluation.clone(),
            symbol: disguise.symbol.clone(),
            touch: disguise.touch(&real.touch),
            situation: disguise.situation(&real.situation),
            timeframe: real.timeframe,
            stop_buffer_percent: real.stop_buffer_percent,
            market: disguise.market(&real.market),
        };
        let mut snapshot = self.snapshot.clone();
        disguise.cover(Arc::make_mut(&mut snapshot));
        Review { context, snapshot }
    }
}

impl Disguise {
    fn context(&self, real: &FrozenContext) -> FrozenContext {
        FrozenContext {
            evaluation_id: self.evaluation.clone(),
            terms: self.terms(&real.terms),
            timeframe: real.timeframe,
            precision: self.tick().precision(),
            stop_buffer_percent: real.stop_buffer_percent,
            baseline_rr: real.baseline_rr,
            baseline_clears_floor: real.baseline_clears_floor,
            baseline_steps: real.baseline_steps.iter().map(|step| self.own_words(step)).collect(),
            baseline_target_is_fallback: real.baseline_target_is_fallback,
            nearest_target_for_floor: self.price(real.nearest_target_for_floor),
            widest_stop_for_floor: self.price(real.widest_stop_for_floor),
            source: match &real.source {
                SignalSource::Scanner(setup) => SignalSource::Scanner(self.setup(setup)),
                // A sender's words can name the market in any way at all, so they are left out.
                SignalSource::Outside(_) | SignalSource::Agent(_) => SignalSource::Outside(OutsideSignal {
                    source: SourceName::of_people(),
                    signal_id: None,
                    note: None,
                }),
            },
            market: self.market(&real.market),
        }
    }

    fn terms(&self, real: &PlanContext) -> PlanContext {
        PlanContext {
            venue: VENUE,
            symbol: self.symbol.clone(),
            as_of: self.time(real.as_of),
            side: real.side,
            entry: self.price(real.entry),
            entry_kind: match real.entry_kind {
                EntryKind::Limit => EntryKind::Limit,
                EntryKind::Market { limit } => EntryKind::Market { limit: limit.map(|limit| self.price(limit)) },
            },
            last_price: self.price(real.last_price),
            tick_size: self.tick(),
            baseline: StopAndTarget {
                stop_loss: self.price(real.baseline.stop_loss),
                take_profit: self.price(real.baseline.take_profit),
            },
            planner_min_rr: real.planner_min_rr,
            min_stop_distance: self.distance(real.min_stop_distance),
            max_target_distance: real.max_target_distance.map(|distance| self.distance(distance)),
            max_age_seconds: real.max_age_seconds,
            risk_amount: None,
        }
    }

    fn setup(&self, ConfirmedSetup { poi, confirmation, score }: &ConfirmedSetup) -> ConfirmedSetup {
        let moved = |step: &Transition| Transition { state: step.state, at: self.time(step.at) };
        ConfirmedSetup {
            poi: Poi {
                id: self.poi(&poi.id),
                level_type: poi.level_type,
                timeframe: poi.timeframe,
                bottom: self.price(poi.bottom),
                top: self.price(poi.top),
                history: poi.history.iter().map(moved).collect(),
            },
            confirmation: Confirmation {
                level_id: self.own_words(&confirmation.level_id),
                price: self.price(confirmation.price),
            },
            score: score.clone(),
        }
    }

    fn poi(&self, real: &PoiId) -> PoiId {
        PoiId::new(self.own_words(real.as_str()))
    }

    fn market(&self, real: &MarketState) -> MarketState {
        MarketState {
            atr: self.distance(real.atr),
            trends: real.trends.clone(),
            daily_bias: real.daily_bias,
            open_sessions: real.open_sessions.clone(),
        }
    }

    fn touch(&self, real: &Touch) -> Touch {
        Touch {
            event: real.event.clone(),
            landmark: match &real.landmark {
                Landmark::Level(trigger) => Landmark::Level(self.trigger(trigger)),
                Landmark::BiasFlip { to } => Landmark::BiasFlip { to: *to },
            },
            fired_price: self.price(real.fired_price),
            venue: VENUE,
            poi: real.poi.as_ref().map(|poi| self.poi(poi)),
            planner_run_id: real.planner_run_id.as_ref().map(|_| PlannerRunId::of(&self.evaluation)),
        }
    }

    fn trigger(&self, real: &Trigger) -> Trigger {
        Trigger {
            price: self.price(real.price),
            level_id: EvidenceId::new(self.own_words(real.level_id.as_str())),
            source_type: real.source_type.clone(),
            timeframe: real.timeframe.clone(),
            source_tool: real.source_tool.clone(),
            priority: real.priority,
            rationale: self.prose(&real.rationale),
            expected_reaction: self.prose(&real.expected_reaction),
            action_hint: real.action_hint,
        }
    }

    fn situation(&self, real: &Situation) -> Situation {
        Situation {
            as_of: self.time(real.as_of),
            position: Bracket {
                side: real.position.side,
                entry: self.price(real.position.entry),
                stop_loss: self.price(real.position.stop_loss),
                take_profit: self.price(real.position.take_profit),
            },
            last_price: self.price(real.last_price),
            tick_size: self.tick(),
            min_stop_distance: self.distance(real.min_stop_distance),
            max_age_seconds: real.max_age_seconds,
        }
    }

    fn cover(&self, snapshot: &mut Snapshot) {
        for level in &mut snapshot.levels {
            level.id.formed_at = self.time(level.id.formed_at);
            level.known_at = self.time(level.known_at);
            level.shape = level.shape.map(|price| self.price(price));
        }
        for bar in snapshot.bars.values_mut().flatten() {
            let candle = &mut bar.candle;
            for price in [&mut candle.open, &mut candle.high, &mut candle.low, &mut candle.close] {
                *price = self.price(*price);
            }
            candle.volume = candle.volume.map(|volume| self.volume(volume));
            candle.open_time = self.time(candle.open_time);
            bar.close_time = self.time(bar.close_time);
        }
    }
}
