//! Files of market data and of signals, as people save them.

mod candle_layout;
mod candles;
mod chains;
mod events;
mod funding;
mod json_rows;
mod names;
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

use self::{
    read_ahead::ReadAhead,
    table::{
        Table,
        delimited::Delimited,
        feather::{self, Feather},
    },
};

pub use candles::{CandleOptions, Gap, Series, read_candles};
pub use chains::{ChainHistory, ChainOptions, quote_time, read_chain, read_history};
pub use chains::{describe_chain, file_stamp, follow_chain, read_saved_chain};
pub use events::{Event, read_events};
pub use funding::read_funding;
pub use names::{Holds, fetched_funding_path, freqtrade_symbol, funding_beside};
pub use signals::{SignalFile, SignalRow, read_signals};
pub use times::{DateOrder, TimeOptions};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// What market data also comes in, by its first bytes, and the way from there to a file that can be read.
const OTHER_FORMATS: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "it is a ZIP archive or an Excel workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook; save the sheet as CSV"),
    (b"FEA1", "it is in Feather's first format; save it again with a newer pandas, or as CSV"),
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

/// An open file.
enum Data {
    Table(Table),
    Json(ReadAhead),
}

/// A file by what holds its contents, which its first bytes tell.
enum Contained {
    Table(Table),
    /// Unpacked, if it was gzipped.
    Text(ReadAhead),
}

impl Contained {
    fn open(path: &Path) -> Result<Contained, FileError> {
        let mut file = BufReader::with_capacity(1 << 16, open(path)?);
        let unreadable = |error| FileError::unreadable(path, None, &error);
        let start = file.fill_buf().map_err(unreadable)?;
        if let Some((_, advice)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(FileError::new(path, None, advice));
        }
        if start.starts_with(feather::MAGIC) {
            return Ok(Contained::Table(Table::new(path, Feather::new(path, file.into_inner())?)));
        }
        let text = if start.starts_with(&GZIP_MAGIC) {
            ReadAhead::new(as_text(MultiGzDecoder::new(file)))
        } else {
            ReadAhead::new(as_text(file))
        };
        text.map(Contained::Text).map_err(unreadable)
    }

    /// A text is taken to have at least `columns` columns.
    fn into_table(self, path: &Path, columns: usize) -> Result<Table, FileError> {
        match self {
            Contained::Table(table) => Ok(table),
            Contained::Text(text) => Ok(Table::new(path, Delimited::new(path, text, columns)?)),
        }
    }
}

impl Data {
    /// A table of at least `columns` columns, unless `is_json` says otherwise of the start of its text.
    fn open(path: &Path, columns: usize, is_json: fn(&[u8]) -> bool) -> Result<Data, FileError> {
        let mut file = Contained::open(path)?;
        let is_json = match &mut file {
            Contained::Text(text) => is_json(start_of(path, text)?),
            Contained::Table(_) => false,
        };
        match file {
            Contained::Text(text) if is_json => Ok(Data::Json(text)),
            other => other.into_table(path, columns).map(Data::Table),
        }
    }
}

/// The first part of the text, which stays unread.
fn start_of<'a>(path: &Path, text: &'a mut ReadAhead) -> Result<&'a [u8], FileError> {
    text.fill_buf().map_err(|error| FileError::unreadable(path, Some(1), &error))
}

/// The bytes as UTF-8, following a byte-order mark if there is one.
pub fn as_text(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)
}
