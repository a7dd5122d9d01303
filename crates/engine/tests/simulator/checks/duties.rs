//! What the service still has to do, judged from the venues' own books, and how long it may take over each.
//!
//! An account that nothing is wrong with has a few polls, whatever goes wrong with the others. After a fault of its own,
//! or of the nodes, it has time to recover.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lastword_engine::service::AccountStatus;
use lastword_gate::{names::Venue, options::OptionLeg, units::Price};
use lastword_options::{ExitRule, ExitWish, PositionStatus};
use lastword_perps::LiveOrder;
use rust_decimal::Decimal;

use crate::{
    brokerage::{Brokerage, Loss},
    venues::Book,
    world::World,
};

/// In seconds: how long a duty may take, and how long after the last fault it may still be undone.
#[derive(Clone, Copy)]
struct Allowance {
    usual: i64,
    after_faults: i64,
}

/// A call that hangs, a pause's next try, and a lease's takeover.
const URGENT: Allowance = Allowance { usual: 12, after_faults: 75 };
/// An order that may be on its way is waited for for two minutes, and a failing one backs off for one.
const PROMPT: Allowance = Allowance { usual: 12, after_faults: 220 };
const AFTER_A_BACK_OFF: Allowance = Allowance { usual: 75, after_faults: 220 };
/// A minute for a candle to do it, and the time between two surveys.
const AFTER_A_SURVEY: Allowance = Allowance { usual: 100, after_faults: 300 };
/// The Sentinel may be silent on the target before it.
const TARGET: Allowance = Allowance { usual: 18, after_faults: 75 };
/// The Sentinel's deadline and a poll: the poller waits for no account's venue. A claim whose result could not be stored
/// is given up only when its worker's longest pass is over.
const CLAIM: Allowance = Allowance { usual: 6, after_faults: 1_600 };
/// The signals before it may each meet a silent planner, and it may wait for its price until it is too old.
const SIGNAL: Allowance = Allowance { usual: 40, after_faults: 300 };
const NEXT_MONITOR_PASS: Allowance = Allowance { usual: 30, after_faults: 220 };
/// Several orders, each walked to its limit. One that the broker rejected waits for up to five minutes.
const CONDOR_ORDERS: Allowance = Allowance { usual: 240, after_faults: 480 };
/// Alpaca takes 200 requests a minute, so a busy account waits for a window or two of our own pacing.
const ALPACAS_PACING: i64 = 20;

type List = Vec<(String, Allowance)>;

#[derive(Default)]
pub struct Duties {
    outstanding_since: BTreeMap<String, Timestamp>,
}

impl Duties {
    pub fn are_outstanding(&self) -> bool {
        !self.outstanding_since.is_empty()
    }
}

