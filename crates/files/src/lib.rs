//! Files of market data and of signals, as people save them.

mod candle_json;
mod candle_layout;
mod candles;
mod chains;
mod numbers;
mod read_ahead;
mod signals;
mod table;
mod times;

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;

use self::read_ahead::ReadAhead;

pub use candles::{CandleOptions, Gap, Series, read_candles};
pub use chains::{ChainHistory, ChainOptions, quote_time, read_chain, read_history};
pub use signals::{SignalFile, SignalRow, read_signals};
pub use times::{DateOrder, TimeOptions};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// What market data also comes in, by its first bytes, and the way from there to a file that can be read.
const OTHER_FORMATS: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "it is a ZIP archive or an Excel workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook; save the sheet as CSV"),
    (b"ARROW1", "it is a Feather file; convert it to CSV, or with `freqtrade convert-data` to JSON"),
    (b"PAR1", "it is a Parquet file; convert it to CSV"),
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct FileError {
    pub path: PathBuf,
    pub line: Option<u32>,
    pub cause: String,
}

impl FileError {
    pub fn new(path: &Path, line: Option<u32>, cause: impl fmt::Display) -> FileError {
        FileError { path: path.to_owned(), line, cause: cause.to_string() }
    }

    fn unreadable(path: &Path, line: Option<u32>, error: &io::Error) -> FileError {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                FileError::new(path, line, "the file is cut off; download or copy it again")
            }
            _ => FileError::new(path, line, format_args!("cannot read it: {error}")),
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.path.display(), self.cause),
            None => write!(f, "{}: {}", self.path.display(), self.cause),
        }
    }
}

pub fn open(path: &Path) -> Result<File, FileError> {
    File::open(path).map_err(|error| FileError::new(path, None, format_args!("cannot open it: {error}")))
}

/// A file's text, unpacked if it is gzipped.
fn open_text(path: &Path) -> Result<ReadAhead, FileError> {
    let mut file = BufReader::with_capacity(1 << 16, open(path)?);
    let unreadable = |error| FileError::unreadable(path, None, &error);
    let start = file.fill_buf().map_err(unreadable)?;
    if let Some((_, advice)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(FileError::new(path, None, advice));
    }
    let is_packed = start.starts_with(&GZIP_MAGIC);
    if is_packed { ReadAhead::new(as_text(MultiGzDecoder::new(file))) } else { ReadAhead::new(as_text(file)) }
        .map_err(unreadable)
}

/// The first part of the text, which stays unread.
fn start_of<'a>(path: &Path, text: &'a mut ReadAhead) -> Result<&'a [u8], FileError> {
    text.fill_buf().map_err(|error| FileError::unreadable(path, Some(1), &error))
}

/// The bytes as UTF-8, following a byte-order mark if there is one.
pub fn as_text(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)
}
