//! Files of market data and of signals, as people save them.
//!
//! `table` turns any container into rows of text, and `columns` finds a field among them by any of its names. The readers
//! of candles, funding, signals and chains stand on those two, and know nothing of containers.

mod candle_layout;
mod candles;
mod chains;
mod columns;
mod events;
mod funding;
mod names;
mod numbers;
mod signals;
mod table;
mod times;

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

pub use candles::{CandleOptions, Gap, Series, read_candles};
pub use chains::{
    ChainHistory, ChainOptions, HistoryDay, describe_chain, file_stamp, follow_chain, quote_time, read_chain,
    read_history, read_saved_chain,
};
pub use columns::ColumnChoice;
pub use events::{Event, read_events};
pub use funding::read_funding;
pub use names::{Holds, fetched_funding_path, freqtrade_symbol, funding_beside};
pub use signals::{SignalFile, SignalRow, read_signals};
pub use times::{DateOrder, TimeOptions};

use self::table::Fault;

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

    fn unreadable(path: &Path, line: Option<u32>, error: io::Error) -> FileError {
        FileError::new(path, line, Fault::from(error))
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

/// The bytes as UTF-8, following a byte-order mark if there is one.
pub fn as_text(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)
}
