//! Option chains from files: a Cboe quote table, Cboe's JSON, or one row per contract.

mod cboe_json;
mod rows;

use std::{collections::HashMap, io::BufRead, path::Path};

use jiff::{Timestamp, civil::time};
use lastword_gate::{
    ids::Symbol,
    options::{BidAsk, Contract, PerShare, Root, new_york},
};
use lastword_options::{Chain, Feed};

use super::{DateOrder, FileError, TimeOptions, table::Table};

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

/// What a file says.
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
}

/// A time with no zone is New York's, and a bare date means that day's close.
pub fn quote_time(text: &str, date_order: Option<DateOrder>) -> Result<Timestamp, String> {
    let times = TimeOptions { zone: new_york().clone(), date_order };
    match times.date(text) {
        Ok(date) if !text.contains(':') => {
            new_york().to_timestamp(date.to_datetime(time(16, 0, 0, 0))).map_err(|error| error.to_string())
        }
        _ => times.time(text),
    }
}

pub fn read_chain(path: &Path, options: &ChainOptions) -> Result<Chain, FileError> {
    let lacks = |what: &str| FileError::new(path, None, what);
    let mut text = super::open_text(path)?;
    let is_json = text
        .fill_buf()
        .map_err(|error| FileError::unreadable(path, Some(1), &error))?
        .trim_ascii_start()
        .starts_with(b"{");
    let mut contents = if is_json {
        cboe_json::read(path, text)?
    } else {
        rows::read(Table::new(path, text)?, root_for(path, options), options)?
    };

    contents.quotes.retain(|contract, _| options.admits(&contract.root));
    let underlyings = || contents.quotes.keys().map(|contract| contract.root.underlying());
    let ticker = match (underlyings().min().zip(underlyings().max()), &options.ticker) {
        (None, Some(wanted)) => return Err(lacks(&format!("it has no {wanted} contracts"))),
        (None, None) => return Err(lacks("it has no contracts")),
        (Some((one, other)), _) if one != other => {
            return Err(lacks(&format!("it has both {one} and {other}; pass --ticker")));
        }
        (Some((only, _)), _) => only.parse::<Symbol>().map_err(|error| lacks(&error.to_string()))?,
    };
    let (spot, as_of) = match (
        options.spot.or(contents.spot).filter(|spot| *spot > PerShare::ZERO),
        options.as_of.or(contents.as_of),
    ) {
        (Some(spot), Some(as_of)) => (spot, as_of),
        (None, None) => return Err(lacks("it has neither the spot price nor the quote date; pass --spot and --as-of")),
        (None, _) => return Err(lacks("it has no spot price above zero; pass --spot")),
        (_, None) => return Err(lacks("it has no quote date that can be read; pass --as-of")),
    };
    let contracts =
        contents.quotes.into_iter().map(|(contract, (quote, open_interest))| (contract, quote, open_interest));
    Ok(Chain::new(ticker, spot, as_of, Feed::File, contracts.collect()))
}

/// For a file that names no underlying: the option, else a word in capitals in the file's name, else a placeholder.
fn root_for(path: &Path, options: &ChainOptions) -> Result<Root, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_ticker = |word: &&str| (1..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let in_name = name.split(|c: char| !c.is_ascii_alphanumeric()).find(is_ticker);
    options.ticker.as_ref().map(Symbol::as_str).or(in_name).unwrap_or("CHAIN").replace(['.', '/', '-'], "").parse()
}
