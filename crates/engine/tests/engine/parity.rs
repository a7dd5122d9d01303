//! The service's path on SQL and replay's in memory wrap one core, so the same candles must leave the same records.

use std::{collections::BTreeSet, sync::Arc};

use lastword_engine::{
    clock::ManualClock,
    leases::Lease,
    perps::{Agents, Desk, Trader},
    settings::{PaperAccount, Settings},
};
use lastword_gate::{account::Limits, names::Mode, number::Within};
use lastword_market::{
    Timeframe,
    setup::{EntryModel, Scanner},
};
use lastword_research::{
    evidence::EvidenceReport,
    replay::{MarketHistory, Replay},
};
use lastword_store::{Account, DataKind, Location, Store, TrialFilter};
use lastword_venues::simulated;
use serde_json::{Value, json};

use crate::{
    harness::{any_rr, events_after, holding, market},
    paper_broker::PaperBroker,
};

const CANDLES: usize = 1_500;

/// Two markets and two accounts, with settings under which a short history has a little of everything.
fn replay(mode: Mode) -> Replay {
    let account = |name: &str, limits| PaperAccount { limits, ..PaperAccount::named(name.parse().unwrap()) };
    let tight = Limits { max_daily_loss_percent: "0.2".parse().unwrap(), ..any_rr() };
    let mut settings = Settings { mode, ..Settings::default() };
    settings.replay_accounts = vec![account("tight", tight), account("usual", any_rr())];
    settings.level_section.swing_bars = Within::of::<1>();
    settings.level_section.atr_bars = Within::of::<3>();
    settings.setups.planner_min_rr = "0.5".parse().unwrap();
    let history = |symbol, seed| MarketHistory::new(market(symbol), simulated::candles(seed, Timeframe::M15, CANDLES));
    Replay::new(vec![history("ETHUSDT", 112), history("BTCUSDT", 12)], settings)
}

async fn new_store() -> Store {
    Store::open(&Location::Memory, DataKind::Replayed).await.unwrap()
}

/// Calls the service's code as its workers do, when each of them keeps up.
async fn through_the_service(replay: &Replay) -> Store {
    let Replay { histories, settings, .. } = replay;
    let store = new_store().await;
    let clock = Arc::new(ManualClock::default());
    let leases = holding(&store, histories.iter().map(|history| Lease::Market(history.market.id()))).await;
    let mut desk = Desk::new(store.clone(), clock.clone(), Agents::default(), leases.clone());
    let mut venues = Vec::new();
    for PaperAccount { name, equity, limits } in &settings.replay_accounts {
        store.add_account(&Account::paper(name.clone(), *limits)).await.unwrap();
        let venue = Arc::new(PaperBroker::new(*equity));
        desk.traders
            .push(Trader::new(name.clone(), venue.clone(), store.clone(), clock.clone(), leases.clone()).into());
        venues.push(venue);
    }
    let run_reconcilers = async || {
        let busy = store.busy_accounts(None).await.unwrap();
        for trader in desk.traders.iter().filter(|trader| busy.contains(&trader.id)) {
            assert_eq!(trader.reconcile().await.unwrap().failure, None);
        }
    };

    let scanner =
        |history: &MarketHistory| Scanner::new(history.market.clone(), settings.levels(), settings.setups.clone());
    let mut scanners = Vec::from_iter(histories.iter().map(scanner));
    for index in 0..CANDLES {
        for (MarketHistory { market, candles, .. }, scanner) in histories.iter().zip(&mut scanners) {
            let candle = candles[index];
            clock.set(candle.close_time(market.timeframe));
            venues.iter().for_each(|venue| venue.on_candle(market, &candle));
            run_reconcilers().await;

            let mut trials = store.open_trials(&market.id()).await.unwrap();
            desk.on_candle(scanner, &candle, settings.mode).await.unwrap();
            desk.finish().await;
            run_reconcilers().await;
            desk.follow_trials(&mut trials, scanner).await.unwrap();
            store.save_trials(&trials).await.unwrap();

            for watched in store.active_targets(&market.id()).await.unwrap() {
                if watched.due(&[candle], candle.close, candle.close_time(market.timeframe)).is_some() {
                    desk.manage(scanner, &[watched], &[candle], candle.close).await.unwrap();
                    run_reconcilers().await;
                }
            }
        }
    }
    store
}

