//! A model of a venue that holds one long order, with faults that last and overlap.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_gate::{
    account::Instrument,
    fills::{FillHistory, FillOrigin, VenueFill},
    ids::OrderId,
    names::Side,
    order::{EntryOrder, ExitReason, Fill},
    units::{Money, Price, Qty},
    venue::{Exits, Guarded, Holding, OrderReport, VenueError},
};
use lastword_perps::position::{Observation, Step};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rust_decimal::Decimal;

pub fn price(number: i64) -> Price {
    Price::clamped(number.into())
}

pub fn qty(number: i64) -> Qty {
    Qty::clamped(number.into())
}

fn whole(number: Decimal) -> i64 {
    number.try_into().unwrap()
}

/// How the venue is built. It does not change during a life.
#[derive(Debug, Clone, Copy)]
pub struct Habits {
    /// As at Alpaca, where the stop holds the shares.
    pub cancels_stop_to_close: bool,
    /// As at OKX, where a stop is for one quantity, appears only after a complete fill, and outlives its position.
    pub has_sized_stops: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Faults {
    pub refuses_stops: bool,
    pub refuses_closes: bool,
    pub refuses_cancels: bool,
    pub has_no_liquidity: bool,
    pub hides_exits: bool,
    pub hides_history: bool,
    pub hides_orders: bool,
    /// Of every request, how often it or its reply is lost.
    pub loss_percent: u32,
}

#[derive(Debug)]
pub struct Venue {
    pub habits: Habits,
    pub faults: Faults,
    pub order: EntryOrder,
    pub now: Timestamp,
    pub entry_is_working: bool,
    pub filled: i64,
    pub held: i64,
    /// Its price, and the quantity that it is for.
    pub stop: Option<(i64, i64)>,
    pub target: Option<i64>,
    pub tick: i64,
    pub lot: i64,
    pub largest_order: i64,
    /// How much our closes have taken in all.
    pub closed_by_us: i64,
    closes: BTreeMap<OrderId, i64>,
    fills: Vec<VenueFill>,
}

type Reply<T> = Result<T, VenueError>;

fn refused<T>(why: &str) -> Reply<T> {
    Err(VenueError::Refused(why.into()))
}

fn lost<T>() -> Reply<T> {
    Err(VenueError::Unknown("lost".into()))
}

impl Venue {
    pub fn new(order: EntryOrder, habits: Habits, now: Timestamp) -> Venue {
        Venue {
            habits,
            faults: Faults::default(),
            order,
            now,
            entry_is_working: true,
            filled: 0,
            held: 0,
            stop: None,
            target: None,
            tick: 1,
            lot: 1,
            largest_order: 1_000,
            closed_by_us: 0,
            closes: BTreeMap::new(),
            fills: Vec::new(),
        }
    }

    /// The stop, if it covers what is held.
    pub fn covering_stop(&self) -> Option<i64> {
        let covers = |size: i64| self.held > 0 && (!self.habits.has_sized_stops || size == self.held);
        self.stop.filter(|(_, size)| covers(*size)).map(|(stop, _)| stop)
    }

    pub fn fill_entry(&mut self, most: i64) {
        let size = whole(self.order.qty.get());
        let filling = most.min(size - self.filled);
        if !self.entry_is_working || filling == 0 {
            return;
        }
        self.filled += filling;
        self.held += filling;
        self.entry_is_working = self.filled < size;
        self.record(filling, Side::Long, FillOrigin::Entry);
        if self.stop.is_none() && !(self.habits.has_sized_stops && self.entry_is_working) {
            self.stop = Some((whole(self.order.bracket.stop_loss.get()), self.held));
            self.target = Some(whole(self.order.bracket.take_profit.get()));
        }
    }

    pub fn sell(&mut self, most: i64, reason: ExitReason) {
        let selling = most.min(self.held);
        if selling > 0 {
            self.held -= selling;
            self.record(selling, Side::Short, FillOrigin::Other(reason));
        }
        if self.held == 0 && !self.habits.has_sized_stops {
            self.cancel_exits();
        }
    }

    pub fn cancel_exits(&mut self) {
        self.stop = None;
        self.target = None;
    }

    fn record(&mut self, size: i64, side: Side, origin: FillOrigin) {
        self.now += jiff::SignedDuration::from_millis(1);
        self.fills.push(VenueFill { fill: self.fill_of(size), side, origin });
    }

    fn fill_of(&self, size: i64) -> Fill {
        Fill { at: self.now, price: self.order.bracket.entry, qty: qty(size), fee: Money::ZERO }
    }

