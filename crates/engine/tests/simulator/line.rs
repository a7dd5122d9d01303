//! The network between the processes and the venues. Requests and replies cross it one at a time, in an order that the
//! seed chooses, and take no time unless a fault delays them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lastword_fakes::{Reply, Request};
use lastword_gate::names::Venue;
use serde_json::json;
use tokio::sync::oneshot;

use crate::{
    checks::Sighting,
    process::Sent,
    requests::{Purpose, purpose_of},
    weather::Fault,
    world::World,
};

/// For this long, a venue may not show a new order, or may repeat what it last said of one.
const LAG: SignedDuration = SignedDuration::from_secs(30);
/// Far more than every worker's pass together.
const MOST_CROSSINGS_AT_ONE_TIME: usize = 5_000;

#[derive(Default)]
pub struct Line {
    in_transit: Vec<Transit>,
    /// Counts departures and arrivals, to order those that happen at one time.
    moment: u64,
    /// By client id: when the order reached its venue.
    placed_at: BTreeMap<String, Timestamp>,
    /// By look-up: when it was last answered, and how.
    last_reports: BTreeMap<(String, String), (Timestamp, Reply)>,
}

/// One request, from its departure to its reply.
pub struct Call {
    pub node: u64,
    pub venue: Venue,
    /// `None` for public data.
    pub account: Option<usize>,
    pub market: Option<usize>,
    pub purpose: Purpose,
    pub request: Request,
    pub left_at_moment: u64,
    /// Whether it was sent on reading a position, and so goes on to read that position's stop.
    pub follows_position: bool,
    /// What its reply shows of a stop.
    pub sighting: Option<Sighting>,
}

struct Transit {
    call: Call,
    due: Timestamp,
    stage: Stage,
    reply_to: Option<oneshot::Sender<Result<Reply, &'static str>>>,
}

enum Stage {
    Leaving,
    /// It was held up, and nothing else will go wrong with it.
    Late,
    Returning(Result<Reply, &'static str>),
}

const RESET: &str = "connection reset";

impl Line {
    pub fn next_due(&self) -> Option<Timestamp> {
        self.in_transit.iter().map(|transit| transit.due).min()
    }

    pub fn next_moment(&mut self) -> u64 {
        self.moment += 1;
        self.moment
    }
}

impl World<'_> {
    /// Puts on the line what a node has sent. `cause` is the call whose reply it has just read.
    pub fn collect_requests(&mut self, node: u64, cause: Option<&Call>) {
        let Some(sender) = self.nodes.get(node) else { return };
        for Sent { base, request, reply_to } in sender.process.take_sent() {
            let venue = self.venues.at_url(&base);
            let is_named = |coin| request.query.contains(coin) || request.body.contains(coin);
            let account = self.venues.accounts.iter().position(|customer| customer.id.as_str() == request.key());
            let position_read = cause.filter(|cause| cause.purpose == Purpose::Position && cause.account == account);
            let purpose = purpose_of(venue, &request);
            let call = Call {
                node,
                venue,
                account,
                market: self.venues.markets.iter().position(|market| is_named(market.coin)),
                left_at_moment: self.line.next_moment(),
                follows_position: position_read.is_some(),
                sighting: position_read.filter(|_| purpose == Purpose::RestOfPosition).and_then(|read| read.sighting),
                purpose,
                request,
            };
            self.check_departure(&call);
            self.line.in_transit.push(Transit {
                call,
                due: self.now(),
                stage: Stage::Leaving,
                reply_to: Some(reply_to),
            });
        }
    }

    /// Carries everything that is due, and everything that follows from it. Other things can happen in between.
    pub fn drain_line(&mut self) {
        for _ in 0..MOST_CROSSINGS_AT_ONE_TIME {
            let now = self.now();
            let in_transit = &mut self.line.in_transit;
            let due = (0..in_transit.len()).filter(|index| in_transit[*index].due <= now);
            let Some(index) = self.dice.any(due) else { return };
            let transit = in_transit.remove(index);
            let is_write = transit.call.request.is_write();
            match transit.stage {
                Stage::Leaving => self.cross(transit),
                Stage::Late => self.arrive(transit),
                Stage::Returning(_) => self.deliver(transit),
            }
            self.interrupt(is_write);
        }
        panic!("a process sends requests without end");
    }

