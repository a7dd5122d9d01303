//! What research needs of its files: dates, longer candles from shorter ones, real funding, and each venue's costs.

use jiff::{SignedDuration, Timestamp};
use lastword_market::{Candle, Timeframe};
use lastword_venues::simulated;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::{Sandbox, reference};

const HEADER: &str = "timestamp,open,high,low,close\n";
const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn write(sandbox: &Sandbox, name: &str, candles: &[Candle]) {
    let row = |it: &Candle| format!("{},{},{},{},{}\n", it.open_time, it.open, it.high, it.low, it.close);
    sandbox.write(name, format!("{HEADER}{}", String::from_iter(candles.iter().map(row))));
}

/// With settings that trade every setup, so that a short file is enough.
fn trading_everything() -> Sandbox {
    let sandbox = Sandbox::new();
    let settings = "[entry_agent]\nagent = 'none'\n[[replay_accounts]]\nname = 'a'\nlimits = { min_rr_ratio = 0 }";
    sandbox.write("home/lastword.toml", settings);
    sandbox
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn number(value: &Value) -> Decimal {
    value.as_str().unwrap().parse().unwrap()
}

/// Each setup as it was found, without what an account then made of it.
fn setups(report: &Value) -> Vec<Value> {
    let mut setups = list(&report["evaluations"]).to_vec();
    for setup in &mut setups {
        setup["skipped"].take();
    }
    setups
}

#[test]
fn a_run_between_two_dates_has_the_long_runs_setups_of_that_time() {
    let sandbox = Sandbox::new();
    sandbox.write_candles("sim.csv", 5_000);
    let whole = setups(&sandbox.run("replay sim.csv --json").json());
    let part = sandbox.run("replay sim.csv --since 2025-01-20 --until 2025-02-10 --json").json();
    let span = &part["markets"][0];
    assert_eq!([&span["from"], &span["to"]], ["2025-01-20T00:00:00Z", "2025-02-10T00:00:00Z"]);
    assert_eq!([&span["candles"], &span["warm_up_candles"]], [21 * 96, 19 * 96]);

    let is_within =
        |setup: &&Value| time(&setup["at"]) > time(&span["from"]) && time(&setup["at"]) <= time(&span["to"]);
    let expected = Vec::from_iter(whole.iter().filter(is_within).cloned());
    assert!(expected.len() > 10 && expected.len() < whole.len());
    assert_eq!(setups(&part), expected);

    write(&sandbox, "cut/sim.csv", &simulated::candles(5, Timeframe::M15, 40 * 96)[19 * 96..]);
    assert_ne!(setups(&sandbox.run("replay cut/sim.csv --json").json()), expected, "the warm-up made no difference");
}

#[test]
fn dates_that_leave_nothing_to_trade_say_what_the_file_has() {
    let sandbox = Sandbox::new();
    sandbox.write_candles("sim.csv", 96);
    sandbox.write_candles("long.csv", 300);
    sandbox.run("replay sim.csv --since 2025-02-01 --until 2025-01-01").fails(2, "--since must be before --until");
    sandbox.run("replay sim.csv --since 2026-01-01").fails(2, "from 2025-01-01T00:00:00Z to 2025-01-02T00:00:00Z");
    let ran = sandbox.run("replay sim.csv long.csv --since 2025-01-03 --json");
    assert!(ran.stderr.contains("is left out: SIM's"), "{}", ran.stderr);
    assert_eq!(list(&ran.json()["markets"]).len(), 1);
}

/// Every 15 of these, joined without the code under test.
fn quarters(minutes: &[Candle]) -> Vec<Candle> {
    let joined = |part: &[Candle]| {
        let high = part.iter().map(|minute| minute.high).max().unwrap();
        let low = part.iter().map(|minute| minute.low).min().unwrap();
        Candle::new(part[0].open_time, [part[0].open, high, low, part[14].close], None).unwrap()
    };
    minutes.chunks_exact(15).map(joined).collect()
}

#[test]
fn minutes_give_the_setups_of_their_quarters_and_fill_by_the_minute() {
    let sandbox = trading_everything();
    let minutes = simulated::candles(3, Timeframe::M1, 45_007);
    write(&sandbox, "minutes/sim.csv", &minutes[4..]);
    write(&sandbox, "quarters/sim.csv", &quarters(&minutes[15..]));
    let fine = sandbox.run("replay minutes/sim.csv --timeframe 15m --json").json();
    let coarse = sandbox.run("replay quarters/sim.csv --json").json();
    assert!(setups(&fine).len() > 5);
    assert_eq!(setups(&fine), setups(&coarse));
    assert_eq!([&fine["markets"][0]["timeframe"], &fine["markets"][0]["fills_on"]], ["15m", "1m"]);

    assert!(list(&fine["trades"]).len() > 3);
    for trade in list(&fine["trades"]) {
        let setup = list(&fine["evaluations"]).iter().find(|setup| setup["id"] == trade["evaluation_id"]).unwrap();
        let limit = number(&trade["entry_price"]);
        let trades_through = |minute: &&Candle| match trade["side"].as_str().unwrap() {
            "LONG" => minute.low.get() < limit,
            _ => minute.high.get() > limit,
        };
        let mut later = minutes.iter().filter(|minute| minute.open_time >= time(&setup["at"]));
        assert_eq!(time(&trade["opened_at"]), later.find(trades_through).unwrap().close_time(Timeframe::M1));
    }
}

#[test]
fn an_entry_does_not_wait_out_a_gap_in_the_minutes() {
    let sandbox = trading_everything();
    let mut minutes = simulated::candles(3, Timeframe::M1, 30_000);
    write(&sandbox, "sim.csv", &minutes);
    let report = sandbox.run("replay sim.csv --timeframe 15m --json").json();
    let trade = &report["trades"][0];
    let setup = list(&report["evaluations"]).iter().find(|setup| setup["id"] == trade["evaluation_id"]).unwrap();

    // The same minutes follow the setup, but two days later, starting with the one that filled it.
    let filled_at = time(&trade["opened_at"]);
    minutes.retain(|it| it.open_time < time(&setup["at"]) || it.close_time(Timeframe::M1) >= filled_at);
    for minute in minutes.iter_mut().filter(|minute| minute.open_time >= time(&setup["at"])) {
        minute.open_time += HOUR * 48;
    }
    write(&sandbox, "sim.csv", &minutes);
    let trades = sandbox.run("replay sim.csv --timeframe 15m --json").json()["trades"].take();
    assert!(list(&trades).iter().all(|later| later["evaluation_id"] != trade["evaluation_id"]));
}

#[test]
fn candles_that_do_not_fit_the_timeframe_are_refused() {
    let sandbox = Sandbox::new();
    write(&sandbox, "sim.csv", &simulated::candles(3, Timeframe::M3, 10));
    sandbox.run("replay sim.csv --timeframe 5m").fails(2, "3m candles cannot be joined into 5m");
    sandbox.run("replay sim.csv --timeframe 4h").fails(1, "no whole 4h candle");
}

/// Every four hours from the second day to the 30th, with either sign.
fn rates() -> Vec<(Timestamp, Decimal)> {
    let start = "2025-01-02T00:00Z".parse::<Timestamp>().unwrap();
    (0..=28 * 6).map(|count| (start + HOUR * 4 * count, Decimal::new(i64::from(count % 7) - 2, 4))).collect()
}

fn write_rates(sandbox: &Sandbox, name: &str) {
    let rows = String::from_iter(rates().iter().map(|(at, rate)| format!("{at},{rate}\n")));
    sandbox.write(name, format!("timestamp,funding_rate\n{rows}"));
}

#[test]
fn each_trade_pays_or_gets_the_real_rates_and_the_constant_where_there_are_none() {
    let sandbox = trading_everything();
    let candles = simulated::candles(5, Timeframe::M15, 60 * 96);
    write(&sandbox, "sim.csv", &candles);
    write_rates(&sandbox, "rates.csv");
    let report = sandbox.run("replay sim.csv --funding rates.csv --json").json();
    assert_eq!(report["markets"][0]["funding"], json!({"rates": 169, "constant_hours": 16 + 31 * 24}));

    let rates = rates();
    let has_real_rates = |at| (rates[0].0..=rates[rates.len() - 1].0).contains(&at);
    let mut kinds = Vec::new();
    for trade in list(&report["trades"]) {
        let sign = if trade["side"] == "LONG" { dec!(1) } else { dec!(-1) };
        let held = time(&trade["opened_at"])..time(&trade["closed_at"]);
        let mut expected = Decimal::ZERO;
        for candle in candles.iter().filter(|candle| held.contains(&candle.close_time(Timeframe::M15))) {
            let at = candle.close_time(Timeframe::M15);
            let rate = match rates.iter().find(|(settled, _)| *settled == at) {
                Some((_, rate)) => sign * rate,
                None if !has_real_rates(at) && at.as_second() % (8 * 3_600) == 0 => dec!(0.0001),
                None => continue,
            };
            expected += number(&trade["qty"]) * candle.close.get() * rate;
            kinds.push((sign, rate > Decimal::ZERO, has_real_rates(at)));
        }
        assert!((number(&trade["funding"]) - expected).abs() <= dec!(0.000_000_01), "{trade}");
    }
    kinds.sort();
    kinds.dedup();
    assert_eq!(kinds.len(), 6, "each side must pay and get a real rate, and pay the constant: {kinds:?}");
    let text = sandbox.run("replay sim.csv --funding rates.csv").ok();
    assert!(text.contains("SIM: 169 real funding rates, and the constant for 31.7 days"), "{text}");
}

#[test]
fn funding_is_found_beside_its_candles_and_reaches_the_trials() {
    let sandbox = Sandbox::new();
    sandbox.write_candles("SIM_USDT_USDT-15m-futures.csv", 3_000);
    let run = |database: &str, files: &str| {
        let replay = sandbox.run(&format!("replay {files} --mode shadow --db {database} --json")).json();
        (replay, sandbox.run(&format!("report --db {database} --json")).json())
    };
    let (constant, constant_trials) = run("constant.db", "SIM_USDT_USDT-15m-futures.csv");
    assert_eq!(constant["markets"][0].get("funding"), None);

    write_rates(&sandbox, "SIM_USDT_USDT-8h-funding_rate.csv");
    let (real, real_trials) = run("real.db", "SIM_USDT_USDT-15m-futures.csv SIM_USDT_USDT-8h-funding_rate.csv");
    assert_eq!(real["markets"][0]["symbol"], "SIMUSDT");
    assert_ne!(real["summary"]["funding"], constant["summary"]["funding"]);
    assert_ne!(real_trials, constant_trials);
}

#[test]
fn funding_that_cannot_be_meant_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write_candles("sim.csv", 200);
    sandbox.write_candles("other.csv", 200);
    write_rates(&sandbox, "rates.csv");
    sandbox.write("empty.csv", "timestamp,funding_rate\n");
    sandbox.run("replay sim.csv other.csv --funding rates.csv").fails(2, "once for each file");
    sandbox.run("replay sim.csv --funding rates.csv --venue alpaca").fails(2, "pays no funding");
    sandbox.run("replay sim.csv --funding other.csv").fails(1, "these are candles");
    sandbox.run("replay sim.csv --funding empty.csv").fails(1, "no funding rates");
    sandbox.run("replay sim.csv --funding missing.csv").fails(1, "cannot open it");
}

