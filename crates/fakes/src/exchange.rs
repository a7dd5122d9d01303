//! One account in one market, which all three venues' faces share. Quantities are coins or shares, and negative to sell.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rust_decimal::{Decimal, dec};

use crate::{OptionBook, Venue};

#[derive(Debug, Clone, Copy, Default)]
pub struct Quirks {
    /// The stop attached to an entry never appears.
    pub loses_attached_stop: bool,
    /// It appears when a part-filled entry is cancelled. OKX does not say whether it does.
    pub attaches_stop_on_cancel: bool,
    pub refuses_stops: bool,
    /// Bybit does not say how long a finished order's id is remembered.
    pub forgets_finished_ids: bool,
    /// Bybit's list of recent orders has been wiped by a restart.
    pub has_restarted: bool,
    pub hedge_mode: bool,
    pub isolated_margin: bool,
    pub key_can_withdraw: bool,
    pub lacks_opra: bool,
    pub market_is_closed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// An exit whose entry has not filled.
    Held,
    Open,
    Filled,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Request,
    Stop,
    Target,
    Liquidation,
}

#[derive(Debug, Clone)]
pub struct Order {
    pub client_id: String,
    pub qty: Decimal,
    pub filled: Decimal,
    pub limit: Option<Decimal>,
    /// Of its fills, which are all at one price.
    pub price: Option<Decimal>,
    pub status: Status,
    pub cause: Cause,
    pub at: Timestamp,
}

/// A stop and a target, of which one cancels the other.
#[derive(Debug, Clone)]
pub(crate) struct Exits {
    pub client_id: String,
    pub entry: Option<usize>,
    pub qty: Decimal,
    pub stop: Decimal,
    pub target: Decimal,
    pub status: Status,
    pub ends_with_position: bool,
    /// The order that it became.
    pub fired: Option<usize>,
    /// The client ids that Alpaca's replacements of the stop were given.
    pub replacements: Vec<String>,
}

pub(crate) struct Fill {
    pub order: usize,
    pub qty: Decimal,
    pub at: Timestamp,
}

pub struct Exchange {
    pub quirks: Quirks,
    pub price: Decimal,
    pub position: Decimal,
    pub entry_price: Decimal,
    pub leverage: String,
    pub orders: Vec<Order>,
    pub options: OptionBook,
    /// Minute candles by their open time in milliseconds, which Bybit serves in place of made-up ones.
    pub minutes: Option<BTreeMap<i64, [Decimal; 4]>>,
    pub(crate) exits: Vec<Exits>,
    pub(crate) fills: Vec<Fill>,
    /// Positive when paid.
    pub(crate) funding: Vec<(Timestamp, Decimal)>,
    venue: Venue,
    clock_offset: SignedDuration,
}

pub(crate) const EQUITY: Decimal = dec!(100000);

/// Charged on every fill, except at Alpaca.
pub(crate) fn fee(qty: Decimal, price: Option<Decimal>) -> Decimal {
    qty.abs() * price.unwrap_or_default() * dec!(0.0005)
}

