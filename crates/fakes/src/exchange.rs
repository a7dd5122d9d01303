//! One account in one market, which all three venues' faces share. Quantities are coins or shares, and negative to sell.

use std::{collections::BTreeMap, sync::Arc};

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
    /// A market order is accepted, and ends cancelled with nothing filled. A marketable limit finds nothing either.
    pub no_liquidity: bool,
    /// The most that a marketable limit finds to trade with when it arrives.
    pub depth: Option<Decimal>,
    /// A market order is refused. Stops can still be placed and cancelled.
    pub refuses_closes: bool,
    /// Every request about the symbol is refused.
    pub is_delisted: bool,
    /// Bybit does not say how long a finished order's id is remembered.
    pub forgets_finished_ids: bool,
    /// Bybit's list of recent orders has been wiped by a restart.
    pub has_restarted: bool,
    pub hedge_mode: bool,
    pub isolated_margin: bool,
    pub portfolio_margin: bool,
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

/// What becomes of the part of a limit order that cannot fill when it arrives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeInForce {
    GoodTillCancelled,
    ImmediateOrCancel,
    FillOrKill,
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
    pub placed_at: Timestamp,
    /// Of its last fill, or else of its placing.
    pub at: Timestamp,
}

/// A stop and a target, of which one cancels the other.
#[derive(Debug, Clone)]
pub(crate) struct Exits {
    pub client_id: String,
    pub entry: Option<usize>,
    pub qty: Decimal,
    pub stop: Option<Decimal>,
    pub target: Option<Decimal>,
    pub status: Status,
    pub ends_with_position: bool,
    /// The order that it became.
    pub fired: Option<usize>,
    /// Each time that Alpaca replaced the stop or the target: which, and the new order's client id.
    pub replacements: Vec<(Cause, String)>,
}

/// A stop and a target.
pub(crate) type Levels = [Option<Decimal>; 2];

pub(crate) struct Fill {
    pub order: usize,
    pub qty: Decimal,
    pub at: Timestamp,
}

pub(crate) type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Exchange {
    /// As its venue spells it.
    pub symbol: String,
    pub quirks: Quirks,
    pub price: Decimal,
    /// Alpaca enforces these two and has nowhere to publish them.
    pub tick: Decimal,
    pub lot: Decimal,
    /// Alpaca has no such limit.
    pub max_market_qty: Decimal,
    pub position: Decimal,
    pub entry_price: Decimal,
    pub leverage: String,
    pub orders: Vec<Order>,
    pub options: OptionBook,
    /// Candles by their open time in milliseconds, which Bybit and Alpaca serve in place of made-up ones.
    pub minutes: Option<BTreeMap<i64, [Decimal; 4]>>,
    /// Funding rates by their time in milliseconds. Each is listed once that time has come.
    pub funding_rates: BTreeMap<i64, Decimal>,
    /// The value traded in the last 24 hours.
    pub turnover: Decimal,
    pub(crate) exits: Vec<Exits>,
    pub(crate) fills: Vec<Fill>,
    /// Positive when paid.
    pub(crate) funding: Vec<(Timestamp, Decimal)>,
    history_starts: Timestamp,
    venue: Venue,
    clock: Clock,
    clock_offset: SignedDuration,
}

pub(crate) const EQUITY: Decimal = dec!(100000);

/// Charged on every fill, except at Alpaca.
pub(crate) fn fee(qty: Decimal, price: Option<Decimal>) -> Decimal {
    qty.abs() * price.unwrap_or_default() * dec!(0.0005)
}

