//! One account, from a setup to flat.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::{Arc, Mutex, MutexGuard},
};

use jiff::SignedDuration;
use lastword_engine::{
    perps::{Desk, Trader, end_abandoned_targets},
    readings::Feed,
    tenure::{Lease, Tenure},
};
use lastword_gate::{
    ids::{AccountId, EvaluationId, NodeId},
    manage::Adjustment,
    names::Mode,
    order::ExitReason,
    proposal::{Autonomy, ProposalStatus},
    units::Price,
};
use lastword_market::{Candle, setup::Scanner};
use lastword_store::{Account, Happened, Record, Watched};
use rust_decimal::Decimal;

use super::{
    Cast, Storm,
    exchange::{Exchange, Line},
    nodes::{Shared, Task},
};
use crate::harness::{any_rr, halt};

const STEPS: usize = 120;
const LEASE: SignedDuration = SignedDuration::from_secs(15);

struct Node {
    desk: Rc<Desk>,
    trader: Arc<Trader>,
    tenure: Tenure,
    task: Task,
}

/// What a market's worker has acted on, and the candles that it has not.
struct Market {
    scanner: Scanner,
    waiting: Vec<Candle>,
    /// As some poller last read them. One that was paused then acts on them late.
    targets: Vec<Watched>,
}

struct World<'a> {
    shared: Shared,
    storm: Arc<Storm>,
    cast: &'a Cast,
    account: AccountId,
    exchange: Arc<Mutex<Exchange>>,
    market: Rc<RefCell<Market>>,
    forming: Candle,
    nodes: Vec<Node>,
    started: usize,
    /// Where something happens if the price gets there.
    levels: Vec<Price>,
    /// For each setup: the levels that may be traded, and how many more times its targets may fire.
    setups: BTreeMap<EvaluationId, (Vec<Price>, usize)>,
    entries_checked: usize,
}

pub async fn run(storm: &Arc<Storm>, cast: &Cast) {
    let mut world = World::new(storm, cast).await;
    storm.set_fault_percent(*storm.pick(&[0, 5, 15, 30]));
    for _ in 0..STEPS {
        storm.count("step");
        world.step().await;
        world.check().await;
    }
    world.settle().await;
    world.shared.close().await;
}

impl<'a> World<'a> {
    async fn new(storm: &Arc<Storm>, cast: &'a Cast) -> World<'a> {
        let ((scanner, candle, context), shared) = (storm.pick(&cast.setups).clone(), Shared::new(storm, cast).await);
        let mut account = Account::paper("main".parse().unwrap(), any_rr());
        account.settings.autonomy = if storm.chance(25) { Autonomy::Approval } else { Autonomy::Autonomous };
        shared.store.add_account(&account).await.unwrap();
        let feed = Feed::new(scanner.market().id(), context.timeframe);
        shared.store.put_reading(&feed.market.to_string(), &feed).await.unwrap();
        storm.clock.set(context.terms.as_of - SignedDuration::from_secs(1));
        let mut world = World {
            exchange: Arc::new(Exchange::new(storm, candle.close).into()),
            market: Rc::new(Market { scanner, waiting: vec![candle], targets: Vec::new() }.into()),
            forming: Candle::new(context.terms.as_of, [candle.close; 4], None).unwrap(),
            shared,
            storm: storm.clone(),
            cast,
            account: account.id,
            nodes: Vec::new(),
            started: 0,
            levels: vec![candle.close],
            setups: BTreeMap::new(),
            entries_checked: 0,
        };
        world.exchange().refuses_stops = storm.chance(10);
        world.nodes = vec![world.start_node(), world.start_node()];
        storm.pass_ms(2_000);
        world
    }

    fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap()
    }

