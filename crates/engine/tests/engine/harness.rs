//! A desk on a simulated market, stopped just before a chosen setup.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_engine::{
    clock::{Clock, ManualClock},
    leases::{HeldLeases, Lease},
    perps::{Agents, Desk, Trader},
    readings::Feed,
    timeline::{Detail, PlanStory, timeline},
};
use lastword_fakes::database::{Backdoor, new_postgres};
use lastword_gate::{
    account::{Balance, Instrument, Limits, Quote},
    costs::Costs,
    fills::FillHistory,
    ids::{AccountId, NodeId, OrderId, Symbol},
    names::{Mode, Venue},
    order::EntryOrder,
    risk::ApprovedOrder,
    units::{Price, Qty},
};
use lastword_market::{
    Candle, Market, Timeframe,
    levels::{Level, LevelType},
    setup::Scanner,
    signal::{FrozenContext, Signal},
};
use lastword_perps::{Event, Happened};
use lastword_store::{Account, Actor, DataKind, Location, Logged, Record, Store};
use lastword_venues::{Broker, Guarded, Holding, OrderReport, VenueError, simulated};
use tempfile::TempDir;

use crate::paper_broker::PaperBroker;

/// On PostgreSQL, if `LASTWORD_TEST_POSTGRES` names a server.
pub async fn new_database(folder: &TempDir) -> Location {
    new_postgres().await.map_or_else(|| Location::File(folder.path().join("test.db")), Location::Postgres)
}

