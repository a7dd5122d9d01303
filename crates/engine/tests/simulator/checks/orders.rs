//! The venue's side: what may be sent, and what a request of ours may do there.
//!
//! A second send counts even where the venue would refuse it, so only the engine can pass.

use std::collections::{BTreeMap, BTreeSet};

use lastword_fakes::Reply;
use lastword_gate::{
    ids::OrderId,
    names::Venue,
    options::{Right, TicketTerms},
    units::Price,
};
use rust_decimal::Decimal;

use crate::{line::Call, requests::Purpose, world::World};

/// Bybit's and OKX's codes for a signature's time. The refusal is certain, so the request is signed and sent again.
const CLOCK_REFUSALS: [&str; 3] = ["\"retCode\":10002", "\"code\":\"50102\"", "\"code\":\"50036\""];

#[derive(Default)]
pub struct Orders {
    /// The client ids of entries and of condors' tickets.
    sent: BTreeSet<String>,
    /// By the sender's own id, which it gives to only one signal.
    signals_entered: BTreeMap<String, OrderId>,
    /// By process, account and market: each stop that a reply has shown it, and at which moment it came.
    stops_shown: BTreeMap<(u64, usize, usize), Vec<(u64, Decimal)>>,
}

/// One of an account's books, just before a write arrives.
pub struct Before {
    net: Decimal,
    stop: Option<Decimal>,
}

pub fn is_clock_refusal(reply: &Reply) -> bool {
    CLOCK_REFUSALS.iter().any(|code| reply.body[..reply.body.len().min(40)].contains(code))
}

impl Orders {
    pub fn note_stop_shown(&mut self, call: &Call, moment: u64, stop: Decimal) {
        let key = (call.node, call.account.unwrap(), call.market.unwrap());
        self.stops_shown.entry(key).or_default().push((moment, stop));
    }

    pub fn allow_again(&mut self, purpose: &Purpose) {
        match purpose {
            Purpose::Entry(id) => self.sent.remove(id.as_str()),
            Purpose::CondorTicket(id) => self.sent.remove(id),
            _ => false,
        };
    }
}

