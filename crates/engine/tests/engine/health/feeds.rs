//! A market's real worker against the fake exchange. Only the candles' time is stepped.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    clock::ManualClock,
    health::Condition,
    service::{Service, Status},
    settings::Settings,
    workers::{Duties, keep},
};
use lastword_fakes::{Fake, Venue};
use lastword_store::{Location, Purpose, Store};
use serde_json::json;
use tokio_util::sync::CancellationToken;

/// On the hour.
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const CANDLE: SignedDuration = SignedDuration::from_mins(1);
const SETTLED: SignedDuration = SignedDuration::from_secs(5);
const TWO_DAYS: SignedDuration = SignedDuration::from_hours(48);

struct Watcher {
    exchange: Fake,
    clock: Arc<ManualClock>,
    service: Arc<Service>,
}

impl Watcher {
    async fn new() -> Watcher {
        let exchange = Fake::start(Venue::Bybit);
        let settings: Settings = serde_json::from_value(json!({
            "markets": ["bybit:SIMUSDT"],
            "service": {"timeframe": "1m", "warm_up_days": 1, "poll_seconds": 1, "lease_seconds": 3},
            "data_urls": {"bybit": exchange.url},
        }))
        .unwrap();
        let store = Store::open(&Location::Memory, Purpose::Live).await.unwrap();
        let clock = Arc::new(ManualClock::default());
        let service = Arc::new(Service::new(store, settings, clock.clone(), |_| None));
        let watcher = Watcher { exchange, clock, service };
        watcher.set_time(START);
        watcher
    }

    fn start(&self) {
        tokio::spawn(keep(self.service.clone(), Duties::Serve(Vec::new()), CancellationToken::new()));
    }

    /// Just after a candle's close, at the exchange and here.
    fn set_time(&self, close: Timestamp) {
        self.exchange.exchange().set_time(close + SETTLED);
        self.clock.set(close + SETTLED);
    }

    async fn until(&self, what: &str, is_so: impl Fn(&Status) -> bool) -> Status {
        for _ in 0..600 {
            let status = self.service.status(Vec::new()).await.unwrap();
            if is_so(&status) {
                return status;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("it never happened that {what}: {:?}", self.service.node_health());
    }

    async fn until_last_close_is(&self, close: Timestamp) -> Status {
        self.until("the candle is read", |status| status.feeds.iter().any(|feed| feed.last_close == Some(close))).await
    }
}

#[tokio::test]
async fn a_feed_survives_a_clock_that_jumps_ahead_and_comes_back() {
    let watcher = Watcher::new().await;
    watcher.start();
    watcher.until_last_close_is(START).await;

    watcher.clock.set(START + TWO_DAYS);
    let is_stale = |status: &Status| status.faults.iter().any(|fault| fault.contains("no candle has come since"));
    let status = watcher.until("the feed looks stale", is_stale).await;
    assert_eq!(status.health.condition(), Condition::Degraded);
    let has_searched_ahead = |_: &Status| {
        let end = (START + TWO_DAYS - CANDLE * 2).as_millisecond();
        watcher.exchange.requests().iter().any(|request| request.param("end").parse().is_ok_and(|ms: i64| ms > end))
    };
    watcher.until("it has looked for the two days' candles", has_searched_ahead).await;

    watcher.set_time(START + CANDLE);
    watcher.until_last_close_is(START + CANDLE).await;
}

#[tokio::test]
async fn a_feed_that_started_while_the_clock_was_ahead_starts_again() {
    let watcher = Watcher::new().await;
    watcher.clock.set(START + TWO_DAYS * 2);
    watcher.start();
    watcher.until("it has warmed up on nothing", |status| !status.feeds.is_empty()).await;

    watcher.set_time(START + CANDLE);
    watcher.until_last_close_is(START + CANDLE).await;
}
