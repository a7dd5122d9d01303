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
    fills::{History, Origin, VenueFill},
    ids::{OrderId, Symbol},
    names::Venue,
    order::{EntryOrder, Exit, ExitReason, Fill, Trade},
    risk::ApprovedOrder,
    units::{Money, Percent, Qty, Tick},
};
use lastword_market::{Candle, setup::Market};
use rust_decimal::dec;

use super::fills::{PaperOrder, State};
use crate::{Broker, Guarded, Holding, OrderReport, VenueError};

/// How many finished orders can still be looked up.
const HISTORY: usize = 256;

#[derive(Debug)]
pub struct PaperBroker(Mutex<Account>);

#[derive(Debug, Default)]
struct Account {
    cash: Money,
    markets: BTreeMap<Symbol, (Tick, Quote, Costs)>,
    live: Vec<PaperOrder>,
    finished: VecDeque<PaperOrder>,
}

impl PaperBroker {
    pub fn new(cash: Money) -> PaperBroker {
        PaperBroker(Mutex::new(Account { cash, ..Account::default() }))
    }

    pub fn on_candle(&self, market: &Market, candle: &Candle) {
        let mut account = self.account();
        let at = candle.close_time(market.timeframe);
        account.markets.insert(market.symbol.clone(), (market.tick, Quote { price: candle.close, at }, market.costs));
        for paper in account.live.iter_mut().filter(|paper| paper.order.symbol == market.symbol) {
            paper.on_candle(candle, at, &market.costs);
        }
        account.settle();
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    fn settle(&mut self) {
        let is_over =
            |paper: &mut PaperOrder| matches!(paper.state, State::Cancelled | State::Filled { exit: Some(_), .. });
        for paper in self.live.extract_if(.., is_over) {
            if let State::Filled { entry, exit: Some(exit) } = paper.state {
                self.cash += Trade::new(&paper.order, entry, exit).pnl;
            }
            self.finished.truncate(HISTORY - 1);
            self.finished.push_front(paper);
        }
    }

    fn market(&self, symbol: &Symbol) -> Result<(Tick, Quote, Costs), VenueError> {
        self.markets
            .get(symbol)
            .copied()
            .ok_or_else(|| VenueError::Refused(format!("there is no price for {symbol} yet")))
    }

    fn find(&self, id: &OrderId) -> Option<&PaperOrder> {
        self.live.iter().chain(&self.finished).find(|paper| paper.order.id == *id)
    }

    fn open_position(&mut self, order: &EntryOrder) -> Result<(&mut PaperOrder, Fill), VenueError> {
        let open =
            self.live.iter_mut().filter(|paper| paper.order.id == order.id).find_map(|paper| match paper.state {
                State::Filled { entry, exit: None } => Some((paper, entry)),
                _ => None,
            });
        open.ok_or_else(|| VenueError::Refused("there is no such position".into()))
    }

    fn unrealised(&self, paper: &PaperOrder) -> Option<Money> {
        let State::Filled { entry, .. } = paper.state else { return None };
        let (_, quote, _) = self.markets.get(&paper.order.symbol)?;
        Some(entry.qty.times(paper.order.bracket.side.gain(entry.price, quote.price)) - entry.fee - paper.funding)
    }
}

#[async_trait]
impl Broker for PaperBroker {
    fn venue(&self) -> Venue {
        Venue::Paper
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        let account = self.account();
        let equity = (account.cash + account.live.iter().filter_map(|paper| account.unrealised(paper)).sum()).as_gain();
        let margin = account.live.iter().map(|paper| paper.order.margin()).sum();
        Ok(Balance { equity, available: equity - margin })
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        let (tick, quote, _) = self.account().market(symbol)?;
        let instrument = Instrument {
            tick,
            lot: Qty::FINEST_LOT,
            min_qty: Qty::ZERO,
            max_qty: None,
            min_notional: Money::ZERO,
            max_leverage: 100,
            maintenance_margin: Percent::clamped(dec!(0.5)),
        };
        Ok((instrument, quote))
    }

    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError> {
        self.account().live.push(PaperOrder::new(order.order().clone()));
        Ok(())
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        Ok(self.account().live.iter().filter_map(holding).collect())
    }

    async fn prepare(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }

    /// A close fills at once, so only entries are ever looked up.
    async fn look_up(&self, _: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        Ok(self.account().find(id).map(|paper| match paper.state {
            State::Filled { entry, .. } => OrderReport { is_working: false, fill: Some(entry) },
            unfilled => OrderReport { is_working: unfilled == State::Working, fill: None },
        }))
    }

    async fn cancel(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let mut account = self.account();
        if let Some(paper) =
            account.live.iter_mut().find(|paper| paper.order.id == order.id && paper.state == State::Working)
        {
            paper.state = State::Cancelled;
        }
        account.settle();
        Ok(())
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        let guarded = |paper: &PaperOrder| {
            Some(Guarded { holding: holding(paper)?, stop: Ok(Some(paper.order.bracket.stop_loss)) })
        };
        Ok(self.account().find(&order.id).and_then(guarded))
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let mut account = self.account();
        if order.bracket.stop_reached_by(account.market(&order.symbol)?.1.price) {
            return Err(VenueError::Refused("the price is already past that stop".into()));
        }
        account.open_position(order)?.0.order.bracket.stop_loss = order.bracket.stop_loss;
        Ok(())
    }

    /// A paper position fills whole, and closes whole.
    async fn close(&self, order: &EntryOrder, _: Qty, _: &OrderId) -> Result<(), VenueError> {
        let mut account = self.account();
        let (_, quote, costs) = account.market(&order.symbol)?;
        let (paper, entry) = account.open_position(order)?;
        let exit = Exit {
            fill: paper.at_market(quote.price, &costs, quote.at),
            reason: ExitReason::Requested,
            funding: paper.funding.as_charge(),
        };
        paper.state = State::Filled { entry, exit: Some(exit) };
        account.settle();
        Ok(())
    }

    async fn history(&self, order: &EntryOrder, _: Timestamp) -> Result<History, VenueError> {
        let (side, mut history) = (order.bracket.side, History::default());
        if let Some(State::Filled { entry, exit }) = self.account().find(&order.id).map(|paper| paper.state) {
            history.fills.push(VenueFill { fill: entry, side, origin: Origin::Entry });
            history.fills.extend(exit.map(|exit| VenueFill {
                fill: exit.fill,
                side: side.opposite(),
                origin: Origin::Other(exit.reason),
            }));
            history.funding.extend(exit.map(|exit| (exit.fill.at, exit.funding)));
        }
        Ok(history)
    }

    async fn clear_exits(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }
}

fn holding(paper: &PaperOrder) -> Option<Holding> {
    let State::Filled { entry, exit: None } = paper.state else { return None };
    Some(Holding {
        symbol: paper.order.symbol.clone(),
        side: paper.order.bracket.side,
        qty: entry.qty,
        entry: entry.price,
    })
}
