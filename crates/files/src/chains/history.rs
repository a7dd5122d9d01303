//! One underlying's chain on many days. It is checked whole, kept in a temporary file, and loaded a day at a time.

use std::{
    collections::BTreeMap,
    io, mem,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use jiff::{
    Timestamp,
    civil::{Date, Time, time},
};
use lastword_gate::{
    ids::Symbol,
    options::{PerShare, new_york, new_york_date},
};
use lastword_options::{Chain, Feed};

use super::{
    ChainOptions, Contents,
    days::Wanted,
    read_days,
    spool::{Part, Spool},
    ticker_of,
};
use crate::{FileError, table::Source};

/// A day's quotes stand for the end of its trading, while the contracts that expire on it are still alive.
const QUOTED_AT: Time = time(15, 45, 0, 0);
const MAX_YEARS: i16 = 50;
/// A sweep goes through the days again and again, so the first ones stay loaded. This many quotes take about 50 MB.
const QUOTES_KEPT_LOADED: usize = 1_000_000;

/// It has at least one day.
#[derive(Debug)]
pub struct ChainHistory {
    pub ticker: Symbol,
    pub days: BTreeMap<Date, HistoryDay>,
    shelf: Mutex<Shelf>,
}

#[derive(Debug)]
pub struct HistoryDay {
    pub spot: PerShare,
    as_of: Timestamp,
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Shelf {
    spool: Spool,
    /// A day is loaded only once for as long as anyone holds it.
    loaded: BTreeMap<Date, Weak<Chain>>,
    kept: Vec<Arc<Chain>>,
    quotes_loaded: usize,
}

impl ChainHistory {
    /// `None` if the history lacks that day.
    pub fn chain(&self, date: Date) -> Result<Option<Arc<Chain>>, FileError> {
        let Some(day) = self.days.get(&date) else { return Ok(None) };
        let mut shelf = self.shelf.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(chain) = shelf.loaded.get(&date).and_then(Weak::upgrade) {
            return Ok(Some(chain));
        }
        let quotes = shelf.spool.get(&day.parts).map_err(|error| of_the_history(spool_fault(error)))?;
        shelf.quotes_loaded = shelf.quotes_loaded.saturating_add(quotes.len());
        let chain = Arc::new(Chain::new(self.ticker.clone(), day.spot, day.as_of, Feed::File, quotes));
        shelf.loaded.insert(date, Arc::downgrade(&chain));
        if shelf.quotes_loaded <= QUOTES_KEPT_LOADED {
            shelf.kept.push(chain.clone());
        }
        Ok(Some(chain))
    }
}

/// Joins `paths`, each of one day or many, in any order. `on_progress` is told how many quotes have been read.
///
/// Each day has its own spot and date, so those of `options` do not count.
pub fn read_history(
    paths: &[PathBuf],
    options: &ChainOptions,
    on_progress: impl Fn(usize),
) -> Result<ChainHistory, FileError> {
    let spool = Spool::new().map_err(|error| of_the_history(spool_fault(error)))?;
    let mut read = Reading { options, spool, ticker: None, days: BTreeMap::new(), in_file: BTreeMap::new(), quotes: 0 };
    Source::each(paths, |source| {
        let path = source.path.clone();
        read_days(source, options, Wanted::Every, |days| {
            read.add(days)?;
            on_progress(read.quotes);
            Ok(())
        })?;
        read.end_file().map_err(|cause| FileError::new(&path, None, cause))
    })?;
    let shelf = Shelf { spool: read.spool, loaded: BTreeMap::new(), kept: Vec::new(), quotes_loaded: 0 };
    let ticker = read.ticker.ok_or_else(|| of_the_history("it has no files".into()))?;
    Ok(ChainHistory { ticker, days: read.days, shelf: Mutex::new(shelf) })
}

/// A history as far as it has been read.
struct Reading<'a> {
    options: &'a ChainOptions,
    spool: Spool,
    ticker: Option<Symbol>,
    /// Those of the files that are finished.
    days: BTreeMap<Date, HistoryDay>,
    in_file: BTreeMap<Date, DaySoFar>,
    quotes: usize,
}

#[derive(Default)]
struct DaySoFar {
    spot: Option<PerShare>,
    parts: Vec<Part>,
}

impl Reading<'_> {
    fn add(&mut self, mut days: Vec<Contents>) -> Result<(), String> {
        days.retain(|contents| contents.count() > 0);
        if days.is_empty() {
            return Ok(());
        }
        let ticker = ticker_of(&days, self.options)?;
        if let Some(earlier) = self.ticker.replace(ticker.clone()).filter(|earlier| *earlier != ticker) {
            return Err(match self.in_file.is_empty() {
                true => format!("it is of {ticker}, and an earlier file is of {earlier}"),
                false => format!("it has both {earlier} and {ticker}; pass --ticker"),
            });
        }
        for contents in days {
            let undated = "it has no quote date that can be read; a history needs a column such as `quote_date`, \
                           or --column date=NAME";
            let date = contents.as_of.map(new_york_date).ok_or(undated)?;
            if self.days.contains_key(&date) {
                return Err(format!("an earlier file also has quotes for {date}"));
            }
            self.quotes += contents.count();
            let day = self.in_file.entry(date).or_default();
            day.spot = day.spot.or(contents.spot.filter(|spot| *spot > PerShare::ZERO));
            day.parts.push(self.spool.put(contents.into_quotes()).map_err(spool_fault)?);
        }
        self.check_span()
    }

    fn check_span(&self) -> Result<(), String> {
        let firsts = [self.days.keys().next(), self.in_file.keys().next()];
        let lasts = [self.days.keys().next_back(), self.in_file.keys().next_back()];
        match firsts.into_iter().flatten().min().zip(lasts.into_iter().flatten().max()) {
            Some((first, last)) if last.year() - first.year() > MAX_YEARS => {
                Err(format!("the quotes run from {first} to {last}, which is over {MAX_YEARS} years"))
            }
            _ => Ok(()),
        }
    }

    fn end_file(&mut self) -> Result<(), String> {
        if self.in_file.is_empty() {
            return Err(self.options.lack_of_contracts());
        }
        for (date, DaySoFar { spot, parts }) in mem::take(&mut self.in_file) {
            if parts.len() > 1 {
                self.check_together(&parts).map_err(|cause| format!("on {date}: {cause}"))?;
            }
            let as_of = new_york().to_timestamp(date.to_datetime(QUOTED_AT)).map_err(|error| error.to_string())?;
            let spot = match spot {
                Some(spot) => spot,
                None => self.implied_spot(&parts, as_of)?.ok_or_else(|| {
                    format!(
                        "it has no spot price for {date}; a history needs a column such as `underlying_last`, \
                         or --column spot=NAME"
                    )
                })?,
            };
            self.days.insert(date, HistoryDay { spot, as_of, parts });
        }
        Ok(())
    }

    /// What put-call parity gives for a day that has no spot of its own.
    fn implied_spot(&mut self, parts: &[Part], as_of: Timestamp) -> Result<Option<PerShare>, String> {
        let Some(ticker) = self.ticker.clone() else { return Ok(None) };
        let quotes = self.spool.get(parts).map_err(spool_fault)?;
        let chain = Chain::new(ticker, PerShare::ZERO, as_of, Feed::File, quotes);
        Ok(chain.or_implied_spot().map(|chain| chain.spot))
    }

    /// Each part of a day was checked on its own, and they may still contradict each other.
    fn check_together(&mut self, parts: &[Part]) -> Result<(), String> {
        let mut whole = Contents::default();
        for part in parts.chunks(1) {
            for (contract, quote, open_interest) in self.spool.get(part).map_err(spool_fault)? {
                whole.add(contract, quote, open_interest)?;
            }
        }
        Ok(())
    }
}

fn spool_fault(error: io::Error) -> String {
    format!("cannot use a temporary file in {}: {error}", std::env::temp_dir().display())
}

fn of_the_history(cause: String) -> FileError {
    FileError::new(Path::new("the history"), None, cause)
}
