//! Accounts with exit rules. Those act at a candle's close, so a run that has any goes on to a later one.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{account::Limits, names::Venue, number::Within};
use rust_decimal::dec;

use crate::world::World;

impl World<'_> {
    /// Each is low enough for a close a little in profit, or one loss, to set it off.
    pub fn choose_exit_rules(&self, limits: &mut Limits) {
        let dice = &self.dice;
        limits.break_even_at_r = dice.chance(65).then(|| "0.2".parse().unwrap());
        limits.trail_atr = dice.chance(65).then(|| dice.pick(&["0.2", "1"]).parse().unwrap());
        limits.take_partial_at_r = dice.chance(70).then(|| "0.2".parse().unwrap());
        limits.max_hold_hours = dice.chance(65).then(Within::of::<1>);
        limits.max_losing_streak = dice.chance(60).then(Within::of::<1>);
    }

    pub fn fill_every_entry(&mut self) {
        for market in 0..self.venues.markets.len() {
            if let Some(plan) = self.checks.log.plan_in(&self.venues.markets[market].id) {
                self.venues.trade_at(market, plan.entry - self.side.signed(dec!(0.06)));
            }
        }
        self.record_prices(self.now());
    }

    /// Every process dies, and one starts again shortly before a later candle closes in profit. Returns when that is,
    /// unless nothing is live.
    pub fn skip_to_a_later_close(&mut self) -> Option<Timestamp> {
        if self.shown.iter().all(|shown| shown.orders.is_empty()) {
            return None;
        }
        let candle = self.settings.service.timeframe.duration();
        let candles_so_far = self.now().duration_since(self.setup_at).as_secs() / candle.as_secs();
        let may_close_first = self.venues.markets.iter().any(|market| market.id.venue == Venue::Alpaca);
        let candles_to_skip = if may_close_first { 1 } else { self.dice.pick(&[1, 5]) };
        let close = self.setup_at + candle * i32::try_from(candles_so_far + candles_to_skip).unwrap();

        for market in 0..self.venues.markets.len() {
            let Some(plan) = self.checks.log.plan_in(&self.venues.markets[market].id) else { continue };
            let gain = (plan.entry - plan.stop_loss) * dec!(0.28);
            let price = (plan.entry + gain).round_dp(2);
            self.venues.trade_at(market, price);
            for book in self.venues.books_at(self.venues.markets[market].id.venue, market) {
                let mut exchange = book.lock().unwrap();
                exchange.minutes.as_mut().unwrap().insert((close - candle).as_millisecond(), [price; 4]);
            }
        }
        self.story.tell("skip to a close", close);
        self.shut_down_until(close - SignedDuration::from_secs(16));
        Some(close)
    }
}