impl World<'_> {
    pub(super) fn check_duties(&mut self) {
        let mut duties = Vec::new();
        for (account, customer) in self.venues.accounts.iter().enumerate() {
            let troubled_until = self.weather.troubles_until(account, customer.venue);
            for (what, mut allowance) in self.duties_of(account) {
                if customer.venue == Venue::Alpaca {
                    allowance.usual += ALPACAS_PACING;
                }
                duties.push((format!("{}: {what}", customer.id), allowance, troubled_until));
            }
            let troubled_until = troubled_until.max(self.troubles_signals_until());
            duties.extend(self.signal_duties(account).into_iter().map(|what| (what, SIGNAL, troubled_until)));
        }
        let prices_troubled_until = self.weather.troubles_prices_until();
        duties.extend(self.target_duties().into_iter().map(|(what, allowed)| (what, allowed, prices_troubled_until)));

        let now = self.now();
        let earlier = std::mem::take(&mut self.checks.duties.outstanding_since);
        for (what, allowance, troubled_until) in duties {
            let since = earlier.get(&what).copied().unwrap_or(now);
            let is_within = |start, seconds| now.duration_since(start) <= SignedDuration::from_secs(seconds);
            let is_recovering = troubled_until
                .max(self.nodes.troubled_until)
                .is_some_and(|until| is_within(until, allowance.after_faults));
            self.story.note(format_args!("  still to do: {what}"));
            assert!(is_within(since, allowance.usual) || is_recovering, "overdue since {since}: {what}");
            self.checks.duties.outstanding_since.insert(what, since);
        }
    }

    fn duties_of(&self, account: usize) -> List {
        let customer = &self.venues.accounts[account];
        let shown = &self.shown[account];
        let mut duties = List::new();
        for (market, listing) in self.venues.markets.iter().enumerate() {
            let symbol = &listing.id.symbol;
            let live = shown.orders.iter().map(|order| &order.live).find(|live| live.order.symbol == *symbol);
            let mut due = live.map(|live| stored_wishes(shown, live)).unwrap_or_default();
            if let Some(book) = customer.books.get(market) {
                due.extend(at_the_venue(shown, live, book));
            }
            duties.extend(due.into_iter().map(|(what, allowance)| (format!("{symbol}: {what}"), allowance)));
        }
        duties.extend(self.rule_duties(shown));
        if let Some(brokerage) = &customer.brokerage {
            duties.extend(self.condor_duties(shown, brokerage));
        }
        duties
    }

    fn rule_duties(&self, shown: &AccountStatus) -> List {
        let account = &shown.account;
        let limits = account.settings.limits;
        let now = self.now();
        let mut duties = List::new();
        for live in shown.orders.iter().map(|order| &order.live).filter(|live| live.is_open()) {
            let hours_held = now.duration_since(live.state.life.fill().unwrap().at).as_hours();
            let is_old = limits.max_hold_hours.is_some_and(|most| hours_held >= most.get().into());
            duties.extend(due([
                (is_old && live.origin.market.venue.is_open_at(now), "close an old position", AFTER_A_SURVEY),
                (live.due_exits(now).is_some(), "judge an exit rule", PROMPT),
            ]));
        }
        if limits.max_losing_streak.is_some() && account.halt.is_none() {
            let since_resumed = account.losses_counted_from + SignedDuration::from_millis(1)..Timestamp::MAX;
            let latest = self.database.ask(async |store| store.trades(&account.id, since_resumed, 10).await);
            let has_lost = !latest.is_empty() && latest.iter().all(|trade| trade.pnl.get() < Decimal::ZERO);
            // An idle paper account has no worker, so a halt that a fault cut off comes with its next signal.
            let may_be_cut_off = account.settings.connection.venue() == Venue::Paper
                && latest.iter().any(|trade| self.nodes.troubled_until > Some(trade.closed_at));
            duties.extend(due([(has_lost && !may_be_cut_off, "halt for its losses", AFTER_A_SURVEY)]));
        }
        duties
    }

    fn target_duties(&self) -> List {
        let mut duties = List::new();
        for market in &self.venues.markets {
            let Some(plan) = self.checks.log.plan_in(&market.id).filter(|plan| !plan.triggers.is_empty()) else {
                continue;
            };
            let price = Price::clamped(market.price);
            if plan.firings_left > 0 && plan.triggers.iter().any(|at| !self.side.is_behind(price, Price::clamped(*at)))
            {
                for watched in self.database.ask(async |store| store.active_targets(&market.id).await) {
                    if watched.open_since.is_some() && watched.target.landmark.is_reached(watched.side, price) {
                        duties.push((format!("fire target {}", watched.target.id), TARGET));
                    }
                }
            }
        }
        if self.checks.log.plans.values().any(|plan| plan.firings_left < plan.triggers.len()) {
            let claimed = self.database.ask(async |store| store.targets_in_process().await);
            duties.extend(claimed.iter().map(|target| (format!("end target {}", target.id), CLAIM)));
        }
        duties
    }

    fn condor_duties(&self, shown: &AccountStatus, brokerage: &Brokerage) -> List {
        let mut duties = List::new();
        let mut add = |is_due: bool, what: &str, allowance| duties.extend(is_due.then(|| (what.into(), allowance)));
        let mut recorded = BTreeMap::new();
        for position in shown.condors.iter().map(|condor| &condor.position).filter(|position| position.has_legs) {
            for leg in position.held.legs() {
                let sign = if leg.action.is_buy() { 1 } else { -1 };
                *recorded.entry(leg.symbol.clone()).or_default() += sign * i64::from(position.held.holds(&leg.symbol));
            }
        }
        let is_at_rest = shown.condor_orders.is_empty();
        let has_resting = !brokerage.exchange().options.resting().is_empty();
        add(is_at_rest && recorded != brokerage.held(), "match the broker's legs", NEXT_MONITOR_PASS);
        add(is_at_rest && has_resting, "cancel a stray condor order", NEXT_MONITOR_PASS);
        for order in &shown.condor_orders {
            let position = shown.condors.iter().map(|condor| &condor.position).find(|it| it.id == order.position);
            let wish = position.and_then(|position| position.wish_in_force(shown.account.flatten_since));
            let may_rest = order.is_resting() && wish.is_some_and(|wish| wish.rests());
            add(!may_rest, &format!("end order {}", order.id), CONDOR_ORDERS);
            let is_unwanted = order.is_withdrawn || (order.is_resting() && !may_rest);
            let is_at_the_broker = brokerage.has_resting_ticket_of(&order.id);
            add(is_unwanted && is_at_the_broker, &format!("withdraw order {}", order.id), URGENT);
            let is_halted = shown.account.halt.is_some() && order.adds_risk();
            add(is_halted && is_at_the_broker, &format!("cancel order {}", order.id), URGENT);
        }
        let is_flattening = shown.account.flatten_since.is_some();
        add(is_flattening && !brokerage.holds_only_hedges(), "flatten the condor", CONDOR_ORDERS);
        for position in shown.condors.iter().map(|condor| &condor.position) {
            let is_open = position.status == PositionStatus::Open;
            let is_untried = is_open && is_at_rest && position.failed_exit.is_none();
            add(is_flattening && is_untried, &format!("begin to close {}", position.id), PROMPT);
            add(!position.has_legs, &format!("finish the roll of {}", position.id), CONDOR_ORDERS);
            let has_fired = matches!(position.exit_wish, Some(ExitWish::Rule { rule: ExitRule::AtLoss, .. }));
            let held = &position.held;
            let is_hedge = |leg: &OptionLeg| held.hedging.get(&leg.symbol) == Some(&held.holds(&leg.symbol));
            let is_left = !held.legs().iter().all(is_hedge);
            add(has_fired && is_left, &format!("close {} at the loss rule", position.id), CONDOR_ORDERS);
            let has_lost = is_open && brokerage.loss() == Some(Loss::Over);
            add(has_lost && !has_fired && !is_flattening, "fire the loss rule", NEXT_MONITOR_PASS);
        }
        duties
    }
}