/// Every audit record. Accounts work side by side in the service, so only each one's own order of events is fixed.
async fn records(store: &Store) -> Vec<Value> {
    let mut events = events_after(store, 0).await;
    events.sort_by_key(|event| (event.at, event.evaluation.clone(), event.account.clone()));
    let record = |event: lastword_perps::Event| json!([event.at, event.evaluation, event.account, event.what]);
    events.into_iter().map(record).map(without_latency).collect()
}

/// How long an agent took is real time.
fn without_latency(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(name, _)| name != "latency_ms" && name != "duration_us");
            kept.map(|(name, field)| (name, without_latency(field))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_latency).collect(),
        other => other,
    }
}

/// Returns the kinds of record that came up, such as `closed stop_loss`.
async fn assert_the_same(replay: Replay) -> BTreeSet<String> {
    let in_memory = new_store().await;
    replay.run(Some(&in_memory), |_| {}).await.unwrap();
    let on_sql = through_the_service(&replay).await;

    let replayed = records(&in_memory).await;
    let served = records(&on_sql).await;
    assert_eq!(replayed.iter().zip(&served).find(|(one, other)| one != other), None);
    assert_eq!(replayed.len(), served.len());

    let replayed_evidence = EvidenceReport::read(&in_memory, &TrialFilter::default()).await.unwrap();
    let served_evidence = EvidenceReport::read(&on_sql, &TrialFilter::default()).await.unwrap();
    assert!(replayed_evidence.pairs.len() > 10);
    assert_eq!(replayed_evidence.pairs, served_evidence.pairs);
    assert_eq!(json!(replayed_evidence.targets), json!(served_evidence.targets));

    let kinds = replayed.iter().flat_map(|record| {
        let name = record[3]["event"].as_str().unwrap();
        let detail = &record[3]["detail"];
        let details = ["reason", "exit_reason", "adjustment", "rule"].map(|field| detail[field].as_str());
        let denials = detail.as_array().into_iter().flatten().map(|denial| denial["code"].as_str());
        details
            .into_iter()
            .chain(denials)
            .flatten()
            .map(move |detail| format!("{name} {detail}"))
            .chain([name.to_owned()])
    });
    kinds.collect()
}

#[tokio::test]
async fn in_active_mode() {
    let kinds = assert_the_same(replay(Mode::Active)).await;
    for kind in [
        "risk_denied",
        "order_cancelled target_traded_first",
        "order_cancelled timed_out",
        "order_cancelled daily_loss",
        "closed stop_loss",
        "closed take_profit",
        "target_fired",
        "target_ended",
        "bias_flipped",
        "adjustment_ordered tighten",
        "poi_ended no_account_took_it",
    ] {
        assert!(kinds.contains(kind), "no {kind} among {kinds:?}");
    }
}

#[tokio::test]
async fn in_shadow_mode() {
    assert!(assert_the_same(replay(Mode::Shadow)).await.contains("shadow_finished"));
}

#[tokio::test]
async fn with_exit_rules_and_protections() {
    let mut replay = replay(Mode::Active);
    let accounts = &mut replay.settings.replay_accounts;
    accounts[0].limits = Limits {
        cooldown_minutes: Some(Within::of::<600>()),
        max_losing_streak: Some(Within::of::<3>()),
        max_drawdown_percent: "1.2".parse().ok(),
        ..any_rr()
    };
    accounts[1].limits = Limits {
        break_even_at_r: "0.4".parse().ok(),
        trail_atr: "2".parse().ok(),
        take_partial_at_r: "0.3".parse().ok(),
        max_hold_hours: Some(Within::of::<2>()),
        ..any_rr()
    };
    let kinds = assert_the_same(replay).await;
    for kind in [
        "closed break_even",
        "closed trailing_stop",
        "closed max_hold",
        "exit_rule_applied take_partial_at_r",
        "risk_denied COOLDOWN",
        "risk_denied HALTED",
    ] {
        assert!(kinds.contains(kind), "no {kind} among {kinds:?}");
    }
}

#[tokio::test]
async fn with_market_entries() {
    let mut replay = replay(Mode::Active);
    replay.settings.setups.entry = EntryModel::Market;
    let kinds = assert_the_same(replay).await;
    assert!(kinds.contains("closed stop_loss") && kinds.contains("closed take_profit"), "{kinds:?}");
}
