//! `replay --signals`: a trader's own table of signals.

use serde_json::{Value, json};

use crate::{Ran, Sandbox};

/// Quarter hours from 2025-01-13 00:00 UTC. Each opens at the last close, and reaches 0.5 past its body.
const CLOSES: [u32; 9] = [1000, 1000, 1002, 1004, 1006, 1030, 1030, 1028, 1026];

fn replay(signals: &str, options: &str) -> Ran {
    let sandbox = Sandbox::new();
    let mut candles = "time,open,high,low,close\n".to_owned();
    for (index, pair) in CLOSES.windows(2).enumerate() {
        let [open, close] = [pair[0], pair[1]];
        let time = format!("2025-01-13 {:02}:{:02}", index / 4, index % 4 * 15);
        candles += &format!("{time},{open},{}.5,{}.5,{close}\n", open.max(close), open.min(close) - 1);
    }
    sandbox.write("bybit-ETHUSDT.csv", candles);
    sandbox.write("signals.csv", signals);
    sandbox.run(&format!("replay bybit-ETHUSDT.csv --tick 0.1 --signals signals.csv {options}"))
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

const EVERY_KIND: &str = "\
time,symbol,side,entry,stop_loss,take_profit,id,source
2025-01-13 00:20,ETHUSDT.P,long,,990,1100,a,trend
2025-01-13 00:40,ETHUSDT,long,,990,1100,a,trend
2025-01-13 00:45,ETHUSDT,flat,,,,a,another
2025-01-13 01:00,ETHUSDT,short,,990,900,b,trend
2025-01-13 01:15,eth/usdt:usdt,SHORT,,1040,900,c,trend
2025-01-13 01:45,ETHUSDT,flat,,,,d,trend
2025-01-13 01:50,SOLUSDT,long,,90,110,e,trend
2025-01-12 00:00,ETHUSDT,long,,990,1100,f,trend
2025-01-14 00:00,ETHUSDT,long,,990,1100,g,trend
";

#[test]
fn every_row_is_accounted_for_and_only_its_own_source_ends_a_position() {
    let report = replay(EVERY_KIND, "--json --mode shadow --db run.db").json();
    let rows = &report["evaluations"];
    assert_eq!(column(rows, "signal_id"), json!(["f", "a", "a", "b", "c", "d", "e", "g"]));
    assert_eq!(
        column(rows, "skipped"),
        json!(["refused", null, "flat", "refused", null, "flat", "refused", "refused"])
    );
    assert_eq!(json!([rows[1]["at"], rows[1]["source"], rows[1]["line"]]), json!(["2025-01-13T00:30:00Z", "trend", 2]));
    let refused = json!({"UNWATCHED_SYMBOL": 1, "STALE": 1, "FUTURE_TIME": 1, "UNSOUND_LEVELS": 1});
    assert_eq!(
        report["summary"]["signals"],
        json!({"rows": 9, "duplicates": 1, "flat": 2, "refused": refused, "evaluated": 2})
    );

    // The long outlives another source's flat and a short with bad levels. The sound short turns it round.
    let trades = &report["trades"];
    assert_eq!(column(trades, "opened_at"), json!(["2025-01-13T00:30:00Z", "2025-01-13T01:15:00Z"]));
    assert_eq!(column(trades, "closed_at"), json!(["2025-01-13T01:15:00Z", "2025-01-13T01:45:00Z"]));
    assert_eq!(column(trades, "entry_price"), json!(["1002.2004", "1029.794"]));

    let text = replay(EVERY_KIND, "").ok();
    assert!(text.contains("1 duplicate, 2 flat") && text.contains("line 8: UNWATCHED_SYMBOL"), "{text}");
}

#[test]
fn a_table_gives_the_same_trades_however_it_was_saved() {
    let trades = |signals| replay(signals, "--json").json()["trades"].take();
    let expected = trades("time,symbol,side,stop_loss,take_profit\n2025-01-13T00:30:00Z,ETHUSDT,long,990.5,1025.5\n");
    assert_eq!(column(&expected, "exit_reason"), json!(["take_profit"]));
    for saved in [
        "\u{feff}My signals\r\n\r\nDate;Time;Symbol;Side;Stop Loss;Take-Profit\r\n;;;;;\r\n13.01.2025;00:30;ETHUSDT;Long;990,5;1.025,5\r\n",
        "\tTP\tSL\tSIDE\tTICKER\tTIMESTAMP\tedge\n0\t$1,025.50\t990.5\tLONG\tETHUSDT\t1736728200000\t3\n",
    ] {
        assert_eq!(trades(saved), expected, "{saved}");
    }
    let narrow = replay("time;symbol;side\n2025-01-13 00:30;ETHUSDT;long\n", "--json").json();
    assert_eq!(narrow["evaluations"][0]["refusal"]["code"], "NO_LEVEL");
    let misspelt = replay("time,symbol,side,stop_los\n2025-01-13 00:30,ETHUSDT,long,990\n", "");
    misspelt.fails(1, "`stop_los` may be the `stop_loss` column");
    let extra = replay("time,symbol,side,edge\n2025-01-13 00:30,ETHUSDT,long,3\n", "");
    assert!(extra.stderr.contains("ignored: edge"), "{}", extra.stderr);
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    for (row, cause) in [
        (",ETHUSDT,long,990", "line 3: time: the date is empty"),
        ("01/02/2025 00:30,ETHUSDT,long,990", "--date-order"),
        ("2025-01-13 00:30,ETHUSDT,buy,990", "line 3: `side`"),
        ("2025-01-13 00:30,ETHUSDT,long,NaN", "line 3: stop_loss: `NaN`"),
        ("2025-01-13 00:30,ETHUSDT,long,-5", "line 3: `stop_loss`"),
        ("2025-01-13 00:30,ETHUSDT,long", "line 3: the row has 3 of 4 cells"),
        ("", "line 1: the file has no signals"),
    ] {
        replay(&format!("time,symbol,side,stop_loss\n\n{row}\n"), "").fails(1, cause);
    }
    replay("symbol,side\nETHUSDT,long\n", "").fails(1, "line 1: the header has no `time` column");
}
