//! What we say: whatever `status` calls confirmed, closed or healthy was so at our last read.
//!
//! What was read is judged from the replies that really reached a process, and never from our own records.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    health::Condition,
    service::{Service, Status},
};
use lastword_fakes::Reply;
use lastword_gate::names::Venue;
use lastword_perps::{LiveOrder, position::Life};
use rust_decimal::Decimal;

use super::orders::is_clock_refusal;
use crate::{line::Call, requests::Purpose, world::World};

/// A confirmed stop is shown for 90 seconds, by a clock that can be a little off.
const A_READ_LASTS: SignedDuration = SignedDuration::from_secs(100);
/// After the database has refused one write, a pass stores nothing more until it ends.
const LONGEST_PASS: SignedDuration = SignedDuration::from_secs(60);
const LEASE: SignedDuration = SignedDuration::from_secs(15);
/// Two renewals: one to use up the writes that were still allowed, and one to fail.
const TO_NOTICE_THE_DATABASE: SignedDuration = SignedDuration::from_secs(9);
/// The wait for the next survey, then a call that runs out of time, and then a pass and a report.
const TO_NOTICE_A_VENUE: SignedDuration = SignedDuration::from_secs(75);

/// An account and a market.
type BookId = (usize, usize);

/// A position as one reply showed it.
#[derive(Debug, Clone, Copy)]
pub struct Sighting {
    moment: u64,
    at: Timestamp,
    is_held: bool,
    stop: Option<Decimal>,
}

#[derive(Default)]
pub struct Reads {
    books: BTreeMap<BookId, Known>,
    /// By account: when its venue last answered.
    answered_at: BTreeMap<usize, Timestamp>,
}

#[derive(Default)]
struct Known {
    /// The latest sighting of each stop.
    stops: BTreeMap<Decimal, Sighting>,
    /// What was seen before this moment no longer counts: a read has shown otherwise, or a write of ours changed it.
    void_before: u64,
    last_seen_bare: Option<Sighting>,
}

