//! Saves a venue's candles as a file that `replay` reads. Each batch is appended as it comes, so a stopped fetch resumes.

use std::{
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Read, Write},
    ops::Range,
    path::Path,
};

use jiff::Timestamp;
use lastword_gate::ids::Symbol;
use lastword_market::{Candle, Timeframe};
use lastword_venues::{
    CandleSource, VenueError,
    files::{CandleOptions, FileError, read_candles},
};

const HEADER: &str = "timestamp,open,high,low,close,volume\n";
const CANDLES_PER_BATCH: i32 = 900;
const LONGEST_ROW_BYTES: u64 = 1_024;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}; what was saved is kept, and the same command goes on from there")]
    Venue(VenueError),
}

pub struct Fetch<'a> {
    pub symbol: &'a Symbol,
    pub timeframe: Timeframe,
    pub span: Range<Timestamp>,
    pub path: &'a Path,
}

pub struct Fetched {
    pub already_there: usize,
    pub added: usize,
}

impl Fetch<'_> {
    /// `on_progress` is told the time that has been reached.
    pub async fn run(&self, source: &dyn CandleSource, on_progress: impl Fn(Timestamp)) -> Result<Fetched, FetchError> {
        let saved = self.saved()?;
        let (mut from, mut added) = (saved.last().map_or(self.span.start, |last| last.close_time(self.timeframe)), 0);
        if let Some(first) = saved.first().filter(|first| first.open_time > self.span.start) {
            self.require_nothing_before(source, first.open_time).await?;
        }
        while from < self.span.end {
            let to = self.span.end.min(from + self.timeframe.duration() * CANDLES_PER_BATCH);
            let candles = source.candles(self.symbol, self.timeframe, from..to).await.map_err(FetchError::Venue)?;
            self.append(&candles).map_err(|error| self.fault(error))?;
            (from, added) = (to, added + candles.len());
            on_progress(to);
        }
        Ok(Fetched { already_there: saved.len(), added })
    }

    /// The candles in an earlier fetch's file, after dropping a last row that was cut short.
    fn saved(&self) -> Result<Vec<Candle>, FileError> {
        let Ok(file) = OpenOptions::new().read(true).write(true).open(self.path) else { return Ok(Vec::new()) };
        let whole = whole_rows(&file).map_err(|error| self.fault(error))?;
        let whole = whole.ok_or_else(|| self.fault("this is not a file that `fetch` wrote; choose another --out"))?;
        file.set_len(whole).map_err(|error| self.fault(error))?;
        if whole <= HEADER.len() as u64 {
            return Ok(Vec::new());
        }
        let options = CandleOptions { timeframe: Some(self.timeframe), ..CandleOptions::default() };
        let series = read_candles(&[self.path.to_owned()], &options, |_| {})?;
        if series.candles.len() > 2 && series.gaps().count() + 1 == series.candles.len() {
            return Err(self.fault(format_args!("its candles are not {}; choose another --out", self.timeframe)));
        }
        Ok(series.candles)
    }

    /// A file can only grow forward. It may well start late, though, if the market was closed or not yet listed.
    async fn require_nothing_before(&self, source: &dyn CandleSource, first: Timestamp) -> Result<(), FetchError> {
        let from = self.span.start.max(first - self.timeframe.duration() * CANDLES_PER_BATCH * 8);
        if source.candles(self.symbol, self.timeframe, from..first).await.map_err(FetchError::Venue)?.is_empty() {
            return Ok(());
        }
        Err(self
            .fault(format_args!(
                "it starts at {first}, after --since; fetch to another --out, and give replay both files"
            ))
            .into())
    }

    fn append(&self, candles: &[Candle]) -> std::io::Result<()> {
        if candles.is_empty() {
            return Ok(());
        }
        let mut file = OpenOptions::new().create(true).append(true).open(self.path)?;
        let mut text = if file.metadata()?.len() == 0 { HEADER.to_owned() } else { String::new() };
        for Candle { open_time, open, high, low, close, volume, .. } in candles {
            text += &format!(
                "{open_time},{open},{high},{low},{close},{}\n",
                volume.map(|volume| volume.to_string()).unwrap_or_default()
            );
        }
        file.write_all(text.as_bytes())
    }

    fn fault(&self, cause: impl std::fmt::Display) -> FileError {
        FileError::new(self.path, None, cause)
    }
}

/// How many bytes are whole rows. `None` if the file is not ours.
fn whole_rows(file: &File) -> std::io::Result<Option<u64>> {
    let (mut reader, mut row, mut whole) = (BufReader::new(file), Vec::new(), 0);
    loop {
        row.clear();
        let length = reader.by_ref().take(LONGEST_ROW_BYTES).read_until(b'\n', &mut row)? as u64;
        if length == LONGEST_ROW_BYTES || (whole == 0 && length > 0 && row != HEADER.as_bytes()) {
            return Ok(None);
        }
        if !row.ends_with(b"\n") {
            return Ok(Some(whole));
        }
        whole += length;
    }
}
