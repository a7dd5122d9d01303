//! One underlying's chain on many days.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use jiff::civil::{Date, Time, time};
use lastword_gate::{
    ids::Symbol,
    options::{new_york, new_york_date},
};
use lastword_options::Chain;

use super::{ChainOptions, days::Wanted, read_days, ticker_of};
use crate::{DateOrder, FileError};

/// A day's quotes stand for the end of its trading, while the contracts that expire on it are still alive.
const QUOTED_AT: Time = time(15, 45, 0, 0);
const MAX_QUOTES: usize = 10_000_000;
const MAX_YEARS: i16 = 50;

/// It has at least one day.
#[derive(Debug)]
pub struct ChainHistory {
    pub ticker: Symbol,
    pub days: BTreeMap<Date, Arc<Chain>>,
}

/// Joins `paths`, each of one day or many, in any order. `on_progress` is told how many quotes have been read.
pub fn read_history(
    paths: &[PathBuf],
    ticker: Option<&Symbol>,
    date_order: Option<DateOrder>,
    on_progress: impl Fn(usize),
) -> Result<ChainHistory, FileError> {
    let options = ChainOptions { ticker: ticker.cloned(), date_order, ..ChainOptions::default() };
    let mut days = BTreeMap::new();
    let mut quotes = 0;
    let mut found = None::<Symbol>;
    for path in paths {
        let fault = |cause: String| FileError::new(path, None, cause);
        let read = read_days(path, &options, Wanted::Every, |in_file| on_progress(quotes + in_file))?;
        let ticker = ticker_of(&read, &options).map_err(fault)?;
        if let Some(earlier) = found.replace(ticker.clone()).filter(|earlier| *earlier != ticker) {
            return Err(fault(format!("it is of {ticker}, and an earlier file is of {earlier}")));
        }
        for contents in read.into_iter().filter(|contents| !contents.quotes.is_empty()) {
            let day = contents.as_of.map(new_york_date).ok_or_else(|| {
                fault("it has no quote date that can be read; a history needs a column such as `quote_date`".into())
            })?;
            let as_of =
                new_york().to_timestamp(day.to_datetime(QUOTED_AT)).map_err(|error| fault(error.to_string()))?;
            quotes += contents.quotes.len();
            let spot = contents.spot.unwrap_or_default();
            let chain = contents.into_chain(ticker.clone(), spot, as_of).or_implied_spot().ok_or_else(|| {
                fault(format!("it has no spot price for {day}; a history needs a column such as `underlying_last`"))
            })?;
            if days.insert(day, Arc::new(chain)).is_some() {
                return Err(fault(format!("an earlier file also has quotes for {day}")));
            }
        }
        if quotes > MAX_QUOTES {
            return Err(fault("a history has at most 10 million quotes; replay a shorter period".into()));
        }
        let span = days.keys().next().zip(days.keys().next_back());
        if let Some((first, last)) = span.filter(|(first, last)| last.year() - first.year() > MAX_YEARS) {
            return Err(fault(format!("the quotes run from {first} to {last}, which is over {MAX_YEARS} years")));
        }
    }
    let ticker = found.ok_or_else(|| FileError::new("the history".as_ref(), None, "it has no files"))?;
    Ok(ChainHistory { ticker, days })
}
