//! The gate's time for a plan beside parsing its JSON, and fan-out beside a bare commit. The prices are simulated.
#![allow(clippy::unwrap_used)]

use std::{
    hint::black_box,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::SignedDuration;
use lastword_agents::Agent;
use lastword_engine::{
    clock::{Clock, ManualClock},
    leases::{HeldLeases, Lease},
    paper::{Prices, StoredPaper},
    perps::{Agents, Desk, Trader},
};
use lastword_gate::{
    account::{Limits, Quote},
    names::{Mode, Venue},
    plan::{Status, resolve, review},
    run::EntryDecision,
};
use lastword_market::{Candle, Market, Timeframe, setup::Scanner, signal::Signal};
use lastword_perps::paper::Mark;
use lastword_store::{Account, DataKind, Location, Store};
use lastword_venues::simulated;

const PLANS: u32 = 100_000;
const ROUNDS: usize = 5;
const COMMITS: u32 = 300;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (scanner, candle, setup) = adjusted_setup().await;
    gate(&setup).await;
    for accounts in [1, 100, 1_000] {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push(fan_out(scanner.clone(), &candle, accounts).await);
        }
        rounds.sort_by(|one, other| one.0.div_duration_f64(one.1).total_cmp(&other.0.div_duration_f64(other.1)));
        let (total, commit) = rounds[ROUNDS / 2];
        let (each, commits) = (total / accounts, total.div_duration_f64(commit * accounts));
        println!(
            "candle to orders on {accounts} paper accounts: {total:.1?}, {each:.2?} each, which is {commits:.1} bare commits of {commit:.2?}"
        );
    }
}

/// One that `rules` takes and adjusts, with a scanner that is one candle short of it.
async fn adjusted_setup() -> (Scanner, Candle, Signal) {
    let market = Market {
        venue: Venue::Bybit,
        symbol: "SIM".parse().unwrap(),
        timeframe: Timeframe::M15,
        tick: "0.01".parse().unwrap(),
        costs: Default::default(),
        funding: Default::default(),
    };
    let (mut scanner, rules, mut candles) = (
        Scanner::new(market, Default::default(), Default::default()),
        Agent::default(),
        simulated::candles(1, Timeframe::M15, 5_000).into_iter(),
    );
    loop {
        let (before, candle) = (scanner.clone(), candles.next().unwrap());
        let Some(setup) = scanner.push(&candle).unwrap() else { continue };
        let terms = &setup.context.terms;
        let resolution = resolve(terms, Mode::Active, Some(&rules.plan(&setup, terms.as_of).await.0));
        if resolution.status == Status::Adjusted
            && !resolution.triggers.is_empty()
            && rules.decide_entry(&setup, terms.as_of).await.decision == EntryDecision::Take
        {
            return (before, candle, setup);
        }
    }
}

async fn gate(setup: &Signal) {
    let terms = &setup.context.terms;
    let (_, run) = Agent::default().plan(setup, terms.as_of).await;
    let answer = &run.attempts[0].answer;
    let time = |work: &dyn Fn()| {
        let started = Instant::now();
        (0..PLANS).for_each(|_| work());
        started.elapsed() / PLANS
    };
    let parse = time(&|| drop(black_box(serde_json::from_str::<serde_json::Value>(black_box(answer)))));
    let gate = time(&|| {
        drop(black_box(resolve(
            terms,
            Mode::Active,
            Some(&review(terms, &run.evidence, black_box(answer), terms.as_of)),
        )))
    });
    println!(
        "gate, from text to ruling: {gate:.1?} a plan, {:.1} times a bare parse of its {} bytes of JSON",
        gate.div_duration_f64(parse),
        answer.len()
    );
}

/// As a node does it, on a live database. Returns the whole time, and that of a transaction that writes one row.
async fn fan_out(mut scanner: Scanner, candle: &Candle, accounts: u32) -> (Duration, Duration) {
    let (folder, market, clock, leases) = (
        tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
        scanner.market().clone(),
        Arc::new(ManualClock::default()),
        HeldLeases::of_new_node(),
    );
    let store = Store::open(&Location::File(folder.path().join("bench.db")), DataKind::Live).await.unwrap();
    let (prices, mut traders) = (Arc::new(Prices::new(store.clone(), clock.clone())), Vec::new());
    for number in 0..accounts {
        let account = Account::paper(format!("a{number}").parse().unwrap(), Limits::default());
        store.add_account(&account).await.unwrap();
        let broker = Arc::new(StoredPaper::new(account.id.clone(), "10000".parse().unwrap(), prices.clone()));
        traders.push(Trader::new(account.id, broker, store.clone(), clock.clone(), leases.clone()).into());
    }
    let mut desk = Desk::new(store.clone(), clock.clone(), Agents::default(), leases.clone());
    desk.traders = traders;
    clock.set(candle.close_time(market.timeframe));
    let (now, lease) = (clock.now(), Lease::Market(market.id()).to_string());
    let commit_one_row = async |seconds: u32| {
        let mut tx = store.begin().await.unwrap();
        tx.take_lease(&lease, leases.node(), now, now + SignedDuration::from_secs(seconds.into())).await.unwrap();
        tx.commit().await.unwrap();
    };
    commit_one_row(COMMITS).await;
    prices.publish(&market.symbol, Mark::new(&market, Quote { price: candle.close, at: now })).await.unwrap();

    let started = Instant::now();
    desk.on_candle(&mut scanner, candle, Mode::Active).await.unwrap();
    desk.finish().await;
    let total = started.elapsed();
    assert_eq!(store.busy_accounts(None).await.unwrap().len(), accounts as usize);

    let started = Instant::now();
    for number in 0..COMMITS {
        commit_one_row(number).await;
    }
    (total, started.elapsed() / COMMITS)
}
