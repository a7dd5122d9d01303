//! Feather, Parquet, Excel and ZIP. `tests/samples/write_samples.py` makes the samples, with Python's libraries.

use std::{
    fs,
    io::{Cursor, Write},
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use lastword_files::{
    CandleOptions, ChainOptions, FileError, Series, TimeOptions, read_candles, read_chain, read_signals,
};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    candle_files::read,
    chain_files::{self, contents},
};

const CANDLES: [&str; 8] = [
    "lz4.feather",
    "zstd.feather",
    "plain.feather",
    "snappy.parquet",
    "gzip.parquet",
    "zstd.parquet",
    "book.xlsx",
    "book.xls",
];

fn path_of(sample: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(sample)
}

fn sample(name: &str) -> Vec<u8> {
    fs::read(path_of(name)).unwrap()
}

fn read_at(path: PathBuf) -> Result<Series, FileError> {
    read_candles(&[path], &CandleOptions::default(), |_| {})
}

/// What the samples hold.
fn csv(rows: std::ops::Range<i64>) -> String {
    let mut csv = "date,open,high,low,close,volume\n".to_owned();
    for row in rows {
        let time = "2024-03-12T00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(15 * row);
        let volume = if row == 9 { String::new() } else { row.to_string() };
        csv += &format!("{time},{}.5,{}.1,{}.25,{},{volume}\n", 1000 + row, 1002 + row, 999 + row, 1001 + row);
    }
    csv
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Changes the size that an archive's list gives for its first file.
fn claiming(mut archive: Vec<u8>, bytes: u32) -> Vec<u8> {
    let entry = archive.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap();
    archive[entry + 24..entry + 28].copy_from_slice(&bytes.to_le_bytes());
    archive
}

#[test]
fn every_container_and_column_type_gives_the_candles_of_the_same_table_as_csv() {
    let expected = read(csv(0..40)).unwrap();
    for name in CANDLES {
        assert_eq!(read(sample(name)), Ok(expected.clone()), "{name}");
        assert_eq!(read(zipped(&[(name, &sample(name))])), Ok(expected.clone()), "{name}, zipped");
    }
    assert_eq!(read(zstd::encode_all(csv(0..40).as_bytes(), 1).unwrap()), Ok(expected));
}

#[test]
fn chains_and_signals_come_in_the_same_containers() {
    let expected = contents(&chain_files::read(chain_files::ROWS, &ChainOptions::default()).unwrap());
    for name in ["chain.feather", "chain.parquet"] {
        assert_eq!(contents(&read_chain(&path_of(name), &ChainOptions::default()).unwrap()), expected, "{name}");
    }
    let signals = |path: &Path| read_signals(path, &TimeOptions::default(), &[]).unwrap().rows;
    let plain = tempfile::NamedTempFile::new().unwrap();
    let text = "time,symbol,side,sl\n2024-03-12 00:30,ETHUSDT,long,990.5\n2024-03-12 01:00,ETHUSDT,short,\n";
    fs::write(&plain, text).unwrap();
    assert_eq!(signals(&path_of("two-tables.xlsx#Signals")), signals(plain.path()));
}

#[test]
fn a_workbook_with_two_tables_is_refused_until_one_is_named() {
    for path in ["two-tables.xlsx", "two-tables.xlsx#Price"] {
        let cause = read_at(path_of(path)).unwrap_err().cause;
        assert!(cause.contains("are Prices, Signals; name one after the path, as in 'FILE#Prices'"), "{cause}");
    }
    assert_eq!(read_at(path_of("two-tables.xlsx#Prices")), read(csv(0..40)));
}

#[test]
fn an_archive_joins_the_parts_of_one_market_and_no_others() {
    let early = csv(0..20);
    let late = csv(20..40);
    let parts = zipped(&[
        ("eth/ETH-02.csv", late.as_bytes()),
        ("eth/ETH-01.csv", early.as_bytes()),
        ("eth/report.txt", b"No gaps"),
        ("__MACOSX/eth/._ETH-01.csv", b"\0"),
    ]);
    assert_eq!(read(parts), read(csv(0..40)));

    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let bad = late.replace("1025.5", "cheap");
    fs::write(path("all.zip"), zipped(&[("ETH.txt", early.as_bytes()), ("BTC.txt", bad.as_bytes())])).unwrap();
    assert!(read_at(path("all.zip")).unwrap_err().cause.starts_with("its files are BTC.txt, ETH.txt"));
    let tokyo = zipped(&[("6758.csv", early.as_bytes()), ("7203.csv", early.as_bytes())]);
    assert!(read(tokyo).unwrap_err().cause.starts_with("its files are 6758.csv, 7203.csv"));
    assert_eq!(read_at(path("all.zip#ETH.txt")), read(early));
    let error = read_at(path("all.zip#BTC.txt")).unwrap_err().to_string();
    assert!(error.contains("all.zip#BTC.txt, line 7: open: `cheap`"), "{error}");
}

#[test]
fn what_claims_too_much_is_refused_before_it_is_unpacked() {
    let archive = zipped(&[("a.csv", csv(0..40).as_bytes())]);
    let mut swollen = sample("lz4.feather");
    // The first packed buffer's unpacked length is just before LZ4's own mark.
    let frame = swollen.windows(4).position(|mark| mark == b"\x04\x22\x4d\x18").unwrap();
    swollen[frame - 8..frame].copy_from_slice(&(1_i64 << 30).to_le_bytes());
    for (bytes, cause) in [
        (sample("endless.parquet"), "more than 10 million rows"),
        (sample("endless.feather"), "more than 10 million rows"),
        (swollen, "larger than 512 MiB unpacked"),
        (claiming(archive.clone(), 3 << 30), "larger than 2 GiB unpacked"),
        (claiming(sample("book.xlsx"), 300 << 20), "larger than 256 MiB unpacked"),
        // One that claims too little is stopped at its claim.
        (claiming(archive.clone(), 100), "cannot read it"),
        (zipped(&[("inner.zip", &archive)]), "an archive in an archive"),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.cause.contains(cause), "expected `{cause}`, got {error}");
    }
}

#[test]
fn a_file_that_is_cut_off_anywhere_says_so() {
    for name in ["lz4.feather", "snappy.parquet", "book.xlsx"] {
        let bytes = sample(name);
        for length in (6..bytes.len()).step_by(37) {
            assert!(read(&bytes[..length]).unwrap_err().cause.contains("cut off"), "{name} at {length}");
        }
    }
}

#[test]
fn a_bad_value_is_named_by_its_row() {
    let mut bytes = sample("plain.feather");
    let at = bytes.windows(8).position(|bytes| bytes == 1002.5_f64.to_le_bytes()).unwrap();
    bytes[at..at + 8].copy_from_slice(&f64::NAN.to_le_bytes());
    assert_eq!(read(&bytes).unwrap_err().cause, "row 3: open: it is empty");
}

/// Most of these formats have no checksum, so a changed price is just another price.
#[test]
fn no_damaged_byte_takes_the_reader_down() {
    for name in CANDLES {
        let whole = sample(name);
        let mut refused = 0;
        for at in (0..whole.len()).step_by(17) {
            let mut bytes = whole.clone();
            bytes[at] ^= [0xff, 0x7f, 0x01][at % 3];
            match read(&bytes) {
                Ok(series) => assert!(series.candles.len() <= 40),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 10, "{name}");
    }
}
