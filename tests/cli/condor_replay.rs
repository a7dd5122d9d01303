//! `condors replay`, on histories small enough to work out by hand, and on real ones.

use serde_json::{Value, json};

use crate::{Ran, Sandbox, mcp_client::Client, reference};

const HEADER: &str = "ticker,date,spot,type,expiry,strike,bid,ask\n";
/// Only Monday's chain is far enough from Friday's expiry.
const REPLAY: &str = "condors replay --unfiltered --min-dte 4 --history";

/// The one condor that there is: 90/95 puts and 105/110 calls. Each ask is 0.10 over its bid.
fn day(date: &str, spot: u32, bids_in_cents: [u32; 4]) -> String {
    let dollars = |cents: u32| format!("{}.{:02}", cents / 100, cents % 100);
    let row = |((right, strike), bid)| {
        format!("XSP,{date},{spot},{right},2025-06-06,{strike},{},{}\n", dollars(bid), dollars(bid + 10))
    };
    [("put", 90), ("put", 95), ("call", 105), ("call", 110)].into_iter().zip(bids_in_cents).map(row).collect()
}

/// Sold for 2.00, it costs 2.20, 0.90, 4.00 and 3.00 at mid, and expires 3 points through its short put.
fn week() -> Vec<String> {
    vec![
        day("2025-06-02", 100, [40, 150, 150, 40]),
        day("2025-06-03", 100, [10, 55, 55, 10]),
        day("2025-06-04", 89, [200, 600, 5, 5]),
        day("2025-06-05", 92, [50, 350, 5, 5]),
        day("2025-06-06", 92, [5, 300, 5, 5]),
    ]
}

fn replay(days: &[String], flags: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("days.csv", format!("{HEADER}{}", days.concat()));
    sandbox.run(&format!("{REPLAY} days.csv {flags}"))
}

fn picked(record: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| record[key].clone()).collect()
}

fn equity(report: &Value) -> Value {
    report["equity"].as_array().unwrap().iter().map(|day| day["equity"].clone()).collect()
}

#[test]
fn a_condor_held_to_expiry_settles_at_that_days_price() {
    let report = replay(&week(), "--qty 2 --json").json();
    assert_eq!(
        picked(&report["trades"][0], &["opened", "closed", "outcome", "net_credit", "max_loss", "pnl", "worst_pnl"]),
        json!(["2025-06-02", "2025-06-06", "expired", 2, 600, -205.2, -405.2])
    );
    assert_eq!(equity(&report), json!([99_954.8, 100_214.8, 99_594.8, 99_794.8, 99_794.8]));
    assert_eq!(picked(&report["summary"], &["trades", "losses", "pnl", "fees"]), json!([1, 1, -205.2, 5.2]));
    assert_eq!(report["summary"]["max_drawdown"], json!({"amount": 620, "peak": 100_214.8, "date": "2025-06-04"}));
    let ran = replay(&week(), "--qty 2");
    assert_eq!(ran.stderr, "");
    assert!(ran.ok().contains("Max drawdown  620.00, 0.62% of equity, on 2025-06-04"));
}

#[test]
fn each_standing_rule_closes_at_the_natural_price_of_its_day() {
    for (flags, rule, closed, pnl) in [
        ("--exit-at-profit-percent 45", "exit_at_profit_percent", "2025-06-03", 84.8),
        ("--exit-at-loss-multiple 1", "exit_at_loss_multiple", "2025-06-04", -225.2),
        ("--exit-when-tested", "exit_when_tested", "2025-06-04", -225.2),
        ("--exit-at-dte 1", "exit_at_dte", "2025-06-05", -125.2),
    ] {
        let trade = replay(&week(), &format!("{flags} --json")).json()["trades"][0].take();
        let expected = json!(["exited", format!("standing rule {rule}"), closed, pnl, 5.2]);
        assert_eq!(picked(&trade, &["outcome", "reason", "closed", "pnl", "fees"]), expected);
    }
    let shares: Vec<_> = week().iter().map(|day| day.replace("XSP", "SPY")).collect();
    assert_eq!(replay(&shares, "--json").json()["trades"][0]["reason"], "standing rule exit_before_delivery");
    assert_eq!(replay(&shares, "--exit-before-delivery=false --json").json()["trades"][0]["outcome"], "expired");
}

