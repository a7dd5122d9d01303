//! A perpetuals venue that forgives nothing: it would take the same client id twice, so only the engine can prevent that.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    bracket::Bracket,
    fills::{History, Origin, VenueFill},
    ids::{OrderId, Symbol},
    names::{Side, Venue},
    order::{EntryOrder, ExitReason, Fill},
    risk::ApprovedOrder,
    units::{Money, Price, Qty},
};
use lastword_venues::{Broker, Exits, Guarded, Holding, OrderReport, VenueError};
use rust_decimal::{Decimal, dec};

use super::{Storm, storm::SEND_WINDOW};

/// For this long, the venue may not show a new order.
const LAG_SECONDS: i64 = 30;

pub struct Entry {
    pub order: EntryOrder,
    arrived_at: Timestamp,
    /// Each state that it has been in. An old one can be reported again.
    reports: Vec<OrderReport>,
}

pub struct Exchange {
    storm: Arc<Storm>,
    pub price: Price,
    pub entries: Vec<Entry>,
    pub closes: Vec<(OrderId, Fill)>,
    pub position: Option<Holding>,
    /// They can outlive the position.
    pub exits: Option<Bracket>,
    pub refuses_stops: bool,
    fills: Vec<(Fill, Side, Result<OrderId, ExitReason>)>,
}

impl Entry {
    pub fn report(&self) -> OrderReport {
        self.reports[self.reports.len() - 1]
    }

    pub fn filled(&self) -> Decimal {
        self.report().fill.map_or(Decimal::ZERO, |fill| fill.qty.get())
    }
}

impl Exchange {
    pub fn new(storm: &Arc<Storm>, price: Price) -> Exchange {
        Exchange {
            storm: storm.clone(),
            price,
            entries: Vec::new(),
            closes: Vec::new(),
            position: None,
            exits: None,
            refuses_stops: false,
            fills: Vec::new(),
        }
    }

    pub fn held(&self) -> Decimal {
        self.position.as_ref().map_or(Decimal::ZERO, |held| held.qty.get())
    }

    pub fn stop(&self) -> Option<Price> {
        self.exits
            .filter(|exits| self.position.as_ref().is_some_and(|held| held.side == exits.side))
            .map(|exits| exits.stop_loss)
    }

    /// It gets there in one jump, so a stop can fill far past its price.
    pub fn trade_at(&mut self, price: Price) {
        self.price = price;
        for index in 0..self.entries.len() {
            let Bracket { side, entry, .. } = self.entries[index].order.bracket;
            if !side.is_ahead(price, entry) {
                self.fill(index);
            }
        }
        match self.exits.filter(|_| self.stop().is_some()) {
            Some(exits) if exits.stop_reached_by(price) => drop(self.reduce(self.held(), Err(ExitReason::StopLoss))),
            Some(exits) if exits.target_reached_by(price) => {
                drop(self.reduce(self.held(), Err(ExitReason::TakeProfit)))
            }
            _ => {}
        }
    }

    fn fill(&mut self, index: usize) {
        let entry = &self.entries[index];
        if !entry.report().is_working {
            return;
        }
        let (order, before) = (entry.order.clone(), entry.filled());
        let half = Qty::clamped((order.qty.get() - before) / Decimal::TWO).rounded_down_to(lot()).get();
        let qty = if half > Decimal::ZERO && self.storm.chance(35) {
            self.storm.count("partial fill");
            half
        } else {
            order.qty.get() - before
        };
        let fill = Fill { at: self.storm.tick(), price: order.bracket.entry, qty: Qty::clamped(qty), fee: Money::ZERO };
        let total = Qty::clamped(before + qty);
        self.entries[index]
            .reports
            .push(OrderReport { is_working: total < order.qty, fill: Some(Fill { qty: total, ..fill }) });
        assert!(self.held() <= before, "two entries have a position at once");
        let side = order.bracket.side;
        self.position =
            Some(Holding { symbol: order.symbol, side, qty: Qty::clamped(self.held() + qty), entry: fill.price });
        self.fills.push((fill, side, Ok(order.id)));
        if self.stop().is_none() || before.is_zero() {
            self.exits = (!self.refuses_stops && !self.storm.strikes("lost stop")).then_some(order.bracket);
        }
    }

    pub fn reduce(&mut self, qty: Decimal, by: Result<OrderId, ExitReason>) -> Result<Fill, VenueError> {
        let held =
            self.position.take().ok_or_else(|| VenueError::Refused("reduce-only, and there is no position".into()))?;
        let fill =
            Fill { at: self.storm.tick(), price: self.price, qty: held.qty.min(Qty::clamped(qty)), fee: Money::ZERO };
        self.storm.note(format_args!("{} is closed by {by:?}", fill.qty));
        self.fills.push((fill, held.side.opposite(), by));
        self.position = Some(Holding { qty: Qty::clamped(held.qty.get() - fill.qty.get()), ..held })
            .filter(|left| left.qty > Qty::ZERO);
        Ok(fill)
    }

    fn cancel(&mut self, id: &OrderId) -> Result<(), VenueError> {
        let index = self.entries.iter().position(|entry| entry.order.id == *id && entry.report().is_working);
        let index = index.ok_or_else(|| VenueError::Refused("there is no such order".into()))?;
        if self.storm.strikes("fill races cancel") {
            self.fill(index);
        }
        let ended = OrderReport { is_working: false, ..self.entries[index].report() };
        self.entries[index].reports.push(ended);
        Ok(())
    }