impl Exchange {
    pub(crate) fn new(venue: Venue) -> Exchange {
        Exchange {
            quirks: Quirks::default(),
            price: dec!(100),
            position: Decimal::ZERO,
            entry_price: Decimal::ZERO,
            leverage: "10".into(),
            orders: Vec::new(),
            options: OptionBook::default(),
            minutes: None,
            exits: Vec::new(),
            fills: Vec::new(),
            funding: Vec::new(),
            venue,
            clock_offset: SignedDuration::ZERO,
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.clock_offset
    }

    /// The clock runs on from there.
    pub fn set_time(&mut self, time: Timestamp) {
        self.clock_offset = time.duration_since(Timestamp::now());
    }

    /// The price and signed quantity of each stop that would fire.
    pub fn live_stops(&self) -> Vec<(Decimal, Decimal)> {
        self.exits.iter().filter(|exits| exits.status == Status::Open).map(|exits| (exits.stop, exits.qty)).collect()
    }

    /// Fills whatever the new price reaches. A stop that has outlived its position opens a new one.
    pub fn trade_at(&mut self, price: Decimal) {
        self.price = price;
        for index in 0..self.orders.len() {
            let Order { qty, filled, limit, status, .. } = self.orders[index];
            if status == Status::Open && limit.is_some_and(|limit| (limit - price) * qty >= Decimal::ZERO) {
                self.fill(index, qty - filled);
            }
        }
        for index in 0..self.exits.len() {
            let Exits { qty, stop, target, status, .. } = self.exits[index];
            let cause = match status {
                Status::Open if (price - stop) * qty >= Decimal::ZERO => Cause::Stop,
                Status::Open if (target - price) * qty >= Decimal::ZERO => Cause::Target,
                _ => continue,
            };
            self.exits[index].status = Status::Filled;
            self.exits[index].fired = Some(self.trade(qty, cause));
        }
    }

    /// A market order that lastword did not send: the owner's, or the venue's own.
    pub fn trade(&mut self, qty: Decimal, cause: Cause) -> usize {
        let index = self.submit("", qty, None);
        self.orders[index].cause = cause;
        index
    }

    pub fn charge_funding(&mut self, amount: Decimal) {
        let at = self.tick();
        self.funding.push((at, amount));
    }

    pub fn cancel_stops(&mut self) {
        self.cancel_exits(|_| true);
    }

    pub fn fill(&mut self, index: usize, qty: Decimal) {
        let at = self.tick();
        let order = &mut self.orders[index];
        let price = order.limit.unwrap_or(self.price);
        (order.filled, order.price, order.at) = (order.filled + qty, Some(price), at);
        if self.position * qty >= Decimal::ZERO {
            self.entry_price = (self.entry_price * self.position + price * qty) / (self.position + qty);
        }
        self.position += qty;
        self.fills.push(Fill { order: index, qty, at });
        if order.filled == order.qty {
            order.status = Status::Filled;
        }
        if order.status == Status::Filled || self.venue == Venue::Bybit {
            self.wake_exits_of(index);
        }
        if self.position.is_zero() {
            self.cancel_exits(|exits| exits.ends_with_position);
        }
        if self.venue == Venue::Bybit {
            self.exits.iter_mut().for_each(|exits| exits.qty = -self.position);
        }
    }

    pub(crate) fn submit(&mut self, client_id: &str, qty: Decimal, limit: Option<Decimal>) -> usize {
        let (filled, status, cause, at) = (Decimal::ZERO, Status::Open, Cause::Request, self.now());
        self.orders.push(Order { client_id: client_id.into(), qty, filled, limit, price: None, status, cause, at });
        if limit.is_none() {
            self.fill(self.orders.len() - 1, qty);
        }
        self.orders.len() - 1
    }

    /// With an entry they wait for it. Without one they are live at once.
    pub(crate) fn add_exits(
        &mut self,
        client_id: &str,
        entry: Option<usize>,
        qty: Decimal,
        [stop, target]: [Decimal; 2],
    ) {
        self.exits.push(Exits {
            client_id: client_id.into(),
            entry,
            qty,
            stop,
            target,
            status: if entry.is_some() { Status::Held } else { Status::Open },
            ends_with_position: self.venue == Venue::Bybit,
            fired: None,
            replacements: Vec::new(),
        });
    }

    /// False if it was too late.
    pub(crate) fn cancel(&mut self, index: usize) -> bool {
        if self.orders[index].status != Status::Open {
            return false;
        }
        self.orders[index].status = Status::Cancelled;
        if self.quirks.attaches_stop_on_cancel && self.venue == Venue::Okx && !self.orders[index].filled.is_zero() {
            self.wake_exits_of(index);
        }
        let sleeping = self.exits.iter_mut().filter(|exits| exits.entry == Some(index) && exits.status == Status::Held);
        sleeping.for_each(|exits| exits.status = Status::Cancelled);
        true
    }

    /// The newest, if the id has been used again.
    pub(crate) fn find(&self, client_id: &str) -> Option<usize> {
        self.orders.iter().rposition(|order| !client_id.is_empty() && order.client_id == client_id)
    }

    pub(crate) fn reduces(&self, qty: Decimal) -> bool {
        qty * self.position < Decimal::ZERO && qty.abs() <= self.position.abs()
    }

    pub(crate) fn accepts_stop(&self, stop: Decimal) -> bool {
        !self.quirks.refuses_stops && (self.price - stop) * self.position > Decimal::ZERO
    }

    fn cancel_exits(&mut self, which: impl Fn(&Exits) -> bool) {
        let live = self.exits.iter_mut().filter(|exits| exits.status == Status::Open && which(exits));
        live.for_each(|exits| exits.status = Status::Cancelled);
    }

    fn wake_exits_of(&mut self, entry: usize) {
        for exits in self.exits.iter_mut().filter(|exits| exits.entry == Some(entry) && exits.status == Status::Held) {
            exits.status = if self.quirks.loses_attached_stop { Status::Cancelled } else { Status::Open };
            exits.qty = -self.orders[entry].filled;
        }
    }

    /// No two events share a millisecond.
    fn tick(&mut self) -> Timestamp {
        self.clock_offset += SignedDuration::from_millis(1);
        self.now()
    }
}
