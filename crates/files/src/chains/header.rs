//! Works out which columns of a table hold a contract and its quote.

use std::ops::Range;

use lastword_gate::options::Contract;

use crate::{
    FileError,
    numbers::has_digit,
    table::{Row, Table},
    times::{is_clock, lacks_clock},
};

const MAX_TITLE_ROWS: usize = 50;

/// Each list is in order of preference.
const OCC: &[&str] =
    &["calls", "puts", "contractsymbol", "optionsymbol", "optionroot", "occsymbol", "option", "contract", "symbol"];
const RIGHT: &[&str] = &["optiontype", "callput", "putcall", "right", "type", "cp", "cpflag", "side"];
const EXPIRY: &[&str] = &["expiry", "expiration", "expirationdate", "expirydate", "expdate", "exdate", "exp"];
const STRIKE: &[&str] = &["strike", "strikeprice"];
const BID: &[&str] = &["bid", "bidprice", "bestbid"];
const ASK: &[&str] = &["ask", "askprice", "bestask", "offer"];
const OPEN_INTEREST: &[&str] = &["openinterest", "oi"];
const SIZE: &[&str] = &["contractsize", "multiplier"];
const UNDERLYING: &[&str] = &["root", "underlying", "underlyingsymbol", "ticker", "symbol"];
const SPOT: &[&str] = &["spot", "spotprice", "underlyinglast", "underlyingprice", "stockpriceclose", "stockprice", "s"];
const QUOTE_TIME: &[&str] =
    &["quotetime", "quotedate", "spotdate", "asof", "datadate", "date", "datetime", "timestamp"];
const QUOTE_CLOCK: &[&str] = &["quotetime", "time"];

pub(super) enum Identity {
    Occ(usize),
    Parts { underlying: Option<usize>, right: usize, expiry: usize, strike: usize },
}

/// The columns of one contract.
pub(super) struct Columns {
    pub identity: Identity,
    pub bid: usize,
    pub ask: usize,
    pub open_interest: Option<usize>,
    pub size: Option<usize>,
}

/// Where the columns are.
pub(super) struct Header {
    pub names: Vec<String>,
    /// One, or a call and a put.
    pub sides: Vec<Columns>,
    pub spot: Option<usize>,
    pub expiry: Option<usize>,
    pub time: Option<usize>,
    /// Where the time of day has a column of its own.
    pub clock: Option<usize>,
}

impl Header {
    /// Leaves `table` at its first contract, and returns the rows above the header too.
    pub fn read(table: &mut Table) -> Result<(Vec<Row>, Header), FileError> {
        let mut rows = table.peek(MAX_TITLE_ROWS)?.to_vec();
        let is_header = |row: &Row| {
            let names = row.names();
            [BID, ASK, STRIKE, EXPIRY].iter().filter_map(|wanted| find(&names, 0..row.len(), wanted)).count() >= 2
        };
        let Some(at) = rows.iter().position(is_header) else {
            let cause =
                if rows.is_empty() { "the file is empty" } else { "found no header with bid, ask and strike columns" };
            return Err(table.error(1, cause));
        };
        // A row of units under the header has no digit in it.
        let first = (at + 1..rows.len()).find(|index| rows[*index].cells().any(has_digit));
        let first = first.ok_or_else(|| table.error(rows[at].line, "the file has a header but no contracts"))?;
        let header = Header::of(rows[at].names(), &rows[first]).map_err(|cause| table.error(rows[at].line, cause))?;
        table.skip(first);
        rows.truncate(at);
        Ok((rows, header))
    }

    fn of(names: Vec<String>, first: &Row) -> Result<Header, String> {
        let column = |wanted| find(&names, 0..names.len(), wanted);
        let sides = match column(&["calls"]).zip(column(&["puts"])) {
            // Both sides use the same names, so only its place says whose a column is.
            Some((calls, puts)) => {
                let halves = [calls.min(puts)..calls.max(puts), calls.max(puts)..names.len()];
                let sides: Result<_, _> = halves.into_iter().map(|half| columns(&names, half, first)).collect();
                sides.map_err(
                    |_| "`Calls` and `Puts` must each hold OCC symbols, and come before their own `Bid` and `Ask`",
                )?
            }
            None => vec![
                columns(&names, 0..names.len(), first).map_err(|name| format!("the header has no `{name}` column"))?,
            ],
        };
        let holds_clock = |column: &usize| is_clock(first.cell(*column));
        let time = QUOTE_TIME.chunks(1).filter_map(column).find(|column| !holds_clock(column));
        let clock = QUOTE_CLOCK.chunks(1).filter_map(column).find(holds_clock);
        let clock = clock.filter(|_| time.is_some_and(|time| lacks_clock(first.cell(time))));
        Ok(Header { sides, spot: column(SPOT), expiry: column(EXPIRY), time, clock, names })
    }

    pub fn cells_needed(&self) -> usize {
        self.sides.iter().map(|side| side.bid.max(side.ask) + 1).max().unwrap_or(0)
    }
}

fn find(names: &[String], within: Range<usize>, wanted: &[&str]) -> Option<usize> {
    wanted.iter().find_map(|wanted| within.clone().find(|column| names[*column] == *wanted))
}

/// The error is the name of a missing column.
fn columns(names: &[String], half: Range<usize>, first: &Row) -> Result<Columns, &'static str> {
    let column = |wanted| find(names, half.clone(), wanted);
    let holds_symbols = |column: &usize| first.cell(*column).parse::<Contract>().is_ok();
    let identity = match OCC.chunks(1).filter_map(column).find(holds_symbols) {
        Some(occ) => Identity::Occ(occ),
        None => Identity::Parts {
            underlying: column(UNDERLYING),
            right: column(RIGHT).ok_or("type")?,
            expiry: column(EXPIRY).ok_or("expiry")?,
            strike: column(STRIKE).ok_or("strike")?,
        },
    };
    Ok(Columns {
        identity,
        bid: column(BID).ok_or("bid")?,
        ask: column(ASK).ok_or("ask")?,
        open_interest: column(OPEN_INTEREST),
        size: column(SIZE),
    })
}