    pub fn perform(&mut self, step: &Step, dice: &mut ChaCha8Rng) -> Observation {
        let percent = self.faults.loss_percent;
        let arrives = dice.random_range(0..100) >= percent;
        let returns = arrives && dice.random_range(0..100) >= percent;
        let mut write = |act: &dyn Fn(&mut Venue) -> Reply<()>| {
            let reply = if arrives { act(self) } else { lost() };
            if returns { reply } else { lost() }
        };
        match step {
            Step::CancelEntry => Observation::CancelSent(write(&Venue::cancel_entry)),
            Step::Protect(order) => Observation::ProtectSent(write(&|venue| venue.protect(order))),
            Step::Close { qty, id, .. } => Observation::CloseSent(write(&|venue| venue.close(whole(qty.get()), id))),
            Step::ClearExits(_) => Observation::ExitsCleared(write(&|venue| {
                venue.cancel_exits();
                Ok(())
            })),
            read => self.read(read, returns),
        }
    }

    fn read(&self, step: &Step, returns: bool) -> Observation {
        fn unless<T>(is_lost: bool, value: T) -> Reply<T> {
            if is_lost { lost() } else { Ok(value) }
        }
        let report = |is_working, filled| OrderReport { is_working, fill: (filled > 0).then(|| self.fill_of(filled)) };
        let hides_orders = !returns || self.faults.hides_orders;
        match step {
            Step::LookUpEntry => {
                Observation::Entry(unless(hides_orders, Some(report(self.entry_is_working, self.filled))))
            }
            Step::LookUpClose(id) => {
                Observation::Close(unless(hides_orders, self.closes.get(id).map(|filled| report(false, *filled))))
            }
            Step::ReadPosition(order) => Observation::Position(unless(!returns, self.position(order))),
            Step::ReadHistory(_) => {
                let history = FillHistory { fills: self.fills.clone(), funding: Vec::new() };
                Observation::History(unless(!returns || self.faults.hides_history, history))
            }
            Step::ReadInstrument => Observation::Instrument(unless(!returns, Some(self.instrument()))),
            _ => Observation::Nothing,
        }
    }

    fn position(&self, asked: &EntryOrder) -> Option<Guarded> {
        let ours = whole(asked.qty.get()).min(self.held);
        let stop = self.stop.filter(|(_, size)| !self.habits.has_sized_stops || *size == ours);
        let exits = Exits { stop: stop.map(|(stop, _)| price(stop)), target: stop.and(self.target).map(price) };
        let holding = Holding {
            symbol: self.order.symbol.clone(),
            side: Side::Long,
            qty: qty(self.held),
            entry: self.order.bracket.entry,
        };
        (self.held > 0).then(|| Guarded { holding, exits: if self.faults.hides_exits { lost() } else { Ok(exits) } })
    }

    fn instrument(&self) -> Instrument {
        Instrument {
            tick: self.tick.to_string().parse().unwrap(),
            lot: qty(self.lot),
            min_qty: qty(self.lot),
            max_qty: Some(qty(self.largest_order)),
            min_notional: Money::ZERO,
            max_leverage: 10,
            maintenance_margin: "1".parse().unwrap(),
        }
    }

    fn cancel_entry(&mut self) -> Reply<()> {
        if self.faults.refuses_cancels || !self.entry_is_working {
            return refused("cannot cancel");
        }
        self.entry_is_working = false;
        Ok(())
    }

    fn protect(&mut self, order: &EntryOrder) -> Reply<()> {
        let stop = whole(order.bracket.stop_loss.get());
        let target = whole(order.bracket.take_profit.get());
        if self.faults.refuses_stops || self.held == 0 || stop % self.tick != 0 || target % self.tick != 0 {
            return refused("invalid stop");
        }
        self.stop = Some((stop, whole(order.qty.get())));
        self.target = Some(target);
        Ok(())
    }

    /// It takes the same id twice, so only the state machine can prevent a double.
    fn close(&mut self, size: i64, id: &OrderId) -> Reply<()> {
        if self.habits.cancels_stop_to_close {
            self.cancel_exits();
        }
        if self.faults.refuses_closes || size > self.held || size > self.largest_order || size % self.lot != 0 {
            return refused("invalid close");
        }
        let filled = if self.faults.has_no_liquidity { 0 } else { size };
        self.closes.insert(id.clone(), filled);
        self.closed_by_us += filled;
        self.sell(filled, ExitReason::Requested);
        Ok(())
    }
}