impl Exchange {
    pub(crate) fn new(venue: Venue, coin: &str, clock: Clock) -> Exchange {
        Exchange {
            symbol: match venue {
                Venue::Bybit => format!("{coin}USDT"),
                Venue::Okx => format!("{coin}-USDT-SWAP"),
                Venue::Alpaca => coin.to_owned(),
            },
            quirks: Quirks::default(),
            price: dec!(100),
            tick: dec!(0.01),
            lot: if venue == Venue::Alpaca { dec!(1) } else { dec!(0.1) },
            max_market_qty: dec!(50000),
            position: Decimal::ZERO,
            entry_price: Decimal::ZERO,
            leverage: "10".into(),
            orders: Vec::new(),
            options: OptionBook::default(),
            minutes: None,
            funding_rates: BTreeMap::new(),
            turnover: dec!(1_000_000),
            exits: Vec::new(),
            fills: Vec::new(),
            funding: Vec::new(),
            history_starts: Timestamp::MIN,
            venue,
            clock,
            clock_offset: SignedDuration::ZERO,
        }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)() + self.clock_offset
    }

    /// The clock runs on from there.
    pub fn set_time(&mut self, time: Timestamp) {
        self.clock_offset = time.duration_since((self.clock)());
    }

    /// The price and signed quantity of each stop that would fire.
    pub fn live_stops(&self) -> Vec<(Decimal, Decimal)> {
        self.live_exits().filter_map(|exits| Some((exits.stop?, exits.qty))).collect()
    }

    /// The price and signed quantity of each target that would fire.
    pub fn live_targets(&self) -> Vec<(Decimal, Decimal)> {
        self.live_exits().filter_map(|exits| Some((exits.target?, exits.qty))).collect()
    }

    /// As the owner would by hand. At Alpaca the stop goes too, since cancelling one of a pair cancels both.
    pub fn cancel_target(&mut self) {
        let takes_the_stop = self.venue == Venue::Alpaca;
        self.cancel_exits(|exits| takes_the_stop || exits.stop.is_none());
        for exits in self.exits.iter_mut().filter(|exits| exits.status == Status::Open) {
            exits.target = None;
        }
    }

    /// As the owner would by hand.
    pub fn move_target(&mut self, price: Decimal) {
        for exits in self.exits.iter_mut().filter(|exits| exits.status == Status::Open && exits.target.is_some()) {
            exits.target = Some(price);
            exits.replacements.push((Cause::Target, String::new()));
        }
    }

    /// Fills, funding and finished orders from before `time` are no longer shown.
    pub fn forget_history_before(&mut self, time: Timestamp) {
        self.history_starts = time;
        self.fills.retain(|fill| fill.at >= time);
        self.funding.retain(|(at, _)| *at >= time);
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
                Status::Open if stop.is_some_and(|stop| (price - stop) * qty >= Decimal::ZERO) => Cause::Stop,
                Status::Open if target.is_some_and(|target| (target - price) * qty >= Decimal::ZERO) => Cause::Target,
                _ => continue,
            };
            self.exits[index].status = Status::Filled;
            self.exits[index].fired = Some(self.trade(qty, cause));
        }
    }

    /// A market order that lastword did not send: the owner's, or the venue's own.
    pub fn trade(&mut self, qty: Decimal, cause: Cause) -> usize {
        let index = self.accept("", qty, None);
        self.orders[index].cause = cause;
        self.fill(index, qty);
        index
    }

    pub fn charge_funding(&mut self, amount: Decimal) {
        let at = self.next_moment();
        self.funding.push((at, amount));
    }

    pub fn cancel_stops(&mut self) {
        self.cancel_exits(|_| true);
    }

    pub fn fill(&mut self, index: usize, qty: Decimal) {
        let at = self.next_moment();
        let order = &mut self.orders[index];
        let price = order.price.or(order.limit).unwrap_or(self.price);
        order.filled += qty;
        order.price = Some(price);
        order.at = at;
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
            for exits in &mut self.exits {
                exits.qty = -self.position;
            }
        }
    }

    /// An order that has passed the venue's checks. One with no limit is a market order.
    pub fn submit(&mut self, client_id: &str, qty: Decimal, limit: Option<Decimal>) -> usize {
        let index = self.accept(client_id, qty, limit);
        match limit {
            Some(_) => {}
            None if self.quirks.no_liquidity => self.orders[index].status = Status::Cancelled,
            None => self.fill(index, qty),
        }
        index
    }

    /// A limit order meets the book, once its exits are attached. One that is priced through the market takes what is there.
    pub(crate) fn arrive(&mut self, index: usize, time_in_force: TimeInForce) {
        let Order { qty, limit: Some(limit), .. } = self.orders[index] else { return };
        let may_rest = time_in_force == TimeInForce::GoodTillCancelled;
        // An order that may rest, and is priced at the last trade, joins the queue there.
        let is_marketable = (limit - self.price) * qty > Decimal::ZERO || (limit == self.price && !may_rest);
        let found = match self.quirks.depth {
            _ if !is_marketable || self.quirks.no_liquidity => Decimal::ZERO,
            Some(depth) if depth < qty.abs() && time_in_force == TimeInForce::FillOrKill => Decimal::ZERO,
            Some(depth) => qty.clamp(-depth, depth),
            None => qty,
        };
        if !found.is_zero() {
            self.orders[index].price = Some(self.price);
            self.fill(index, found);
        }
        if !may_rest {
            self.cancel(index);
        }
    }

    fn accept(&mut self, client_id: &str, qty: Decimal, limit: Option<Decimal>) -> usize {
        let at = self.now();
        self.orders.push(Order {
            client_id: client_id.into(),
            qty,
            filled: Decimal::ZERO,
            limit,
            price: None,
            status: Status::Open,
            cause: Cause::Request,
            placed_at: at,
            at,
        });
        self.orders.len() - 1
    }

    /// With an entry they wait for it. Without one they are live at once.
    pub(crate) fn add_exits(&mut self, client_id: &str, entry: Option<usize>, qty: Decimal, [stop, target]: Levels) {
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
        for exits in sleeping {
            exits.status = Status::Cancelled;
        }
        true
    }

    /// The newest, if the id has been used again.
    pub(crate) fn find(&self, client_id: &str) -> Option<usize> {
        let newest = self.orders.iter().rposition(|order| !client_id.is_empty() && order.client_id == client_id);
        newest.filter(|index| self.remembers(*index))
    }

    pub(crate) fn remembers(&self, index: usize) -> bool {
        self.orders[index].status == Status::Open || self.orders[index].at >= self.history_starts
    }

    /// The indexes of the orders that are still working.
    pub(crate) fn working(&self) -> impl Iterator<Item = usize> {
        (0..self.orders.len()).rev().filter(|index| self.orders[*index].status == Status::Open)
    }

    pub(crate) fn is_on_lot(&self, qty: Decimal) -> bool {
        !qty.is_zero() && (qty % self.lot).is_zero()
    }

    pub(crate) fn are_on_tick(&self, prices: impl IntoIterator<Item = Option<Decimal>>) -> bool {
        prices.into_iter().flatten().all(|price| (price % self.tick).is_zero())
    }

    fn live_exits(&self) -> impl Iterator<Item = &Exits> {
        self.exits.iter().filter(|exits| exits.status == Status::Open)
    }

    pub(crate) fn reduces(&self, qty: Decimal) -> bool {
        qty * self.position < Decimal::ZERO && qty.abs() <= self.position.abs()
    }

    pub(crate) fn accepts_stop(&self, stop: Decimal) -> bool {
        !self.quirks.refuses_stops && (self.price - stop) * self.position > Decimal::ZERO
    }

    /// Whether a live target could be moved to `target`. One that the price has reached would fire at once.
    pub(crate) fn accepts_moved_target(&self, target: Decimal) -> bool {
        let is_moved = self.live_targets().iter().any(|(present, _)| *present != target);
        !is_moved || (target - self.price) * self.position > Decimal::ZERO
    }

    fn cancel_exits(&mut self, which: impl Fn(&Exits) -> bool) {
        let live = self.exits.iter_mut().filter(|exits| exits.status == Status::Open && which(exits));
        for exits in live {
            exits.status = Status::Cancelled;
        }
    }

    fn wake_exits_of(&mut self, entry: usize) {
        for exits in self.exits.iter_mut().filter(|exits| exits.entry == Some(entry) && exits.status == Status::Held) {
            exits.status = if self.quirks.loses_attached_stop { Status::Cancelled } else { Status::Open };
            exits.qty = -self.orders[entry].filled;
        }
    }

    /// No two events share a millisecond.
    fn next_moment(&mut self) -> Timestamp {
        self.clock_offset += SignedDuration::from_millis(1);
        self.now()
    }
}