pub fn market(symbol: &str) -> Market {
    let (symbol, tick) = (symbol.parse().unwrap(), "0.01".parse().unwrap());
    Market {
        venue: Venue::Bybit,
        symbol,
        timeframe: Timeframe::M15,
        tick,
        costs: Costs::default(),
        funding: Default::default(),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Baseline {
    ClearsFloor,
    UnderFloor,
}

/// A scanner one candle short of a setup that `rules` would take, and the candles from there on.
pub fn before_setup(market: Market, baseline: Baseline) -> (Scanner, FrozenContext, Vec<Candle>) {
    let candles = simulated::candles(3, market.timeframe, 3_000);
    let fresh = || Scanner::new(market.clone(), Default::default(), Default::default());
    let mut scanner = fresh();
    let is_wanted = |Signal { context, snapshot, .. }: &Signal| {
        let is_a_better_target = |level: &Level| {
            let is_beyond = |price| context.terms.side.is_ahead(level.near_edge(), price);
            level.id.level_type == LevelType::Swing
                && is_beyond(context.terms.baseline.take_profit)
                && is_beyond(context.nearest_target_for_floor)
        };
        context.score() >= Some(50)
            && market.venue.is_open_at(context.terms.as_of)
            && context.baseline_clears_floor == (baseline == Baseline::ClearsFloor)
            && snapshot.levels.iter().any(is_a_better_target)
    };
    let setups = candles.iter().enumerate().filter_map(|(at, candle)| Some((at, scanner.push(candle).unwrap()?)));
    let (at, Signal { context, .. }) = setups.skip(3).find(|(_, setup)| is_wanted(setup)).unwrap();
    let mut scanner = fresh();
    candles[..at].iter().for_each(|candle| drop(scanner.push(candle)));
    (scanner, context, candles[at..].to_vec())
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    Down,
    /// Its balance takes until `TestBroker::release` is notified.
    Slow,
    RefusesOrders,
    LosesReply,
    LosesRequest,
    CannotCancel,
    NoPrices,
    /// It never says what its prices or positions are.
    Hangs,
}

/// The paper venue, with faults.
pub struct TestBroker {
    pub paper: PaperBroker,
    pub fault: Mutex<Fault>,
    pub sends: AtomicUsize,
    pub release: tokio::sync::Notify,
}

impl TestBroker {
    pub fn fail(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    pub fn sends(&self) -> usize {
        self.sends.load(Ordering::SeqCst)
    }

    fn fault(&self) -> Fault {
        *self.fault.lock().unwrap()
    }
}

fn lost<T>() -> Result<T, VenueError> {
    Err(VenueError::Unknown("connection reset".into()))
}

#[async_trait]
impl Broker for TestBroker {
    async fn balance(&self) -> Result<Balance, VenueError> {
        match self.fault() {
            Fault::Down => return lost(),
            Fault::Slow => self.release.notified().await,
            _ => {}
        }
        self.paper.balance().await
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        match self.fault() {
            Fault::NoPrices => lost(),
            Fault::Hangs => std::future::pending().await,
            _ => self.paper.market(symbol).await,
        }
    }

    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError> {
        self.sends.fetch_add(1, Ordering::SeqCst);
        match self.fault() {
            Fault::RefusesOrders => Err(VenueError::Refused("no".into())),
            Fault::LosesRequest => lost(),
            Fault::LosesReply => self.paper.place(order).await.and(lost()),
            _ => self.paper.place(order).await,
        }
    }

    async fn cancel(&self, symbol: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        if self.fault() == Fault::CannotCancel { lost() } else { self.paper.cancel(symbol, id).await }
    }

    fn venue(&self) -> Venue {
        Venue::Paper
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        self.paper.instrument(symbol).await
    }

    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        self.paper.resting_entries().await
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        self.paper.holdings().await
    }

    async fn prepare(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.paper.prepare(order).await
    }

    async fn look_up(&self, symbol: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        self.paper.look_up(symbol, id).await
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        if self.fault() == Fault::Hangs { std::future::pending().await } else { self.paper.position(order).await }
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.paper.protect(order).await
    }

    async fn close(&self, order: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError> {
        self.paper.close(order, qty, id).await
    }

    async fn history(&self, order: &EntryOrder, since: Timestamp) -> Result<FillHistory, VenueError> {
        self.paper.history(order, since).await
    }

    async fn clear_exits(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.paper.clear_exits(order).await
    }
}

pub struct Harness {
    pub desk: Desk,
    pub store: Store,
    pub scanner: Scanner,
    pub context: FrozenContext,
    pub candles: Vec<Candle>,
    pub brokers: Vec<Arc<TestBroker>>,
    pub folder: TempDir,
    location: Location,
    pub clock: Arc<ManualClock>,
    pub agents: Agents,
}

pub fn any_rr() -> Limits {
    Limits { min_rr_ratio: "0".parse().unwrap(), ..Limits::default() }
}

impl Harness {
    /// The accounts are named `a0`, `a1` and so on.
    pub async fn new(baseline: Baseline, agents: Agents, accounts: &[Limits]) -> Harness {
        let folder = tempfile::tempdir().unwrap();
        let location = new_database(&folder).await;
        let store = Store::open(&location, DataKind::Simulated).await.unwrap();
        let mut brokers = Vec::new();
        for (number, limits) in accounts.iter().enumerate() {
            store.add_account(&Account::paper(format!("a{number}").parse().unwrap(), *limits)).await.unwrap();
            let paper = PaperBroker::new("10000".parse().unwrap());
            brokers.push(Arc::new(TestBroker {
                paper,
                fault: Mutex::default(),
                sends: 0.into(),
                release: Default::default(),
            }));
        }
        let (scanner, context, candles) = before_setup(market("SIM"), baseline);
        let clock = Arc::new(ManualClock::default());
        let desk = desk(&store, &clock, &agents, &brokers).await;
        Harness { desk, store, scanner, context, candles, brokers, folder, location, clock, agents }
    }

    /// A new process on the same database and venues.
    pub async fn restart(&mut self) {
        self.desk = desk(&self.store, &self.clock, &self.agents, &self.brokers).await;
    }

    /// Does with a candle what the service's workers do, and returns all that is recorded meanwhile, by account.
    pub async fn show(&self, scanner: &mut Scanner, candle: &Candle, mode: Mode) -> Vec<Event> {
        self.recording(async {
            self.clock.set(candle.close_time(Timeframe::M15));
            self.brokers.iter().for_each(|broker| broker.paper.on_candle(scanner.market(), candle));
            self.run_reconcilers().await;
            let signal_events = self.desk.on_candle(scanner, candle, mode).await.unwrap();
            self.desk.finish_offers().await;
            if signal_events.is_empty() {
                self.run_reconcilers().await;
            }
            let mut feed = Feed::new(scanner.market().id(), Timeframe::M15);
            feed.last_close = scanner.last_close();
            self.store.put_reading(&feed.market.to_string(), &feed).await.unwrap();
        })
        .await
    }

    /// One pass for each account that has something to look after.
    pub async fn run_reconcilers(&self) {
        let busy = self.store.busy_accounts(None).await.unwrap();
        for trader in self.desk.traders.iter().filter(|trader| busy.contains(&trader.id)) {
            trader.reconcile().await.unwrap();
        }
    }

    /// What is recorded during `work`, by account.
    pub async fn recording(&self, work: impl Future<Output = ()>) -> Vec<Event> {
        let (before, _) = self.store.audit_head().await.unwrap();
        work.await;
        let mut events = events_after(&self.store, before).await;
        events.sort_by_key(|event| event.account.clone());
        events
    }

    /// The first call confirms the setup.
    pub async fn step(&mut self, mode: Mode) -> Vec<Event> {
        let (mut scanner, candle) = (self.scanner.clone(), self.candles.remove(0));
        let events = self.show(&mut scanner, &candle, mode).await;
        self.scanner = scanner;
        events
    }

    /// Replaces the next candle with one that opens and closes at `close`, and reaches `reach`.
    pub async fn step_to(&mut self, close: Price, reach: Price) -> Vec<Event> {
        self.candles[0] =
            Candle::new(self.candles[0].open_time, [close, close.max(reach), close.min(reach), close], None).unwrap();
        self.step(Mode::Deterministic).await
    }

    /// Read back from the database, as `lastword timeline` would.
    pub async fn plan(&self) -> PlanStory {
        let steps =
            timeline(&self.store, self.context.evaluation_id.as_str(), &Default::default()).await.unwrap().events;
        let story = |detail| if let Detail::PlanResolved(story) = detail { Some(*story) } else { None };
        steps.into_iter().find_map(|step| story(step.detail)).unwrap()
    }

    pub async fn backdoor(&self) -> Backdoor {
        match &self.location {
            Location::Postgres(url) => Backdoor::to(url).await,
            _ => Backdoor::to_file(&self.folder.path().join("test.db")).await,
        }
    }

    /// `operation` is such as `INSERT ON orders`.
    pub async fn break_writes(&self, operation: &str) {
        let mut backdoor = self.backdoor().await;
        let action = if backdoor.is_postgres() {
            "EXECUTE FUNCTION refuse_change()"
        } else {
            "BEGIN SELECT RAISE(ABORT, 'broken'); END"
        };
        backdoor.run(&format!("CREATE TRIGGER broken BEFORE {operation} {action}")).await.unwrap();
    }

    pub async fn count(&self, from: &str) -> i64 {
        self.backdoor().await.count(from).await
    }
}

async fn desk(store: &Store, clock: &Arc<ManualClock>, agents: &Agents, brokers: &[Arc<TestBroker>]) -> Desk {
    let markets = ["SIM", "OTHER", "THIRD"].map(|symbol| market(symbol).id());
    let stock = Market { venue: Venue::Alpaca, ..market("STOCK") }.id();
    let leases = holding(store, markets.into_iter().chain([stock]).map(Lease::Market)).await;
    let mut desk = open_desk(store, clock, agents.clone(), leases.clone());
    for (number, broker) in brokers.iter().enumerate() {
        let id = format!("a{number}").parse().unwrap();
        desk.traders.push(Trader::new(id, broker.clone(), store.clone(), clock.clone(), leases.clone()).into());
    }
    desk
}

/// A desk that has been open since before any signal.
pub fn open_desk(store: &Store, clock: &Arc<ManualClock>, agents: Agents, leases: HeldLeases) -> Desk {
    let now = clock.now();
    clock.set(Timestamp::UNIX_EPOCH);
    let desk = Desk::new(store.clone(), clock.clone(), agents, leases);
    clock.set(now);
    desk
}

/// A node that holds these leases for as long as any test lasts.
pub async fn holding(store: &Store, wanted: impl IntoIterator<Item = Lease>) -> HeldLeases {
    let leases = HeldLeases::of(NodeId::new("test"));
    let wanted = BTreeSet::from_iter(wanted);
    let term = Duration::from_hours(24 * 365 * 100);
    let mut tx = store.begin().await.unwrap();
    for lease in &wanted {
        let since = Timestamp::UNIX_EPOCH;
        assert!(tx.take_lease(&lease.to_string(), leases.node(), since, since + term).await.unwrap());
    }
    tx.commit().await.unwrap();
    leases.hold(wanted, tokio::time::Instant::now(), term);
    leases
}

/// The perpetuals desk's records that come after this place in the audit log.
pub async fn events_after(store: &Store, seq: i64) -> Vec<Event> {
    let logged = store.log_after(seq, u32::MAX).await.unwrap();
    let event = |logged: Logged| if let Record::Setup(event) = logged.record { Some(event) } else { None };
    logged.into_iter().filter_map(event).collect()
}

pub fn orders(events: &[Event]) -> Vec<EntryOrder> {
    let order =
        |event: &Event| if let Happened::RiskApproved(order) = &event.what { Some(order.clone()) } else { None };
    events.iter().filter_map(order).collect()
}

/// Each event of an account, in short: `a0 order_cancelled timed_out`.
pub fn account_events(events: &[Event]) -> Vec<String> {
    let describe = |event: &Event| {
        let name = serde_json::to_value(&event.what).unwrap()["event"].as_str().unwrap().to_owned();
        let detail = match &event.what {
            Happened::RiskDenied(denials) => denials.iter().map(|denial| format!(" {}", denial.code)).collect(),
            Happened::OrderCancelled { reason, .. } => format!(" {reason}"),
            Happened::Closed(trade) => format!(" {}", trade.exit_reason),
            _ => String::new(),
        };
        Some(format!("{} {name}{detail}", event.account.as_ref()?))
    };
    events.iter().filter_map(describe).collect()
}

pub async fn halt(store: &Store, account: &AccountId, reason: Option<&str>) {
    store.set_halt(Some(account), reason, &Actor { user: None, at: Timestamp::UNIX_EPOCH }).await.unwrap();
}
