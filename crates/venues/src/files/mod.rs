//! Market data files, as people save them.

mod candle_layout;
mod candles;
mod chains;
mod numbers;
mod read_ahead;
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
pub use times::{DateOrder, TimeOptions};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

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
    let text = match file.fill_buf().map(|start| start.starts_with(&GZIP_MAGIC)) {
        Ok(true) => ReadAhead::new(as_text(MultiGzDecoder::new(file))),
        Ok(false) => ReadAhead::new(as_text(file)),
        Err(error) => Err(error),
    };
    text.map_err(|error| FileError::unreadable(path, None, &error))
}

/// The bytes as UTF-8, following a byte-order mark if there is one.
pub fn as_text(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)
}
