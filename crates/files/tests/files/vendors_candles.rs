//! Candles in vendors' layouts, and `--column` for the rest.

use jiff::Timestamp;
use lastword_files::{CandleOptions, ColumnChoice, FileError, Series, read_candles};

use crate::{
    candle_files::{clean, read},
    choices,
};

/// Each clean candle by `template`, in which `O`, `H`, `L`, `C` and `V` after `$` are its values, `$o` and so on its prices
/// in billionths, and the rest is a format for its time.
fn each(template: &str) -> Vec<String> {
    let spell = |line: &str| {
        let cells = Vec::from_iter(line.split(','));
        let mut text = cells[0].parse::<Timestamp>().unwrap().strftime(template).to_string();
        for (letter, cell) in "OHLCV".chars().zip(&cells[1..]) {
            let billionths = cell.parse::<f64>().unwrap() * 1e9;
            text = text.replace(&format!("${letter}"), cell);
            text = text.replace(&format!("${}", letter.to_ascii_lowercase()), &billionths.to_string());
        }
        text
    };
    clean().lines().skip(1).map(spell).collect()
}

fn table(header: &str, template: &str) -> String {
    format!("{header}\n{}\n", each(template).join("\n"))
}

fn json(around: &str, template: &str) -> String {
    around.replace('…', &each(template).join(","))
}

fn read_with(text: &str, columns: &str) -> Result<Series, FileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let options = CandleOptions { columns: choices(columns), ..CandleOptions::default() };
    read_candles(&[file.path().to_owned()], &options, |_| {})
}

