//! Feather, on files that pyarrow wrote. `tests/feather/write_samples.py` makes them.

use jiff::{SignedDuration, Timestamp};
use lastword_files::{CandleOptions, FileError, Series, read_candles};

const LZ4: &[u8] = include_bytes!("../feather/lz4.feather");
const ZSTD: &[u8] = include_bytes!("../feather/zstd.feather");
const PLAIN: &[u8] = include_bytes!("../feather/plain.feather");

fn read(bytes: &[u8]) -> Result<Series, FileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    read_candles(&[file.path().to_owned()], &CandleOptions::default(), |_| {})
}

#[test]
fn every_packing_and_column_type_gives_the_candles_of_the_same_table_as_csv() {
    let mut csv = "date,open,high,low,close,volume\n".to_owned();
    for row in 0..40 {
        let time = "2024-03-12T00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(15 * row);
        let volume = if row == 9 { String::new() } else { row.to_string() };
        csv += &format!("{time},{}.5,{}.1,{}.25,{},{volume}\n", 1000 + row, 1002 + row, 999 + row, 1001 + row);
    }
    let expected = read(csv.as_bytes());
    for file in [LZ4, ZSTD, PLAIN] {
        assert_eq!(read(file), expected);
    }
}

#[test]
fn a_file_that_is_cut_off_anywhere_says_so() {
    for length in (6..LZ4.len()).step_by(7) {
        assert!(read(&LZ4[..length]).unwrap_err().cause.contains("cut off"), "{length}");
    }
}

#[test]
fn a_bad_value_is_named_by_its_row() {
    let at = PLAIN.windows(8).position(|bytes| bytes == 1002.5_f64.to_le_bytes()).unwrap();
    let mut bytes = PLAIN.to_vec();
    bytes[at..at + 8].copy_from_slice(&f64::NAN.to_le_bytes());
    assert_eq!(read(&bytes).unwrap_err().cause, "row 3: open: it is empty");
}

/// Feather has no checksum, so a changed price is just another price.
#[test]
fn no_damaged_byte_panics_or_claims_memory() {
    for file in [LZ4, ZSTD, PLAIN] {
        let mut refused = 0;
        for at in 0..file.len() {
            let mut bytes = file.to_vec();
            bytes[at] ^= [0xff, 0x7f, 0x01][at % 3];
            match read(&bytes) {
                Ok(series) => assert!(series.candles.len() <= 40),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > file.len() / 10);
    }
}
