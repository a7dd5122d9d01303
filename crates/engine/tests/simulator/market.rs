//! What the markets do: prices move and gap, resting orders fill, and short options are assigned.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_gate::options::Right;
use rust_decimal::{Decimal, dec};

use crate::{cast::History, line::Call, venues::Book, world::World};

const MINUTE_MS: i64 = 60_000;

impl World<'_> {
    /// Every market has the same history, and goes its own way from there.
    pub fn publish_history(&mut self, history: &History) {
        let candles = history.candles.iter().map(|candle| {
            (candle.open_time.as_millisecond(), [candle.open, candle.high, candle.low, candle.close].map(|it| it.get()))
        });
        let candles = BTreeMap::from_iter(candles);
        for market in 0..self.venues.markets.len() {
            for book in self.venues.books_at(self.venues.markets[market].id.venue, market) {
                book.lock().unwrap().minutes = Some(candles.clone());
            }
            self.venues.trade_at(market, self.venues.markets[market].price);
        }
    }

    /// Adds the present prices to the minute candles, from `since` on.
    pub fn record_prices(&self, since: Timestamp) {
        let first = since.max(self.setup_at).as_millisecond() / MINUTE_MS;
        let last = self.now().as_millisecond() / MINUTE_MS;
        for (index, market) in self.venues.markets.iter().enumerate() {
            let price = market.price;
            for book in self.venues.books_at(market.id.venue, index) {
                let mut exchange = book.lock().unwrap();
                for minute in first..=last {
                    let candle = exchange.minutes.as_mut().unwrap().entry(minute * MINUTE_MS).or_insert([price; 4]);
                    let [open, high, low, _] = *candle;
                    *candle = [open, high.max(price), low.min(price), price];
                }
            }
        }
    }

    /// In one jump, to somewhere near a level at which something happens.
    pub fn move_price(&mut self) {
        let Some(market) = self.dice.any(0..self.venues.markets.len()) else { return };
        let Some(plan) = self.dice.any(self.checks.log.plans_in(&self.venues.markets[market].id)) else { return };
        let awaits_fill = self.venues.books().any(|(_, of, book)| of == market && book.working_entry().is_some());
        let trigger = self.dice.any(plan.triggers.iter().copied()).unwrap_or(plan.entry);
        let level = match self.dice.roll(0..100) {
            0..60 if awaits_fill => plan.entry - self.side.signed(dec!(0.06)),
            0..25 => plan.entry,
            25..88 => trigger + self.side.signed(dec!(0.04)),
            88..98 => plan.stop_loss,
            _ => plan.take_profit,
        };
        let cents = if self.dice.chance(6) {
            self.story.count("price gap");
            self.dice.roll(-3_000..3_000)
        } else {
            self.dice.roll(-5..6)
        };
        let price = level + Decimal::new(cents, 2);
        self.story.note(format_args!("* {} trades at {price}", self.venues.markets[market].id));
        self.venues.trade_at(market, price);
        self.record_prices(self.now());
    }

    pub fn fill_part_of_an_entry(&self) {
        let working = self.venues.books().filter(|(.., book)| book.working_entry().is_some());
        if let Some((account, _, book)) = self.dice.any(working) {
            self.fill_half(account, book);
        }
    }

    fn fill_half(&self, account: usize, book: &Book) {
        let Some(index) = book.working_entry() else { return };
        let mut exchange = book.exchange();
        let left = exchange.orders[index].qty - exchange.orders[index].filled;
        let half = (left / Decimal::TWO).trunc();
        // A position that a leftover stop has turned around is no longer ours to add to.
        if !half.is_zero() && exchange.position * half >= Decimal::ZERO {
            self.story.tell("partial fill", format_args!("{half} {} of account {account}", exchange.symbol));
            exchange.fill(index, half);
        }
    }

    /// Something fills just before the cancel arrives.
    pub fn race_cancel(&self, cancel: &Call) {
        let Some(account) = cancel.account else { return };
        let customer = &self.venues.accounts[account];
        let book = cancel.market.and_then(|market| customer.books.get(market)).or(customer.books.first());
        if let Some(book) = book.filter(|book| book.working_entry().is_some()) {
            self.story.count("fill races cancel");
            self.fill_half(account, book);
        } else if self.fill_condor_order(account) {
            self.story.count("fill races cancel");
        }
    }

    pub fn fill_any_condor_order(&self) {
        if let Some((account, _)) = self.dice.any(self.venues.brokerages()) {
            self.fill_condor_order(account);
        }
    }

    /// False if none was resting.
    fn fill_condor_order(&self, account: usize) -> bool {
        let Some(brokerage) = &self.venues.accounts[account].brokerage else { return false };
        let Some(index) = self.dice.any(brokerage.exchange().options.resting()) else { return false };
        let most = if self.dice.chance(70) { 1 } else { i64::MAX };
        brokerage.exchange().options.fill_resting(index, most);
        let is_partial = brokerage.exchange().options.resting().contains(&index);
        self.story.tell(if is_partial { "partial fill of a condor" } else { "fill of a condor" }, account);
        self.check_cover(account);
        true
    }

    pub fn move_option_quotes(&self) {
        let Some((account, brokerage)) = self.dice.any(self.venues.brokerages()) else { return };
        let right = self.dice.pick(&[Right::Put, Right::Put, Right::Call]);
        let factor = Decimal::new(self.dice.roll(5..if self.dice.chance(60) { 30 } else { 60 }), 1);
        self.story.note(format_args!("* account {account}'s {right} quotes go to {factor} times their first"));
        brokerage.quote(right, factor);
        brokerage.watch_loss();
    }

    /// Once in a run. Brokers assign overnight, when no order rests.
    pub fn assign(&self) {
        let Some((account, brokerage)) = self.dice.any(self.venues.brokerages()) else { return };
        let shorts = brokerage.held().into_iter().filter(|(_, held)| *held < 0);
        let Some((contract, held)) = self.dice.any(shorts) else { return };
        let mut exchange = brokerage.exchange();
        if exchange.options.resting().is_empty() && exchange.options.activities.is_empty() {
            let count = self.dice.roll(1..1 - held);
            let what = if count == -held { "whole assignment" } else { "partial assignment" };
            self.story.tell(what, format_args!("{count} {contract} of account {account}"));
            exchange.assign(&contract.to_string(), count);
        }
    }
}
