//! Accounts at one fake venue, on a live database, with a setup about to confirm.

use std::{sync::Arc, time::Duration};

use lastword_engine::{
    clock::{Clock, ManualClock},
    leases::{HeldLeases, Lease},
    perps::{Agents, Desk, Trader},
};
use lastword_fakes::COIN;
use lastword_gate::{
    account::Limits,
    names::{Mode, Side, Venue},
    number::Within,
};
use lastword_market::{Candle, Market, Timeframe, setup::Scanner};
use lastword_perps::Event;
use lastword_store::{Account, DataKind, Location, Store};
use lastword_venues::simulated;
use tempfile::TempDir;

use super::loopback::Site;

pub struct Crowd {
    pub site: Site,
    pub store: Store,
    pub desk: Desk,
    leases: HeldLeases,
    scanner: Scanner,
    /// The one that confirms the setup, and those after it.
    candles: std::vec::IntoIter<Candle>,
    _folder: TempDir,
}

impl Crowd {
    pub async fn at(venue: Venue) -> Crowd {
        let quote = if venue == Venue::Alpaca { "" } else { "USDT" };
        let market = Market {
            venue,
            symbol: format!("{COIN}{quote}").parse().unwrap(),
            timeframe: Timeframe::M15,
            tick: "0.01".parse().unwrap(),
            costs: Default::default(),
            funding: Default::default(),
        };
        let lease = Lease::Market(market.id());
        let mut scanner = Scanner::new(market, Default::default(), Default::default());
        let mut ahead = scanner.clone();
        let confirms = |candle: &Candle| {
            let context = ahead.push(candle).unwrap().map(|setup| setup.context);
            context.is_some_and(|it| it.terms.side == Side::Long && it.baseline_clears_floor && it.score() >= Some(50))
        };
        let mut history = simulated::candles(3, Timeframe::M15, 3_000);
        let candles = history.split_off(history.iter().position(confirms).unwrap());
        history.iter().for_each(|candle| drop(scanner.push(candle).unwrap()));

        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let store = Store::open(&Location::File(folder.path().join("crowd.db")), DataKind::Live).await.unwrap();
        let site = Site::starting_at(venue, candles[0].close_time(Timeframe::M15));
        let leases = HeldLeases::of_new_node();
        let mut tx = store.begin().await.unwrap();
        let now = site.clock.now();
        tx.take_lease(&lease.to_string(), leases.node(), now, now + Duration::from_secs(3_600)).await.unwrap();
        tx.commit().await.unwrap();

        // A node enters only what confirms after it started.
        let opened = Arc::new(ManualClock::default());
        let desk = Desk::new(store.clone(), opened.clone(), Agents::default(), leases.clone());
        opened.set(site.clock.now());
        Crowd { site, store, desk, leases, scanner, candles: candles.into_iter(), _folder: folder }
    }

    /// The key has to be known at the venue already.
    pub async fn add(&mut self, name: &str, key: &str) {
        let limits = Limits {
            leverage: Within::of::<2>(),
            risk_percent: "0.1".parse().unwrap(),
            min_rr_ratio: "0".parse().unwrap(),
            ..Limits::default()
        };
        let account = Account::paper(name.parse().unwrap(), limits);
        self.store.add_account(&account).await.unwrap();
        let broker = self.site.adapter(key).broker;
        let clock = Arc::new(self.site.clock);
        self.desk.traders.push(Trader::new(account.id, broker, self.store.clone(), clock, self.leases.clone()).into());
    }

    /// Each with an account of its own at the venue, whose key is its name.
    pub async fn add_many(&mut self, count: usize) {
        for name in (0..count).map(|number| format!("a{number}")) {
            self.site.fake.add_account(&name);
            self.add(&name, &name).await;
        }
    }

    pub async fn next_candle(&mut self) -> Vec<Event> {
        let candle = self.candles.next().unwrap();
        self.site.fake.trade_at(COIN, candle.close.get());
        self.desk.on_candle(&mut self.scanner, &candle, Mode::Deterministic).await.unwrap()
    }
}
