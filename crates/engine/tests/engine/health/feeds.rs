//! A market's real worker against the fake exchange. Only the candles' time is stepped.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    clock::ManualClock,
    health::Condition,
    readings::LastPrice,
    service::{Service, Status},
    settings::{PaperAccount, Settings},
    workers::{Duties, keep},
};
use lastword_fakes::{Fake, Fault, Venue};
use lastword_gate::{ids::AccountId, order::Trade, units::Price};
use lastword_market::{Calendar, Candle, FundingRates, Market, Settlement, Timeframe};
use lastword_research::replay::{MarketHistory, Replay};
use lastword_store::{Account, DataKind, HasStore, Location, Store};
use lastword_venues::simulated;
use rust_decimal::{Decimal, dec};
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
        let store = Store::open(&Location::Memory, DataKind::Live).await.unwrap();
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

    /// The price that paper accounts have, once the candle that closes then has been read.
    async fn mark_after(&self, close: Timestamp) -> Decimal {
        self.until_last_close_is(close).await;
        let LastPrice(mark) = self.service.store().reading("SIMUSDT").await.unwrap().unwrap();
        mark.quote.price.get()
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

/// A day of quiet minutes before `START`, and ten after.
fn quiet_minutes() -> BTreeMap<i64, [Decimal; 4]> {
    let open_times = (-1_440..10).map(|minute| (START + CANDLE * minute).as_millisecond());
    open_times.map(|time| (time, [dec!(100), dec!(101), dec!(99), dec!(100)])).collect()
}

#[tokio::test]
async fn an_impossible_candle_is_a_named_gap_and_the_feed_goes_on() {
    let watcher = Watcher::new().await;
    let mut minutes = quiet_minutes();
    minutes.insert(START.as_millisecond(), [dec!(102), dec!(101), dec!(99), dec!(100)]);
    watcher.exchange.exchange().minutes = Some(minutes);
    watcher.start();
    watcher.until_last_close_is(START).await;

    watcher.set_time(START + CANDLE * 2);
    let status = watcher.until_last_close_is(START + CANDLE * 2).await;
    let named = format!("bybit:SIMUSDT has a gap at {START}: the open 102 is outside the candle's range, 99 to 101.");
    assert!(status.faults.contains(&named), "{:?}", status.faults);
}

#[tokio::test]
async fn one_wild_ticker_reply_never_marks_a_paper_account_and_a_real_jump_does() {
    let watcher = Watcher::new().await;
    watcher.exchange.exchange().price = dec!(100);
    watcher.start();
    assert_eq!(watcher.mark_after(START).await, dec!(100));

    let mut wild = Some(Fault::Set("lastPrice", json!("1000")));
    watcher.exchange.inject(move |request| wild.take_if(|_| request.path.contains("tickers")));
    watcher.set_time(START + CANDLE);
    assert_eq!(watcher.mark_after(START + CANDLE).await, dec!(100));

    watcher.exchange.exchange().price = dec!(70);
    watcher.set_time(START + CANDLE * 2);
    assert_eq!(watcher.mark_after(START + CANDLE * 2).await, dec!(70));
}

#[tokio::test]
async fn a_wild_candle_is_taken_as_its_second_reading_has_it() {
    let watcher = Watcher::new().await;
    watcher.exchange.exchange().minutes = Some(quiet_minutes());
    watcher.start();
    watcher.until_last_close_is(START).await;

    let wild_row = json!([[START.as_millisecond().to_string(), "100", "1000", "99", "100", "5", "500"]]);
    let mut wild = Some(Fault::Set("list", wild_row));
    watcher.exchange.inject(move |request| wild.take_if(|_| request.path.contains("kline")));
    watcher.set_time(START + CANDLE);
    watcher.until_last_close_is(START + CANDLE).await;
    let market = watcher.service.settings.markets[0].clone();
    let taken = watcher.service.store().candles(&market, Timeframe::M1, START..START + CANDLE).await.unwrap();
    assert_eq!(taken[0].high.get(), dec!(101));
}

/// A day and more of simulated minutes before `START`, and two days after, with a funding rate for each hour.
fn funded_history(seed: u64) -> MarketHistory {
    let moved = |(candle, minute): (Candle, i32)| {
        Candle::new(START + CANDLE * minute, [candle.open, candle.high, candle.low, candle.close], None).unwrap()
    };
    let candles = simulated::candles(seed, Timeframe::M1, 4_400).into_iter().zip(-1_500..).map(moved);
    let settlement =
        |hour: i32| Settlement::new(START + CANDLE * 60 * hour, Decimal::new((hour + 1).into(), 4)).unwrap();
    let funding = FundingRates::new((0..48).map(settlement).collect());
    let market = Market { timeframe: Timeframe::M1, funding, ..crate::harness::market("SIMUSDT") };
    MarketHistory::new(market, candles.collect()).within(START..Timestamp::MAX)
}

fn next_hour(time: Timestamp) -> Timestamp {
    Calendar::Utc.period(Timeframe::H1, time).end
}

struct HeldTrade {
    history: MarketHistory,
    trade: Trade,
    placed_at: Timestamp,
}

/// From the first seed whose replay has one.
async fn trade_held_past_an_hour(settings: &Settings) -> HeldTrade {
    for history in (0..100).map(funded_history) {
        let replayed = Replay::new(vec![history.clone()], settings.clone()).run(None, |_| {}).await.unwrap();
        let is_held = |trade: &Trade| trade.closed_at > next_hour(trade.opened_at) + CANDLE * 3;
        if let Some(trade) = replayed.trades.into_iter().find(is_held) {
            let placed_at = replayed.evaluations.iter().find(|setup| setup.id == trade.evaluation_id).unwrap().at;
            return HeldTrade { history, trade, placed_at };
        }
    }
    panic!("no seed has such a trade");
}

#[tokio::test]
async fn a_paper_account_pays_the_venues_rate_as_a_replay_does_though_it_is_listed_late() {
    let watcher = Watcher::new().await;
    let name = "paper".parse::<AccountId>().unwrap();
    let settings =
        Settings { replay_accounts: vec![PaperAccount::named(name.clone())], ..watcher.service.settings.clone() };
    let HeldTrade { history, trade: expected, placed_at } = trade_held_past_an_hour(&settings).await;
    let hour = next_hour(expected.opened_at);

    let prices = |it: &Candle| (it.open_time.as_millisecond(), [it.open, it.high, it.low, it.close].map(Price::get));
    watcher.exchange.exchange().minutes = Some(history.earlier.iter().chain(&history.candles).map(prices).collect());
    let go_to = async |close: Timestamp| {
        let last = history.candles.iter().find(|candle| candle.open_time == close - CANDLE).unwrap();
        watcher.exchange.exchange().price = last.close.get();
        watcher.set_time(close);
        watcher.until_last_close_is(close).await;
    };
    let store = watcher.service.store();
    store.add_account(&Account::paper(name.clone(), Default::default())).await.unwrap();
    watcher.set_time(placed_at - CANDLE);
    watcher.start();
    for close in [placed_at - CANDLE, placed_at, hour] {
        go_to(close).await;
    }
    let rates = history.market.funding.settlements().iter();
    watcher.exchange.exchange().funding_rates = rates.map(|it| (it.at.as_millisecond(), it.rate)).collect();
    for close in [hour + CANDLE * 2, expected.closed_at] {
        go_to(close).await;
    }

    let trades = store.trades(&name, START..START + TWO_DAYS, 10).await.unwrap();
    let served = trades.iter().find(|trade| trade.evaluation_id == expected.evaluation_id).unwrap();
    let per_coin = |trade: &Trade| (trade.funding.get() / trade.qty.get()).round_dp(6);
    assert_ne!(per_coin(served), Decimal::ZERO);
    assert_eq!(per_coin(served), per_coin(&expected));
}