    fn protect(&mut self, bracket: Bracket) -> Result<(), VenueError> {
        if self.refuses_stops {
            self.storm.count("refused stop");
        }
        if self.refuses_stops
            || self.storm.strikes("refused stop")
            || bracket.stop_reached_by(self.price)
            || self.position.is_none()
        {
            return Err(VenueError::Refused("not that stop".into()));
        }
        self.exits = Some(bracket);
        Ok(())
    }

    fn look_up(&self, id: &OrderId) -> Option<OrderReport> {
        let Some(entry) = self.entries.iter().find(|entry| entry.order.id == *id) else {
            return self
                .closes
                .iter()
                .find(|(close, _)| close == id)
                .map(|(_, fill)| OrderReport { is_working: false, fill: Some(*fill) });
        };
        let is_new = self.storm.now().duration_since(entry.arrived_at).as_secs() < LAG_SECONDS;
        (!is_new || !self.storm.strikes("order not shown yet")).then(|| {
            if self.storm.strikes("repeated report") { *self.storm.pick(&entry.reports) } else { entry.report() }
        })
    }
}

fn lot() -> Qty {
    Qty::clamped(dec!(0.001))
}

/// One node's connection to it.
pub struct Line {
    storm: Arc<Storm>,
    exchange: Arc<Mutex<Exchange>>,
    /// An entry's send window opens just before it is prepared.
    prepared_at: Mutex<Timestamp>,
}

impl Line {
    pub fn new(storm: &Arc<Storm>, exchange: &Arc<Mutex<Exchange>>) -> Line {
        Line { storm: storm.clone(), exchange: exchange.clone(), prepared_at: Mutex::default() }
    }

    fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap()
    }

    async fn write(
        &self,
        name: String,
        send_by: Timestamp,
        effect: impl FnOnce(&mut Exchange) -> Result<(), VenueError> + Send + 'static,
    ) -> Result<(), VenueError> {
        let exchange = self.exchange.clone();
        self.storm.write(name, send_by, move || effect(&mut exchange.lock().unwrap())).await
    }
}

#[async_trait]
impl Broker for Line {
    fn venue(&self) -> Venue {
        Venue::Bybit
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        let equity = Money::clamped(dec!(100_000));
        self.storm.read("balance", || Balance { equity, available: equity }).await
    }

    async fn market(&self, _: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        let instrument = Instrument {
            tick: "0.01".parse().unwrap(),
            lot: lot(),
            min_qty: lot(),
            max_qty: None,
            min_notional: Money::ZERO,
            max_leverage: 100,
            maintenance_margin: "0.5".parse().unwrap(),
        };
        self.storm.read("market", || (instrument, Quote { price: self.exchange().price, at: self.storm.now() })).await
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        Ok(Some(self.market(symbol).await?.0))
    }

    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        Ok(Vec::new())
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        self.storm.read("holdings", || Vec::from_iter(self.exchange().position.clone())).await
    }

    async fn prepare(&self, _: &EntryOrder) -> Result<(), VenueError> {
        *self.prepared_at.lock().unwrap() = self.storm.now();
        self.storm.read("prepare", || ()).await
    }

    async fn place(&self, approved: ApprovedOrder) -> Result<(), VenueError> {
        let (order, send_by) = (approved.order().clone(), *self.prepared_at.lock().unwrap() + SEND_WINDOW);
        self.write(format!("place {} {:?}", order.qty, order.bracket), send_by, |exchange| {
            exchange.storm.count("entry at the venue");
            exchange.entries.push(Entry {
                order,
                arrived_at: exchange.storm.now(),
                reports: vec![OrderReport { is_working: true, fill: None }],
            });
            Ok(())
        })
        .await
    }

    async fn look_up(&self, _: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        self.storm.read("look up", || self.exchange().look_up(id)).await
    }

    async fn cancel(&self, _: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        let id = id.clone();
        self.write("cancel".into(), Timestamp::MAX, move |exchange| exchange.cancel(&id)).await
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        let read = || {
            let exchange = self.exchange();
            exchange.position.clone().filter(|held| held.side == order.bracket.side).map(|holding| Guarded {
                holding,
                exits: Ok(Exits { stop: exchange.stop(), target: Some(order.bracket.take_profit) }),
            })
        };
        self.storm.read("position", read).await
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let bracket = order.bracket;
        self.write(format!("protect at {}", bracket.stop_loss), Timestamp::MAX, move |exchange| {
            exchange.protect(bracket)
        })
        .await
    }

    async fn close(&self, _: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError> {
        let id = id.clone();
        self.write(format!("close {qty} as {id}"), self.storm.now() + SEND_WINDOW, move |exchange| {
            let fill = exchange.reduce(qty.get(), Ok(id.clone()))?;
            exchange.closes.push((id, fill));
            Ok(())
        })
        .await
    }

    async fn history(&self, order: &EntryOrder, _: Timestamp) -> Result<History, VenueError> {
        let read = || {
            let origin = |by: &Result<OrderId, ExitReason>| {
                by.as_ref().map_or_else(|reason| Origin::Other(*reason), |id| order.origin_of(id.as_str()))
            };
            let mut fills = Vec::from_iter(self.exchange().fills.iter().map(|(fill, side, by)| VenueFill {
                fill: *fill,
                side: *side,
                origin: origin(by),
            }));
            if self.storm.strikes("fill not shown yet") {
                fills.pop();
            }
            History { fills, funding: Vec::new() }
        };
        self.storm.read("history", read).await
    }

    async fn clear_exits(&self, _: &EntryOrder) -> Result<(), VenueError> {
        self.write("clear exits".into(), Timestamp::MAX, |exchange| {
            exchange.exits = None;
            Ok(())
        })
        .await
    }
}
