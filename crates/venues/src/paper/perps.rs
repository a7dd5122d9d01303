//! Fills entries, stops and targets against the candles that it is shown.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    ids::Symbol,
    order::{EntryOrder, Trade},
    risk::ApprovedOrder,
    units::{Money, Percent, Qty, Tick},
};
use lastword_market::{Candle, setup::Market};
use rust_decimal::dec;

use super::fills::PaperOrder;
use crate::{Broker, OrderReport, VenueError};

/// How many finished orders can still be looked up.
const HISTORY: usize = 256;

#[derive(Debug)]
pub struct PaperBroker(Mutex<Account>);

#[derive(Debug, Default)]
struct Account {
    cash: Money,
    markets: BTreeMap<Symbol, (Tick, Quote)>,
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
        account.markets.insert(market.symbol.clone(), (market.tick, Quote { price: candle.close, at }));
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
        let is_over = |paper: &mut PaperOrder| {
            matches!(paper.report, OrderReport::Cancelled | OrderReport::Filled { exit: Some(_), .. })
        };
        for paper in self.live.extract_if(.., is_over) {
            if let OrderReport::Filled { entry, exit: Some(exit) } = paper.report {
                self.cash += Trade::new(&paper.order, entry, exit).pnl;
            }
            self.finished.truncate(HISTORY - 1);
            self.finished.push_front(paper);
        }
    }

    fn unrealised(&self, paper: &PaperOrder) -> Option<Money> {
        let OrderReport::Filled { entry, .. } = paper.report else { return None };
        let (_, quote) = self.markets.get(&paper.order.symbol)?;
        Some(entry.qty.times(paper.order.bracket.side.gain(entry.price, quote.price)) - entry.fee - paper.funding)
    }
}

#[async_trait]
impl Broker for PaperBroker {
    async fn balance(&self) -> Result<Balance, VenueError> {
        let account = self.account();
        let equity = (account.cash + account.live.iter().filter_map(|paper| account.unrealised(paper)).sum()).as_gain();
        let margin = account.live.iter().map(|paper| paper.order.margin()).sum();
        Ok(Balance { equity, available: equity - margin })
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        let found = self.account().markets.get(symbol).copied();
        let (tick, quote) = found.ok_or_else(|| VenueError::Refused(format!("there is no price for {symbol} yet")))?;
        let instrument = Instrument {
            tick,
            lot: Qty::FINEST_LOT,
            min_qty: Qty::ZERO,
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

    async fn look_up(&self, order: &EntryOrder) -> Result<OrderReport, VenueError> {
        let account = self.account();
        let found = account.live.iter().chain(&account.finished).find(|paper| paper.order.id == order.id);
        Ok(found.map_or(OrderReport::NotFound, |paper| paper.report))
    }

    async fn cancel(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let mut account = self.account();
        let is_this = |paper: &&mut PaperOrder| paper.order.id == order.id && paper.report == OrderReport::Working;
        if let Some(paper) = account.live.iter_mut().find(is_this) {
            paper.report = OrderReport::Cancelled;
        }
        account.settle();
        Ok(())
    }
}
