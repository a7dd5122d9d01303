//! One account's books at the paper venue, and the orders that change them.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use lastword_gate::{
    account::Quote,
    costs::Costs,
    ids::{OrderId, Symbol},
    names::Venue,
    order::{EntryOrder, ExitReason},
    risk::ApprovedOrder,
    units::{Money, Qty, Tick},
    venue::VenueError,
};
use lastword_market::{Candle, Market};
use serde::{Deserialize, Serialize};

use super::PaperOrder;
use crate::Quiet;

/// How many finished orders can still be looked up.
const HISTORY: usize = 256;

/// All that the paper venue knows of one account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    pub(super) cash: Money,
    pub(super) live: Vec<PaperOrder>,
    finished: VecDeque<PaperOrder>,
    #[serde(skip)]
    markets: BTreeMap<Symbol, Mark>,
}

/// A market's latest price, with its terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub tick: Tick,
    pub quote: Quote,
    pub costs: Costs,
    /// Whose hours it keeps. Format 1 did not store it.
    #[serde(default = "any_venue")]
    pub venue: Venue,
}

fn any_venue() -> Venue {
    Venue::Paper
}

impl Mark {
    pub fn new(market: &Market, quote: Quote) -> Mark {
        Mark { tick: market.tick, quote, costs: market.costs, venue: market.venue }
    }

    /// Refuses as the real venue does, when our orders do not work there at `time`.
    pub fn require_open_at(&self, time: Timestamp) -> Result<(), VenueError> {
        if self.venue.is_open_at(time) { Ok(()) } else { Err(VenueError::Refused("the stock market is closed".into())) }
    }
}

impl Ledger {
    pub fn new(cash: Money) -> Ledger {
        Ledger { cash, live: Vec::new(), finished: VecDeque::new(), markets: BTreeMap::new() }
    }

    /// Sets a symbol's latest price.
    pub fn mark(&mut self, symbol: &Symbol, mark: Mark) {
        match self.markets.get_mut(symbol) {
            Some(latest) => *latest = mark,
            None => self.markets.extend([(symbol.clone(), mark)]),
        }
    }

    /// Plays a candle that closed `at` that time, and takes its close as the price. True if any order filled or closed.
    pub fn show(&mut self, market: &Market, candle: &Candle, at: Timestamp) -> bool {
        self.mark(&market.symbol, Mark::new(market, Quote { price: candle.close, at }));
        self.on_candle(market, candle, at)
    }

    /// Plays a candle to the orders in its market. True if any of them filled or closed.
    pub fn on_candle(&mut self, market: &Market, candle: &Candle, closed_at: Timestamp) -> bool {
        let mut has_traded = false;
        for paper in self.live.iter_mut().filter(|paper| paper.order.symbol == market.symbol) {
            let was_working = paper.is_working();
            paper.on_candle(candle, closed_at, market.venue, &market.costs, &market.funding);
            has_traded |= paper.is_working() != was_working || paper.is_over();
        }
        if has_traded {
            self.settle();
        }
        has_traded
    }

    /// Which of a market's candles would change none of its orders.
    pub fn quiet(&self, market: &Market) -> Quiet {
        let orders = self.live.iter().filter(|paper| paper.order.symbol == market.symbol);
        orders.map(|paper| paper.quiet(&market.funding)).fold(Quiet::ALWAYS, Quiet::and)
    }

    /// Each live order's symbol, and the time from which it still needs prices.
    pub fn awaited(&self) -> impl Iterator<Item = (&Symbol, Timestamp)> {
        self.live.iter().map(|paper| (&paper.order.symbol, paper.seen_until))
    }

    /// Drops the finished orders that nobody will ask about again.
    pub fn keep_finished(&mut self, is_wanted: impl Fn(&OrderId) -> bool) {
        self.finished.retain(|paper| is_wanted(&paper.order.id));
    }

    pub fn place(&mut self, order: &ApprovedOrder) -> Result<(), VenueError> {
        let quote = self.latest_mark(&order.order().symbol)?.quote;
        self.live.push(PaperOrder::new(order.order().clone(), quote));
        Ok(())
    }

    /// For a live price, which is still there when an order arrives: the market entries in `symbol` meet it now.
    pub fn fill_at_mark(&mut self, symbol: &Symbol) -> Result<(), VenueError> {
        let Mark { quote, costs, .. } = self.latest_mark(symbol)?;
        for paper in self.live.iter_mut().filter(|paper| paper.order.symbol == *symbol) {
            paper.meet(quote, &costs);
        }
        self.settle();
        Ok(())
    }

    pub fn cancel(&mut self, id: &OrderId) {
        if let Some(paper) = self.live.iter_mut().find(|paper| paper.order.id == *id) {
            paper.cancel();
        }
        self.settle();
    }

    pub fn protect(&mut self, order: &EntryOrder) -> Result<(), VenueError> {
        let quote = self.latest_mark(&order.symbol)?.quote;
        if order.bracket.stop_reached_by(quote.price) {
            return Err(VenueError::Refused("the price is already past that stop".into()));
        }
        let bracket = &mut self.open_position(order, quote.at)?.order.bracket;
        if order.bracket.take_profit != bracket.take_profit && order.bracket.target_reached_by(quote.price) {
            return Err(VenueError::Refused("the price is already past that target".into()));
        }
        bracket.stop_loss = order.bracket.stop_loss;
        bracket.take_profit = order.bracket.take_profit;
        Ok(())
    }

    pub fn close(&mut self, order: &EntryOrder, qty: Qty) -> Result<(), VenueError> {
        let Mark { quote, costs, .. } = self.tradable_mark(&order.symbol)?;
        let paper = self.open_position(order, quote.at)?;
        let fill = paper.at_market(qty.min(paper.held()), quote.price, &costs, paper.seen_until);
        paper.close(fill, ExitReason::Requested);
        self.settle();
        Ok(())
    }

    /// Books the orders that are over.
    fn settle(&mut self) {
        for paper in self.live.extract_if(.., |paper| paper.is_over()) {
            self.cash += paper.pnl_at(paper.order.bracket.entry);
            self.finished.truncate(HISTORY - 1);
            self.finished.push_front(paper);
        }
    }

    pub(super) fn latest_mark(&self, symbol: &Symbol) -> Result<Mark, VenueError> {
        let none = || VenueError::Refused(format!("there is no price for {symbol} yet"));
        self.markets.get(symbol).copied().ok_or_else(none)
    }

    /// The price for what has to trade at once, which a price from outside the venue's hours cannot do.
    pub(super) fn tradable_mark(&self, symbol: &Symbol) -> Result<Mark, VenueError> {
        let mark = self.latest_mark(symbol)?;
        mark.require_open_at(mark.quote.at)?;
        Ok(mark)
    }

    pub(super) fn find(&self, id: &OrderId) -> Option<&PaperOrder> {
        self.live.iter().chain(&self.finished).find(|paper| paper.order.id == *id)
    }

    /// The position to make a change to, which takes effect at `now`.
    fn open_position(&mut self, order: &EntryOrder, now: Timestamp) -> Result<&mut PaperOrder, VenueError> {
        let open = self.live.iter_mut().find(|paper| paper.order.id == order.id && paper.holding().is_some());
        let paper = open.ok_or_else(|| VenueError::Refused("there is no such position".into()))?;
        paper.seen_until = paper.seen_until.max(now);
        Ok(paper)
    }
}
