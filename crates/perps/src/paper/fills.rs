//! How a paper order fills. A candle does not say in what order its prices traded, so every doubt goes against us.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::Quote,
    bracket::Bracket,
    costs::Costs,
    names::Venue,
    order::{EntryOrder, Exit, ExitReason, Fill},
    units::{Money, Percent, Price, Qty},
    venue::Holding,
};
use lastword_market::{Candle, FundingRates};
use serde::{Deserialize, Serialize};

use super::funding::{FundingPaid, FundingTerms};
use crate::Quiet;

/// A price that comes later than this, after a gap in the candles, is not one that a market entry could have met.
const NEXT_PRICE_WITHIN: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaperState {
    Working,
    Cancelled,
    /// `exit` is of whatever the reductions left.
    Filled {
        entry: Fill,
        exit: Option<Exit>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PaperOrder {
    pub order: EntryOrder,
    pub state: PaperState,
    pub(super) reductions: Vec<Fill>,
    /// The price was already at or through the limit when it was placed, so a real entry would have paid the taker fee.
    #[serde(default)]
    takes_liquidity: bool,
    #[serde(flatten)]
    funding: FundingPaid,
    /// No price from before this time can act on it: it has been seen, or came before the order last changed.
    pub(super) seen_until: Timestamp,
}

impl PaperOrder {
    /// An order placed when the market stood at `quote`.
    pub fn new(order: EntryOrder, quote: Quote) -> PaperOrder {
        PaperOrder {
            takes_liquidity: !order.bracket.side.is_ahead(quote.price, order.bracket.entry),
            order,
            state: PaperState::Working,
            reductions: Vec::new(),
            funding: FundingPaid::starting_at(quote.at),
            seen_until: quote.at,
        }
    }

    /// Plays it one of `venue`'s candles. A market entry fills at its open. Other fills are dated at its close, which is
    /// when they become known.
    pub fn on_candle(
        &mut self,
        candle: &Candle,
        closed_at: Timestamp,
        venue: Venue,
        costs: &Costs,
        rates: &FundingRates,
    ) {
        if closed_at <= self.seen_until || !venue.is_open_during(candle.open_time..closed_at) {
            return;
        }
        let candle = &if candle.open_time < self.seen_until { candle.only_its_close() } else { *candle };
        self.meet(Quote { price: candle.open, at: candle.open_time.max(self.seen_until) }, costs);
        self.seen_until = closed_at;
        let bracket @ Bracket { side, entry: limit, .. } = self.order.bracket;
        let (entry, can_reach_target) = match self.state {
            PaperState::Working if side.is_behind(candle.worst(side), limit) => {
                self.funding = FundingPaid::starting_at(candle.open_time);
                let fee = if self.takes_liquidity { costs.taker_percent } else { costs.maker_percent };
                (fill(self.order.qty, limit, fee, closed_at), false)
            }
            PaperState::Filled { entry, exit: None } => (entry, true),
            _ => return,
        };
        self.charge_funding(candle.open_time, candle.open, costs, rates);
        self.state = PaperState::Filled { entry, exit: None };
        if bracket.stop_reached_by(candle.worst(side)) {
            let triggered = if bracket.stop_reached_by(candle.open) { candle.open } else { bracket.stop_loss };
            self.close(self.at_market(self.held(), triggered, costs, closed_at), ExitReason::StopLoss);
        } else if can_reach_target && let Some(exit) = self.at_target(candle, closed_at, venue, costs) {
            self.close(exit, ExitReason::TakeProfit);
        } else {
            self.charge_funding(closed_at, candle.close, costs, rates);
        }
    }

    /// Which candles [`PaperOrder::on_candle`] would neither fill it on nor charge it for.
    pub(super) fn quiet(&self, rates: &FundingRates) -> Quiet {
        let Bracket { side, entry, stop_loss, take_profit } = self.order.bracket;
        match self.state {
            PaperState::Working if self.order.entry_kind.is_limit() => Quiet::short_of(entry, side.opposite()),
            PaperState::Filled { exit: None, .. } => Quiet::until(rates.next_after(self.seen_until))
                .and(Quiet::short_of(stop_loss, side.opposite()))
                .and(Quiet::short_of(take_profit, side)),
            _ => Quiet::NEVER,
        }
    }

    /// Fills a market entry at the first price after it was placed, or cancels it. Any other order is left as it is.
    pub fn meet(&mut self, quote: Quote, costs: &Costs) {
        if !self.is_working() || self.order.entry_kind.is_limit() {
            return;
        }
        let bracket @ Bracket { side, entry: limit, .. } = self.order.bracket;
        let is_late = quote.at.duration_since(self.seen_until) > NEXT_PRICE_WITHIN;
        if is_late || side.is_ahead(quote.price, limit) || bracket.is_crossed_by(quote.price) {
            return self.cancel();
        }
        let slipped = quote.price.shifted(side.signed(costs.stop_slippage_percent.of(quote.price.get())));
        let price = if side.is_ahead(slipped, limit) { limit } else { slipped.normalized() };
        self.funding = FundingPaid::starting_at(quote.at);
        self.state =
            PaperState::Filled { entry: fill(self.order.qty, price, costs.taker_percent, quote.at), exit: None };
    }

    /// It is too late once it has filled.
    pub fn cancel(&mut self) {
        if self.is_working() {
            self.state = PaperState::Cancelled;
        }
    }

    pub fn is_working(&self) -> bool {
        self.state == PaperState::Working
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, PaperState::Cancelled | PaperState::Filled { exit: Some(_), .. })
    }

    /// When it filled, if it is still held.
    pub(crate) fn open_since(&self) -> Option<Timestamp> {
        if let PaperState::Filled { entry, exit: None } = self.state { Some(entry.at) } else { None }
    }

    /// After costs, with whatever is still held marked at `price`.
    pub fn pnl_at(&self, price: Price) -> Money {
        let PaperState::Filled { entry, exit } = self.state else { return Money::ZERO };
        let fills = self.reductions.iter().copied().chain([entry]).chain(exit.map(|exit| exit.fill));
        (self.gross_at(price) - fills.map(|fill| fill.fee).sum::<Money>() - self.funding.total()).as_gain()
    }

    /// The same before fees and funding.
    pub(crate) fn gross_at(&self, price: Price) -> Money {
        let PaperState::Filled { entry, exit } = self.state else { return Money::ZERO };
        let last = exit.map_or(Fill { price, qty: self.held(), ..entry }, |exit| exit.fill);
        let gain = |fill: &Fill| fill.qty.times(self.order.bracket.side.gain(entry.price, fill.price));
        self.reductions.iter().chain([&last]).map(gain).sum()
    }

    /// `None` unless it is an open position.
    pub(super) fn holding(&self) -> Option<Holding> {
        let PaperState::Filled { entry, exit: None } = self.state else { return None };
        let symbol = self.order.symbol.clone();
        Some(Holding { symbol, side: self.order.bracket.side, qty: self.held(), entry: entry.price })
    }

    pub(super) fn held(&self) -> Qty {
        Qty::clamped(self.reductions.iter().fold(self.order.qty.get(), |held, part| held - part.qty.get()))
    }

    /// Closes some or all of it.
    pub(super) fn close(&mut self, fill: Fill, reason: ExitReason) {
        let is_all = fill.qty >= self.held();
        let funding = self.funding.total();
        match &mut self.state {
            PaperState::Filled { exit, .. } if is_all => *exit = Some(Exit { fill, reason, funding }),
            _ => self.reductions.push(fill),
        }
    }

    /// The exit that `venue`'s own kind of target would get from this candle, if any.
    fn at_target(&self, candle: &Candle, at: Timestamp, venue: Venue, costs: &Costs) -> Option<Fill> {
        let bracket = self.order.bracket;
        let best = candle.best(bracket.side);
        if venue.capabilities().rests_targets {
            // Others may be ahead in the queue, so a touch is not enough.
            let is_traded_through = bracket.side.is_ahead(best, bracket.take_profit);
            is_traded_through.then(|| fill(self.held(), bracket.take_profit, costs.maker_percent, at))
        } else {
            bracket.target_reached_by(best).then(|| self.at_market(self.held(), bracket.take_profit, costs, at))
        }
    }

    /// A close that takes whatever price there is, as a stop does.
    pub(super) fn at_market(&self, qty: Qty, price: Price, costs: &Costs, at: Timestamp) -> Fill {
        let slippage = self.order.bracket.side.signed(costs.stop_slippage_percent.of(price.get()));
        fill(qty, price.shifted(-slippage).normalized(), costs.taker_percent, at)
    }

    fn charge_funding(&mut self, until: Timestamp, mark: Price, costs: &Costs, rates: &FundingRates) {
        let terms = FundingTerms { side: self.order.bracket.side, rates, constant: costs.funding_percent_per_8h };
        let held = self.held();
        self.funding.charge(until, || held.at(mark), terms);
    }
}

fn fill(qty: Qty, price: Price, fee: Percent, at: Timestamp) -> Fill {
    Fill { at, price, qty, fee: qty.at(price).percent(fee).as_charge() }
}

#[cfg(test)]
mod tests {
    use lastword_gate::{
        entry::EntryKind,
        ids::{EvaluationId, OrderId},
        names::Side,
        number::Within,
        order::Trade,
    };
    use rust_decimal::{Decimal, dec};

    use super::*;

    /// A long of 10 at 100, stop 90, target 120, run over `(hour, open high low close)`. A short is its mirror image.
    fn run(side: Side, candles: &[(i64, [i64; 4])]) -> PaperOrder {
        run_on(Venue::Bybit, side, 101, candles)
    }

    /// The same, placed with the price at `last`. Hour 0 begins Monday 1970-01-05, in UTC.
    fn run_on(venue: Venue, side: Side, last: i64, candles: &[(i64, [i64; 4])]) -> PaperOrder {
        run_as(EntryKind::Limit, venue, side, last, candles)
    }

    fn run_as(entry_kind: EntryKind, venue: Venue, side: Side, last: i64, candles: &[(i64, [i64; 4])]) -> PaperOrder {
        let price = |long: i64| Price::new(side.pick(long, 200 - long).into()).unwrap();
        let mut paper = PaperOrder::new(
            EntryOrder {
                id: OrderId::new("o"),
                account: "a".parse().unwrap(),
                evaluation: EvaluationId::new("e"),
                symbol: "X".parse().unwrap(),
                bracket: Bracket { side, entry: price(100), stop_loss: price(90), take_profit: price(120) },
                entry_kind,
                qty: "10".parse().unwrap(),
                leverage: Within::of::<1>(),
                risk: "100".parse().unwrap(),
            },
            Quote { price: price(last), at: hours(0) },
        );
        for (hour, [open, high, low, close]) in candles {
            let time = hours(*hour);
            let prices = side.pick([open, high, low, close], [open, low, high, close]).map(|long| price(*long));
            paper.on_candle(
                &Candle::new(time, prices, None).unwrap(),
                time + SignedDuration::from_hours(1),
                venue,
                &Costs::default().on(venue),
                &FundingRates::default(),
            );
        }
        paper
    }

    fn hours(count: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_hours(4 * 24 + count)
    }

    fn trade(paper: &PaperOrder) -> Option<Trade> {
        match paper.state {
            PaperState::Filled { entry, exit } => Some(Trade::new(&paper.order, entry, exit?)),
            other => panic!("{other:?}"),
        }
    }

    const FILLS: (i64, [i64; 4]) = (0, [101, 102, 99, 101]);

    fn at_market(side: Side, candles: &[(i64, [i64; 4])]) -> PaperOrder {
        run_as(EntryKind::Market { limit: None }, Venue::Bybit, side, 99, candles)
    }

    #[test]
    fn a_market_entry_fills_at_the_next_open_and_that_candle_can_reach_its_stop_or_its_target() {
        for (side, price) in [(Side::Long, dec!(99.0198)), (Side::Short, dec!(100.9798))] {
            let won = trade(&at_market(side, &[(0, [99, 125, 98, 124])])).unwrap();
            assert_eq!((won.entry_price.get(), won.opened_at), (price, hours(0)));
            assert_eq!(won.exit_reason, ExitReason::TakeProfit);
            assert_eq!(won.fees.get(), (price + won.exit_price.get()) * dec!(0.0055));
            let lost = trade(&at_market(side, &[(0, [99, 125, 90, 124])])).unwrap();
            assert_eq!(lost.exit_reason, ExitReason::StopLoss);
        }
    }

    #[test]
    fn a_market_entry_never_passes_its_limit_and_never_waits() {
        for side in Side::BOTH {
            let at_the_limit = trade(&at_market(side, &[(0, [100, 125, 98, 124])])).unwrap();
            assert_eq!(at_the_limit.entry_price.get(), dec!(100));
            let past_the_limit = (0, [101, 102, 95, 96]);
            let past_the_stop = (0, [89, 99, 88, 96]);
            let after_a_gap = (1, [99, 102, 95, 96]);
            for candle in [past_the_limit, past_the_stop, after_a_gap] {
                assert_eq!(at_market(side, &[candle]).state, PaperState::Cancelled);
            }
        }
    }

    #[test]
    fn a_limit_fills_only_when_traded_through() {
        for side in Side::BOTH {
            assert_eq!(run(side, &[(0, [101, 102, 100, 101])]).state, PaperState::Working);
        }
    }

    #[test]
    fn a_perpetuals_target_is_triggered_by_a_touch_and_slips_and_pays_the_taker_fee() {
        for venue in [Venue::Bybit, Venue::Okx, Venue::Paper] {
            for (side, price) in [(Side::Long, dec!(119.976)), (Side::Short, dec!(80.016))] {
                let trade = trade(&run_on(venue, side, 101, &[FILLS, (1, [101, 120, 101, 110])])).unwrap();
                assert_eq!((trade.exit_reason, trade.exit_price.get()), (ExitReason::TakeProfit, price));
                assert_eq!(trade.fees.get(), dec!(0.2) + price * dec!(0.0055));
            }
        }
    }

    #[test]
    fn a_stocks_target_is_a_limit_order_and_pays_no_fee() {
        let reaching = |high| run_on(Venue::Alpaca, Side::Long, 101, &[(15, FILLS.1), (16, [101, high, 101, 110])]);
        assert_eq!(trade(&reaching(120)), None);
        let trade = trade(&reaching(121)).unwrap();
        assert_eq!((trade.exit_price.get(), trade.fees.get()), (dec!(120), dec!(0)));
    }

    #[test]
    fn an_entry_that_is_placed_through_the_price_pays_the_taker_fee() {
        for side in Side::BOTH {
            for (last, fee) in [(101, dec!(0.2)), (100, dec!(0.55)), (99, dec!(0.55))] {
                let PaperState::Filled { entry, .. } = run_on(Venue::Bybit, side, last, &[FILLS]).state else {
                    panic!()
                };
                assert_eq!(entry.fee.get(), fee);
            }
        }
    }

    #[test]
    fn a_stock_fills_only_in_regular_hours_and_a_stop_passed_overnight_fills_at_the_open() {
        let stock = |candles: &[_]| run_on(Venue::Alpaca, Side::Long, 101, candles);
        // In winter, New York trades from 14:30 to 21:00 UTC.
        assert_eq!(stock(&[(13, FILLS.1), (21, FILLS.1)]).state, PaperState::Working);
        let after_hours = [(20, FILLS.1), (21, [101, 125, 101, 110]), (22, [101, 101, 80, 85])];
        assert_eq!(trade(&stock(&after_hours)), None);
        let next_day = [&after_hours[..], &[(24 + 14, [85, 86, 84, 85])]].concat();
        assert_eq!(trade(&stock(&next_day)).unwrap().exit_price.get(), dec!(84.983));
    }

    #[test]
    fn the_candle_that_fills_can_stop_out_but_cannot_reach_the_target() {
        for side in Side::BOTH {
            assert_eq!(trade(&run(side, &[(0, [101, 125, 99, 124])])), None);
            assert_eq!(trade(&run(side, &[(0, [101, 102, 90, 95])])).unwrap().exit_reason, ExitReason::StopLoss);
        }
    }

    #[test]
    fn stop_and_target_in_one_candle_is_the_stop() {
        for (side, price) in [(Side::Long, dec!(89.982)), (Side::Short, dec!(110.022))] {
            let trade = trade(&run(side, &[FILLS, (1, [101, 125, 89, 124])])).unwrap();
            assert_eq!((trade.exit_reason, trade.exit_price.get()), (ExitReason::StopLoss, price));
        }
    }

    #[test]
    fn a_gap_fills_a_stop_at_the_open_and_never_improves_an_entry_or_a_target() {
        let stopped = trade(&run(Side::Long, &[(0, [95, 102, 95, 101]), (1, [80, 85, 79, 84])])).unwrap();
        assert_eq!((stopped.entry_price.get(), stopped.exit_price.get()), (dec!(100), dec!(79.984)));
        assert_eq!(
            trade(&run(Side::Long, &[FILLS, (1, [130, 131, 129, 130])])).unwrap().exit_price.get(),
            dec!(119.976)
        );
    }

    #[test]
    fn a_candle_counts_once_and_only_its_close_counts_if_it_began_before_the_order() {
        let [open, high, low, close] = [101, 102, 85, 101].map(|price| Price::new(price.into()).unwrap());
        let mut paper = run(Side::Long, &[FILLS]);
        let before = paper.state;
        for (opened, closed) in [(0, 1), (0, 2)] {
            let candle = Candle::new(hours(opened), [open, high, low, close], None).unwrap();
            paper.on_candle(&candle, hours(closed), Venue::Bybit, &Costs::default(), &FundingRates::default());
        }
        assert_eq!(paper.state, before);
    }

    #[test]
    fn a_result_is_after_fees_and_after_funding_at_each_eighth_hour() {
        let trade = trade(&run(Side::Long, &[FILLS, (7, [101, 110, 101, 110]), (25, [105, 121, 105, 120])])).unwrap();
        // 08:00 at a mark of 110, then 16:00 and 00:00 at 105.
        assert_eq!((trade.fees.get(), trade.funding.get()), (dec!(0.2) + dec!(0.659868), dec!(0.11) + dec!(0.21)));
        assert_eq!((trade.pnl.get(), trade.r), (dec!(198.580132), Decimal::new(19858, 4)));
    }
}