    fn cross(&mut self, mut transit: Transit) {
        let call = &transit.call;
        let has = |fault| self.weather.is_on_line(fault, call.venue, call.account, self.now());
        let is_unlucky =
            |percent| has(Fault::Flaky) && self.dice.chance(if call.request.is_write() { percent } else { 3 });
        let gateway = |status, headers: &[(&str, &str)]| {
            let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
            Ok(Reply { status, headers, body: "<html>".into() })
        };
        let (fault, reply) = if has(Fault::Hang) {
            return self.tell_of(call, "hung request");
        } else if has(Fault::Forbidden) {
            ("HTTP 403", gateway(403, &[]))
        } else if has(Fault::TooManyRequests) {
            ("HTTP 429", gateway(429, &[("retry-after", self.dice.pick(&["1", "4", "30"]))]))
        } else if has(Fault::BadGateway) {
            ("HTTP 502", gateway(502, &[]))
        } else if is_unlucky(15) {
            ("lost request", Err(RESET))
        } else if is_unlucky(20) {
            self.tell_of(call, "late request");
            // Its sender either hears at once that it failed, or goes on waiting.
            if let Some(reply_to) = transit.reply_to.take_if(|_| self.dice.chance(60)) {
                drop(reply_to.send(Err(RESET)));
                self.run_node(transit.call.node, None);
            }
            let due = self.now() + SignedDuration::from_millis(self.dice.roll(1..15_000));
            return self.line.in_transit.push(Transit { due, stage: Stage::Late, ..transit });
        } else {
            return self.arrive(transit);
        };
        self.tell_of(call, fault);
        transit.call.sighting = None;
        self.deliver(Transit { stage: Stage::Returning(reply), ..transit });
    }

    fn arrive(&mut self, mut transit: Transit) {
        let now = self.now();
        let call = &mut transit.call;
        let is_flaky = self.weather.is_on_line(Fault::Flaky, call.venue, call.account, now);
        let lagging = (is_flaky && self.dice.chance(25)).then(|| self.lagging_reply(call)).flatten();
        let mut reply = match lagging {
            Some(reply) => {
                self.tell_of(call, "lagging report");
                Ok(reply)
            }
            None => Ok(self.answer(call)),
        };
        let is_unlucky = |percent| is_flaky && self.dice.chance(if call.request.is_write() { percent } else { 4 });
        let mut due = now;
        if is_unlucky(25) {
            self.tell_of(call, "lost reply");
            reply = Err(RESET);
            call.sighting = None;
        } else if is_unlucky(20) {
            self.tell_of(call, "late reply");
            due += SignedDuration::from_millis(self.dice.roll(1..10_000));
        }
        self.line.in_transit.push(Transit { due, stage: Stage::Returning(reply), ..transit });
    }

    fn answer(&mut self, call: &mut Call) -> Reply {
        if call.purpose == Purpose::Cancel && self.is_stormy && self.dice.chance(50) {
            self.race_cancel(call);
        }
        let before = self.before_arrival(call);
        let fake = self.venues.fake(call.venue);
        let reply = fake.answer(&call.request).unwrap();
        fake.take_requests();
        let Request { method, path, query, body, .. } = &call.request;
        let said = &reply.body[..reply.body.len().min(if call.request.is_write() { 120 } else { 0 })];
        self.story.note(format_args!("n{} {} {method} {path} {query}{body} {said}", call.node, call.request.key()));
        let now = self.now();
        match &call.purpose {
            Purpose::Entry(id) | Purpose::Close(id) => drop(self.line.placed_at.insert(id.to_string(), now)),
            Purpose::CondorTicket(id) => drop(self.line.placed_at.insert(id.clone(), now)),
            Purpose::LookUp(id) => {
                drop(self.line.last_reports.insert((path.clone(), id.clone()), (now, reply.clone())))
            }
            _ => {}
        }
        self.check_arrival(call, &before, &reply);
        reply
    }

    /// What a venue may say while its reports run behind its books.
    fn lagging_reply(&self, call: &Call) -> Option<Reply> {
        let is_recent = |at: &Timestamp| self.now().duration_since(*at) < LAG;
        let (status, nothing) = match call.venue {
            Venue::Bybit => (200, json!({"retCode": 0, "result": {"list": [], "nextPageCursor": ""}})),
            Venue::Okx => (200, json!({"code": "0", "data": []})),
            _ => (404, json!({"code": 40_410_000, "message": "order not found"})),
        };
        let nothing = Reply { status, headers: BTreeMap::new(), body: nothing.to_string() };
        match &call.purpose {
            Purpose::Fills => Some(nothing),
            Purpose::LookUp(id) if self.dice.chance(50) => {
                self.line.placed_at.get(id).is_some_and(is_recent).then_some(nothing)
            }
            Purpose::LookUp(id) => {
                let (at, report) = self.line.last_reports.get(&(call.request.path.clone(), id.clone()))?;
                is_recent(at).then(|| report.clone())
            }
            _ => None,
        }
    }

    fn deliver(&mut self, transit: Transit) {
        let Transit { call, stage: Stage::Returning(reply), reply_to: Some(reply_to), .. } = transit else { return };
        let answered = reply.as_ref().ok().filter(|reply| reply.headers.is_empty() && reply.body != "<html>").cloned();
        // Its sender may have crashed, or given up.
        if reply_to.send(reply).is_ok() {
            if let Some(reply) = answered {
                self.note_delivery(&call, &reply);
            }
            self.run_node(call.node, Some(&call));
        }
    }

    fn tell_of(&self, call: &Call, fault: &str) {
        let Request { method, path, .. } = &call.request;
        self.story.tell(fault, format_args!("n{} {} {method} {path}", call.node, call.request.key()));
    }
}