    fn start_node(&mut self) -> Node {
        self.started += 1;
        let (store, clock, tenure) =
            (&self.shared.store, &self.storm.clock, Tenure::of(NodeId::new(format!("n{}", self.started))));
        let line = Arc::new(Line::new(&self.storm, &self.exchange));
        let trader =
            Arc::new(Trader::on_node(self.account.clone(), line, store.clone(), clock.clone(), tenure.clone()));
        let desk = Desk::new(store.clone(), clock.clone(), self.cast.agents(&self.storm), vec![trader.clone()])
            .on_node(tenure.clone());
        Node { desk: desk.into(), trader, tenure, task: None }
    }

    /// Takes or renews whichever of the leases it can.
    async fn keep_leases(&self, index: usize) {
        let (tenure, now, mut held) = (&self.nodes[index].tenure, self.storm.now(), BTreeSet::new());
        let (id, market) = (tenure.node().unwrap(), self.market.borrow().scanner.market().id());
        let mut tx = self.shared.store.begin().await.unwrap();
        for row in tx.leases().await.unwrap().iter().filter(|row| row.expires_at <= now) {
            tx.revoke_lease(row).await.unwrap();
        }
        for lease in [Lease::Node(id.clone()), Lease::Market(market), Lease::Account(self.account.clone())] {
            held.extend(tx.take_lease(&lease.to_string(), id, now, now + LEASE).await.unwrap().then_some(lease));
        }
        tx.commit().await.unwrap();
        tenure.hold(held, tokio::time::Instant::now(), std::time::Duration::from_secs(3_600));
    }

    async fn step(&mut self) {
        let (storm, index) = (self.storm.clone(), self.storm.roll(0..2) as usize);
        // Until there is an order there is little to break, so the steps before it are mostly the nodes' own.
        let is_early =
            self.setups.is_empty() || (self.entries_checked == 0 && self.nodes.iter().any(|node| node.task.is_some()));
        match storm.roll(0..if is_early && storm.chance(70) { 56 } else { 100 }) {
            0..56 => {
                storm.note(format_args!("node {index} runs"));
                self.give_work(index).await;
                for _ in 0..storm.roll(1..5) {
                    self.shared.turn(&mut self.nodes[index].task).await;
                }
            }
            56..59 if storm.chance(70) => {
                self.give_work(index).await;
                self.shared.turn_with_failing_writes(&mut self.nodes[index].task).await;
                if storm.chance(40) {
                    self.crash(index);
                }
            }
            59 => self.crash(index),
            60..74 => self.move_price(),
            74..88 => self.pass_ms(storm.roll(1..3_000)),
            88..90 => {
                storm.count("long pause");
                self.pass_ms(*storm.pick(&[16_000, 16_000, 50_000, 130_000, 900_000]));
            }
            90 => halt(&self.shared.store, &self.account, storm.chance(20).then_some("news")).await,
            91 if storm.strikes("stop cancelled by hand") => self.exchange().exits = None,
            92 if storm.strikes("closed by hand") => {
                drop(self.exchange().reduce(Decimal::from(storm.roll(1..100)), Err(ExitReason::Manual)))
            }
            93 => end_abandoned_targets(&self.shared.store, SignedDuration::from_mins(10), storm.now()).await.unwrap(),
            94.. if self.nodes[index].task.is_none() => self.reconcile_in_calm(index).await,
            _ => {}
        }
    }

    fn crash(&mut self, index: usize) {
        self.storm.count("crash");
        self.nodes[index] = self.start_node();
    }

