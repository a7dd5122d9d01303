//! One account at one venue, with a setup about to confirm. Every step runs as a new process would, from the store.

use std::sync::{Arc, LazyLock, Mutex};

use futures::future::join_all;
use jiff::SignedDuration;
use lastword_engine::{
    clock::{Clock, ManualClock},
    connect::Adapter,
    leases::{HeldLeases, Lease},
    paper::{Prices, StoredPaper},
    perps::{Agents, Trader},
};
use lastword_fakes::{Exchange, Fake, KEY, PASSPHRASE, SECRET};
use lastword_gate::{
    account::{Limits, Quote},
    manage::Adjustment,
    names::{Mode, Side, Venue},
    number::Within,
    order::{EntryOrder, Trade},
    units::Price,
};
use lastword_market::{
    Candle, Market, Timeframe,
    setup::{EntryModel, Scanner, SetupSettings},
};
use lastword_perps::{Event, Happened, paper::Mark};
use lastword_store::{Account, DataKind, Location, Store};
use lastword_venues::{Access, Broker, Internet, Keys, Network, simulated};
use rust_decimal::{Decimal, dec};
use tempfile::TempDir;

use crate::{
    harness::{account_events, any_rr, events_after, halt, holding, market, open_desk, orders},
    paper_broker::PaperBroker,
};

pub const REAL: [Venue; 3] = [Venue::Bybit, Venue::Okx, Venue::Alpaca];

/// Shared, since each client loads its own root certificates.
static INTERNET: LazyLock<Arc<Internet>> = LazyLock::new(Arc::default);

/// For perpetuals and for stocks, a long setup and a short one: a scanner, and the candle that confirms it.
type Setups = [[(Scanner, Candle); 2]; 2];

static SETUPS: LazyLock<Setups> = LazyLock::new(|| setups(EntryModel::Break));
static MARKET_SETUPS: LazyLock<Setups> = LazyLock::new(|| setups(EntryModel::Market));

fn setups(entry: EntryModel) -> Setups {
    let candles = simulated::candles(3, Timeframe::M15, 3_000);
    let before = |market: &Market, side: Side| {
        let fresh = || Scanner::new(market.clone(), Default::default(), SetupSettings { entry, ..Default::default() });
        let (mut ahead, mut scanner) = (fresh(), fresh());
        for candle in &candles {
            let context = ahead.push(candle).unwrap().map(|setup| setup.context);
            if context.is_some_and(|it| it.terms.side == side && it.baseline_clears_floor && it.score() >= Some(50)) {
                return (scanner, *candle);
            }
            scanner.push(candle).unwrap();
        }
        panic!("no {side} setup")
    };
    [market("SIMUSDT"), Market { venue: Venue::Alpaca, ..market("SIM") }]
        .map(|market| [Side::Long, Side::Short].map(|side| before(&market, side)))
}

pub fn fake(venue: Venue) -> Fake {
    Fake::start(match venue {
        Venue::Okx => lastword_fakes::Venue::Okx,
        Venue::Alpaca => lastword_fakes::Venue::Alpaca,
        Venue::Bybit | Venue::Paper => lastword_fakes::Venue::Bybit,
    })
}

pub fn adapter(venue: Venue, fake: &Fake, is_live: bool) -> Adapter {
    let keys = Keys { key: KEY.into(), secret: SECRET.into(), passphrase: Some(PASSPHRASE.into()) };
    let network = Network::new(INTERNET.clone(), jiff::Timestamp::now);
    let base_url = Some(fake.url.parse().unwrap());
    Adapter::new(venue, Access { keys: Some(keys), is_live, base_url, network }).unwrap()
}

pub async fn new_store(account: &Account) -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&Location::File(folder.path().join("test.db")), DataKind::Simulated).await.unwrap();
    store.add_account(account).await.unwrap();
    (store, folder)
}

/// Runs `test` at each of the venues, long and short.
pub async fn at_each(venues: &[Venue], test: impl AsyncFn(Rig)) {
    let cases = venues.iter().flat_map(|venue| Side::BOTH.map(|side| (*venue, side)));
    join_all(cases.map(async |(venue, side)| test(Rig::new(venue, side).await).await)).await;
}

pub struct Rig {
    pub venue: Venue,
    pub side: Side,
    /// Unused by the paper venue.
    pub fake: Fake,
    pub store: Store,
    pub account: Account,
    pub is_live: bool,
    leases: HeldLeases,
    paper: Arc<PaperBroker>,
    clock: Arc<ManualClock>,
    setup: &'static (Scanner, Candle),
    events: Mutex<Vec<Event>>,
    folder: TempDir,
}

