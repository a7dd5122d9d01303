//! Histories that are longer than what is held in memory while they are read.

use std::{fmt::Write, sync::Arc};

use jiff::{ToSpan, civil::date};
use lastword_files::{ChainHistory, ChainOptions, FileError, quote_time, read_chain, read_history};

use crate::chain_files::contents;

const DAYS: i32 = 20;
const STRIKES: i32 = 2_600;

/// Sorted by strike, so that every day is spread over the whole file.
fn scattered() -> String {
    let mut text = "date,spot,symbol,bid,ask,oi\n".to_owned();
    for strike in 1..=STRIKES {
        for day in 0..DAYS {
            let quoted = date(2025, 6, 1) + day.days();
            let contract =
                format!("{}250718{}{strike:05}000", ["SPX", "SPXW"][strike as usize % 2], ["C", "P"][day as usize % 2]);
            let open_interest = if day == 3 { String::new() } else { day.to_string() };
            writeln!(text, "{quoted},{},{contract},{day},{strike},{open_interest}", 100 + day).unwrap();
        }
    }
    text
}

fn read(files: &[&str]) -> Result<ChainHistory, FileError> {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter((0..files.len()).map(|index| folder.path().join(format!("{index}.csv"))));
    for (path, text) in paths.iter().zip(files) {
        std::fs::write(path, text).unwrap();
    }
    read_history(&paths, &ChainOptions::default(), |_| {})
}

#[test]
fn a_day_is_whole_however_its_rows_are_scattered() {
    let text = scattered();
    let history = read(&[&text]).unwrap();
    assert_eq!(history.days.len(), DAYS as usize);
    for day in [date(2025, 6, 4), date(2025, 6, 19)] {
        let own_rows = text.lines().filter(|line| line.starts_with("date") || line.starts_with(&day.to_string()));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, Vec::from_iter(own_rows).join("\n")).unwrap();
        let as_of = quote_time(&format!("{day} 15:45"), None).ok();
        let alone = read_chain(file.path(), &ChainOptions { as_of, ..ChainOptions::default() }).unwrap();

        let loaded = history.chain(day).unwrap().unwrap();
        assert!(contents(&loaded) == contents(&alone), "{day}");
        assert!(Arc::ptr_eq(&loaded, &history.chain(day).unwrap().unwrap()));
    }
    assert!(history.chain(date(2025, 5, 30)).unwrap().is_none());
}

#[test]
fn rows_that_contradict_each_other_are_refused_however_far_apart() {
    let error = read(&[&(scattered() + "2025-06-01,100,SPXW250718C00001000,0,2,0\n")]).unwrap_err();
    assert_eq!(error.cause, "on 2025-06-01: SPXW250718C00001000 appears twice, with different quotes");
}

#[test]
fn files_that_do_not_make_one_history_are_refused() {
    let day = "date,spot,symbol,bid,ask\n2025-06-02,100,XYZ250718C00095000,1,2\n";
    for (other, cause) in [
        (day.to_owned(), "an earlier file also has quotes for 2025-06-02"),
        (day.replace("XYZ", "ABC"), "it is of ABC, and an earlier file is of XYZ"),
        (day.replace("06-02,100", "06-03,"), "no spot price for 2025-06-03"),
    ] {
        let error = read(&[day, &other]).unwrap_err();
        assert!(error.path.ends_with("1.csv") && error.cause.contains(cause), "{error}");
    }
}
