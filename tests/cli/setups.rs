//! Setups and their costs, on real candles and through the settings.

use std::{fs, io::Read, path::PathBuf};

use jiff::{SignedDuration, Timestamp};
use lastword_files::{CandleOptions, read_candles};
use lastword_gate::{costs::Costs, names::Venue, units::Price};
use lastword_market::{Candle, InferredTick, Market, Memory, Timeframe, setup::Scanner, signal::Signal};
use rust_decimal::Decimal;
use serde_json::Value;

use crate::{Sandbox, reference};

const BTC: &str = "bybit-btcusdt-perp";
const ETH: &str = "bybit-ethusdt-perp";
const FILES: [&str; 5] = [BTC, ETH, "okx-btcusdt-perp", "binance-btcusdt-spot", "binance-shibusdt-spot"];

fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}

fn path(file: &str) -> PathBuf {
    reference(&format!("data/candles/{file}-15m.csv.gz"))
}

fn unpacked(path: PathBuf) -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(fs::File::open(path).unwrap()).read_to_string(&mut text).unwrap();
    text
}

fn candles(file: &str) -> Vec<Candle> {
    read_candles(&[path(file)], &CandleOptions::default(), |_| {}).unwrap().candles
}

/// As `replay` finds them, at the default settings and with an inferred tick.
fn setups(symbol: &str, candles: &[Candle]) -> Vec<Signal> {
    let symbol = symbol.parse().unwrap();
    let tick = "1".parse().unwrap();
    let market = Market {
        venue: Venue::Bybit,
        symbol,
        timeframe: Timeframe::M15,
        tick,
        costs: Costs::default(),
        funding: Default::default(),
    };
    let mut scanner = Scanner::new(market, Default::default(), Default::default());
    let mut inferred = InferredTick::new(Memory::default());
    let mut setups = Vec::new();
    for candle in candles {
        scanner.set_tick(inferred.push(candle, candle.close_time(Timeframe::M15)));
        setups.extend(scanner.push(candle).unwrap());
    }
    setups
}

/// What `replay` says of each setup from `since` on, less what depends on the account's earlier trades.
fn replayed_since(report: &Value, since: Timestamp) -> Vec<Value> {
    let mut evaluations = report["evaluations"].as_array().unwrap().clone();
    evaluations.retain(|evaluation| evaluation["at"].as_str().unwrap().parse::<Timestamp>().unwrap() >= since);
    for evaluation in &mut evaluations {
        evaluation["skipped"].take();
    }
    evaluations
}

/// Replays `csv` whole and without its first `cut` candles, and returns both runs' setups from `warm_up` after the cut.
fn long_and_short(sandbox: &Sandbox, csv: &str, cut: usize, warm_up: SignedDuration) -> [Vec<Value>; 2] {
    let lines: Vec<_> = csv.lines().collect();
    let began: Timestamp = lines[1 + cut].split(',').next().unwrap().parse().unwrap();
    sandbox.write("long.csv", csv);
    sandbox.write("short.csv", [&lines[..1], &lines[1 + cut..]].concat().join("\n"));
    ["long.csv", "short.csv"].map(|name| {
        let report = sandbox.run(&format!("replay {name} --symbol ANY --mode active --json")).json();
        replayed_since(&report, began + warm_up)
    })
}

#[test]
fn replay_forgets_what_is_older_than_the_services_warm_up_and_that_includes_the_tick() {
    let sandbox = Sandbox::new();
    sandbox.write("home/lastword.toml", "[service]\nwarm_up_days = 3");
    sandbox.write_candles("sim.csv", 2_000);
    let simulated = fs::read_to_string(sandbox.path("sim.csv")).unwrap();
    let (header, rows) = simulated.split_once('\n').unwrap();
    let padding = ",".repeat(header.matches(',').count() - 4);
    let finer = format!("2024-12-31T23:45:00Z,2000.001,2000.001,2000,2000{padding}");
    let [long, short] = long_and_short(&sandbox, &format!("{header}\n{finer}\n{rows}"), 333, days(3));
    assert!(long.len() > 10);
    assert_eq!(long, short);
}