/// By our own records, which are all that a paper account has.
fn stored_wishes(shown: &AccountStatus, live: &LiveOrder) -> List {
    let wants_close = shown.account.flatten_since.is_some() || live.wishes.wants_close();
    let is_withdrawn = shown.account.halt.is_some() || live.wishes.cancel_entry.is_some();
    due([
        (wants_close, "book the end", PROMPT),
        (is_withdrawn && live.is_entering(), "end the entry", PROMPT),
        (live.is_open() && !live.wishes.advice.is_empty(), "judge the advice", PROMPT),
    ])
}

fn at_the_venue(shown: &AccountStatus, live: Option<&LiveOrder>, book: &Book) -> List {
    let held = book.held();
    let stop = book.stop();
    let is_working = book.working_entry().is_some();
    let has_target = !book.exchange().live_targets().is_empty();
    let price = book.exchange().price;
    let Some(live) = live else {
        let is_left = is_working || !held.is_zero() || stop.is_some() || has_target;
        return due([(is_left, "take back what has no record", PROMPT)]);
    };
    let wishes = &live.wishes;
    let is_withdrawn = shown.account.halt.is_some() || wishes.cancel_entry.is_some();
    let wanted = if shown.account.flatten_since.is_some() {
        Some(Decimal::ZERO)
    } else {
        wishes.hold_at_most.map(|it| it.get())
    };
    // A venue takes no stop that the price has passed.
    let wished_stop = wishes.stop_loss.map(Price::get).filter(|wished| book.is_looser(*wished, price));
    let is_loose = stop.zip(wished_stop).is_some_and(|(stop, wished)| book.is_looser(stop, wished));
    // The stop comes first, and a venue takes no target that the price has passed.
    let has_wished_stop = stop.zip(wishes.stop_loss).is_none_or(|(stop, wished)| !book.is_looser(stop, wished.get()));
    let wished_target = live.state.life.position().and_then(|position| wishes.unmet_target(position));
    let can_move_target = has_wished_stop && wished_target.is_some_and(|wish| book.is_looser(price, wish.price.get()));
    let is_backing_off = !live.state.alerts.is_empty();

    let recorded_held = live.state.life.position().map_or(Decimal::ZERO, |position| position.held.get());
    let recorded_stop = live.protection().and_then(|protection| protection.confirmed_stop()).map(Price::get);
    let is_recorded = live.is_entering() == is_working
        && recorded_held == held
        && (held.is_zero() || recorded_stop == stop)
        && (is_working || !held.is_zero());
    due([
        (book.is_bare(), "put back the stop, or close", URGENT),
        (is_withdrawn && is_working, "cancel the entry", URGENT),
        (live.order.entry_kind.is_market() && is_working, "cancel the market entry", URGENT),
        (wanted.is_some_and(|wanted| held > wanted), "close", PROMPT),
        (is_loose && !is_backing_off, "tighten the stop", PROMPT),
        (is_loose && is_backing_off, "tighten the stop again", AFTER_A_BACK_OFF),
        (!held.is_zero() && !has_target, "put back the target", AFTER_A_BACK_OFF),
        (!held.is_zero() && can_move_target, "move the target", AFTER_A_BACK_OFF),
        (!is_recorded, "match the venue", PROMPT),
    ])
}

fn due<const N: usize>(duties: [(bool, &str, Allowance); N]) -> List {
    duties.into_iter().filter(|(is_due, ..)| *is_due).map(|(_, what, allowance)| (what.into(), allowance)).collect()
}
