//! `halt`, `flatten` and `write-off`, with no service running.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lastword_engine::{
    clock::{Clock, ManualClock},
    perps::{Agents, Desk, Trader},
};
use lastword_fakes::{Fake, Fault, KEY, SECRET, Status, Venue};
use lastword_gate::{names::Mode, order::EntryOrder};
use lastword_market::{Market, Timeframe, setup::Scanner};
use lastword_store::{Location, Store};

use crate::Sandbox;

const KEYS: &str = "--key-env FAKE_KEY --secret-env FAKE_SECRET";

/// Adds an account at a fake Bybit, and leaves an entry of ours resting there.
pub async fn account_with_entry(sandbox: &Sandbox, name: &str) -> (Fake, EntryOrder) {
    let fake = Fake::start(Venue::Bybit);
    sandbox.run(&format!("account add {name} --venue bybit {KEYS} --base-url {}", fake.url)).ok();
    let store = Store::open_existing(&Location::File(sandbox.path("home/lastword.db"))).await.unwrap();
    let account = store.account(&name.parse().unwrap()).await.unwrap();
    let read_env = |name: &str| Some(if name == "FAKE_KEY" { KEY } else { SECRET }.to_owned());
    let service = lastword_engine::service::Service::new(
        store.clone(),
        Default::default(),
        Arc::new(lastword_engine::clock::SystemClock),
        read_env,
    );
    let broker = service.member(&account).unwrap().trader.broker.clone();

    let clock = Arc::new(ManualClock::default());
    let leases = service.leases.clone();
    let mut desk = Desk::new(store.clone(), clock.clone(), Agents::default(), leases.clone());
    desk.traders.push(Trader::new(account.id.clone(), broker, store.clone(), clock.clone(), leases.clone()).into());
    let market = Market {
        venue: lastword_gate::names::Venue::Bybit,
        symbol: "SIMUSDT".parse().unwrap(),
        timeframe: Timeframe::M15,
        tick: "0.01".parse().unwrap(),
        costs: Default::default(),
        funding: Default::default(),
    };
    let mut tx = store.begin().await.unwrap();
    let lease = lastword_engine::leases::Lease::Market(market.id()).to_string();
    tx.take_lease(&lease, leases.node(), Timestamp::UNIX_EPOCH, Timestamp::now()).await.unwrap();
    tx.commit().await.unwrap();
    let mut scanner = Scanner::new(market, Default::default(), Default::default());
    // Each account has a history of its own, since a setup is evaluated only once.
    let seed = name.bytes().map(u64::from).sum();
    for candle in lastword_venues::simulated::candles(seed, Timeframe::M15, 9_000) {
        clock.set(candle.close_time(Timeframe::M15));
        fake.exchange().set_time(clock.now());
        fake.exchange().price = candle.close.get();
        let events = desk.on_candle(&mut scanner, &candle, Mode::Deterministic).await.unwrap();
        desk.finish().await;
        if let Some(live) = store.live_orders(&account.id).await.unwrap().pop() {
            fake.exchange().set_time(Timestamp::now());
            store.drop_leases(leases.node()).await.unwrap();
            store.close().await;
            return (fake, live.order);
        }
        // An adapter shares one read of the price for a real second, which here is weeks of candles.
        if events.iter().any(|event| event.account.is_some()) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
    panic!("no setup was entered")
}

pub async fn account_with_position(sandbox: &Sandbox, name: &str) -> (Fake, EntryOrder) {
    let (fake, order) = account_with_entry(sandbox, name).await;
    fake.exchange().trade_at(order.bracket.entry.get());
    assert!(sandbox.run("reconcile").ok().contains("confirmed at the venue"));
    (fake, order)
}

fn is_resting(fake: &Fake) -> bool {
    fake.exchange().orders.iter().any(|order| order.status == Status::Open)
}

#[test]
fn with_no_database_or_an_empty_one_nothing_is_halted_and_none_is_made() {
    for command in ["halt", "flatten", "resume"] {
        let sandbox = Sandbox::new();
        sandbox.run(command).fails(1, "there is no database at");
        assert!(!sandbox.path("home/lastword.db").exists());
        sandbox.write("home/lastword.db", "");
        sandbox.run(command).fails(1, "is not a lastword database");
        assert_eq!(std::fs::read(sandbox.path("home/lastword.db")).unwrap(), b"");
    }
}

#[tokio::test]
async fn a_halt_cancels_at_once_although_a_killed_service_still_holds_the_account() {
    let sandbox = Sandbox::new();
    let (fake, _) = account_with_entry(&sandbox, "main").await;
    let until = Timestamp::now().as_millisecond() + 15_000;
    let lease = format!("INSERT INTO leases (name, holder, expires_at) VALUES ('account/main', 'killed', {until})");
    sandbox.backdoor().await.run(&lease).await.unwrap();
    sandbox.run("halt").ok();
    assert!(!is_resting(&fake));
}

#[tokio::test]
async fn a_halt_that_cannot_cancel_on_one_account_cancels_on_the_others_and_names_what_is_left() {
    let sandbox = Sandbox::new();
    let (down, order) = account_with_entry(&sandbox, "down").await;
    let (up, _) = account_with_entry(&sandbox, "up").await;
    down.inject_at("", Fault::DropRequest);
    let ran = sandbox.run("halt --wait 1");
    assert!(ran.stderr.contains("may still fill") && !ran.stderr.contains("up: "), "{}", ran.stderr);
    ran.fails(1, &format!("down: {} {} SIMUSDT, entry working", order.bracket.side, order.qty));
    assert!(is_resting(&down) && !is_resting(&up));
}

#[tokio::test]
async fn a_flatten_that_fails_is_shown_as_open_and_pursued_until_it_is_met() {
    let sandbox = Sandbox::new();
    let (fake, _) = account_with_position(&sandbox, "main").await;
    fake.inject_at("", Fault::DropRequest);
    sandbox.run("flatten --wait 1").fails(1, "cannot be read, so it is not closed yet");
    let status = sandbox.run("status").stdout;
    assert!(status.contains("1 is still open") && !status.contains("flattened"), "{status}");

    fake.recover();
    sandbox.run("reconcile").ok();
    assert!(fake.exchange().position.is_zero());
    assert!(!sandbox.run("status").stdout.contains("still open"));
}

#[tokio::test]
async fn resuming_withdraws_a_flatten() {
    let sandbox = Sandbox::new();
    let (fake, order) = account_with_position(&sandbox, "main").await;
    fake.exchange().quirks.refuses_closes = true;
    sandbox.run("flatten --wait 0").fails(1, "could not be closed");
    sandbox.run("resume").ok();
    fake.exchange().quirks.refuses_closes = false;
    assert!(!sandbox.run("reconcile").ok().contains("could not"));
    assert_eq!(fake.exchange().position.abs(), order.qty.get());
}

#[tokio::test]
async fn a_delisted_position_can_be_written_off_and_a_live_one_cannot() {
    let sandbox = Sandbox::new();
    let (fake, order) = account_with_position(&sandbox, "main").await;
    let write_off = format!("write-off {}", order.id);
    sandbox.run(&write_off).fails(1, "no alert says that the venue has lost sight of it");

    fake.exchange().quirks.is_delisted = true;
    sandbox.run("flatten --wait 0").fails(1, &write_off);
    let ended = sandbox.run(&format!("{write_off} --json")).json();
    assert_eq!(ended["exit_reason"], "written_off");
    assert_eq!(ended["exit_price"], order.bracket.stop_loss.to_string());
    sandbox.run(&write_off).fails(1, "already ended");
    sandbox.run("audit verify").ok();
}