#[test]
#[ignore = "needs the reference data"]
fn on_each_file_a_run_from_90_days_before_any_date_has_the_long_runs_setups() {
    for file in FILES {
        let candles = candles(file);
        let long = setups("ANY", &candles);
        let mut compared = 0;
        // About every 20 days, and at a different time of day. Each run goes on for 25 days after its warm-up.
        for first in (1..candles.len().saturating_sub(91 * 96)).step_by(20 * 96 + 37) {
            let warm = candles[first].open_time + days(90);
            let end = candles.partition_point(|candle| candle.open_time < warm + days(25));
            let span = warm..=candles[end - 1].close_time(Timeframe::M15);
            let is_in_span = |setup: &&Signal| span.contains(&setup.context.terms.as_of);
            let short = setups("ANY", &candles[first..end]);
            assert!(short.iter().filter(is_in_span).eq(long.iter().filter(is_in_span)), "{file}, from {warm}");
            compared += short.iter().filter(is_in_span).count();
        }
        println!("{file}: {compared} setups compared");
        assert!(compared > 100, "{file}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn on_each_file_a_replay_that_starts_later_has_the_long_replays_setups_and_plans() {
    for file in FILES {
        let csv = unpacked(path(file));
        let [long, short] = long_and_short(&Sandbox::new(), &csv, csv.lines().count() - 150 * 96 - 11, days(90));
        assert!(long.len() > 20 && long == short, "{file}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn a_stop_goes_beyond_the_high_that_price_has_just_turned_from() {
    let setups = setups("BTCUSDT", &candles(BTC));
    let setup = setups.iter().find(|setup| setup.context.evaluation_id.as_str() == "917f0ed1f6e0").unwrap();
    let terms = &setup.context.terms;
    // 0.2% above 84,736.
    assert_eq!([terms.entry, terms.baseline.stop_loss].map(|price| price.to_string()), ["84115.6", "84905.5"]);
}

#[test]
#[ignore = "needs the reference data"]
fn on_eth_no_zone_is_one_tick_high_no_target_is_years_away_and_old_daily_levels_are_forgotten() {
    let candles = candles(ETH);
    let all = setups("ETHUSDT", &candles);
    let price = |text: &str| text.parse::<Price>().unwrap();
    let named = |id: &str| all.iter().find(|setup| setup.context.evaluation_id.as_str() == id);

    assert!(named("89c48a223d8e").is_none());
    let height = |setup: &Signal| {
        setup.context.setup().unwrap().poi.top.distance_to(setup.context.setup().unwrap().poi.bottom).get()
    };
    assert!(all.iter().all(|setup| height(setup) > Decimal::new(1, 1)));

    let terms = &all.iter().find(|setup| setup.context.terms.entry == price("1826.55")).unwrap().context.terms;
    assert!(terms.max_target_distance.unwrap() < terms.entry.distance_to(price("2500")));

    let setup = named("318bf12b8afc").unwrap();
    let as_of = setup.context.terms.as_of;
    let mut warm_up = candles.clone();
    warm_up.retain(|candle| (as_of - days(90)..as_of).contains(&candle.open_time));
    assert_eq!(setups("ETHUSDT", &warm_up).last(), Some(setup));
}

#[test]
#[ignore = "needs the reference data"]
fn a_stock_file_is_replayed_without_its_extended_hours() {
    let sandbox = Sandbox::new();
    sandbox.write("spy.csv", unpacked(reference("data/candles/spy-5m.csv.gz")));
    let ran = sandbox.run("replay spy.csv --venue alpaca --json");
    assert!(ran.stderr.contains("outside regular hours"), "{}", ran.stderr);
    let report = ran.json();
    let trades = report["trades"].as_array().unwrap();
    assert!(trades.len() > 5);
    for time in trades.iter().flat_map(|trade| [&trade["opened_at"], &trade["closed_at"]]) {
        let local = time.as_str().unwrap().parse::<Timestamp>().unwrap().in_tz("America/New_York").unwrap();
        assert!(("09:35"..="16:00").contains(&local.strftime("%R").to_string().as_str()), "{local}");
    }
}