impl World<'_> {
    /// Call as the venue answers a read.
    pub(super) fn note_what_it_shows(&mut self, call: &mut Call) {
        let book = call.account.zip(call.market).and_then(|(of, market)| self.venues.accounts[of].books.get(market));
        if let Some(book) = book.filter(|_| matches!(call.purpose, Purpose::Position | Purpose::Stops)) {
            let moment = self.line.next_moment();
            call.sighting =
                Some(Sighting { moment, at: self.now(), is_held: !book.held().is_zero(), stop: book.stop() });
        }
    }

    /// Call as a process is given a reply that is the venue's own.
    pub fn note_delivery(&mut self, call: &Call, reply: &Reply) {
        if is_clock_refusal(reply) {
            return self.checks.orders.allow_again(&call.purpose);
        }
        let Some(account) = call.account else { return };
        self.checks.reads.answered_at.insert(account, self.now());
        let (Some(market), Some(sighting)) = (call.market, call.sighting) else { return };
        let shows_stops = call.venue == Venue::Bybit || call.purpose == Purpose::Stops;
        let known = self.checks.reads.books.entry((account, market)).or_default();
        if let Some(stop) = sighting.stop.filter(|_| shows_stops) {
            let latest = known.stops.entry(stop).or_insert(sighting);
            if sighting.moment > latest.moment {
                *latest = sighting;
            }
            known.last_seen_bare.take_if(|bare| bare.moment < sighting.moment);
            self.checks.orders.note_stop_shown(call, self.line.next_moment(), stop);
        }
        // An adapter also lists the stops on its way to other things, and the engine hears nothing of that.
        let is_bad_news = match call.purpose {
            Purpose::RestOfPosition | Purpose::Stops => call.follows_position && sighting.stop.is_none(),
            _ => call.venue == Venue::Okx && !sighting.is_held,
        };
        let is_read_now = self.nodes.get(call.node).is_some_and(|node| node.paused_until.is_none());
        if is_bad_news && is_read_now && self.can_store_news() {
            self.void_reads((account, market), sighting.moment);
            let known = self.checks.reads.books.entry((account, market)).or_default();
            let is_latest = known.stops.values().all(|stop| stop.moment < sighting.moment);
            known.last_seen_bare = Some(sighting).filter(|_| sighting.is_held && is_latest);
        }
    }

    pub(super) fn void_reads(&mut self, book: BookId, moment: u64) {
        if self.can_store_news() {
            let known = self.checks.reads.books.entry(book).or_default();
            known.void_before = known.void_before.max(moment);
        }
    }

    /// `status` reads the database, so it cannot show what the database would not take. It says that instead.
    fn can_store_news(&self) -> bool {
        self.database.refusal.is_none() && self.now().duration_since(self.database.last_refused_at) > LONGEST_PASS
    }

    pub fn check_claims(&mut self) {
        let status = self.status();
        self.check_health(&status);
        let attention = status.attention();
        for (account, market, book) in self.venues.books() {
            let id = &self.venues.accounts[account].id;
            let symbol = &self.venues.markets[market].id.symbol;
            let live =
                status.accounts[account].orders.iter().map(|order| &order.live).find(|it| it.order.symbol == *symbol);
            match live {
                Some(live) => self.check_protection((account, market), live, &attention),
                None if book.held().is_zero() && book.working_entry().is_none() => {}
                None => {
                    // An entry that no look-up could find can still arrive. Taking it back is a duty.
                    let ended = self.database.ask(async |store| store.latest_orders(id, 10).await);
                    let life = &ended.iter().find(|live| live.order.symbol == *symbol).unwrap().state.life;
                    assert_eq!(*life, Life::Rejected, "{id}: {symbol} is shown as over, and is open at the venue");
                }
            }
        }
        for (account, brokerage) in self.venues.brokerages() {
            let shown = &status.accounts[account];
            // A clock that jumps ahead can make a ticket that is only late look lost.
            if shown.condors.is_empty() && shown.condor_orders.is_empty() && !self.nodes.has_stepped_a_clock {
                assert!(brokerage.held().is_empty(), "{}: a condor is shown as closed, and is held", shown.account.id);
            }
        }
        self.shown = status.accounts;
    }

    fn check_protection(&self, book: BookId, live: &LiveOrder, attention: &[String]) {
        let unread = Known::default();
        let known = self.checks.reads.books.get(&book).unwrap_or(&unread);
        let account = &live.order.account;
        if let Some(stop) = live.protection().and_then(|protection| protection.confirmed_stop()) {
            self.story.count("shown confirmed");
            let seen = known.stops.get(&stop.get()).unwrap_or_else(|| panic!("{account}: no reply has shown `{live}`"));
            assert!(seen.moment > known.void_before, "{account}: `{live}` is not what was last read");
            assert!(self.now().duration_since(seen.at) <= A_READ_LASTS, "{account}: `{live}` is from an old read");
        }
        if known.last_seen_bare.is_some() && live.is_open() {
            self.story.count("shown bare");
            let names_it = |note: &String| note.contains(account.as_str()) && note.contains(&live.to_string());
            assert!(attention.iter().any(names_it), "{account}: `{live}` was last seen bare, and needs no attention");
        }
    }

    fn check_health(&self, status: &Status) {
        let now = self.now();
        let health = &status.health;
        let crashed = health.workers.iter().find(|worker| worker.restarts > 0);
        assert_eq!(crashed, None, "a worker has panicked or hung");
        let serves = self.nodes.alive.iter().filter(|node| node.is_serve()).map(|node| node.process.ran_at);
        let ran_lately = serves.chain(self.nodes.crashes.iter().copied()).filter(|at| now.duration_since(*at) <= LEASE);
        // While the database takes no renewals, nobody can tell a dead node from a live one.
        let can_tell = self.database.refusal.is_none() && now.duration_since(self.database.last_refused_at) > LEASE;
        assert!(!can_tell || health.nodes() <= ran_lately.count(), "a dead node is counted as running");
        if health.condition() != Condition::Ok {
            return;
        }
        self.story.count("shown healthy");
        if let Some(refusal) = self.database.refusal {
            let refused_for = now.duration_since(refusal.since.max(self.nodes.changed_at));
            assert!(refused_for <= TO_NOTICE_THE_DATABASE, "it is shown healthy while the database takes no writes");
        }
        for (account, customer) in self.venues.accounts.iter().enumerate().filter(|(_, it)| it.venue != Venue::Paper) {
            let answered_at = self.checks.reads.answered_at.get(&account).copied().unwrap_or_default();
            let unheard_for = now.duration_since(answered_at.max(self.nodes.changed_at));
            assert!(unheard_for <= TO_NOTICE_A_VENUE, "it is shown healthy while {}'s venue is silent", customer.id);
        }
    }

    /// From a node's dashboard, or from a command.
    fn status(&self) -> Status {
        let read = async |service: &Service| service.status(service.accounts().await?).await;
        // A node that has just resumed cannot tell when the others renewed their leases.
        let is_settled =
            self.now().duration_since(self.nodes.changed_at) > LEASE || self.nodes.troubled_until.is_none();
        let node = self.dice.any(self.nodes.serving()).filter(|_| is_settled && self.dice.chance(80));
        if let Some(node) = node.and_then(|number| self.nodes.get(number)) {
            return node.process.at_once(read(&node.service)).unwrap().unwrap();
        }
        let onlooker = &self.database.onlooker;
        let command = self.service_in(onlooker, "status".into());
        onlooker.however_long(read(&command)).unwrap()
    }
}
