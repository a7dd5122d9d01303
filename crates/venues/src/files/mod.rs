//! Market data files, as people save them.

mod candle_layout;
mod candles;
mod numbers;
mod table;
mod times;

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

pub use candles::{CandleOptions, Gap, Series, read_candles};
pub use times::{DateOrder, TimeOptions};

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