#[test]
fn each_vendors_layout_gives_the_clean_candles() {
    let barchart = table("Time,Open,High,Low,Last,Change,Volume", "%m/%d/%Y %H:%M,$O,$H,$L,$C,0,$V")
        + "\"Downloaded from Barchart.com as of 03-14-2024 09:30am CDT\"\n";
    let databento = "ts_event,rtype,open,high,low,close,volume,symbol";
    for (vendor, text) in [
        ("Barchart", barchart.clone()),
        ("Barchart, joined", barchart.repeat(2)),
        ("a footer in any script", clean() + "数据来源\n---\n"),
        ("Databento", table(databento, "%s000000000,33,$O,$H,$L,$C,$V,ETH")),
        ("Databento, raw", table(databento, "%s000000000,33,$o,$h,$l,$c,$V,ETH")),
        ("HistData", table("", "%Y%m%d %H%M%S;$O;$H;$L;$C;$V")),
        ("Finam", table("<TICKER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>", "X,%Y%m%d,%H%M%S,$O,$H,$L,$C,$V")),
        ("no header, with a clock", table("", "%Y%m%d,%H%M,$O,$H,$L,$C,$V")),
        ("no zeros in front", table("Date,Time,O,H,L,C,V", "%F,%-H%M,$O,$H,$L,$C,$V").replace(",000,", ",0,")),
        ("MetaStock", table("<DATE>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>", "%Y%m%d%H%M,$O,$H,$L,$C,$V")),
        ("Investing.com", table("Date,Price,Open,High,Low,Vol.", "%F %R,$C,$O,$H,$L,$V").replace(",30\n", ",0.03K\n")),
        ("Polygon", table("ticker,volume,open,close,high,low,window_start", "X,$V,$O,$C,$H,$L,%s000000000")),
        ("a counted index", table(",Time (UTC),Open,High,Low,Close,Volume", "7,%F %R,$O,$H,$L,$C,$V")),
        ("pandas", json("[…]", r#"{"date":"%FT%T.000Z","open":$O,"high":$H,"low":$L,"close":$C,"volume":$V}"#)),
        ("pandas, split", json(r#"{"columns":["c","h","l","o","t","v"],"data":[…]}"#, "[$C,$H,$L,$O,%s,$V]")),
        ("an object a line", table("", r#"{"t":%s000,"T":%s999,"o":$O,"h":$H,"l":$L,"c":$C,"v":$V}"#)),
        ("Bybit", json(r#"{"retCode":0,"result":{"list":[…]},"time":1}"#, r#"["%s000","$O","$H","$L","$C","$V","0"]"#)),
        ("Alpaca", json(r#"{"bars":{"X":[…]},"next":null}"#, r#"{"c":$C,"h":$H,"l":$L,"o":$O,"t":"%FT%TZ","v":$V}"#)),
        ("Kraken", json(r#"{"error":[],"result":{"X":[…],"last":1}}"#, r#"[%s,"$O","$H","$L","$C","1001","$V",3]"#)),
        ("KuCoin", json(r#"{"code":"200000","data":[…]}"#, r#"["%s","$O","$C","$H","$L","$V","0"]"#)),
        ("OANDA", json(r#"{"candles":[…]}"#, r#"{"volume":$V,"time":"%FT%TZ","mid":{"o":$O,"h":$H,"l":$L,"c":$C}}"#)),
    ] {
        assert_eq!(read(&text).map(|series| series.candles), Ok(read(clean()).unwrap().candles), "{vendor}");
    }
}

#[test]
fn a_choice_of_columns_maps_any_other_layout() {
    for (text, columns) in [
        (
            table("Zeit,Auf,Hoch,Tief,Schluss,Menge", "%F %R,$O,$H,$L,$C,$V"),
            "time=Zeit open=Auf high=hoch low=TIEF close=5 volume=Menge",
        ),
        (table("time,open,high,low,close,Settle,volume", "%F %R,$O,$H,$L,1001,$C,$V"), "close=Settle signal_time=open"),
        (table("Tag,Uhr,open,high,low,close,volume", "%F,%R,$O,$H,$L,$C,$V"), "time=Tag clock=Uhr"),
        (table("time,close,high,low,open,volume", "%F %R,$O,$H,$L,$C,$V"), "open=close close=open"),
        (json("[…]", "[%s,$L,$H,$O,$C,$V]"), "low=2 open=4"),
        (table("", "X,%F %R,$O,$H,$L,$C,$V"), "time=2 open=3 high=4 low=5 close=6 volume=7"),
    ] {
        assert_eq!(read_with(&text, columns), read(clean()), "{columns}");
        assert_ne!(read(&text), read(clean()), "{columns}");
    }
}

#[test]
fn what_is_in_doubt_is_refused_with_the_way_out() {
    let footer = "Source: our own data\n";
    let two_markets = "time,open,open,high,high,low,low,close,close";
    for (text, columns, cause) in [
        (clean().replace("close", "Settle"), "", "pass --column close=NAME. Its columns are `timestamp`, `open`"),
        (clean().replace("timestamp", "time_close"), "", "no `time` column"),
        (clean(), "close=Last", "--column close=Last: there is no such column. Its columns are"),
        (clean(), "bid=low", "it has no field `bid`"),
        (clean(), "low=low low=high", "`low` is given twice"),
        (json("[…]", "[%s,$L,$H,$O,$C,$V]"), "", "number them, as in --column close=3"),
        (json("[…]", "[%s,$L,$H,$O,$C,$V]"), "low=2", "column 2 would hold two fields"),
        (json("[…]", "[%s,$O,$H,$L,$C]"), "close=Last", "with no header, give a number from 1 to 5"),
        (json(r#"{"bars":{"A":[…],"B":[…]}}"#, "[%s,$O,$H,$L,$C]"), "", "two tables, `A` and `B`"),
        (json(r#"{"data":[…],"columns":["t"]}"#, "[%s,$O,$H,$L,$C]"), "", "come after its rows"),
        (json("[…,7]", "[%s,$O,$H,$L,$C]"), "", "item 4: a table's items are all lists"),
        (r#"{"retCode":10001,"result":{}}"#.into(), "", "no table"),
        (table(two_markets, "%s,$O,$O,$H,$H,$L,$L,$C,$C"), "", "several sets of prices"),
        ("date,time,o,h,l,c\n20240312,100,1,1,1,1\n20240312,200,1,1,1,1\n".into(), "", "minutes and seconds"),
        ("t,symbol,o,h,l,c\n1710286200,ETH,1,1,1,1\n1710286260,BTC,9,9,9,9\n".into(), "", "it has both ETH and BTC"),
        // None of these is a footer or a title, to be passed over.
        (clean().replace("2024-03-13", &format!("{footer}2024-03-13")), "", "line 4: the row has 1 of 6 cells"),
        (clean() + "Wed Mar 13 2024", "", "line 5: the row has 1 of 6 cells"),
        (table("", "%s,$O,$H,$L,$C").replace("999.25", ""), "", "line 2: low: it is empty"),
    ] {
        let error = read_with(&text, columns).unwrap_err().to_string();
        assert!(error.contains(cause), "expected `{cause}`, got {error}");
    }
    assert!("last=Close".parse::<ColumnChoice>().unwrap_err().contains("Candles have time, clock, open"));
}

#[test]
fn a_field_that_first_shows_late_in_a_list_of_objects_is_not_dropped() {
    let object =
        |minute: i64, more: &str| format!(r#"{{"t":{},"o":1,"h":1,"l":1,"c":1{more}}}"#, 1_710_286_200 + 60 * minute);
    let with_late = |at: i64, more: &str| {
        let objects = Vec::from_iter((0..1_100).map(|minute| object(minute, if minute == at { more } else { "" })));
        read(format!("[{}]", objects.join(",")))
    };
    assert_eq!(with_late(900, r#","v":5"#).unwrap().candles[900].volume.unwrap().to_string(), "5");
    assert!(with_late(1_050, r#","v":5"#).unwrap_err().cause.contains("item 1051: `v` is new here"));
    assert_eq!(with_late(1_050, r#","otc":true"#).unwrap().candles.len(), 1_100);
}
