//! A temporary file of quotes, where a history waits so that it need not be in memory.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
};

use indexmap::IndexSet;
use jiff::civil::Date;
use lastword_gate::options::{BidAsk, Contract, PerShare, Right, Root};

/// The root's number, the expiry as YYYYMMDD, the right, the strike, the bid, the ask and the open interest.
type Record = [i64; 7];
const UNKNOWN_INTEREST: i64 = -1;
const QUICKEST_PACKING: i32 = 1;

pub(super) type Quote = (Contract, BidAsk, Option<u64>);

#[derive(Debug)]
pub(super) struct Spool {
    file: File,
    roots: IndexSet<Root>,
}

/// Where some quotes are in the spool.
#[derive(Debug)]
pub(super) struct Part {
    offset: u64,
    bytes: usize,
    count: usize,
}

impl Spool {
    /// The system removes the file when the process ends, however it ends.
    pub fn new() -> io::Result<Spool> {
        Ok(Spool { file: tempfile::tempfile()?, roots: IndexSet::new() })
    }

    pub fn put(&mut self, quotes: impl Iterator<Item = Quote>) -> io::Result<Part> {
        let mut bytes = Vec::new();
        for quote in quotes {
            bytes.extend_from_slice(self.record_of(quote).map(i64::to_le_bytes).as_flattened());
        }
        let count = bytes.len() / size_of::<Record>();
        let packed = zstd::bulk::compress(&bytes, QUICKEST_PACKING)?;
        let offset = self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&packed)?;
        Ok(Part { offset, bytes: packed.len(), count })
    }

    pub fn get(&mut self, parts: &[Part]) -> io::Result<Vec<Quote>> {
        let mut quotes = Vec::new();
        for part in parts {
            let mut packed = vec![0; part.bytes];
            self.file.seek(SeekFrom::Start(part.offset))?;
            self.file.read_exact(&mut packed)?;
            let bytes = zstd::bulk::decompress(&packed, part.count * size_of::<Record>())?;
            for words in bytes.as_chunks().0.as_chunks().0 {
                let quote = self.quote_of(words.map(i64::from_le_bytes));
                quotes.push(quote.ok_or(io::ErrorKind::InvalidData)?);
            }
        }
        Ok(quotes)
    }

    fn record_of(&mut self, quote: Quote) -> Record {
        let (Contract { root, expiry, right, strike }, BidAsk { bid, ask }, open_interest) = quote;
        let root = self.roots.insert_full(root).0 as i64;
        let expiry = i64::from(expiry.year()) * 10_000 + i64::from(expiry.month()) * 100 + i64::from(expiry.day());
        let open_interest = open_interest.and_then(|count| count.try_into().ok()).unwrap_or(UNKNOWN_INTEREST);
        [root, expiry, right.pick(0, 1), strike.units(), bid.units(), ask.units(), open_interest]
    }

    fn quote_of(&self, record: Record) -> Option<Quote> {
        let [root, expiry, right, strike, bid, ask, open_interest] = record;
        let contract = Contract {
            root: self.roots.get_index(root.try_into().ok()?)?.clone(),
            expiry: Date::new((expiry / 10_000) as i16, (expiry / 100 % 100) as i8, (expiry % 100) as i8).ok()?,
            right: if right == 0 { Right::Put } else { Right::Call },
            strike: PerShare::from_units(strike),
        };
        let quote = BidAsk { bid: PerShare::from_units(bid), ask: PerShare::from_units(ask) };
        Some((contract, quote, open_interest.try_into().ok()))
    }
}