impl Rig {
    pub async fn new(venue: Venue, side: Side) -> Rig {
        Rig::with(&SETUPS, venue, side).await
    }

    /// Its setup enters at market.
    pub async fn at_market(venue: Venue, side: Side) -> Rig {
        Rig::with(&MARKET_SETUPS, venue, side).await
    }

    async fn with(setups: &'static Setups, venue: Venue, side: Side) -> Rig {
        let limits = Limits { leverage: Within::of::<2>(), risk_percent: "0.1".parse().unwrap(), ..any_rr() };
        let account = Account::paper("a".parse().unwrap(), limits);
        let ((store, folder), setup) =
            (new_store(&account).await, &setups[usize::from(venue == Venue::Alpaca)][side.pick(0, 1)]);
        let (fake, clock, paper) =
            (fake(venue), Arc::new(ManualClock::default()), Arc::new(PaperBroker::new("100000".parse().unwrap())));
        clock.set(setup.1.close_time(Timeframe::M15));
        fake.exchange().set_time(clock.now());
        fake.exchange().price = setup.1.close.get();
        paper.on_candle(setup.0.market(), &setup.1);
        let leases = holding(&store, [Lease::Market(setup.0.market().id()), Lease::Account(account.id.clone())]).await;
        Rig {
            venue,
            side,
            fake,
            store,
            account,
            is_live: false,
            leases,
            paper,
            clock,
            setup,
            events: Mutex::default(),
            folder,
        }
    }