#[test]
fn a_profit_that_is_there_only_at_mid_is_not_taken() {
    let trade = replay(&week(), "--exit-at-profit-percent 50 --json").json()["trades"][0].take();
    assert_eq!(trade["outcome"], "expired");
    assert_eq!(trade["failed_exits"][0]["cause"], "1 of 1 did not fill at a net credit of -1");
    replay(&week(), "--exit-at-loss-multiple 0").fails(2, "--exit-at-loss-multiple must be above 0");
}

#[test]
fn a_missing_expiry_day_leaves_the_result_unknown() {
    let mut days = week();
    days[4] = days[4].replace("XSP,2025-06-06", "XSP,2025-06-09");
    days.push(day("2025-06-07", 100, [5, 5, 5, 5]));
    let report = replay(&days, "--json").json();
    assert_eq!(picked(&report, &["missing_days", "skipped_days"]), json!([["2025-06-06"], ["2025-06-07"]]));
    assert_eq!(picked(&report["trades"][0], &["outcome", "pnl"]), json!(["unknown", null]));
    assert_eq!(picked(&report["summary"], &["wins", "losses", "unknown", "pnl"]), json!([0, 0, 1, 0]));
    assert!(replay(&days, "").ok().contains("Its result is between -302.60 and 197.40."));
}

#[test]
fn a_leg_without_a_quote_gives_no_value_and_no_exit() {
    let mut days = week();
    days[2] = days[2].replace("95,6.00,6.10", "95,,");
    let report = replay(&days, "--exit-when-tested --json").json();
    let trade = &report["trades"][0];
    assert_eq!(trade["unquoted"], json!([{"date": "2025-06-04", "legs": ["XSP250606P00095000"]}]));
    assert_eq!(
        trade["failed_exits"],
        json!([{"date": "2025-06-04", "rule": "exit_when_tested", "cause": "XSP250606P00095000 has no usable quote"}])
    );
    assert_eq!(equity(&report), json!([99_977.4, 100_107.4, null, 99_874.8, 99_874.8]));
}

#[test]
fn an_exit_never_pays_more_than_the_wing_and_is_tried_again() {
    let mut days = week();
    days[2] = days[2].replace("95,6.00,6.10", "95,4.00,8.10");
    let trade = replay(&days, "--exit-when-tested --json").json()["trades"][0].take();
    assert!(trade["failed_exits"][0]["cause"].as_str().unwrap().contains("did not fill at a net credit of -5"));
    assert_eq!(picked(&trade, &["closed", "pnl"]), json!(["2025-06-05", -125.2]));
}

#[test]
fn the_accounts_limits_and_the_number_of_positions_bound_the_entries() {
    let refused = replay(&week(), "--qty 7 --json").json();
    assert_eq!(refused["trades"], json!([]));
    assert!(refused["no_entry"][0]["reason"].as_str().unwrap().contains("the limit for one trade has room for 2000"));

    let sandbox = Sandbox::new();
    sandbox.write("days.csv", format!("{HEADER}{}", week()[..2].concat()));
    sandbox.run("account add bold --venue paper").ok();
    sandbox.run("account limits bold max_loss_per_trade_percent=5 exit_at_dte=3").ok();
    let bold = sandbox.run(&format!("{REPLAY} days.csv --qty 7 --account bold --json")).json();
    assert_eq!(picked(&bold["trades"][0], &["qty", "outcome"]), json!([7, "exited"]));
    for (max_open, open, open_pnl) in [(1, 1, 107.4), (2, 2, 84.8)] {
        let line = format!("condors replay --unfiltered --history days.csv --max-open {max_open} --json");
        assert_eq!(picked(&sandbox.run(&line).json()["summary"], &["open", "open_pnl"]), json!([open, open_pnl]));
    }
}

