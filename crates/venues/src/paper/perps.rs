//! Fills entries, stops and targets against the candles that it is shown.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    costs::Costs,
    fills::{FillHistory, FillOrigin, VenueFill},
    ids::{OrderId, Symbol},
    names::Venue,
    order::{EntryOrder, ExitReason},
    risk::ApprovedOrder,
    units::{Money, Percent, Qty, Tick},
};
use lastword_market::{Candle, Market};
use rust_decimal::dec;
use serde::{Deserialize, Serialize};

use super::fills::{PaperOrder, State};
use crate::{Broker, Exits, Guarded, Holding, OrderReport, VenueError};

/// How many finished orders can still be looked up.
const HISTORY: usize = 256;

#[derive(Debug)]
pub struct PaperBroker(Mutex<Ledger>);

/// All that the paper venue knows of one account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    cash: Money,
    live: Vec<PaperOrder>,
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

impl PaperBroker {
    pub fn new(cash: Money) -> PaperBroker {
        Ledger::new(cash).into()
    }

    pub fn on_candle(&self, market: &Market, candle: &Candle) {
        let at = candle.close_time(market.timeframe);
        let mut ledger = self.ledger();
        ledger.mark(&market.symbol, Mark::new(market, Quote { price: candle.close, at }));
        ledger.on_candle(market, candle, at);
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<Ledger> for PaperBroker {
    fn from(ledger: Ledger) -> PaperBroker {
        PaperBroker(Mutex::new(ledger))
    }
}

impl Ledger {
    pub fn new(cash: Money) -> Ledger {
        Ledger { cash, live: Vec::new(), finished: VecDeque::new(), markets: BTreeMap::new() }
    }

    pub fn mark(&mut self, symbol: &Symbol, mark: Mark) {
        self.markets.insert(symbol.clone(), mark);
    }

    pub fn on_candle(&mut self, market: &Market, candle: &Candle, closed_at: Timestamp) {
        for paper in self.live.iter_mut().filter(|paper| paper.order.symbol == market.symbol) {
            paper.on_candle(candle, closed_at, market.venue, &market.costs);
        }
        self.settle();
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
        let quote = self.market(&order.order().symbol)?.quote;
        self.live.push(PaperOrder::new(order.order().clone(), quote));
        Ok(())
    }

    pub fn cancel(&mut self, id: &OrderId) {
        self.live.iter_mut().filter(|paper| paper.order.id == *id).for_each(PaperOrder::cancel);
        self.settle();
    }

    pub fn protect(&mut self, order: &EntryOrder) -> Result<(), VenueError> {
        let quote = self.market(&order.symbol)?.quote;
        if order.bracket.stop_reached_by(quote.price) {
            return Err(VenueError::Refused("the price is already past that stop".into()));
        }
        let bracket = &mut self.open_position(order, quote.at)?.order.bracket;
        bracket.stop_loss = order.bracket.stop_loss;
        bracket.take_profit = order.bracket.take_profit;
        Ok(())
    }

    pub fn close(&mut self, order: &EntryOrder, qty: Qty) -> Result<(), VenueError> {
        let Mark { quote, costs, .. } = self.open_market(&order.symbol)?;
        let paper = self.open_position(order, quote.at)?;
        let fill = paper.at_market(qty.min(paper.held()), quote.price, &costs, paper.seen_until);
        paper.close(fill, ExitReason::Requested);
        self.settle();
        Ok(())
    }

    fn settle(&mut self) {
        for paper in self.live.extract_if(.., |paper| paper.is_over()) {
            self.cash += paper.pnl_at(paper.order.bracket.entry);
            self.finished.truncate(HISTORY - 1);
            self.finished.push_front(paper);
        }
    }

    fn market(&self, symbol: &Symbol) -> Result<Mark, VenueError> {
        let none = || VenueError::Refused(format!("there is no price for {symbol} yet"));
        self.markets.get(symbol).copied().ok_or_else(none)
    }

    /// For what has to trade at once, which a price from outside the venue's hours cannot do.
    fn open_market(&self, symbol: &Symbol) -> Result<Mark, VenueError> {
        let mark = self.market(symbol)?;
        mark.require_open_at(mark.quote.at)?;
        Ok(mark)
    }

    fn find(&self, id: &OrderId) -> Option<&PaperOrder> {
        self.live.iter().chain(&self.finished).find(|paper| paper.order.id == *id)
    }

    /// For a change that takes effect at `now`.
    fn open_position(&mut self, order: &EntryOrder, now: Timestamp) -> Result<&mut PaperOrder, VenueError> {
        let open = self.live.iter_mut().find(|paper| paper.order.id == order.id && holding(paper).is_some());
        let paper = open.ok_or_else(|| VenueError::Refused("there is no such position".into()))?;
        paper.seen_until = paper.seen_until.max(now);
        Ok(paper)
    }

    fn unrealised(&self, paper: &PaperOrder) -> Option<Money> {
        Some(paper.pnl_at(self.markets.get(&paper.order.symbol)?.quote.price))
    }
}

#[async_trait]
impl Broker for PaperBroker {
    fn venue(&self) -> Venue {
        Venue::Paper
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        let ledger = self.ledger();
        let equity = (ledger.cash + ledger.live.iter().filter_map(|paper| ledger.unrealised(paper)).sum()).as_gain();
        let margin = ledger.live.iter().map(|paper| paper.order.margin()).sum();
        Ok(Balance { equity, available: equity - margin })
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        let Mark { tick, quote, .. } = self.ledger().open_market(symbol)?;
        Ok((terms(tick), quote))
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        Ok(Some(terms(self.ledger().market(symbol)?.tick)))
    }

    /// The ledger is stored with our own records, so it holds no entry that they lack.
    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        Ok(Vec::new())
    }

    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError> {
        self.ledger().place(&order)
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        Ok(self.ledger().live.iter().filter_map(holding).collect())
    }

    async fn prepare(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }

    /// A close fills at once, so only entries are ever looked up.
    async fn look_up(&self, _: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        Ok(self.ledger().find(id).map(|paper| match paper.state {
            State::Filled { entry, .. } => OrderReport { is_working: false, fill: Some(entry) },
            unfilled => OrderReport { is_working: unfilled == State::Working, fill: None },
        }))
    }

    async fn cancel(&self, _: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        self.ledger().cancel(id);
        Ok(())
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        let guarded = |paper: &PaperOrder| {
            let bracket = paper.order.bracket;
            let exits = Exits { stop: Some(bracket.stop_loss), target: Some(bracket.take_profit) };
            Some(Guarded { holding: holding(paper)?, exits: Ok(exits) })
        };
        Ok(self.ledger().find(&order.id).and_then(guarded))
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.ledger().protect(order)
    }

    async fn close(&self, order: &EntryOrder, qty: Qty, _: &OrderId) -> Result<(), VenueError> {
        self.ledger().close(order, qty)
    }

    async fn history(&self, order: &EntryOrder, _: Timestamp) -> Result<FillHistory, VenueError> {
        let (side, ledger) = (order.bracket.side, self.ledger());
        let Some(PaperOrder { state: State::Filled { entry, exit }, reductions, .. }) = ledger.find(&order.id) else {
            return Ok(FillHistory::default());
        };
        let closes = reductions
            .iter()
            .map(|fill| (*fill, ExitReason::Requested))
            .chain(exit.map(|exit| (exit.fill, exit.reason)));
        let closes =
            closes.map(|(fill, reason)| VenueFill { fill, side: side.opposite(), origin: FillOrigin::Other(reason) });
        Ok(FillHistory {
            fills: [VenueFill { fill: *entry, side, origin: FillOrigin::Entry }].into_iter().chain(closes).collect(),
            funding: exit.map(|exit| (exit.fill.at, exit.funding)).into_iter().collect(),
        })
    }

    async fn clear_exits(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }
}

fn terms(tick: Tick) -> Instrument {
    Instrument {
        tick,
        lot: Qty::FINEST_LOT,
        min_qty: Qty::ZERO,
        max_qty: None,
        min_notional: Money::ZERO,
        max_leverage: 100,
        maintenance_margin: Percent::clamped(dec!(0.5)),
    }
}

fn holding(paper: &PaperOrder) -> Option<Holding> {
    let State::Filled { entry, exit: None } = paper.state else { return None };
    Some(Holding {
        symbol: paper.order.symbol.clone(),
        side: paper.order.bracket.side,
        qty: paper.held(),
        entry: entry.price,
    })
}