#[test]
fn each_venue_has_its_own_costs_over_the_common_ones() {
    let sandbox = Sandbox::new();
    let files = ["bybit-ONEUSDT.csv", "okx-TWOUSDT.csv", "alpaca-SPY.csv"];
    for name in files {
        sandbox.write_candles(name, 300);
    }
    let settings =
        "[costs]\nmaker_percent = 0.01\n[costs.okx]\ntaker_percent = 0.05\n[costs.alpaca]\ntaker_percent = 0.003";
    sandbox.write("home/lastword.toml", settings);
    let replay = format!("replay {}", files.join(" "));
    let report = sandbox.run(&format!("{replay} --json")).json();
    let fees = |market: &Value| json!([market["costs"]["maker_percent"], market["costs"]["taker_percent"]]);
    assert_eq!(
        Value::from_iter(list(&report["markets"]).iter().map(fees)),
        json!([["0.01", "0.055"], ["0.01", "0.05"], ["0", "0.003"]])
    );
    assert!(sandbox.run(&replay).ok().contains("Costs at okx: maker 0.01%, taker 0.05%"));
    sandbox.write("home/lastword.toml", "[costs.okx]\ntaker = 0.05");
    sandbox.run(&replay).fails(1, "unknown field `taker`");
}

#[test]
#[ignore = "needs LASTWORD_REFERENCE"]
fn freqtrades_feather_file_replays_as_the_same_candles_and_rates_do_from_csv() {
    let sandbox = Sandbox::new();
    let replay = |files: String| sandbox.run(&format!("replay {files} --since 2025-10-01 --json")).json();
    let feather = reference("data/freqtrade/ETH_USDT_USDT-15m-futures.feather");
    let rates = reference("data/freqtrade/ETH_USDT_USDT-8h-funding_rate.feather");
    let csv = reference("data/candles/bybit-ethusdt-perp-15m.csv.gz");
    let found = replay(feather.display().to_string());
    assert_eq!(found["markets"][0]["funding"], json!({"rates": 261, "constant_hours": 224}));
    assert_eq!(found, replay(format!("{} --funding {}", csv.display(), rates.display())));
}
