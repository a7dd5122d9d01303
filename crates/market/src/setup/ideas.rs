//! Freezes an idea that is not the scanner's own, on the same terms as its setups.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_gate::{
    plan::{PlanContext, StopAndTarget},
    units::Price,
};

use super::{Scanner, TradeRules};
use crate::{
    Market,
    signal::{FrozenContext, Idea, MarketState, Signal, Snapshot, nearest_target_for, widest_stop_for},
};

/// What the market and the settings add to an idea.
pub(crate) struct Surroundings {
    pub market: Market,
    pub state: MarketState,
    pub snapshot: Arc<Snapshot>,
    pub rules: TradeRules,
}

impl Scanner {
    /// Adds what the market and the settings say. The gate has yet to check the result.
    pub(crate) fn freeze_idea(&self, idea: Idea, last_price: Price, now: Timestamp) -> Signal {
        let market = self.market().clone();
        let take_profit = market.tick.nearest(idea.baseline.take_profit, idea.side.backward());
        let reach = self.max_target_distance(idea.entry, take_profit);
        let surroundings = Surroundings {
            state: MarketState::of(self.detector(), now, market.tick),
            snapshot: self.detector().snapshot(),
            rules: TradeRules { max_target_distance: Some(reach), ..self.trade_rules(idea.entry) },
            market,
        };
        idea.freeze(surroundings, last_price, now)
    }
}

impl Idea {
    pub(crate) fn freeze(self, surroundings: Surroundings, last_price: Price, now: Timestamp) -> Signal {
        let Surroundings { market, state, snapshot, rules } = surroundings;
        let tick = market.tick;
        let floor = rules.planner_min_rr;
        let round = |price| tick.nearest(price, self.side.backward());
        let terms = PlanContext {
            venue: market.venue,
            symbol: market.symbol,
            as_of: now,
            side: self.side,
            entry: self.entry,
            entry_kind: self.entry_kind,
            last_price,
            tick_size: tick,
            baseline: StopAndTarget {
                stop_loss: round(self.baseline.stop_loss),
                take_profit: round(self.baseline.take_profit),
            },
            planner_min_rr: floor,
            min_stop_distance: rules.min_stop_distance,
            max_target_distance: rules.max_target_distance,
            max_age_seconds: rules.max_age_seconds,
            risk_amount: None,
        };
        let baseline = terms.baseline_bracket();
        let context = FrozenContext {
            evaluation_id: self.id,
            terms,
            timeframe: market.timeframe,
            precision: tick.precision(),
            stop_buffer_percent: rules.stop_buffer_percent,
            baseline_rr: baseline.rr().for_display(),
            baseline_clears_floor: baseline.clears(floor),
            baseline_steps: self.baseline_steps,
            baseline_target_is_fallback: false,
            nearest_target_for_floor: nearest_target_for(floor, &baseline, tick),
            widest_stop_for_floor: widest_stop_for(floor, &baseline, tick),
            source: self.source,
            market: state,
        };
        Signal {
            context,
            snapshot,
            costs: market.costs,
            entry_deadline: now + market.timeframe.duration() * rules.entry_candles.cast_signed(),
            account: self.account,
        }
    }
}
