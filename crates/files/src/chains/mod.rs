//! Option chains from files: Cboe's JSON, or any table.

mod cboe_json;
mod contents;
mod days;
mod header;
mod history;
mod rows;
mod saved;
mod spool;
mod spot;
mod titles;

use std::{collections::BTreeSet, path::Path};

use jiff::{Timestamp, civil::time};
use lastword_gate::{
    ids::Symbol,
    options::{PerShare, Root, new_york, new_york_date},
};
use lastword_options::Chain;

use self::{contents::Contents, days::Wanted, titles::root_of};
pub use self::{
    history::{ChainHistory, HistoryDay, read_history},
    saved::{describe_chain, file_stamp, follow_chain, read_saved_chain},
};
use super::{ColumnChoice, DateOrder, FileError, TimeOptions, columns::fields, table::Source};

const FEWEST_COLUMNS: usize = 4;

/// Supplies or overrides what a file lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChainOptions {
    pub ticker: Option<Symbol>,
    pub spot: Option<PerShare>,
    /// In a file of several days, this also picks the day.
    pub as_of: Option<Timestamp>,
    pub date_order: Option<DateOrder>,
    pub columns: Vec<ColumnChoice>,
}

impl ChainOptions {
    fn admits(&self, root: &Root) -> bool {
        let is_this = |wanted: &Symbol| {
            let wanted = wanted.as_str().replace(['.', '/', '-'], "");
            [root.underlying(), root.as_str()].iter().any(|name| name.eq_ignore_ascii_case(&wanted))
        };
        !root.is_adjusted() && self.ticker.as_ref().is_none_or(is_this)
    }

    fn lack_of_contracts(&self) -> String {
        self.ticker.as_ref().map_or("it has no contracts".into(), |wanted| format!("it has no {wanted} contracts"))
    }
}

/// A time with no zone is New York's, and a date on its own means that day's close.
pub fn quote_time(text: &str, date_order: Option<DateOrder>) -> Result<Timestamp, String> {
    let times = TimeOptions { zone: new_york().clone(), date_order };
    match times.day_alone(text) {
        Some(date) => new_york().to_timestamp(date.to_datetime(time(16, 0, 0, 0))).map_err(|error| error.to_string()),
        None => times.time(text),
    }
}

pub fn read_chain(path: &Path, options: &ChainOptions) -> Result<Chain, FileError> {
    let lacks = |what: &str| FileError::new(path, None, what);
    let wanted = options.as_of.map_or(Wanted::Only, |time| Wanted::Day(new_york_date(time)));
    let mut days = Vec::new();
    read_days(Source::only(path)?, options, wanted, |read| {
        days = read;
        Ok(())
    })?;
    let ticker = ticker_of(&days, options).map_err(|cause| lacks(&cause))?;
    let contents = days.pop().unwrap_or_default();
    let spot = options.spot.or(contents.spot).filter(|spot| *spot > PerShare::ZERO);
    let as_of = options.as_of.or(contents.as_of);
    let as_of =
        as_of.ok_or_else(|| lacks("it has no quote date that can be read; pass --as-of, or --column date=NAME"))?;
    spot::with_checked_spot(contents.into_chain(ticker, spot.unwrap_or_default(), as_of)).map_err(|cause| lacks(&cause))
}

/// Gives `take` the wanted days: all at once, unless every day is wanted.
fn read_days(
    mut source: Source,
    options: &ChainOptions,
    wanted: Wanted,
    mut take: impl FnMut(Vec<Contents>) -> Result<(), String>,
) -> Result<(), FileError> {
    let path = source.path.clone();
    ColumnChoice::check(&options.columns, &[fields::chain::ALL], &path)?;
    if let Some(text) = source.text_if(cboe_json::starts)? {
        let mut contents = cboe_json::read(&path, text)?;
        contents.keep_roots(|root| options.admits(root));
        return take(vec![contents]).map_err(|cause| FileError::new(&path, None, cause));
    }
    rows::read(source.into_table(FEWEST_COLUMNS)?, root_for(&path, options), options, wanted, take)
}

fn ticker_of(days: &[Contents], options: &ChainOptions) -> Result<Symbol, String> {
    let mut underlyings = BTreeSet::from_iter(days.iter().flat_map(Contents::underlyings)).into_iter();
    match (underlyings.next(), underlyings.next()) {
        (None, _) => Err(options.lack_of_contracts()),
        (Some(one), Some(other)) => Err(format!("it has both {one} and {other}; pass --ticker")),
        (Some(only), None) => only.parse::<Symbol>().map_err(|error| error.to_string()),
    }
}

/// For a file that names no underlying: the option, else a ticker in the file's name, else a placeholder.
fn root_for(path: &Path, options: &ChainOptions) -> Result<Root, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let words = Vec::from_iter(name.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_short = |word: &&str| (1..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let in_capitals = words.iter().copied().filter(is_short).find(|word| *word == word.to_uppercase());
    // OptionsDX names its files as in `spy_eod_202301.txt`.
    let before_eod = words.windows(2).find(|pair| pair[1] == "eod").map(|pair| pair[0]).filter(is_short);
    root_of(options.ticker.as_ref().map(Symbol::as_str).or(in_capitals).or(before_eod).unwrap_or("CHAIN"))
}
