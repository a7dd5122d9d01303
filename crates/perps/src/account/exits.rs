//! Applies the [exit rules](crate::exit_rules) to an account's positions. They are the owner's standing orders, so
//! they need no approval, and no halt stops them.

use lastword_gate::{
    account::{Instrument, Quote},
    manage::{Adjustment, Advice, personal_guard},
    order::CancelReason,
};

use super::{Deciding, Decision};
use crate::{
    DueExits, Happened, LiveOrder, MarketUpdate, PositionRule,
    exit_rules::{MarketClose, RuleStop},
    position::CloseReason,
};

impl Deciding<'_> {
    /// A close needs no price, so it waits for none. A new stop or a partial exit waits for the account's own venue.
    pub(super) fn apply_exit_rules(&mut self, update: MarketUpdate) {
        let Some(candle) = update.candle else { return };
        let account = self.account;
        let market = update.scanner.market();
        for live in account.orders.iter().filter(|live| live.is_open() && update.concerns(&live.origin)) {
            if live.is_held_too_long(&account.limits, self.now) {
                self.close_for_its_age(live);
                continue;
            }
            let at = candle.close_time(market.timeframe);
            let close = MarketClose { market, price: candle.close, at, atr: update.scanner.atr() };
            let Some(due) = live.exits_due_at(&close, &account.limits) else { continue };
            // The candles that were missed in an outage come late, and a stock's last of the day comes after the bell.
            if self.now < due.expires_at && market.venue.is_open_at(self.now) {
                let mut live = live.clone();
                live.wishes.due_exits = Some(due);
                self.decide(Decision::Wish(live.into()));
            }
        }
    }

    pub(super) fn close_overdue_positions(&mut self) {
        let account = self.account;
        for live in &account.orders {
            if live.is_overdue_to_close(&account.limits, self.now) {
                self.close_for_its_age(live);
            }
        }
    }

    pub(super) fn judge_due_exits(&mut self, live: &LiveOrder, due: DueExits, market: (Instrument, Quote)) {
        let mut live = live.clone();
        live.wishes.due_exits = None;
        if let Some(stop) = due.stop {
            self.move_stop(&mut live, stop, market);
        }
        if due.takes_partial {
            self.take_partial(&mut live, market);
        }
        self.decide(Decision::Wish(live.into()));
    }

    /// A stop that this venue's price or tick has no room for is left to the next close.
    fn move_stop(&mut self, live: &mut LiveOrder, stop: RuleStop, market: (Instrument, Quote)) {
        let advice = Advice::Defend { stop_loss: stop.stop_loss };
        if let Ok(adjustment) = personal_guard(advice, &live.held(), &self.account.limits, market, self.now) {
            self.follow_rule(live, stop.rule, adjustment);
            live.wishes.stop_rule = Some(stop.rule);
        }
    }

    /// One that is too small for the venue is spent too, since the position can only shrink.
    fn take_partial(&mut self, live: &mut LiveOrder, market: (Instrument, Quote)) {
        let (_, quote) = market;
        let is_in_profit = live.state.life.fill().is_some_and(|entry| {
            let side = live.order.bracket.side;
            side.is_ahead(quote.price, entry.price)
        });
        if !is_in_profit {
            return;
        }
        let rule = PositionRule::TakePartialAtR;
        let limits = &self.account.limits;
        let advice = Advice::Reduce { percent: limits.take_partial_percent };
        live.wishes.has_had_partial = true;
        match personal_guard(advice, &live.held(), limits, market, self.now) {
            Ok(adjustment) => self.follow_rule(live, rule, adjustment),
            Err(why) => {
                self.record(&live.order.evaluation, Happened::AdjustmentSkipped { reason: format!("{rule}: {why}") });
            }
        }
    }

    fn close_for_its_age(&mut self, live: &LiveOrder) {
        let rule = PositionRule::MaxHoldHours;
        let mut live = live.clone();
        live.wishes.close(CloseReason { cancel: CancelReason::TimedOut, exit: rule.exit_reason() });
        self.record(&live.order.evaluation, Happened::ExitRuleApplied { rule, adjustment: Adjustment::Close });
        self.decide(Decision::Wish(live.into()));
    }

    fn follow_rule(&mut self, live: &mut LiveOrder, rule: PositionRule, adjustment: Adjustment) {
        live.wishes.add(adjustment, &live.order, &live.state.life);
        self.record(&live.order.evaluation, Happened::ExitRuleApplied { rule, adjustment });
    }
}