    /// A node that is in the middle of something may be paused, and then renews nothing. Any node may poll or approve.
    async fn give_work(&mut self, index: usize) {
        if self.nodes[index].task.is_none() || self.storm.chance(30) {
            self.keep_leases(index).await;
        }
        let node = &mut self.nodes[index];
        if node.task.is_some() {
            return;
        }
        let (desk, trader, market, store, storm) = (
            node.desk.clone(),
            node.trader.clone(),
            self.market.clone(),
            self.shared.store.clone(),
            self.storm.clone(),
        );
        let (mut scanner, next, exchange) =
            (market.borrow().scanner.clone(), market.borrow().waiting.first().copied(), self.exchange.clone());
        let next = next.filter(|_| node.tenure.holds(&Lease::Market(scanner.market().id()), storm.now()));
        node.task = Some(Box::pin(async move {
            match (next, storm.roll(0..10)) {
                (Some(candle), _) => {
                    drop(desk.on_candle(&mut scanner, &candle, Mode::Active).await);
                    let mut market = market.borrow_mut();
                    if market.waiting.first() == Some(&candle) {
                        market.waiting.remove(0);
                        market.scanner = scanner;
                    }
                }
                (_, 0..4) => drop(trader.reconcile().await),
                (_, 4..8) => {
                    if storm.chance(70) {
                        let targets = store.active_targets(&scanner.market().id()).await.unwrap();
                        market.borrow_mut().targets = targets;
                    }
                    let (targets, price) = (market.borrow().targets.clone(), exchange.lock().unwrap().price);
                    storm.pause().await;
                    drop(desk.manage(&scanner, &targets, &[], price).await);
                }
                _ => {
                    for proposal in store.proposals(&trader.id, Some(ProposalStatus::Pending), 1).await.unwrap() {
                        drop(trader.approve(&proposal.standing.id).await);
                    }
                }
            }
        }));
    }

    fn move_price(&mut self) {
        let cents = if self.storm.chance(8) {
            self.storm.count("price gap");
            self.storm.roll(-4_000..4_000)
        } else {
            self.storm.roll(-5..6)
        };
        let price = self.storm.pick(&self.levels).shifted(Decimal::new(cents, 2));
        self.storm.note(format_args!("price {price}"));
        self.exchange().trade_at(price);
        let Candle { open_time, open, high, low, .. } = self.forming;
        self.forming = Candle::new(open_time, [open, high.max(price), low.min(price), price], None).unwrap();
    }

    fn pass_ms(&mut self, milliseconds: i64) {
        self.storm.pass_ms(milliseconds);
        let mut market = self.market.borrow_mut();
        let timeframe = market.scanner.market().timeframe;
        while self.forming.close_time(timeframe) <= self.storm.now() {
            market.waiting.push(self.forming);
            self.forming = Candle::new(self.forming.close_time(timeframe), [self.forming.close; 4], None).unwrap();
        }
    }

    /// Invariant 5. One pass with no fault in it leaves the position with its stop, or on its way out.
    async fn reconcile_in_calm(&mut self, index: usize) {
        self.keep_leases(index).await;
        let (trader, fault_percent) = (self.nodes[index].trader.clone(), self.storm.set_fault_percent(0));
        if trader.may_act() {
            self.storm.count("calm pass");
            self.shared.finish(&mut Some(Box::pin(async move { drop(trader.reconcile().await) }))).await;
            let is_closing =
                self.shared.store.live_orders(&self.account).await.unwrap().iter().any(|live| {
                    live.wishes.wants_close() || live.state.life.position().is_some_and(|it| it.is_given_up)
                });
            let exchange = self.exchange();
            assert!(exchange.position.is_none() || exchange.stop().is_some() || is_closing, "a position has no stop");
        }
        self.storm.set_fault_percent(fault_percent);
    }

