use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use lastword_files::{CandleOptions, FileError, Series, read_candles};
use lastword_market::Timeframe;

const HEADER: &str = "timestamp,open,high,low,close,volume\n";
const ROWS: &str = "\
2024-03-12T23:30:00Z,1000.5,1002,999.25,1001,10
2024-03-12T23:45:00Z,1001,1003.5,1000,1003,20.5
2024-03-13T00:00:00Z,1003,1004,1001,1002,30
";

const JSON: &str = r#"[[1710286200000,1000.5,1002,999.25,1001,10.0],[1710287100000,"1001","1003.5","1000","1003","20.5"],
[1710288000000,1.003e3,1004,1001,1002,30]]"#;

fn read_all(files: &[&[u8]]) -> Result<Series, FileError> {
    let folder = tempfile::tempdir().unwrap();
    let write = |(index, bytes)| {
        let path = folder.path().join(format!("part{index}.csv"));
        std::fs::write(&path, bytes).unwrap();
        path
    };
    read_candles(&files.iter().enumerate().map(write).collect::<Vec<_>>(), &CandleOptions::default(), |_| {})
}

pub fn read(text: impl AsRef<[u8]>) -> Result<Series, FileError> {
    read_all(&[text.as_ref()])
}

pub fn clean() -> String {
    format!("{HEADER}{ROWS}")
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_clean_file_gives_its_values_timeframe_and_tick() {
    let series = read(clean()).unwrap();
    let first = series.candles[0];
    assert_eq!((series.timeframe, series.candles.len(), series.gaps().count()), (Timeframe::M15, 3, 0));
    assert_eq!(
        [first.open, first.high, first.low, first.close].map(|p| p.to_string()),
        ["1000.5", "1002", "999.25", "1001"]
    );
    assert_eq!(series.inferred_tick().to_string(), "0.01");
}

#[test]
fn a_file_as_people_save_it_reads_like_the_clean_one() {
    let each_line = |change: fn(Vec<&str>) -> String| -> String {
        clean().lines().map(|line| change(line.split(',').collect()) + "\n").collect()
    };
    let respelled = |first: &str, second: &str| {
        clean().replace("2024-03-12T", first).replace("2024-03-13T", second).replace('Z', "")
    };
    let variants = [
        clean().replace('\n', "\r\n"),
        clean().replace('\n', "\r"),
        format!("\u{feff}{}", clean().to_uppercase()),
        format!("Export, of; candles\n\n{HEADER}\n,,,,,\n{ROWS}\n\n"),
        clean().replace(',', "\t"),
        clean().replace(',', " ; ").replace('.', ","),
        ROWS.to_owned(),
        format!("{HEADER}{}", ROWS.lines().rev().map(|line| format!("{line}\n")).collect::<String>()),
        each_line(|cells| format!("\"{}\"", cells.join("\",\""))),
        each_line(|cells| format!("{},\"a note,\n\n\"\"in\"\" 1,2,3,4\nlines\"", cells.join(","))),
        each_line(|cells| format!("\"two\nlines\",{}\r", cells.join(","))),
        format!("\"Candles\nof March\",,,,,\n{}", clean().replace("volume", "\"volume\n\"")),
        each_line(|c| [c[4], "x", c[2], c[3], c[1], c[5], c[0], "7"].join(",")),
        format!("Price,Open,High,Low,Close,Volume\nTicker,X,X,X,X,X\nDatetime,,,,,\n{ROWS}"),
        respelled("2024.03.12,", "2024.03.13,").replace("timestamp", "<DATE>,<TIME>"),
        respelled("12/03/2024 ", "13/03/2024 "),
        respelled("3/12/24 ", "3/13/24 "),
        respelled("12.03.2024 ", "13.03.2024 "),
        respelled("03.12.2024 ", "03.13.2024 "),
        respelled("2024-03-12,", "2024-03-13,").replace("timestamp", "Day,Time"),
        respelled("20240312,", "20240313,")
            .replace("timestamp", "Date,Time")
            .replace("volume\n", "volume\n,,$,$,$,$,-\n"),
        format!("[time],[open],[high],[low],[close],[volume]\n{ROWS}"),
        respelled("Mar 12 2024 ", "Mar 13 2024 ").replace(HEADER, ""),
        format!("Price,Open,High,Low,Close,Volume\nTicker,7203.T,7203.T,7203.T,7203.T,7203.T\nDate,,,,,\n{ROWS}"),
        JSON.to_owned(),
        format!("\u{feff} {}\r\n", JSON.replace(',', ",\r\n  ").replace('[', "[\r\n  ")),
    ];
    let expected = read(clean()).unwrap();
    for variant in variants {
        assert_eq!(read(&variant), Ok(expected.clone()), "{variant}");
    }
    assert_eq!(read(gzip(&clean())), Ok(expected.clone()));
    assert_eq!(read(gzip(JSON)), Ok(expected.clone()));
    assert_eq!(
        read(format!("\u{feff}{}", clean()).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        Ok(expected)
    );
}

#[test]
fn bad_input_names_the_line_and_the_cause() {
    let changed = |from: &str, to: &str| clean().replace(from, to).into_bytes();
    let packed = gzip(&clean());
    for (bytes, line, cause) in [
        (Vec::new(), 1, "empty"),
        (HEADER.into(), 1, "no candles"),
        (changed("low", "mid"), 1, "no `low` column"),
        (changed("timestamp", "symbol"), 1, "no `time` column"),
        (
            changed("open,high,low,close", "a,b,d,e"),
            1,
            "pass --column open=NAME. Its columns are `timestamp`, `a`, `b`, `d`, `e`, `volume`",
        ),
        (changed("1003.5", "990"), 3, "high 990 is below the low 1000"),
        (clean().replace('\n', "\r\n\r\n").replace("1003.5", "990").into(), 5, "below the low"),
        (changed(",1002,30", ",1005,30"), 4, "close 1005 is outside"),
        (changed("999.25", "NaN"), 2, "low: `NaN` is not a number"),
        (changed("999.25", "0"), 2, "a price is positive"),
        (changed("999.25", ""), 2, "low: it is empty"),
        (changed("23:45", "23:30"), 3, "duplicate time 2024-03-12T23:30:00Z, with other values than at line 2"),
        (changed("20.5", "20,5"), 3, "separator inside a value"),
        (changed("23:45:00", "23:44:59"), 3, "whole minute"),
        (changed("23:45", "23:37"), 3, "7m apart"),
        (changed(",1001,1002,30\n", ",10"), 4, "cut off"),
        (changed(",30\n", ",\"3"), 4, "a quote is not closed"),
        (changed(",10\n", ",\"10\n"), 2, "a quote is not closed"),
        (clean().replace(",10\n", ",\"10\n").replace(",30\n", ",\"30\n").into(), 2, "a quote is not closed"),
        (format!("{HEADER}\"{}\"", "9\n".repeat(40_000)).into(), 2, "a quote is not closed"),
        (format!("\"A\ntitle\"\n{}", clean().replace("1003.5", "990")).into(), 5, "below the low"),
        (packed[..packed.len() - 6].to_vec(), 5, "cut off"),
        (changed("2024-03-12T", "03/04/2024 ").into_iter().take(136).collect(), 2, "--date-order"),
        (format!("{HEADER}{}", "9".repeat(70_000)).into(), 2, "longer than 64 KiB"),
    ] {
        let error = read(&bytes).unwrap_err();
        assert!(error.line == Some(line) && error.cause.contains(cause), "expected `{cause}` at {line}, got {error}");
        assert!(error.to_string().contains("part0.csv, line "));
    }
}

#[test]
fn bad_json_and_other_formats_name_their_cause() {
    for (text, cause) in [
        (JSON.replace("999.25", "null"), "item 1: low: it is empty"),
        (
            JSON.replace("1710287100000", "1710286200000"),
            "item 2: duplicate time 2024-03-12T23:30:00Z, with other values than at item 1",
        ),
        (JSON[..JSON.len() - 1].to_owned(), "cut off"),
        (format!("{JSON}{JSON}"), "trailing characters"),
        ("[]".into(), "no table"),
        (r#"[{"open": 1}]"#.into(), "no `high` column"),
        ("[".repeat(100_000), "longer than 64 KiB"),
        (format!("[[\"{}", "9".repeat(100_000)), "longer than 64 KiB"),
        ("Rar!\x1a".into(), "RAR archive"),
        ("FEA1".into(), "Feather"),
    ] {
        let error = read(&text).unwrap_err();
        assert!(error.cause.contains(cause), "expected `{cause}`, got {error}");
    }
}

#[test]
fn json_prices_keep_every_digit_and_volume_may_be_absent() {
    let price = "0.123456789012345678";
    let series = read(format!("[[1710286200,{price},1,0.1,1,null],[1710286260,1,1,1,1,null]]")).unwrap();
    assert_eq!((series.candles[0].open.to_string().as_str(), series.candles[0].volume), (price, None));
}

#[test]
fn exact_repeats_are_dropped_and_gaps_are_reported() {
    let later = format!("{HEADER}2024-03-13T01:00:00Z,1,1,1,1,0\n{}", clean());
    let series = read_all(&[later.as_bytes(), clean().as_bytes()]).unwrap();
    assert_eq!((series.candles.len(), series.duplicates), (4, 3));
    let gaps: Vec<_> = series.gaps().map(|gap| format!("{} {}", gap.from, gap.to)).collect();
    assert_eq!(gaps, ["2024-03-13T00:15:00Z 2024-03-13T01:00:00Z"]);
}

#[test]
fn a_last_line_with_no_line_break_is_read_and_pointed_out() {
    let series = read(clean().trim_end()).unwrap();
    assert_eq!((series.candles, series.unterminated[0].1), (read(clean()).unwrap().candles, 4));
}

#[test]
fn files_of_different_timeframes_are_not_joined() {
    let hourly = format!("{HEADER}2024-04-01T00:00:00Z,1,1,1,1,0\n2024-04-01T01:00:00Z,1,1,1,1,0\n");
    assert!(read_all(&[clean().as_bytes(), hourly.as_bytes()]).unwrap_err().cause.contains("1h apart"));
}
