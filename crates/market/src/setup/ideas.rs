//! Freezes an idea that is not the scanner's own, on the same terms as its setups.

use jiff::Timestamp;
use lastword_gate::{
    plan::{PlanContext, StopAndTarget},
    units::Price,
};

use super::Scanner;
use crate::signal::{FrozenContext, Idea, MarketState, Signal, Snapshot, nearest_target_for, widest_stop_for};

impl Scanner {
    /// Adds what the market and the settings say. The gate has yet to check the result.
    pub(crate) fn freeze_idea(&self, idea: Idea, last_price: Price, now: Timestamp) -> Signal {
        let market = self.market();
        let tick = market.tick;
        let floor = self.settings().planner_min_rr;
        let round = |price| tick.nearest(price, idea.side.backward());
        let take_profit = round(idea.baseline.take_profit);
        let terms = PlanContext {
            venue: market.venue,
            symbol: market.symbol.clone(),
            as_of: now,
            side: idea.side,
            entry: idea.entry,
            entry_kind: idea.entry_kind,
            last_price,
            tick_size: tick,
            baseline: StopAndTarget { stop_loss: round(idea.baseline.stop_loss), take_profit },
            planner_min_rr: floor,
            min_stop_distance: self.min_stop_distance(idea.entry),
            max_target_distance: Some(self.max_target_distance(idea.entry, take_profit)),
            max_age_seconds: self.settings().max_age_seconds.get(),
            risk_amount: None,
        };
        let baseline = terms.baseline_bracket();
        let context = FrozenContext {
            evaluation_id: idea.id,
            terms,
            timeframe: market.timeframe,
            precision: tick.precision(),
            stop_buffer_percent: self.settings().stop_buffer_percent,
            baseline_rr: baseline.rr().for_display(),
            baseline_clears_floor: baseline.clears(floor),
            baseline_steps: idea.baseline_steps,
            baseline_target_is_fallback: false,
            nearest_target_for_floor: nearest_target_for(floor, &baseline, tick),
            widest_stop_for_floor: widest_stop_for(floor, &baseline, tick),
            source: idea.source,
            market: MarketState::of(self.detector(), now, tick),
        };
        Signal {
            context,
            snapshot: Snapshot::of(self.detector()),
            costs: market.costs,
            entry_deadline: self.entry_deadline(now),
            account: idea.account,
        }
    }
}
