//! Cboe's delayed-quotes JSON.

use std::{io::Read, path::Path};

use lastword_gate::{
    options::{BidAsk, Contract, PerShare},
    wrapper::clipped,
};
use serde::Deserialize;

use super::Contents;
use crate::files::{FileError, TimeOptions};

const MAX_BYTES: u64 = 128 << 20;

#[derive(Deserialize)]
struct File {
    /// In UTC, though it does not say so.
    timestamp: Option<String>,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    current_price: Option<PerShare>,
    options: Vec<Quote>,
}

#[derive(Deserialize)]
struct Quote {
    option: Contract,
    bid: Option<PerShare>,
    ask: Option<PerShare>,
    open_interest: Option<f64>,
}

pub(super) fn read(path: &Path, text: impl Read) -> Result<Contents, FileError> {
    let mut bytes = Vec::new();
    if text.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| FileError::unreadable(path, None, &error))? as u64
        == MAX_BYTES
    {
        return Err(FileError::new(path, None, "a JSON chain is at most 128 MiB"));
    }
    let File { timestamp, data } = serde_json::from_slice(&bytes).map_err(|error| {
        FileError::new(path, None, format_args!("not Cboe's JSON, or cut off: {}", clipped(&error.to_string(), 200)))
    })?;
    let as_of = timestamp.and_then(|text| TimeOptions::default().time(&text).ok());
    let mut contents = Contents { spot: data.current_price, as_of, ..Contents::default() };
    for Quote { option, bid, ask, open_interest } in data.options {
        let quote = BidAsk { bid: bid.unwrap_or_default(), ask: bid.and(ask).unwrap_or_default() };
        contents
            .add(option, quote, open_interest.map(|count| count as u64))
            .map_err(|cause| FileError::new(path, None, cause))?;
    }
    Ok(contents)
}