    pub fn exchange(&self) -> std::sync::MutexGuard<'_, Exchange> {
        self.fake.exchange()
    }

    pub fn broker(&self) -> Arc<dyn Broker> {
        if self.venue == Venue::Paper {
            self.paper.clone()
        } else {
            adapter(self.venue, &self.fake, self.is_live).broker
        }
    }

    pub async fn trader(&self) -> Trader {
        self.trader_at(self.broker())
    }

    fn trader_at(&self, broker: Arc<dyn Broker>) -> Trader {
        Trader::new(self.account.id.clone(), broker, self.store.clone(), self.clock.clone(), self.leases.clone())
    }

    /// Confirms the setup, which sends its entry.
    pub async fn enter(&self) -> String {
        self.enter_through(self.broker()).await
    }

    /// The service's own paper venue, with the setup's close as its price.
    pub async fn stored_paper(&self) -> Arc<dyn Broker> {
        let market = self.setup.0.market();
        let prices = Prices::new(self.store.clone(), self.clock.clone());
        let quote = Quote { price: self.setup.1.close, at: self.clock.now() };
        prices.publish(&market.symbol, Mark::new(market, quote)).await.unwrap();
        Arc::new(StoredPaper::new(self.account.id.clone(), "100000".parse().unwrap(), prices.into()))
    }

    pub async fn enter_through(&self, broker: Arc<dyn Broker>) -> String {
        let (before, _) = self.store.audit_head().await.unwrap();
        let mut desk = open_desk(&self.store, &self.clock, Agents::default(), self.leases.clone());
        desk.traders.push(self.trader_at(broker).into());
        desk.on_candle(&mut self.setup.0.clone(), &self.setup.1, Mode::Deterministic).await.unwrap();
        desk.finish().await;
        self.told(events_after(&self.store, before).await)
    }

    /// Enters, fills in full, and confirms the stop.
    pub async fn open(&self) -> EntryOrder {
        self.expect(self.enter().await, "risk_approved, order_placed");
        self.trade_through(self.order().bracket.entry);
        self.expect(self.reconcile().await, "filled, stop_confirmed");
        self.order()
    }

    pub async fn reconcile(&self) -> String {
        self.told(self.trader().await.reconcile().await.map(|reconciled| reconciled.events).unwrap_or_default())
    }

    /// To halfway from the first stop to the entry.
    pub async fn tighten(&self) -> String {
        self.adjust(Adjustment::Tighten { stop_loss: self.tighter_stop() }).await
    }

    pub async fn close(&self) -> String {
        self.adjust(Adjustment::Close).await
    }

    /// What followed from the order to do so.
    pub async fn adjust(&self, adjustment: Adjustment) -> String {
        let events = self.trader().await.adjust(&self.order().id, adjustment).await.unwrap_or_default();
        self.told(events.into_iter().skip(1).collect())
    }

    pub async fn halt(&self) -> String {
        halt(&self.store, &self.account.id, Some("news")).await;
        self.reconcile().await
    }

    pub fn pass(&self, seconds: i64) {
        self.clock.set(self.clock.now() + SignedDuration::from_secs(seconds));
    }

    /// To one tick past `price`, going against the position.
    pub fn trade_through(&self, price: Price) {
        self.trade_at(price.shifted(self.side.signed(dec!(-0.01))));
    }

    pub fn trade_at(&self, price: Price) {
        self.exchange().trade_at(price.get());
        self.paper.on_candle(self.setup.0.market(), &Candle::new(self.clock.now(), [price; 4], None).unwrap());
        if self.venue == Venue::Paper {
            self.clock.set(self.clock.now() + Timeframe::M15.duration());
        }
    }

    /// Fills one share or coin of the entry.
    pub fn fill_one(&self) {
        let mut exchange = self.exchange();
        exchange.price = self.order().bracket.entry.get();
        exchange.fill(0, self.signed(1));
    }

    pub fn signed(&self, qty: i64) -> Decimal {
        self.side.signed(Decimal::from(qty))
    }

    pub fn order(&self) -> EntryOrder {
        orders(&self.events.lock().unwrap()).remove(0)
    }

    pub fn tighter_stop(&self) -> Price {
        let bracket = self.order().bracket;
        Price::clamped(bracket.stop_loss.midpoint(bracket.entry).get().round_dp(2))
    }

    pub fn trade(&self) -> Trade {
        let closed =
            |event: &Event| if let Happened::Closed(trade) = &event.what { Some(*trade.clone()) } else { None };
        self.events.lock().unwrap().iter().find_map(closed).unwrap()
    }

    /// The line that every door shows for the order.
    pub async fn shown(&self) -> String {
        self.store.order(&self.order().id).await.unwrap().unwrap().to_string()
    }

    /// What is recorded when part of the position has gone. OKX's stop is for one quantity, so it is placed anew.
    pub fn reduced(&self) -> &'static str {
        if self.venue == Venue::Okx { "reduced, stop_confirmed" } else { "reduced" }
    }

    pub fn alerts(&self) -> Vec<String> {
        let message = |event: &Event| match &event.what {
            Happened::Alert { message } => Some(message.clone()),
            _ => None,
        };
        self.events.lock().unwrap().iter().filter_map(message).collect()
    }

    pub fn targets(&self) -> Vec<Decimal> {
        self.exchange().live_targets().into_iter().map(|(price, _)| price).collect()
    }

    pub fn database(&self) -> std::path::PathBuf {
        self.folder.path().join("test.db")
    }

    /// The venue forgets all that has happened so far.
    pub fn forget_history(&self) {
        let mut exchange = self.exchange();
        let later = exchange.now() + SignedDuration::from_secs(1);
        exchange.forget_history_before(later);
        exchange.set_time(later);
    }

    /// Everything that has been recorded, in full.
    pub fn story(&self) -> String {
        format!(
            "{} {}: {:?}",
            self.venue,
            self.side,
            self.events
                .lock()
                .unwrap()
                .iter()
                .filter(|event| event.account.is_some())
                .map(|event| &event.what)
                .collect::<Vec<_>>()
        )
    }

    #[track_caller]
    pub fn expect(&self, happened: String, expected: &str) {
        assert_eq!(happened, expected, "{}", self.story());
    }

    /// By the venue's own books: a position, and one stop at `stop` for exactly that much.
    #[track_caller]
    pub fn assert_protected_at(&self, stop: Price) {
        let exchange = self.exchange();
        assert!(!exchange.position.is_zero(), "{}", self.story());
        assert_eq!(exchange.live_stops(), [(stop.get(), -exchange.position)], "{}", self.story());
    }

    /// Nothing is left, at the venue or in the store.
    pub async fn assert_flat(&self) {
        assert!(self.store.live_orders(&self.account.id).await.unwrap().is_empty(), "{}", self.story());
        let exchange = self.exchange();
        assert_eq!((exchange.position, exchange.live_stops()), (Decimal::ZERO, vec![]), "{}", self.story());
        assert!(exchange.orders.iter().all(|order| order.status != lastword_fakes::Status::Open), "{}", self.story());
    }

    fn told(&self, events: Vec<Event>) -> String {
        let told = account_events(&events).iter().map(|event| &event[2..]).collect::<Vec<_>>().join(", ");
        self.events.lock().unwrap().extend(events);
        told
    }
}