impl World<'_> {
    pub fn check_departure(&mut self, call: &Call) {
        match &call.purpose {
            Purpose::Entry(id) => self.check_entry(call, id),
            Purpose::Close(id) => self.check_close(call, id),
            Purpose::CondorTicket(id) => self.check_ticket(call, id),
            _ => {}
        }
    }

    fn check_entry(&mut self, call: &Call, id: &OrderId) {
        self.story.count("entry sent");
        assert!(self.checks.orders.sent.insert(id.to_string()), "an entry was sent twice");
        self.read_log();
        let stored = self.database.ask(async |store| store.order(id).await);
        let order = stored.unwrap_or_else(|| panic!("an entry was not stored first")).order;
        assert_eq!(*id, OrderId::of_entry(&order.evaluation, &order.account), "an entry was doubled");
        if order.entry_kind.is_market() {
            self.story.count("market entry sent");
            let body = &call.request.body;
            assert!(body.contains(&format!("\"{}\"", order.bracket.entry)), "a market entry has no limit");
            let may_rest = !body.contains("\"IOC\"") && !body.contains("\"fok\"");
            assert_eq!(may_rest, call.venue == Venue::Alpaca, "a market entry may rest");
        }
        if let Some(signal_id) = self.checks.log.plans[&order.evaluation].signal_id.clone() {
            self.story.count("signal entered");
            let first = self.checks.orders.signals_entered.entry(signal_id).or_insert_with(|| id.clone());
            assert_eq!(first, id, "a signal was entered twice");
        }
        // What was seen of an earlier position's stop says nothing of this one's.
        self.checks
            .orders
            .stops_shown
            .retain(|(_, account, market), _| (Some(*account), Some(*market)) != (call.account, call.market));
        for level in [order.bracket.stop_loss, order.bracket.take_profit] {
            assert!(call.request.body.contains(&format!("\"{level}\"")), "an entry was not sent as it was stored");
            let real_levels = &self.checks.log.plans[&order.evaluation].real_levels;
            let tick = self.weather.coarsest_tick(call.venue);
            let is_rounded = |real: &Price| (level.get() % tick).is_zero() && (level.get() - real.get()).abs() < tick;
            assert!(real_levels.iter().any(|real| *real == level || is_rounded(real)), "a level was invented");
        }
    }

    fn check_close(&self, call: &Call, id: &OrderId) {
        self.story.count("close sent");
        let account = &self.venues.accounts[call.account.unwrap()].id;
        let number = u16::from_str_radix(id.as_str().rsplit('x').next().unwrap(), 16).unwrap();
        let orders = self.database.ask(async |store| store.latest_orders(account, 10).await);
        let closed = orders.iter().find(|live| OrderId::of_close(&live.order.id, number) == *id).unwrap();
        // While it queued, another process may have seen it through.
        let is_stored = closed.state.life.position().is_none_or(|position| {
            let closes = &position.closes;
            closes.number > number || (closes.number == number && closes.sent.is_some())
        });
        assert!(is_stored, "a close was not stored first");
    }

    fn check_ticket(&mut self, call: &Call, id: &str) {
        self.story.count("condor ticket sent");
        assert!(self.checks.orders.sent.insert(id.into()), "a condor's ticket was sent twice");
        let account = &self.venues.accounts[call.account.unwrap()].id;
        let (order, attempt) = TicketTerms::origin_of(id).unwrap();
        let stored = self.database.ask(async |store| store.begin().await?.spread_order(account, &order).await);
        assert!(stored.is_some_and(|order| order.attempts.len() >= attempt), "a condor's ticket was not stored first");
    }

    pub fn before_arrival(&self, call: &Call) -> Vec<Before> {
        let books =
            call.account.filter(|_| call.request.is_write()).map(|account| &self.venues.accounts[account].books);
        books.into_iter().flatten().map(|book| Before { net: book.net(), stop: book.stop() }).collect()
    }

    pub fn check_arrival(&mut self, call: &mut Call, before: &[Before], reply: &Reply) {
        let Some(account) = call.account.filter(|_| !is_clock_refusal(reply)) else { return };
        if !call.request.is_write() {
            return self.note_what_it_shows(call);
        }
        for (market, before) in before.iter().enumerate() {
            let book = self.venues.accounts[account].books[market].clone();
            assert!(book.net() >= before.net.min(Decimal::ZERO), "a close has opened a position");
            let closes = book.exchange().orders.clone();
            let filled = closes.iter().filter(|order| !order.client_id.is_empty() && !order.filled.is_zero());
            let ids = Vec::from_iter(filled.map(|order| &order.client_id));
            assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len(), "a close was doubled");
            if let Some(stop) = book.stop().filter(|stop| Some(*stop) != before.stop) {
                let shown = self.checks.orders.stops_shown.get(&(call.node, account, market)).into_iter().flatten();
                let mut known = shown.filter(|(moment, _)| *moment < call.left_at_moment);
                assert!(!known.any(|(_, known)| book.is_looser(stop, *known)), "a stop was loosened to {stop}");
            }
            if book.stop() != before.stop || book.net() != before.net {
                self.void_reads((account, market), call.left_at_moment);
            }
        }
        if let Purpose::CondorTicket(id) = &call.purpose {
            self.check_tickets_at_stake(account, id);
        }
        self.check_cover(account);
    }

    /// Over all its prices, an order never has more filled and working than was approved.
    fn check_tickets_at_stake(&self, account: usize, ticket: &str) {
        let customer = &self.venues.accounts[account];
        let (id, _) = TicketTerms::origin_of(ticket).unwrap();
        let order =
            self.database.ask(async |store| store.begin().await?.spread_order(&customer.id, &id).await).unwrap();
        let exchange = customer.brokerage.as_ref().unwrap().exchange();
        let resting = exchange.options.resting();
        let mut at_stake = 0;
        for (index, ticket) in exchange.options.orders.iter().enumerate() {
            if ticket["client_order_id"].as_str().unwrap().starts_with(id.as_str()) {
                let field = if resting.contains(&index) { "qty" } else { "filled_qty" };
                at_stake += ticket[field].as_str().unwrap().parse::<u32>().unwrap();
            }
        }
        assert!(at_stake <= order.qty, "a condor's order was doubled");
    }

    /// Call after anything that can fill an option.
    pub fn check_cover(&self, account: usize) {
        let Some(brokerage) = &self.venues.accounts[account].brokerage else { return };
        brokerage.watch_loss();
        for right in Right::BOTH {
            assert!(brokerage.spare_wings(right) >= 0, "a short {right} or assigned shares have lost their wing");
        }
    }
}
