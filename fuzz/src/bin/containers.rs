//! Any bytes, as candles, funding or signals, are refused or read the same inside a ZIP archive.
//! Its seeds are the tests' Feather, Parquet and Excel files.

#![no_main]

use std::io::{Cursor, Write};

use lastword_files::{CandleOptions, TimeOptions, read_funding, read_signals};
use lastword_fuzz::{candles, read_as_file};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

fn zipped(bytes: &[u8]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("table.csv", SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
    zip.write_all(bytes).unwrap();
    zip.finish().unwrap().into_inner()
}

fn read(bytes: &[u8]) -> impl PartialEq + std::fmt::Debug + use<> {
    let times = TimeOptions::default();
    (
        candles(bytes, &CandleOptions::default()).ok().map(|series| series.candles),
        read_as_file(bytes, |path| read_funding(&[path], &times, &[])).ok(),
        read_as_file(bytes, |path| read_signals(&path, &times, &[])).ok(),
    )
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let alone = read(bytes);
    // An archive in an archive is refused.
    if !bytes.starts_with(b"PK") {
        assert_eq!(read(&zipped(bytes)), alone);
    }
});