#[test]
fn days_may_come_in_any_order_and_in_any_number_of_files() {
    let (sandbox, expected) = (Sandbox::new(), replay(&week(), "--json").json());
    let files: Vec<_> = week().iter().map(|day| format!("{HEADER}{day}")).collect();
    files.iter().enumerate().for_each(|(index, text)| sandbox.write(&format!("{index}.csv"), text));
    sandbox.write("joined.csv", files.concat());
    let whole = week().concat();
    let mut rows: Vec<_> = whole.split_inclusive('\n').rev().collect();
    rows.sort_by_key(|row| row.split(',').nth(5));
    sandbox.write("by-strike.csv", format!("{HEADER}{}", rows.concat()));
    for names in ["3.csv 1.csv 0.csv 4.csv 2.csv", "joined.csv", "by-strike.csv"] {
        assert_eq!(sandbox.run(&format!("{REPLAY} {names} --json")).json(), expected, "{names}");
    }
    sandbox.write("other.csv", files[1].replace("XSP", "SPY"));
    sandbox.write("undated.csv", files[0].replace("date", "note"));
    sandbox.write("spotless.csv", files[0].replace("spot", "note"));
    for (names, cause) in [
        ("joined.csv 1.csv", "1.csv: an earlier file also has quotes for 2025-06-03"),
        ("0.csv other.csv", "it is of SPY, and an earlier file is of XSP"),
        ("undated.csv", "no quote date"),
        ("spotless.csv", "no spot price for 2025-06-02"),
    ] {
        sandbox.run(&format!("{REPLAY} {names}")).fails(1, cause);
    }
}

#[test]
fn a_saved_strategy_finds_what_its_optimiser_run_found() {
    let sandbox = Sandbox::new();
    sandbox.write_chain("chain.csv");
    let mut client = Client::start(&sandbox, "--chain chain.csv");
    let run = client.call("optimize_iron_condors", json!({"ticker": "SIM"}));
    client.call("save_strategy", json!({"run_id": run["run_id"], "rank": 3, "name": "third"}));
    let entry = |flags: &str| {
        let report = sandbox.run(&format!("condors replay --history chain.csv --json {flags}")).json();
        let condor = &report["trades"][0]["condor"];
        json!([condor["put"]["expiry"], condor["put"]["short"], condor["call"]["short"]])
    };
    let best =
        |rank: usize| picked(&run["strategies"][rank - 1]["best_candidate"], &["expiry", "short_put", "short_call"]);
    assert_eq!([entry(""), entry("--strategy third")], [best(1), best(3)]);
    sandbox.run("condors replay --history chain.csv --strategy fourth").fails(1, "There are: third (");
}

fn real(name: &str, flags: &str) -> Value {
    let (sandbox, path) = (Sandbox::new(), reference(&format!("data/chains/history/{name}.csv.gz")));
    Ran::of(sandbox.command(&format!("condors replay --json {flags} --history")).arg(path)).json()
}

#[test]
#[ignore = "needs the reference data"]
fn a_condor_held_through_february_2018_shows_its_loss() {
    let trade = real("historicaloptiondata-SPXW-2018-01-02_2018-02-28", "--min-dte 20")["trades"][1].take();
    assert_eq!(trade["condor"]["put"], json!({"expiry": "2018-02-28", "short": 2755, "long": 2745}));
    assert_eq!(picked(&trade, &["opened", "net_credit", "pnl"]), json!(["2018-02-01", 3.4, -662.6]));
}

#[test]
#[ignore = "needs the reference data"]
fn real_histories_have_their_gaps_named() {
    let daily = real("cboe-daily-SPX-2019-04-25_2019-07-22", "--min-dte 22 --max-dte 22");
    assert_eq!(daily["missing_days"], json!(["2019-05-10", "2019-05-17", "2019-06-14", "2019-06-17", "2019-06-18"]));
    assert_eq!(daily["skipped_days"], json!(["2019-05-27", "2019-07-04"]));
    assert_eq!(picked(&daily["trades"][0], &["closed", "outcome", "pnl"]), json!(["2019-05-17", "unknown", null]));

    let thin = real("thin-SPY-2021", "");
    assert_eq!(picked(&thin, &["missing_days", "skipped_days"]), json!([[], []]));
    let trades = thin["trades"].as_array().unwrap();
    assert!(!trades.is_empty() && trades.iter().all(|trade| trade["unquoted"] != json!([])));
}
