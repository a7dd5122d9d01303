//! Saves a venue's candles as a file that `replay` reads. Each batch is appended as it comes, so a stopped fetch resumes.

mod funding;

use std::{
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Read, Write},
    ops::Range,
    path::Path,
};

use jiff::Timestamp;
use lastword_files::{CandleOptions, FileError, Series, read_candles};
use lastword_gate::{ids::Symbol, names::Venue};
use lastword_market::{Candle, Timeframe};
use lastword_venues::{BadCandle, CandleSource, VenueError};

pub use self::funding::FetchedFunding;

const HEADER: &str = "timestamp,open,high,low,close,volume\n";
const CANDLES_PER_BATCH: i32 = 900;
const LONGEST_ROW_BYTES: u64 = 1_024;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Venue(#[from] VenueError),
    #[error("{0}; what was saved is kept, and the same command goes on from there")]
    Stopped(VenueError),
    #[error("the candles are saved, but not their funding rates: {0}; the same command asks for them again")]
    NoFunding(VenueError),
}

impl FetchError {
    /// What went wrong at the venue, if that is where.
    pub fn at_venue(&self) -> Option<&VenueError> {
        match self {
            FetchError::File(_) => None,
            FetchError::Venue(error) | FetchError::Stopped(error) | FetchError::NoFunding(error) => Some(error),
        }
    }
}

pub struct Fetch<'a> {
    pub venue: Venue,
    pub symbol: &'a Symbol,
    pub timeframe: Timeframe,
    pub span: Range<Timestamp>,
    pub path: &'a Path,
}

pub struct Fetched {
    /// All that the file now holds. `None` if the venue had nothing.
    pub series: Option<Series>,
    pub added: usize,
    /// Those that this run left out.
    pub bad: Vec<BadCandle>,
    /// `None` for a market that has no funding.
    pub funding: Option<FetchedFunding>,
}

impl Fetch<'_> {
    /// Adds to the file whatever it lacks of the span. `on_progress` is told the time that has been reached.
    pub async fn run(&self, source: &dyn CandleSource, on_progress: impl Fn(Timestamp)) -> Result<Fetched, FetchError> {
        let mut from = self.span.start;
        let mut added = 0;
        let mut bad = Vec::new();
        let saved = self.saved()?.map(|series| series.candles).unwrap_or_default();
        if let Some((first, last)) = saved.first().zip(saved.last()) {
            // A stock's file may end in extended hours, which the venue's adapter does not serve.
            let is_served =
                |candle: &&Candle| self.venue.is_open_during(candle.open_time..candle.close_time(self.timeframe));
            self.require_same_market(source, saved.iter().rfind(is_served).unwrap_or(last)).await?;
            if first.open_time > self.span.start {
                self.require_nothing_before(source, first.open_time).await?;
            }
            from = last.close_time(self.timeframe);
        }
        while from < self.span.end {
            let to = self.span.end.min(from + self.timeframe.duration() * CANDLES_PER_BATCH);
            let candles = match source.candles(self.symbol, self.timeframe, from..to).await {
                Err(error) if added > 0 => return Err(FetchError::Stopped(error)),
                candles => candles?,
            };
            self.append(&candles).map_err(|error| self.fault(error))?;
            from = to;
            added += candles.len();
            bad.extend(candles.bad);
            on_progress(to);
        }
        let series = self.saved()?;
        let funding = match &series {
            Some(series) => self.save_funding(source, series).await?,
            None => None,
        };
        Ok(Fetched { series, added, bad, funding })
    }

    /// The candles in an earlier fetch's file, after dropping a last row that was cut short.
    fn saved(&self) -> Result<Option<Series>, FileError> {
        let Ok(file) = OpenOptions::new().read(true).write(true).open(self.path) else { return Ok(None) };
        let foreign = "this is not a file that `fetch` wrote, or it has been saved in another layout; \
                       fetch to another --out, and give replay both files";
        let whole = whole_rows(&file).map_err(|error| self.fault(error))?.ok_or_else(|| self.fault(foreign))?;
        file.set_len(whole.bytes).map_err(|error| self.fault(error))?;
        let options = CandleOptions { timeframe: Some(self.timeframe), ..CandleOptions::default() };
        let saved = (whole.rows > 1).then(|| read_candles(&[self.path.to_owned()], &options, |_| {})).transpose()?;
        if let Some(other) = saved.as_ref().map(|series| series.timeframe).filter(|found| *found != self.timeframe) {
            return Err(
                self.fault(format_args!("its candles are {other}, not {}; choose another --out", self.timeframe))
            );
        }
        Ok(saved)
    }

    /// Refuses a file of another market. It does not say whose candles it holds, but its last one can be asked for
    /// again.
    async fn require_same_market(&self, source: &dyn CandleSource, last: &Candle) -> Result<(), FetchError> {
        let again =
            source.candles(self.symbol, self.timeframe, last.open_time..last.close_time(self.timeframe)).await?;
        let prices = |candle: &Candle| [candle.open, candle.high, candle.low, candle.close];
        if again.first().map(prices) == Some(prices(last)) {
            return Ok(());
        }
        let Fetch { symbol, timeframe, .. } = self;
        let cause = format!(
            "its last candle is not {symbol}'s {timeframe} one, so it holds another market or is from before a split"
        );
        Err(self.fault(format_args!("{cause}; choose another --out")).into())
    }

    /// Refuses a file that lacks earlier candles, since it can only grow forward. It may well start late, though, if
    /// the market was closed or not yet listed.
    async fn require_nothing_before(&self, source: &dyn CandleSource, first: Timestamp) -> Result<(), FetchError> {
        let from = self.span.start.max(first - self.timeframe.duration() * CANDLES_PER_BATCH * 8);
        if source.candles(self.symbol, self.timeframe, from..first).await?.is_empty() {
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

/// The part of a file that ends with its last line break. The header counts as a row.
#[derive(Default)]
struct WholeRows {
    bytes: u64,
    rows: usize,
}

/// Measures a file's whole rows. `None` if the file is not ours.
fn whole_rows(file: &File) -> std::io::Result<Option<WholeRows>> {
    let is_header =
        |row: &[u8]| String::from_utf8_lossy(row).trim_start_matches('\u{feff}').replace('\r', "") == HEADER;
    let mut reader = BufReader::new(file);
    let mut row = Vec::new();
    let mut whole = WholeRows::default();
    loop {
        row.clear();
        let length = reader.by_ref().take(LONGEST_ROW_BYTES).read_until(b'\n', &mut row)? as u64;
        if length == LONGEST_ROW_BYTES || (whole.rows == 0 && length > 0 && !is_header(&row)) {
            return Ok(None);
        }
        if !row.ends_with(b"\n") {
            return Ok(Some(whole));
        }
        whole.bytes += length;
        whole.rows += 1;
    }
}
