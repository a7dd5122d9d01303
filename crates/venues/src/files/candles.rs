//! Reads candle files into one checked series.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::units::Tick;
use lastword_market::{Candle, Timeframe};
use rust_decimal::Decimal;

use super::{
    FileError, TimeOptions,
    candle_layout::Layout,
    table::{Row, Table},
};

/// The timeframe and tick are read off the start alone, so that later candles cannot change earlier results.
const CANDLES_TO_INFER_FROM: usize = 200;
/// More digits than this are floating-point noise, not a tick.
const SIGNIFICANT_DIGITS: u32 = 8;
const CANDLES_PER_PROGRESS_REPORT: usize = 1 << 14;

#[derive(Debug, Clone, Default)]
pub struct CandleOptions {
    pub times: TimeOptions,
    /// Inferred if `None`.
    pub timeframe: Option<Timeframe>,
}

/// At least one candle, oldest first, none overlapping.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Series {
    pub timeframe: Timeframe,
    pub candles: Vec<Candle>,
    /// Rows that repeated another exactly.
    pub duplicates: usize,
    /// Last lines with no line break. Editors save files so, but a file cut inside its last value looks the same.
    pub unterminated: Vec<(PathBuf, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gap {
    pub from: Timestamp,
    pub to: Timestamp,
}

struct Placed {
    candle: Candle,
    file: usize,
    line: u32,
}

/// Joins `paths`, which hold parts of one market in any order. `on_progress` is told how many candles have been read.
pub fn read_candles(
    paths: &[PathBuf],
    options: &CandleOptions,
    on_progress: impl Fn(usize),
) -> Result<Series, FileError> {
    let (mut rows, mut unterminated, mut first_step) = (Vec::new(), Vec::new(), None);
    for (file, path) in paths.iter().enumerate() {
        let mut table = Table::new(path, super::open_text(path)?)?;
        let layout = Layout::detect(&mut table, &options.times)?;
        let (mut row, before) = (Row::default(), rows.len());
        while table.next(&mut row)? {
            match layout.candle(&row) {
                Ok(candle) => rows.push(Placed { candle, file, line: row.line }),
                Err(_) if layout.is_header(&row) => {}
                Err(cause) => return Err(table.error(row.line, cause)),
            }
            if rows.len() % CANDLES_PER_PROGRESS_REPORT == 0 {
                on_progress(rows.len());
            }
        }
        unterminated.extend(table.unterminated_line().map(|line| (path.clone(), line)));
        let step = shortest_step(&rows[before..]);
        if let Some((first, own)) = first_step.zip(step).filter(|(first, own)| first != own) {
            let cause =
                format!("its candles are {own:#} apart, and those of an earlier file for this symbol {first:#}");
            return Err(FileError::new(path, None, cause));
        }
        first_step = first_step.or(step);
        if rows.len() == before {
            return Err(table.error(1, "the file has a header but no candles"));
        }
    }
    Ok(Series { unterminated, ..into_series(rows, paths, options.timeframe)? })
}

fn shortest_step(rows: &[Placed]) -> Option<SignedDuration> {
    let steps = rows.windows(2).map(|pair| pair[1].candle.open_time.duration_since(pair[0].candle.open_time).abs());
    steps.filter(|step| !step.is_zero()).min()
}

fn into_series(mut rows: Vec<Placed>, paths: &[PathBuf], timeframe: Option<Timeframe>) -> Result<Series, FileError> {
    let error = |row: &Placed, cause: String| FileError::new(&paths[row.file], Some(row.line), cause);
    rows.sort_unstable_by_key(|row| (row.candle.open_time, row.file, row.line));
    let read = rows.len();
    rows.dedup_by(|later, earlier| later.candle == earlier.candle);

    let step = |pair: &[Placed]| pair[1].candle.open_time.duration_since(pair[0].candle.open_time);
    if let Some([earlier, later]) = rows.windows(2).find(|pair| step(pair).is_zero()) {
        let file =
            if earlier.file == later.file { String::new() } else { format!("{}, ", paths[earlier.file].display()) };
        let time = later.candle.open_time;
        return Err(error(
            later,
            format!("duplicate time {time}, with other values than at {file}line {}", earlier.line),
        ));
    }
    let closest = rows.windows(2).take(CANDLES_TO_INFER_FROM).min_by_key(|pair| step(pair));
    let timeframe = match (timeframe, closest, rows.first()) {
        (Some(timeframe), ..) => timeframe,
        (None, Some(pair), _) => {
            Timeframe::ALL.into_iter().find(|timeframe| timeframe.duration() == step(pair)).ok_or_else(|| {
                let known = Timeframe::ALL.map(|timeframe| timeframe.to_string()).join(", ");
                error(&pair[1], format!("the candles are {:#} apart, which is not one of {known}", step(pair)))
            })?
        }
        (None, None, only) => {
            let path = only.map(|row| paths[row.file].clone()).unwrap_or_default();
            return Err(FileError::new(
                &path,
                only.map(|row| row.line),
                "one candle does not show its timeframe; pass --timeframe",
            ));
        }
    };
    if let Some(pair) = rows.windows(2).find(|pair| step(pair) < timeframe.duration()) {
        return Err(error(
            &pair[1],
            format!("this candle is {:#} after the one before, but the timeframe is {timeframe}", step(pair)),
        ));
    }
    Ok(Series {
        timeframe,
        unterminated: Vec::new(),
        duplicates: read - rows.len(),
        candles: rows.into_iter().map(|row| row.candle).collect(),
    })
}

impl Series {
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let spans =
            self.candles.windows(2).map(|pair| Gap { from: pair[0].close_time(self.timeframe), to: pair[1].open_time });
        spans.filter(|gap| gap.from < gap.to)
    }

    /// The last decimal place that the prices use.
    pub fn inferred_tick(&self) -> Tick {
        let prices = self.candles.iter().take(CANDLES_TO_INFER_FROM).flat_map(|c| [c.open, c.high, c.low, c.close]);
        let places =
            prices.map(|price| price.get().round_sf(SIGNIFICANT_DIGITS).unwrap_or(price.get()).normalize().scale());
        Tick::clamped(Decimal::new(1, places.max().unwrap_or(0)))
    }
}
