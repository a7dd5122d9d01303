//! `condors sweep`, against the replays that it stands for.

use jiff::{ToSpan, civil::date};
use rust_decimal::Decimal;
use serde_json::Value;

use crate::{Sandbox, reference};

const OPTIONS: &str = "--history days.csv --unfiltered --min-dte 1";

/// Each day lists condors for the next two days, with a choice of put wing. The price is sometimes past a strike.
fn history(days: usize) -> Sandbox {
    let calendar = date(2025, 7, 7).series(1.day()).filter(|day| day.weekday().to_monday_one_offset() <= 5);
    let calendar = Vec::from_iter(calendar.take(days + 2));
    let mut text = "ticker,date,spot,type,expiry,strike,bid,ask\n".to_owned();
    for (number, day) in calendar[..days].iter().enumerate() {
        let spot = [100, 101, 99, 93, 100, 102, 98][number % 7];
        for expiry in &calendar[number..number + 3] {
            let worth = 50 + 60 * (*expiry - *day).get_days().min(2) + 10 * (number as i32 % 3);
            let bids = [("put", 85, 5), ("put", 90, 30), ("put", 95, worth), ("call", 105, worth), ("call", 110, 20)];
            for (right, strike, cents) in bids {
                let [bid, ask] = [cents, cents + 10].map(|cents| Decimal::new(cents.into(), 2));
                text += &format!("XSP,{day},{spot},{right},{expiry},{strike},{bid},{ask}\n");
            }
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("days.csv", text);
    sandbox
}

fn number(value: &Value) -> Decimal {
    value.to_string().trim_matches('"').parse().unwrap()
}

/// Requires each variant's trades and R to be those of `condors replay` with its settings as options.
fn assert_equals_its_replays(sandbox: &Sandbox, options: &str, report: &Value) {
    for result in report["results"].as_array().unwrap() {
        let settings = result["settings"].as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
        let flag = |(key, value): (&String, &Value)| format!(" --{}={}", key.replace('_', "-"), number(value));
        let flags = String::from_iter(settings.map(flag));
        let trades = sandbox.run(&format!("condors replay {options}{flags} --json")).json()["trades"].take();
        let closed =
            trades.as_array().unwrap().iter().filter(|it| it["outcome"] == "exited" || it["outcome"] == "expired");
        let results = Vec::from_iter(closed.map(|it| (number(&it["pnl"]) / number(&it["max_loss"])).round_dp(4)));
        assert_eq!(result["trades"], results.len(), "{flags}");
        assert_eq!(number(&result["total_r"]), results.iter().sum(), "{flags}");
    }
}

#[test]
fn each_variant_equals_its_own_replay() {
    let sandbox = history(24);
    let options = format!("{OPTIONS} --fill 0.5");
    let sweep = format!("condors sweep {options} --folds 1 --vary exit_at_dte=off,1 --vary min_credit=0.5,2.7");
    let report = sandbox.run(&format!("{sweep} --json")).json();
    let mut totals = Vec::from_iter(report["results"].as_array().unwrap().iter().map(|it| number(&it["total_r"])));
    totals.sort();
    totals.dedup();
    assert_eq!(totals.len(), 4, "{report}");
    assert_equals_its_replays(&sandbox, &options, &report);
    assert_eq!(report["verdict"], "no_edge_shown");
}

#[test]
fn a_variant_with_no_room_trades_nothing_and_the_choice_is_printed_as_options() {
    let sweep =
        format!("condors sweep {OPTIONS} --folds 1 --max-dte 3 --vary min_dte=1,4 --vary exit_when_tested=false");
    let text = history(30).run(&sweep).ok();
    assert!(
        text.contains("which trade nothing: 1.") && text.contains("--min-dte=1 --exit-when-tested=false"),
        "{text}"
    );
}

#[test]
fn a_sweep_that_cannot_run_is_refused_before_any_replay() {
    // There is no file, so these cannot have read it.
    let sweep = |options: &str| Sandbox::new().run(&format!("condors sweep {OPTIONS} {options}"));
    sweep("--vary min_dtes=1,2").fails(2, "there is no such key; the keys are structure, min_dte, ");
    sweep("--vary shape=off").fails(2, "there is no such key");
    sweep("--vary max_delta=0.2,20").fails(2, "max_delta is from 0 to 1");
    sweep("--vary exit_at_loss_multiple=0,1").fails(2, "must be above 0");
    sweep("--vary exit_at_dte=soon").fails(2, "exit_at_dte=soon");
    sweep("--vary max_open=1,2 --fill best").fails(2, "expected natural, mid");
    let fifty = Vec::from_iter((1..=50).map(|value| value.to_string())).join(",");
    sweep(&format!("--vary min_dte={fifty} --vary max_dte={fifty} --vary exit_at_dte={fifty}"))
        .fails(2, "125000 variants");

    let sandbox = history(24);
    let sweep = |options: &str| sandbox.run(&format!("condors sweep --history days.csv {options}"));
    sweep("--vary min_dte=20,30 --folds 1")
        .fails(2, "no variant can make more than 1 in this history, and it takes 10");
    sweep("--vary min_credit=off,1").fails(2, "use --unfiltered");
}

#[test]
fn fills_move_from_the_natural_price_to_mid() {
    let sandbox = history(3);
    let first_trade = |fill: &str| {
        let replay = format!("condors replay {OPTIONS} --max-width 5 --exit-at-dte 1 --fill {fill} --json");
        let trade = sandbox.run(&replay).json()["trades"][0].take();
        [number(&trade["net_credit"]), number(&trade["pnl"])].map(|figure| figure.to_string())
    };
    // Four legs, each 0.05 from its mid, on the way in and on the way out.
    assert_eq!(first_trade("natural"), ["2.7", "54.8"]);
    assert_eq!(first_trade("0.5"), ["2.8", "74.8"]);
    assert_eq!(first_trade("mid"), ["2.9", "94.8"]);
}

#[test]
#[ignore = "needs LASTWORD_REFERENCE"]
fn on_real_chains_each_variant_equals_its_own_replay() {
    let sandbox = Sandbox::new();
    let history = reference("data/chains/history/historicaloptiondata-SPXW-2018-01-02_2018-02-28.csv.gz");
    let options = format!("--history {} --min-dte 1 --max-width 10 --max-open 5", history.display());
    let report = sandbox.run(&format!("condors sweep {options} --folds 1 --vary exit_at_profit_percent=10,25 --json"));
    assert_equals_its_replays(&sandbox, &options, &report.json());
}