    /// Invariants 1 and 4, and that a target fires once.
    async fn check(&mut self) {
        for record in self.shared.new_records().await {
            let Record::Setup(event) = record else { continue };
            let (allowed, firings) = self.setups.entry(event.evaluation.clone()).or_default();
            match event.what {
                Happened::SetupConfirmed(context) => {
                    let (terms, run) =
                        (&context.terms, self.shared.store.planner_run(&event.evaluation).await.unwrap());
                    allowed.extend([terms.baseline.stop_loss, terms.baseline.take_profit]);
                    allowed.extend(run.iter().flat_map(|run| &run.evidence).map(|level| terms.round(level.price)));
                    self.levels = vec![terms.entry; 3];
                }
                Happened::PlanResolved { resolution, .. } => {
                    *firings = resolution.triggers.len();
                    self.levels.extend(resolution.triggers.iter().flat_map(|trigger| [trigger.price; 3]));
                    self.levels.extend(
                        [resolution.stop_loss, resolution.take_profit]
                            .into_iter()
                            .flatten()
                            .filter(|_| self.storm.chance(30)),
                    );
                }
                Happened::TargetFired(_) => {
                    *firings = firings.checked_sub(1).unwrap_or_else(|| panic!("a target fired twice"))
                }
                _ => {}
            }
        }
        let new =
            Vec::from_iter(self.exchange().entries[self.entries_checked..].iter().map(|entry| entry.order.clone()));
        for order in new {
            assert_eq!(
                self.shared.store.order(&order.id).await.unwrap().map(|live| live.order).as_ref(),
                Some(&order),
                "an order was not stored first"
            );
            assert!(
                [order.bracket.stop_loss, order.bracket.take_profit]
                    .iter()
                    .all(|level| self.setups[&order.evaluation].0.contains(level)),
                "a level was invented"
            );
            self.entries_checked += 1;
        }
        let exchange = self.exchange();
        assert_eq!(
            BTreeSet::from_iter(exchange.entries.iter().map(|entry| &entry.order.evaluation)).len(),
            exchange.entries.len(),
            "an entry was doubled"
        );
        assert_eq!(
            BTreeSet::from_iter(exchange.closes.iter().map(|(id, _)| id)).len(),
            exchange.closes.len(),
            "a close was doubled"
        );
    }

    async fn wait_in_calm(&mut self) {
        for _ in 0..5 {
            self.storm.pass_ms(70_000);
            self.reconcile_in_calm(0).await;
            self.check().await;
        }
    }

    /// With the faults over, our records have to come to match the venue's, and flattening has to leave nothing.
    async fn settle(&mut self) {
        self.storm.note("the faults stop");
        self.storm.set_fault_percent(0);
        for node in &mut self.nodes {
            self.shared.finish(&mut node.task).await;
        }
        self.wait_in_calm().await;
        let store = self.shared.store.clone();
        let live = store.live_orders(&self.account).await.unwrap();
        {
            let (exchange, open) = (self.exchange(), || live.iter().filter(|live| live.is_open()));
            let working =
                exchange.entries.iter().filter(|entry| entry.report().is_working).map(|entry| &entry.order.id);
            assert_eq!(
                Vec::from_iter(live.iter().filter(|live| live.is_entering()).map(|live| &live.order.id)),
                Vec::from_iter(working),
                "{live:#?}"
            );
            assert_eq!(open().map(|live| live.held().qty.get()).sum::<Decimal>(), exchange.held(), "{live:#?}");
            assert!(
                open()
                    .all(|live| exchange.stop().is_some()
                        && live.protection().unwrap().confirmed_stop() == exchange.stop()),
                "{live:#?}"
            );
        }

        halt(&store, &self.account, Some("flattened")).await;
        for live in live {
            let trader = self.nodes[0].trader.clone();
            self.shared
                .finish(&mut Some(Box::pin(async move {
                    drop(trader.adjust(&live.order.id, Adjustment::Close).await.unwrap())
                })))
                .await;
        }
        self.wait_in_calm().await;
        end_abandoned_targets(&store, SignedDuration::from_mins(10), self.storm.now()).await.unwrap();
        assert_eq!(
            (store.live_orders(&self.account).await.unwrap(), store.targets_in_process().await.unwrap()),
            (vec![], vec![])
        );
        let trades = store.trades(&self.account, jiff::Timestamp::UNIX_EPOCH..jiff::Timestamp::MAX, 100).await.unwrap();
        let exchange = self.exchange();
        assert_eq!((&exchange.position, exchange.exits), (&None, None));
        assert_eq!(
            trades.iter().map(|trade| trade.qty.get()).sum::<Decimal>(),
            exchange.entries.iter().map(|entry| entry.filled()).sum(),
            "a fill was not booked"
        );
    }
}
