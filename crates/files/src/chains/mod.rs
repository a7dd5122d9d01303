//! Option chains from files: a Cboe quote table, Cboe's JSON, or one row per contract.

mod cboe_json;
mod days;
mod header;
mod history;
mod rows;
mod saved;
mod spot;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use jiff::{Timestamp, civil::time};
use lastword_gate::{
    ids::Symbol,
    options::{BidAsk, Contract, PerShare, Root, new_york, new_york_date},
};
use lastword_options::{Chain, Feed};

use self::days::Wanted;
pub use self::history::{ChainHistory, read_history};
pub use self::saved::{describe_chain, file_stamp, follow_chain, read_saved_chain};
use super::{Data, DateOrder, FileError, TimeOptions};

const FEWEST_COLUMNS: usize = 4;
const MAX_CONTRACTS: usize = 200_000;

/// Supplies or overrides what a file lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChainOptions {
    pub ticker: Option<Symbol>,
    pub spot: Option<PerShare>,
    /// In a file of several days, this also picks the day.
    pub as_of: Option<Timestamp>,
    pub date_order: Option<DateOrder>,
}

impl ChainOptions {
    fn admits(&self, root: &Root) -> bool {
        let is_this = |wanted: &Symbol| {
            let wanted = wanted.as_str().replace(['.', '/', '-'], "");
            [root.underlying(), root.as_str()].iter().any(|name| name.eq_ignore_ascii_case(&wanted))
        };
        !root.is_adjusted() && self.ticker.as_ref().is_none_or(is_this)
    }
}

/// What a file says of one day.
#[derive(Default)]
struct Contents {
    spot: Option<PerShare>,
    as_of: Option<Timestamp>,
    quotes: HashMap<Contract, (BidAsk, Option<u64>)>,
}

impl Contents {
    fn add(&mut self, contract: Contract, quote: BidAsk, open_interest: Option<u64>) -> Result<(), String> {
        if self.quotes.len() >= MAX_CONTRACTS {
            return Err(format!("a chain has at most {MAX_CONTRACTS} contracts"));
        }
        match self.quotes.insert(contract.clone(), (quote, open_interest)) {
            Some((earlier, _)) if earlier != quote => Err(format!("{contract} appears twice, with different quotes")),
            _ => Ok(()),
        }
    }

    fn into_chain(self, ticker: Symbol, spot: PerShare, as_of: Timestamp) -> Chain {
        let contracts =
            self.quotes.into_iter().map(|(contract, (quote, open_interest))| (contract, quote, open_interest));
        Chain::new(ticker, spot, as_of, Feed::File, contracts.collect())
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
    let mut days = read_days(path, options, wanted, |_| {})?;
    let ticker = ticker_of(&days, options).map_err(|cause| lacks(&cause))?;
    let contents = days.pop().unwrap_or_default();
    let spot = options.spot.or(contents.spot).filter(|spot| *spot > PerShare::ZERO);
    let as_of = options.as_of.or(contents.as_of);
    let as_of = as_of.ok_or_else(|| lacks("it has no quote date that can be read; pass --as-of"))?;
    spot::with_checked_spot(contents.into_chain(ticker, spot.unwrap_or_default(), as_of)).map_err(|cause| lacks(&cause))
}

/// `on_progress` is told how many rows have been read.
fn read_days(
    path: &Path,
    options: &ChainOptions,
    wanted: Wanted,
    on_progress: impl Fn(usize),
) -> Result<Vec<Contents>, FileError> {
    let text = match Data::open(path, FEWEST_COLUMNS, |start| start.trim_ascii_start().starts_with(b"{"))? {
        Data::Table(table) => return rows::read(table, root_for(path, options), options, wanted, on_progress),
        Data::Json(text) => text,
    };
    let mut contents = cboe_json::read(path, text)?;
    contents.quotes.retain(|contract, _| options.admits(&contract.root));
    Ok(vec![contents])
}

fn ticker_of(days: &[Contents], options: &ChainOptions) -> Result<Symbol, String> {
    let roots = days.iter().flat_map(|day| day.quotes.keys()).map(|contract| &contract.root);
    let mut underlyings =
        BTreeSet::from_iter(roots.collect::<HashSet<_>>().into_iter().map(Root::underlying)).into_iter();
    match (underlyings.next(), underlyings.next(), &options.ticker) {
        (None, _, Some(wanted)) => Err(format!("it has no {wanted} contracts")),
        (None, _, None) => Err("it has no contracts".into()),
        (Some(one), Some(other), _) => Err(format!("it has both {one} and {other}; pass --ticker")),
        (Some(only), None, _) => only.parse::<Symbol>().map_err(|error| error.to_string()),
    }
}

/// For a file that names no underlying: the option, else a word in capitals in the file's name, else a placeholder.
fn root_for(path: &Path, options: &ChainOptions) -> Result<Root, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_ticker = |word: &&str| (1..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let in_name = name.split(|c: char| !c.is_ascii_alphanumeric()).find(is_ticker);
    options.ticker.as_ref().map(Symbol::as_str).or(in_name).unwrap_or("CHAIN").replace(['.', '/', '-'], "").parse()
}
