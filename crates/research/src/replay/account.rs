//! One account of a replay: the core's state, and a paper venue to carry out what it decides.

use jiff::{SignedDuration, Timestamp};
use lastword_engine::settings::PaperAccount;
use lastword_gate::{
    ids::EvaluationId,
    proposal::{Autonomy, Refusal},
    risk::ApprovedOrder,
};
use lastword_market::{Candle, Market, outside::SignalRequest};
use lastword_perps::{
    Event, LiveOrder, MarketUpdate,
    account::{AccountState, Decision, Input, Offer, VenueFacts},
    paper::Ledger,
    position::{Authority, Change, Observation, OrderState, Pass, PendingAdvice, Step},
};

use super::journal::{Entry, Journal};

const DAY: SignedDuration = SignedDuration::from_hours(24);

pub(crate) struct ReplayAccount {
    pub state: AccountState,
    pub ledger: Ledger,
}

impl ReplayAccount {
    pub fn new(account: &PaperAccount) -> ReplayAccount {
        let state = AccountState {
            id: account.name.clone(),
            limits: account.limits,
            autonomy: Autonomy::Autonomous,
            halt: None,
            day: None,
            results: Vec::new(),
            losses_counted_from: Timestamp::MIN,
            orders: Vec::new(),
            ended_order: None,
            proposals: Vec::new(),
        };
        ReplayAccount { state, ledger: Ledger::new(account.equity) }
    }

    /// Plays a candle to its venue. The service has to poll for fills, but this venue says when it has one.
    /// True if an order filled or closed.
    pub fn fill_orders(&mut self, market: &Market, candle: &Candle, now: Timestamp, journal: &mut Journal) -> bool {
        let has_traded = self.ledger.show(market, candle, now);
        // A close that a shut market refused is tried again.
        if has_traded || self.state.orders.iter().any(|live| live.wishes.wants_close()) {
            for live in self.state.orders.clone() {
                self.tend(&live, now, journal);
            }
            self.count_losses(now, journal);
        }
        has_traded
    }

    /// Withdraws the entries that the day's losses no longer allow.
    pub fn review_losses(&mut self, now: Timestamp, journal: &mut Journal) {
        if self.state.orders.iter().any(LiveOrder::awaits_fill) {
            self.decide(Input::ReviewLosses, now, journal);
        }
    }

    /// Gives the exit rules that a candle has made due their price.
    pub fn judge_exits(&mut self, now: Timestamp, journal: &mut Journal) {
        let due = self.state.orders.iter().filter(|live| live.due_exits(now).is_some());
        for order in Vec::from_iter(due.map(|live| live.order.clone())) {
            if let Ok(market) = self.ledger.market(&order.symbol) {
                self.decide(Input::Price(&order.id, market), now, journal);
            }
        }
        self.count_losses(now, journal);
    }

    /// Halts the account if a trade has just ended at a limit on its losses.
    fn count_losses(&mut self, now: Timestamp, journal: &mut Journal) {
        let has_just_closed = self.state.results.last().is_some_and(|result| result.closed_at == now);
        if has_just_closed && self.state.limits.counts_losses() {
            self.decide(Input::ReviewLosses, now, journal);
        }
    }

    /// Withdraws what the market has spent, and then what the day's losses no longer allow.
    pub fn review_entries(&mut self, update: MarketUpdate, now: Timestamp, journal: &mut Journal) {
        if !self.state.orders.is_empty() {
            self.decide(Input::Market(update), now, journal);
            self.count_losses(now, journal);
        }
        self.review_losses(now, journal);
        if now >= self.day_ends() {
            self.decide(Input::Equity(self.ledger.balance().equity), now, journal);
        }
    }

