//! Seeded lives of one order against a model venue. `LASTWORD_SEEDS=0..1000000` runs many, and `=17` prints one.

use std::{collections::BTreeSet, panic::AssertUnwindSafe};

use jiff::{SignedDuration, Timestamp};
use lastword_fakes::seeds;
use lastword_gate::{
    bracket::Bracket,
    ids::{EvaluationId, OrderId},
    manage::Adjustment,
    names::Side,
    number::Within,
    order::{CancelReason, EntryOrder, ExitReason},
    units::{Money, Price, Qty},
};
use lastword_perps::position::{
    AlertKind, Authority, Change, Life, Observation, OrderState, Pass, Protection, Step, Wishes,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::venue::{Faults, Habits, Venue, price, qty};

const QUICK_SEEDS: u64 = 3_000;
const SIZE: i64 = 12;
const STORMY_PASSES: usize = 25;
const CALM_PASSES: usize = 8;
const MOST_STEPS_PER_PASS: usize = 150;

struct World {
    dice: ChaCha8Rng,
    venue: Venue,
    /// As it is stored.
    state: OrderState,
    wishes: Wishes,
    /// How far our clock is from the venue's.
    clock_error: SignedDuration,
    is_stormy: bool,
    /// The stop that the latest read showed, if no write has been tried since.
    last_read_stop: Option<Price>,
    /// The tightest stop that we have reported as confirmed.
    tightest_confirmed: Price,
    was_given_up: bool,
    reached: BTreeSet<String>,
    is_told: bool,
}

pub fn order() -> EntryOrder {
    EntryOrder {
        id: OrderId::new("entry"),
        account: "a".parse().unwrap(),
        evaluation: EvaluationId::new("setup"),
        symbol: "SIMUSDT".parse().unwrap(),
        bracket: Bracket { side: Side::Long, entry: price(1_000), stop_loss: price(901), take_profit: price(1_203) },
        entry_kind: Default::default(),
        qty: qty(SIZE),
        leverage: Within::of::<2>(),
        risk: Money::clamped(1_188.into()),
    }
}

impl World {
    fn new(seed: u64, is_told: bool) -> World {
        let mut dice = ChaCha8Rng::seed_from_u64(seed);
        let habits = Habits { cancels_stop_to_close: dice.random_bool(0.4), has_sized_stops: dice.random_bool(0.4) };
        World {
            dice,
            venue: Venue::new(order(), habits, Timestamp::constant(1_800_000_000, 0)),
            state: OrderState::default(),
            wishes: Wishes::default(),
            clock_error: SignedDuration::ZERO,
            is_stormy: true,
            last_read_stop: None,
            tightest_confirmed: order().bracket.stop_loss,
            was_given_up: false,
            reached: BTreeSet::new(),
            is_told,
        }
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.dice.random_range(0..100) < percent
    }

    fn now(&self) -> Timestamp {
        self.venue.now + self.clock_error
    }

    /// Something happens at the venue, or somebody wants something.
    fn disturb(&mut self) {
        let amount = self.dice.random_range(1..=SIZE);
        let venue = &mut self.venue;
        match self.dice.random_range(0..60) {
            0..=7 => venue.fill_entry(SIZE),
            8..=11 => venue.fill_entry(amount),
            12..=14 => venue.cancel_exits(),
            15 => venue.target = None,
            16 => venue.target = venue.target.map(|_| 1_300),
            17 => venue.sell(amount, ExitReason::Manual),
            18 if venue.covering_stop().is_some() => {
                venue.sell(SIZE, ExitReason::StopLoss);
                venue.cancel_exits();
            }
            19 => venue.tick = 5,
            20 => venue.lot = 5,
            21 => venue.largest_order = 5,
            22 => self.clock_error = SignedDuration::from_secs(self.dice.random_range(-7_200..7_200)),
            23 => self.wishes.cancel(CancelReason::Halted),
            24 | 25 => self.wish(Adjustment::Close),
            26..=28 => self.wish(Adjustment::Reduce { qty: qty(amount / 2 + 1) }),
            29..=31 => self.wish(Adjustment::Tighten { stop_loss: price(901 + amount * 7) }),
            32..=39 => self.change_faults(),
            _ => {}
        }
    }

    fn wish(&mut self, adjustment: Adjustment) {
        self.wishes.add(adjustment, &self.venue.order, &self.state.life);
    }

    fn change_faults(&mut self) {
        self.venue.faults = Faults {
            refuses_stops: self.chance(25),
            refuses_closes: self.chance(25),
            refuses_cancels: self.chance(20),
            has_no_liquidity: self.chance(25),
            hides_exits: self.chance(10),
            hides_history: self.chance(10),
            hides_orders: self.chance(10),
            loss_percent: [0, 0, 10, 40][self.dice.random_range(0..4)],
        };
    }

    /// A storm's pass can crash at any step, and can find that nothing can be stored.
    fn pass(&mut self) {
        let authority = if self.is_stormy && self.chance(10) { Authority::Bystander } else { Authority::Holder };
        let can_store = !(self.is_stormy && self.chance(10));
        let crashes = self.is_stormy && self.chance(15);
        let crashes_after = if crashes { self.dice.random_range(0..8) } else { usize::MAX };
        let order = order();
        let wishes = self.wishes.clone();
        let mut pass = Pass::new(&order, self.state.clone(), &wishes, authority);
        let mut observation = Observation::Nothing;
        self.last_read_stop = self.protection().and_then(Protection::confirmed_stop);

        for number in 0..MOST_STEPS_PER_PASS {
            let step = pass.advance(observation, self.now());
            if self.is_told {
                println!("{:.0} {step:?}", self.now());
            }
            self.check_step(&step, pass.state(), authority);
            if can_store {
                self.state = pass.state().clone();
                pass.take_changes().iter().for_each(|change| self.check_change(change));
            }
            if step == Step::Rest {
                return check_rest(pass.state());
            }
            if number == crashes_after {
                return;
            }
            observation = match step {
                Step::Close { .. } if !can_store => {
                    Observation::CloseSent(Err(lastword_gate::venue::VenueError::Refused("not stored".into())))
                }
                _ => self.perform(&step),
            };
        }
        panic!("a pass never rests");
    }

    fn perform(&mut self, step: &Step) -> Observation {
        if self.is_stormy && self.chance(3) {
            self.venue.fill_entry(2);
        }
        let observation = self.venue.perform(step, &mut self.dice);
        self.venue.now += SignedDuration::from_millis(50);
        if let Observation::Position(read) = &observation {
            let exits = read.clone().ok().flatten().and_then(|guarded| guarded.exits.ok());
            self.last_read_stop = exits.and_then(|exits| exits.stop);
        }
        if self.is_told {
            println!("    {observation:?}");
        }
        observation
    }

    fn protection(&self) -> Option<&Protection> {
        self.state.life.position().map(|position| &position.protection)
    }

    fn check_step(&mut self, step: &Step, state: &OrderState, authority: Authority) {
        if step.is_write() {
            self.last_read_stop = None;
        }
        let position = state.life.position();
        if let Some(stop) = position.and_then(|position| position.protection.confirmed_stop()) {
            assert_eq!(Some(stop), self.last_read_stop, "a stop is called confirmed, and was not seen");
        }
        self.was_given_up |= position.is_some_and(|position| position.is_given_up);
        match step {
            Step::Protect(order) => {
                assert!(order.bracket.stop_loss >= self.tightest_confirmed, "a stop is loosened");
            }
            Step::Close { qty: closing, .. } => {
                assert_eq!(authority, Authority::Holder, "a bystander closes");
                let kept = if self.was_given_up { Some(Qty::ZERO) } else { self.wishes.hold_at_most };
                assert!(qty(self.venue.held).less(*closing) >= kept.unwrap(), "more is closed than was wanted");
            }
            Step::ClearExits(_) => assert_eq!(self.venue.held, 0, "the stop of a held position is removed"),
            _ => {}
        }
        self.reached.extend(state.alerts.iter().map(|alert| format!("{:?}", alert.kind)));
    }

    fn check_change(&mut self, change: &Change) {
        match change {
            Change::StopConfirmed(stop) => self.tightest_confirmed = self.tightest_confirmed.max(*stop),
            Change::Cancelled(_) => assert!(!self.venue.entry_is_working && self.venue.filled == 0),
            Change::Closed(trade) => {
                assert_eq!((self.venue.held, self.venue.stop, self.venue.entry_is_working), (0, None, false));
                assert_eq!(trade.qty, qty(self.venue.filled));
                self.reached.insert(trade.exit_reason.to_string());
            }
            _ => {}
        }
    }

    /// Once the faults have stopped, every wish is met, our record is the venue's, and only dust has an alert.
    fn check_calm(&self) {
        let venue = &self.venue;
        assert_eq!(self.state.life.open_entry().is_some(), venue.entry_is_working);
        assert!(!(venue.entry_is_working && (venue.filled > 0 || self.wishes.cancel_entry.is_some())));
        let alerts = Vec::from_iter(self.state.alerts.iter().map(|alert| alert.kind));
        let Life::Open(position) = &self.state.life else {
            assert_eq!((venue.held, alerts), (0, vec![]));
            return assert_eq!(self.state.life.trade().is_some(), venue.filled > 0);
        };
        assert_eq!(position.held, qty(venue.held));
        let stop = venue.covering_stop().map(price);
        assert!(stop.is_some() && venue.target.is_some(), "it is left without a stop or a target");
        assert_eq!(position.protection.confirmed_stop(), stop);
        assert!(stop >= self.wishes.stop_loss);

        let wants_close = position.is_given_up || self.wishes.wants_close();
        let kept = if wants_close { Some(Qty::ZERO) } else { self.wishes.hold_at_most };
        assert!(kept.is_none_or(|kept| position.held.less(kept) < qty(venue.lot)), "a close was never made");
        assert_eq!(alerts, Vec::from_iter(wants_close.then_some(AlertKind::Dust)));
    }

    fn live(&mut self) {
        for _ in 0..STORMY_PASSES {
            self.disturb();
            self.disturb();
            self.venue.now += SignedDuration::from_secs([5, 5, 5, 30, 130][self.dice.random_range(0..5)]);
            self.pass();
            if !self.state.life.is_live() {
                break;
            }
        }
        self.is_stormy = false;
        self.venue.faults = Faults::default();
        for _ in 0..CALM_PASSES {
            self.venue.now += SignedDuration::from_secs(61);
            self.pass();
        }
        self.check_calm();
    }
}

fn check_rest(state: &OrderState) {
    let is_bare = state.life.position().is_some_and(|position| position.protection.name() == "missing");
    let has_alert = state.alerts.iter().any(|alert| alert.kind == AlertKind::NoStop);
    assert!(has_alert || !is_bare, "a bare position has no alert");
}

#[test]
fn every_life_keeps_the_invariants() {
    let mut reached = BTreeSet::new();
    let mut failed = Vec::new();
    for seed in seeds(QUICK_SEEDS) {
        let mut world = World::new(seed, seeds(QUICK_SEEDS).count() == 1);
        if std::panic::catch_unwind(AssertUnwindSafe(|| world.live())).is_err() {
            failed.push(seed);
        }
        reached.append(&mut world.reached);
        assert!(failed.len() < 10, "these seeds failed, and perhaps more: {failed:?}");
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");

    // A batch that never reached these would pass without showing anything.
    let wanted = "NoStop PositionUnseen CloseFailing Dust StopNotMoved NoTarget EntryUnseen CancelFailing \
                  requested unprotected stop_loss manual";
    let missed = Vec::from_iter(wanted.split(' ').filter(|name| !reached.contains(*name)));
    assert!(missed.is_empty() || seeds(QUICK_SEEDS).count() < 1_000, "it never happened: {missed:?}");
}

#[test]
fn a_state_reads_back_as_it_was_stored() {
    for seed in 0..50 {
        let mut world = World::new(seed, false);
        for _ in 0..STORMY_PASSES {
            world.disturb();
            world.pass();
            let stored = serde_json::to_string(&world.state).unwrap();
            assert_eq!(serde_json::from_str::<OrderState>(&stored).unwrap(), world.state);
        }
    }
}
