//! Against answers computed by other code, real candles and a real model.

use std::{fs, io::Read, path::PathBuf};

use lastword_files::{CandleOptions, read_candles};
use lastword_market::{Calendar, Rollup, Timeframe};
use rust_decimal::Decimal;
use serde_json::Value;

use crate::{Ran, Sandbox, reference};

fn candle_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(reference("data/candles")).unwrap();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    assert_eq!(files.len(), 8);
    files
}

#[test]
#[ignore = "needs the reference data"]
fn plan_check_gives_the_expected_result_on_every_case() {
    let path = reference("cases/plans.jsonl");
    let (cases, results) =
        (fs::read_to_string(&path).unwrap(), Ran::of(Sandbox::new().command("plan check").arg(path)).ok());
    assert_eq!((cases.lines().count(), results.lines().count()), (52, 52));
    for (case, result) in cases.lines().zip(results.lines()) {
        let [case, result] = [case, result].map(|line| serde_json::from_str::<Value>(line).unwrap());
        let (name, expect) = (&case["name"], &case["expect"]);
        for key in ["source", "status", "execution_allowed", "cause"] {
            assert_eq!(result[key], expect[key], "{name}: {key}");
        }
        let number = |value: &Value| value.as_str().map(|text| text.parse::<Decimal>().unwrap());
        for key in ["stop_loss", "take_profit"] {
            assert_eq!(number(&result[key]), number(&expect[key]), "{name}: {key}");
        }
        let codes: Vec<_> = result["errors"].as_array().unwrap().iter().map(|error| &error["code"]).collect();
        assert!(expect["errors"].as_array().unwrap().iter().all(|code| codes.contains(&code)), "{name}: {codes:?}");
        assert!(codes.is_empty() || !expect["cause"].is_null(), "{name}: {codes:?}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn on_every_file_the_output_for_a_prefix_is_a_prefix_of_the_output() {
    let sandbox = Sandbox::new();
    for path in candle_files() {
        let mut text = String::new();
        flate2::read::GzDecoder::new(fs::File::open(&path).unwrap()).read_to_string(&mut text).unwrap();
        let lines: Vec<_> = text.lines().collect();
        let whole = Ran::of(sandbox.command("levels --json").arg(&path)).ok();
        let mut length = 0;
        for candles in [2, 50, 97, 1_001, 4_444, 12_347] {
            sandbox.write("start.csv", lines[..=candles].join("\n"));
            let start = sandbox.run("levels start.csv --json").ok();
            assert!(whole.starts_with(&start) && start.len() >= length, "{} at {candles}", path.display());
            // The next event is later than this prefix, so nothing that it knew was held back.
            let next: Value = serde_json::from_str(whole[start.len()..].lines().next().unwrap()).unwrap();
            assert!(next["known_at"].as_str().unwrap() > &lines[candles + 1][..20], "{} at {candles}", path.display());
            length = start.len();
        }
        assert!(length > 100_000);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn five_minute_candles_rolled_up_equal_the_exchanges_own_fifteen() {
    let read = |name: &str| read_candles(&[reference(name)], &CandleOptions::default(), |_| {}).unwrap().candles;
    let mut rollup = Rollup::new(Timeframe::M15, Calendar::Utc);
    let rolled = read("data/candles/binance-btcusdt-spot-5m.csv.gz")
        .into_iter()
        .flat_map(|candle| [rollup.close_before(&candle), rollup.add(&candle, candle.close_time(Timeframe::M5))]);
    let rolled: Vec<_> = rolled.flatten().map(|bar| bar.candle).collect();
    assert_eq!(rolled.len(), 23_923);
    for (ours, theirs) in rolled.iter().zip(read("data/candles/binance-btcusdt-spot-15m.csv.gz")) {
        assert_eq!(*ours, theirs);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_eth_file_replays_to_closed_trades_that_follow_their_plans() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("replay --symbol ETHUSDT --tick 0.01 --mode active --db run.db --json");
    let report = Ran::of(command.arg(reference("data/candles/bybit-ethusdt-perp-15m.csv.gz"))).json();
    let (evaluations, trades) = (report["evaluations"].as_array().unwrap(), report["trades"].as_array().unwrap());
    assert!((5..=15).contains(&(evaluations.len() * 1_000 / 71_953)) && trades.len() > 100);
    let number = |value: &Value| value.as_str().unwrap().parse::<Decimal>().unwrap();
    for trade in trades {
        let evaluation = evaluations.iter().find(|evaluation| evaluation["id"] == trade["evaluation_id"]).unwrap();
        assert!(evaluation["entry_decision"] == "TAKE" && number(&evaluation["plan"]["rr"]) >= Decimal::new(15, 1));
        assert!(trade["opened_at"].as_str() > evaluation["at"].as_str() && trade["entry_price"] == evaluation["entry"]);
        match trade["exit_reason"].as_str() {
            Some("take_profit") => {
                // At Bybit a target exits at market: 0.02% worse, and with the taker fee.
                let slipped = Decimal::new(if trade["side"] == "LONG" { 9_998 } else { 10_002 }, 4);
                let exit = number(&trade["exit_price"]);
                assert_eq!(exit, number(&evaluation["plan"]["take_profit"]) * slipped);
                let per_unit = number(&trade["entry_price"]) * Decimal::new(2, 4) + exit * Decimal::new(55, 5);
                assert!((number(&trade["fees"]) - number(&trade["qty"]) * per_unit).abs() < Decimal::new(1, 7));
                assert_ne!(trade["closed_at"], trade["opened_at"]);
            }
            _ if number(&trade["r"]) <= -Decimal::ONE => assert_eq!(trade["exit_reason"], "stop_loss"),
            // A smaller loss needs a tighter stop on record, and a fill no better than that stop.
            _ => {
                let story = sandbox.run(&format!("timeline {} --db run.db --json", evaluation["id"].as_str().unwrap()));
                let events = story.json()["events"].take();
                let last = events.as_array().unwrap().iter().rfind(|step| step["event"] == "stop_confirmed").unwrap();
                let ahead = if trade["side"] == "LONG" { Decimal::ONE } else { -Decimal::ONE };
                let [planned, moved, exit] =
                    [&evaluation["plan"]["stop_loss"], &last["detail"]["stop_loss"], &trade["exit_price"]]
                        .map(|price| number(price) * ahead);
                assert!(planned < moved && exit <= moved, "{trade}");
            }
        }
    }
}

/// Point `LASTWORD_TEST_MODEL_URL` at a tiny model that can call tools but cannot plan, such as SmolLM2-135M.
/// Short-lived levels keep the tools' replies inside its context of 8,192 tokens.

#[test]
#[ignore = "needs a local model"]
fn local_model_calls_tools_and_its_nonsense_is_refused() {
    let (sandbox, url) = (Sandbox::new(), std::env::var("LASTWORD_TEST_MODEL_URL").unwrap());
    sandbox.write_candles("simusdt.csv", 2_500);
    let planner = "[planner]\ndeadline_seconds = 600\nmax_turns = 2\nextra_body = { tool_choice = 'required', max_tokens = 300, temperature = 0 }";
    sandbox.write(
        "home/lastword.toml",
        format!("[levels]\nlifetime_bars = 30\n[setups]\nmax_age_seconds = 600\n{planner}"),
    );
    let line = format!(
        "replay simusdt.csv --mode active --planner openai::local --model-url {url} --max-model-runs 1 --db run.db --json"
    );
    let report = Ran::of(sandbox.command(&line).env("OPENAI_API_KEY", "none")).json();
    let mut tool_replies = 0;
    for evaluation in report["evaluations"].as_array().unwrap() {
        let plan = &evaluation["plan"];
        assert!(plan["source"] == "rejected" || plan["stop_loss"] == evaluation["baseline"]["stop_loss"]);
        assert!(
            plan["source"] != "planner" && plan["cause"] != "unavailable" && plan["cause"] != "model_error",
            "{plan}"
        );
        let text = sandbox.run(&format!("timeline {} --db run.db", evaluation["id"].as_str().unwrap())).ok();
        let plan_step = &text[text.find("PLAN ").unwrap()..];
        println!("{plan_step}");
        tool_replies += ["-> levels", "-> candles", "-> the context"]
            .map(|reply| plan_step.matches(reply).count())
            .iter()
            .sum::<usize>();
    }
    assert!(tool_replies > 0);
}

fn scan(chain: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.command(&format!("condors scan --json {flags} --chain")).arg(reference(chain)))
}

#[test]
#[ignore = "needs the reference data"]
fn every_condor_search_finds_the_brute_force_best() {
    let cases: Vec<Value> =
        serde_json::from_str(&fs::read_to_string(reference("cases/condors.json")).unwrap()).unwrap();
    assert_eq!(cases.len(), 8);
    for case in cases {
        let best =
            scan(case["chain"].as_str().unwrap(), case["flags"].as_str().unwrap()).json()["candidates"][0].take();
        let gap = best["return_on_risk"].as_f64().unwrap() - case["best"]["return_on_risk"].as_f64().unwrap();
        assert!(gap.abs() < 1e-6, "{case}: {best}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn every_real_chain_scans_or_says_what_it_lacks() {
    let snapshot = |name: &str, flags| scan(&format!("data/chains/snapshots/{name}.gz"), flags);
    for (name, flags, ticker, spot) in [
        ("cboe-table-SPY-2023-09-14.csv", "", "SPY", 450.81),
        ("cboe-table-SPX-2023-09-14.csv", "", "SPX", 4505.1001),
        ("cboe-json-RUT-2023-09-20.json", "", "RUT", 1806.1193),
        ("yfinance-SPY-2026-05-01.csv", "", "SPY", 720.65),
        ("ivolatility-AAPL-2014-08-07.csv", "", "AAPL", 94.48),
        ("minimal-MSFT-2021-11-22.csv", "--spot 342.25 --as-of 2021-11-22", "MSFT", 342.25),
    ] {
        let best = snapshot(name, flags).json()["candidates"][0].take();
        assert_eq!((best["ticker"].as_str(), best["spot"].as_f64()), (Some(ticker), Some(spot)));
        assert!((0.45..0.75).contains(&best["pop"].as_f64().unwrap()), "{best}");
    }
    snapshot("minimal-MSFT-2021-11-22.csv", "").fails(1, "pass --as-of");
    let implied = snapshot("minimal-MSFT-2021-11-22.csv", "--as-of 2021-11-22");
    assert!(implied.stderr.contains("put-call parity"));
    assert!((implied.json()["candidates"][0]["spot"].as_f64().unwrap() - 342.25).abs() < 0.25);
    snapshot("cboe-table-SPY-2023-09-14.csv", "--spot 420").fails(1, "a spot of 420 is more than 3% from the 449.45");
    snapshot("cboe-table-SPX-2022-12-12-no-quotes.csv", "").fails(1, "no usable quotes");
}
