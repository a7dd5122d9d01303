//! Reads candle files into one checked series.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use lastword_gate::units::Tick;
use lastword_market::{Calendar, Candle, InferredTick, Memory, Rollup, Timeframe};
use rust_decimal::Decimal;

use super::{
    ColumnChoice, FileError, TimeOptions,
    candle_layout::Layout,
    columns::fields,
    table::{Place, Source},
};

/// The timeframe is read off the start alone, so that later candles cannot change earlier results.
const CANDLES_TO_INFER_FROM: usize = 200;
const FEWEST_COLUMNS: usize = 4;
const MAX_CANDLES: usize = 10_000_000;
const CANDLES_PER_PROGRESS_REPORT: usize = 1 << 14;

#[derive(Debug, Clone, Default)]
pub struct CandleOptions {
    pub times: TimeOptions,
    /// Those for funding and signals may be among them.
    pub columns: Vec<ColumnChoice>,
    /// Inferred if `None`, or if the first candles are closer together than this.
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
    file: u32,
    /// Its line, row or number in its file.
    place: u32,
}

/// A file that has been read.
struct Origin {
    path: PathBuf,
    place: Place,
}

/// Joins `paths`, which hold parts of one market in any order. `on_progress` is told how many candles have been read.
pub fn read_candles(
    paths: &[PathBuf],
    options: &CandleOptions,
    on_progress: impl Fn(usize),
) -> Result<Series, FileError> {
    let mut rows = Vec::new();
    let mut origins = Vec::new();
    let mut unterminated = Vec::new();
    let mut first_step = None;
    Source::each(paths, |source| {
        let path = source.path.clone();
        ColumnChoice::check(
            &options.columns,
            &[fields::candle::ALL, fields::funding::ALL, fields::signal::ALL],
            &path,
        )?;
        let mut table = source.into_table(FEWEST_COLUMNS)?;
        let (layout, mut market) = Layout::detect(&mut table, options)?;
        let before = rows.len();
        let file = origins.len() as u32;
        table.each_row(
            |row| layout.is_header(row),
            |row| {
                let candle = layout.candle(row)?;
                market.check(row)?;
                make_room(&mut rows)?;
                rows.push(Placed { candle, file, place: row.line });
                if rows.len() % CANDLES_PER_PROGRESS_REPORT == 0 {
                    on_progress(rows.len());
                }
                Ok(())
            },
        )?;
        if rows.len() == before {
            return Err(table.error(1, "the file has no candles"));
        }
        let step = shortest_step(&rows[before..]);
        if let Some((first, own)) = first_step.zip(step).filter(|(first, own)| first != own) {
            let cause =
                format!("its candles are {own:#} apart, and those of an earlier file for this symbol {first:#}");
            return Err(FileError::new(&path, None, cause));
        }
        first_step = first_step.or(step);
        unterminated.extend(table.unterminated_line().map(|line| (path.clone(), line)));
        origins.push(Origin { path, place: table.place() });
        Ok(())
    })?;
    Ok(Series { unterminated, ..into_series(rows, &origins, options.timeframe)? })
}

/// Makes room for one more. Left to itself, the list would double to far past the limit, and abort if it could not.
fn make_room(rows: &mut Vec<Placed>) -> Result<(), String> {
    let count = rows.len();
    if count == MAX_CANDLES {
        return Err("a market has at most 10 million candles; use a shorter period".into());
    }
    if count < rows.capacity() {
        return Ok(());
    }
    let more = count.max(1_024).min(MAX_CANDLES - count);
    rows.try_reserve_exact(more)
        .map_err(|_| format!("there is no memory for over {count} candles; use a shorter period"))
}

fn shortest_step(rows: &[Placed]) -> Option<SignedDuration> {
    let steps = rows.windows(2).map(|pair| pair[1].candle.open_time.duration_since(pair[0].candle.open_time).abs());
    steps.filter(|step| !step.is_zero()).min()
}

fn into_series(mut rows: Vec<Placed>, origins: &[Origin], timeframe: Option<Timeframe>) -> Result<Series, FileError> {
    let error = |row: &Placed, cause: String| {
        let origin = &origins[row.file as usize];
        origin.place.error(&origin.path, row.place, cause)
    };
    rows.sort_unstable_by_key(|row| (row.candle.open_time, row.file, row.place));
    let read = rows.len();
    rows.dedup_by(|later, earlier| later.candle == earlier.candle);

    let step = |pair: &[Placed]| pair[1].candle.open_time.duration_since(pair[0].candle.open_time);
    if let Some([earlier, later]) = rows.windows(2).find(|pair| step(pair).is_zero()) {
        let origin = &origins[earlier.file as usize];
        let file = if earlier.file == later.file { String::new() } else { format!("{}, ", origin.path.display()) };
        let time = later.candle.open_time;
        return Err(error(
            later,
            format!("duplicate time {time}, with other values than at {file}{}", origin.place.name(earlier.place)),
        ));
    }
    let closest = rows.windows(2).take(CANDLES_TO_INFER_FROM).min_by_key(|pair| step(pair));
    let named = timeframe.filter(|named| closest.is_none_or(|pair| step(pair) >= named.duration()));
    let timeframe = match (named, closest, rows.first()) {
        (Some(timeframe), ..) => timeframe,
        (None, Some(pair), _) => {
            Timeframe::ALL.into_iter().find(|timeframe| timeframe.duration() == step(pair)).ok_or_else(|| {
                let known = Timeframe::ALL.map(|timeframe| timeframe.to_string()).join(", ");
                error(&pair[1], format!("the candles are {:#} apart, which is not one of {known}", step(pair)))
            })?
        }
        (None, None, only) => {
            let cause = "one candle does not show its timeframe; pass --timeframe";
            return Err(only.map_or_else(|| FileError::new(Path::new(""), None, cause), |row| error(row, cause.into())));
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

    /// Its candles joined into longer ones. A period that the series begins or ends inside is left out.
    pub fn resampled(&self, timeframe: Timeframe, calendar: Calendar) -> Vec<Candle> {
        let mut rollup = Rollup::new(timeframe, calendar);
        let mut bars = Vec::new();
        for candle in &self.candles {
            bars.extend(rollup.close_before(candle));
            bars.extend(rollup.add(candle, candle.close_time(self.timeframe)));
        }
        bars.into_iter().map(|bar| bar.candle).collect()
    }

    /// The last decimal place that the first prices use.
    pub fn inferred_tick(&self) -> Tick {
        let mut inferred = InferredTick::new(Memory::default());
        let mut tick = Tick::clamped(Decimal::ONE);
        for candle in self.candles.iter().take(CANDLES_TO_INFER_FROM) {
            tick = inferred.push(candle, candle.close_time(self.timeframe));
        }
        tick
    }
}
