//! What is frozen when an open position is due another look. The Global Sentinel sees this, and nothing later.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    ids::{EvaluationId, PlannerRunId, PoiId, Symbol},
    manage::{Landmark, Situation},
    names::Venue,
    units::{Percent, Price},
};
use serde::{Deserialize, Serialize};

use super::Scanner;
use crate::{
    Timeframe,
    signal::{MarketState, Snapshot},
};

/// The event that starts a reassessment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touch {
    pub event: String,
    pub landmark: Landmark,
    pub fired_price: Price,
    pub venue: Venue,
    pub poi: Option<PoiId>,
    pub planner_run_id: Option<PlannerRunId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    pub context: ReviewContext,
    pub snapshot: Arc<Snapshot>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ReviewContext {
    pub evaluation_id: EvaluationId,
    pub symbol: Symbol,
    #[serde(flatten)]
    pub touch: Touch,
    #[serde(flatten)]
    pub situation: Situation,
    pub timeframe: Timeframe,
    pub stop_buffer_percent: Percent,
    pub market: MarketState,
}

impl Scanner {
    pub fn review(
        &self,
        evaluation_id: EvaluationId,
        touch: Touch,
        position: Bracket,
        last_price: Price,
        now: Timestamp,
    ) -> Review {
        let market = self.market();
        let settings = &self.settings;
        let situation = Situation {
            as_of: now,
            position,
            last_price,
            tick_size: market.tick,
            min_stop_distance: self.min_stop_distance(last_price),
            max_age_seconds: settings.max_age_seconds.get(),
        };
        let context = ReviewContext {
            evaluation_id,
            symbol: market.symbol.clone(),
            touch,
            situation,
            timeframe: market.timeframe,
            stop_buffer_percent: settings.stop_buffer_percent,
            market: MarketState::of(&self.detector, now, market.tick),
        };
        Review { context, snapshot: self.detector.snapshot() }
    }
}