    /// True if it takes the signal.
    pub fn offer(&mut self, offer: &Offer, now: Timestamp, journal: &mut Journal) -> bool {
        let (instrument, quote) = match self.ledger.market(offer.plan.symbol()) {
            Ok(market) => market,
            Err(error) => {
                let cause = Refusal::from(error).cause;
                journal.record(Event::account_unavailable(&offer.evaluation, &self.state.id, cause, now));
                return false;
            }
        };
        let venue = VenueFacts { balance: self.ledger.balance(), holdings: Vec::new(), instrument, quote };
        self.decide(Input::Offer(offer, &venue), now, journal)
    }

    /// When it next has to read its equity, for a new day.
    pub fn day_ends(&self) -> Timestamp {
        self.state.day.map_or(Timestamp::MIN, |day| day.midnight + DAY)
    }

    /// Ends whatever the signal's source holds on another side.
    pub fn make_way_for(&mut self, request: &SignalRequest, now: Timestamp, journal: &mut Journal) {
        self.decide(Input::MakeWay(request), now, journal);
        self.decide(Input::ReviewLosses, now, journal);
    }

    /// Takes the Sentinel's advice for its position in a signal, if it has one.
    pub fn take_advice(
        &mut self,
        signal: &EvaluationId,
        advice: &PendingAdvice,
        now: Timestamp,
        journal: &mut Journal,
    ) {
        let Some(live) = self.state.orders.iter().find(|live| live.order.evaluation == *signal) else { return };
        let order = live.order.clone();
        self.decide(Input::Advice(&order.id, advice), now, journal);
        if let Ok(market) = self.ledger.market(&order.symbol) {
            self.decide(Input::Price(&order.id, market), now, journal);
        }
        self.decide(Input::ReviewLosses, now, journal);
    }

    /// Takes an input to the core, and carries out what comes of it. True if that takes a signal.
    fn decide(&mut self, input: Input, now: Timestamp, journal: &mut Journal) -> bool {
        // Only a person's request can be refused, and a replay has no people.
        let Ok(outcome) = self.state.decide(input, now) else { return false };
        if outcome.is_empty() {
            return false;
        }
        let takes_the_signal = outcome.events.iter().any(Event::takes_the_signal);
        let mut sent = Vec::new();
        let mut wished = Vec::new();
        for decision in &outcome.decisions {
            self.state.apply(decision);
            match decision {
                Decision::Enter(approved, live) => sent.push(self.send(approved, live)),
                Decision::Wish(live) => wished.push(LiveOrder::clone(live)),
                _ => {}
            }
        }
        journal.note(Entry::Outcome(self.state.id.clone(), outcome));
        for Sent { before, state, change } in sent {
            self.keep(&before, state, Vec::from_iter(change), now, journal);
        }
        for live in wished {
            self.tend(&live, now, journal);
        }
        takes_the_signal
    }

    fn send(&mut self, approved: &ApprovedOrder, live: &LiveOrder) -> Sent {
        let mut state = live.state.clone();
        let change = state.life.after_send(&self.ledger.place(approved));
        Sent { before: live.clone(), state, change }
    }

    /// One pass over an order.
    fn tend(&mut self, live: &LiveOrder, now: Timestamp, journal: &mut Journal) {
        let mut pass = Pass::new(&live.order, live.state.clone(), &live.wishes, Authority::Holder);
        let mut step = pass.advance(Observation::Nothing, now);
        while step != Step::Rest {
            step = pass.advance(self.ledger.perform(&step, &live.order), now);
        }
        self.keep(live, pass.state().clone(), pass.take_changes(), now, journal);
    }

    /// Keeps an order's new state, and records the changes that led to it.
    fn keep(
        &mut self,
        before: &LiveOrder,
        state: OrderState,
        changes: Vec<Change>,
        now: Timestamp,
        journal: &mut Journal,
    ) {
        if journal.is_stored() {
            journal.note(Entry::OrderState(before.clone().into(), state.clone().into()));
        }
        self.state.update_order(&before.with_state(state));
        for change in changes {
            journal.record(before.event(change, now));
        }
    }
}

/// An entry that the venue has answered.
struct Sent {
    before: LiveOrder,
    state: OrderState,
    change: Option<Change>,
}
