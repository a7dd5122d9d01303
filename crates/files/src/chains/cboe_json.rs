//! Cboe's delayed-quotes JSON.

use std::{fmt, io::Read, path::Path};

use lastword_gate::{
    options::{BidAsk, Contract, PerShare},
    wrapper::clipped,
};
use serde::{Deserialize, Deserializer, de};

use super::contents::{Contents, MAX_CONTRACTS};
use crate::{FileError, TimeOptions};

const MAX_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct File {
    /// In UTC, though it does not say so.
    timestamp: Option<String>,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    current_price: Option<PerShare>,
    #[serde(deserialize_with = "few_enough")]
    options: Vec<Quote>,
}

#[derive(Deserialize)]
struct Quote {
    option: Contract,
    bid: Option<PerShare>,
    ask: Option<PerShare>,
    open_interest: Option<f64>,
}

/// Stops at the first contract too many. Short entries take several times their size once they are read.
fn few_enough<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Quote>, D::Error> {
    struct Quotes;
    impl<'de> de::Visitor<'de> for Quotes {
        type Value = Vec<Quote>;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            write!(f, "a list of at most {MAX_CONTRACTS} contracts")
        }
        fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Quote>, A::Error> {
            let quotes = std::iter::from_fn(|| list.next_element().transpose()).take(MAX_CONTRACTS + 1);
            let quotes = quotes.collect::<Result<Vec<_>, _>>()?;
            if quotes.len() > MAX_CONTRACTS { Err(de::Error::invalid_length(quotes.len(), &self)) } else { Ok(quotes) }
        }
    }
    deserializer.deserialize_seq(Quotes)
}

/// Any other JSON is read as a table.
pub(super) fn starts(text: &[u8]) -> bool {
    let has = |key: &str| memchr::memmem::find(text, key.as_bytes()).is_some();
    text.trim_ascii_start().starts_with(b"{") && has("\"data\"") && has("\"options\"")
}

pub(super) fn read(path: &Path, text: impl Read) -> Result<Contents, FileError> {
    let mut bytes = Vec::new();
    if text.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| FileError::unreadable(path, None, error))? as u64
        == MAX_BYTES
    {
        return Err(FileError::new(path, None, "a JSON chain is at most 64 MiB"));
    }
    let File { timestamp, data } = serde_json::from_slice(&bytes).map_err(|error| {
        let fault = if error.is_eof() { "the file is cut off" } else { "cannot read it as Cboe's JSON" };
        FileError::new(path, None, format_args!("{fault}: {}", clipped(&error.to_string(), 200)))
    })?;
    let as_of = timestamp.and_then(|text| TimeOptions::default().time(&text).ok());
    let mut contents = Contents::new(data.current_price, as_of);
    for Quote { option, bid, ask, open_interest } in data.options {
        let quote = BidAsk { bid: bid.unwrap_or_default(), ask: bid.and(ask).unwrap_or_default() };
        contents
            .add(option, quote, open_interest.map(|count| count as u64))
            .map_err(|cause| FileError::new(path, None, cause))?;
    }
    Ok(contents)
}
