//! What the file targets share.

use std::{fs, path::PathBuf};

use lastword_files::{CandleOptions, FileError, Series, read_candles};

const LONGEST_MESSAGE: usize = 1_000;

/// Reads `bytes` as a file. Whatever the file holds, a refusal stays short enough to read.
pub fn read_as_file<T>(bytes: &[u8], read: impl FnOnce(PathBuf) -> Result<T, FileError>) -> Result<T, FileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read(file.path().to_owned()).inspect_err(|error| {
        assert!((1..LONGEST_MESSAGE).contains(&error.cause.chars().count()), "{error}");
    })
}

pub fn candles(bytes: &[u8], options: &CandleOptions) -> Result<Series, FileError> {
    read_as_file(bytes, |path| read_candles(&[path], options, |_| {}))
}
