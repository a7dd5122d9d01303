//! Works out which columns of a table hold a contract and its quote.

use std::ops::Range;

use lastword_gate::options::{Contract, Right};

use super::titles::Section;
use crate::{
    ColumnChoice, FileError,
    columns::{
        Header, TimeColumns,
        fields::{Field, chain},
    },
    numbers::has_digit,
    table::{MAX_TITLE_ROWS, Row, Table},
};

/// The fields that tell a header from a title.
const TELLING: [Field; 6] = [chain::BID, chain::ASK, chain::STRIKE, chain::EXPIRY, chain::CALL_BID, chain::PUT_BID];
/// Cboe DataShop gives every quote twice, under these endings. All that is read must be of one moment.
const MOMENTS: [&str; 2] = ["1545", "eod"];

/// What one contract's own columns are called.
struct Names {
    contract: Field,
    bid: Field,
    ask: Field,
    open_interest: Field,
}

const PLAIN: Names =
    Names { contract: chain::CONTRACT, bid: chain::BID, ask: chain::ASK, open_interest: chain::OPEN_INTEREST };
const CALL: Names = Names {
    contract: chain::CALL_CONTRACT,
    bid: chain::CALL_BID,
    ask: chain::CALL_ASK,
    open_interest: chain::CALL_OPEN_INTEREST,
};
const PUT: Names = Names {
    contract: chain::PUT_CONTRACT,
    bid: chain::PUT_BID,
    ask: chain::PUT_ASK,
    open_interest: chain::PUT_OPEN_INTEREST,
};

pub(super) enum Identity {
    Occ(usize),
    Parts(Parts),
}

pub(super) struct Parts {
    pub underlying: Option<usize>,
    pub right: RightFrom,
    /// `None` where each section has its own.
    pub expiry: Option<usize>,
    pub strike: usize,
    /// Whether the row can only name an index, and not which of its roots the contract has.
    pub lacks_root: bool,
}

#[derive(Clone, Copy)]
pub(super) enum RightFrom {
    Column(usize),
    /// The row has both, and these columns are this one's.
    Side(Right),
}

#[derive(Clone, Copy)]
pub(super) enum Spot {
    Column(usize),
    Between { bid: usize, ask: usize },
}

/// The columns of one contract.
pub(super) struct Columns {
    pub identity: Identity,
    pub bid: usize,
    pub ask: usize,
    pub open_interest: Option<usize>,
    pub multiplier: Option<usize>,
}

/// Where the columns are.
pub(super) struct Layout {
    pub header: Header,
    /// One, or a call and a put.
    pub sides: Vec<Columns>,
    /// Whether only their places say that the first side is the calls'.
    pub is_by_place: bool,
    pub spot: Option<Spot>,
    pub expiry: Option<usize>,
    pub time: Option<TimeColumns>,
}

/// What the columns are looked for in.
struct Top<'a> {
    header: &'a Header,
    first: &'a Row,
    has_sections: bool,
}

impl Layout {
    /// Leaves `table` at its first contract, and returns the rows before that too.
    pub fn read(table: &mut Table, choices: &[ColumnChoice]) -> Result<(Vec<Row>, Layout), FileError> {
        let (mut titles, mut header) = Header::read(table, chain::ALL, &TELLING, choices)?;
        let line = header.row.line;
        let rows = table.peek(MAX_TITLE_ROWS)?;
        // A row of units has no digit in it, and a section's heading has one cell.
        let is_contract = |row: &Row| row.cells().any(has_digit) && row.filled_cells().count() > 1;
        let Some(before) = rows.iter().position(is_contract) else {
            return Err(table.error(line, "the file has a header but no contracts"));
        };
        let first = rows[before].clone();
        titles.extend_from_slice(&rows[..before]);
        table.skip(before);

        keep_one_moment(&mut header);
        let has_sections = titles.iter().any(|row| Section::headed_by(row, None).is_some());
        let top = Top { header: &header, first: &first, has_sections };
        let sides = top.sides().map_err(|cause| table.error(line, cause))?;
        let is_by_place = top.around_the_strike().is_some() && !top.names_each_side();
        let candidates = |field| header.candidates(field, header.all());
        let time = TimeColumns::among(table, &candidates(chain::DATE), &candidates(chain::CLOCK))?;
        let quoted = header.find(chain::SPOT_BID).zip(header.find(chain::SPOT_ASK));
        let spot = header.find(chain::SPOT).map(Spot::Column).or(quoted.map(|(bid, ask)| Spot::Between { bid, ask }));
        let expiry = header.find(chain::EXPIRY);
        Ok((titles, Layout { header, sides, is_by_place, spot, expiry, time }))
    }

    pub fn cells_needed(&self) -> usize {
        self.sides.iter().map(|side| side.bid.max(side.ask) + 1).max().unwrap_or(0)
    }

    pub fn priced_columns(&self) -> Vec<usize> {
        let spot = self.spot.map(|(Spot::Column(column) | Spot::Between { bid: column, .. })| column);
        self.sides.iter().flat_map(|side| [side.bid, side.ask]).chain(spot).collect()
    }
}

/// Forgets the columns of any other moment than the bid's.
fn keep_one_moment(header: &mut Header) {
    let moment_of = |name: &str| MOMENTS.into_iter().find(|moment| name.ends_with(moment));
    let Some(kept) = header.find(chain::BID).and_then(|bid| moment_of(&header.names[bid])) else { return };
    for name in &mut header.names {
        if moment_of(name).is_some_and(|moment| moment != kept) {
            name.clear();
        }
    }
}

impl Top<'_> {
    fn sides(&self) -> Result<Vec<Columns>, String> {
        let all = self.header.all();
        if self.names_each_side() {
            let call = self.columns(&CALL, all.clone(), Some(Right::Call))?;
            return Ok(vec![call, self.columns(&PUT, all, Some(Right::Put))?]);
        }
        let named = |wanted: &str| self.header.names.iter().position(|name| name == wanted);
        if let Some((calls, puts)) = named("calls").zip(named("puts")) {
            // Cboe's table uses the same names for both sides, so only its place says whose a column is.
            let halves = [calls.min(puts)..calls.max(puts), calls.max(puts)..all.end];
            let sides: Result<_, _> = halves.into_iter().map(|half| self.columns(&PLAIN, half, None)).collect();
            let cause = "`Calls` and `Puts` must each hold OCC symbols, and come before their own `Bid` and `Ask`";
            return sides.map_err(|_| cause.to_owned());
        }
        if let Some(strike) = self.around_the_strike() {
            let call = self.columns(&PLAIN, 0..strike, Some(Right::Call))?;
            return Ok(vec![call, self.columns(&PLAIN, strike..all.end, Some(Right::Put))?]);
        }
        Ok(vec![self.columns(&PLAIN, all, None)?])
    }

    fn names_each_side(&self) -> bool {
        let bids = [CALL.bid, PUT.bid];
        let is_named = bids.iter().any(|bid| self.header.find(*bid).is_some()) && self.header.find(PLAIN.bid).is_none();
        is_named || bids.iter().any(|bid| self.header.is_chosen(*bid))
    }

    /// The strike's column, if there is a bid on each side of it, as on a broker's screen.
    fn around_the_strike(&self) -> Option<usize> {
        let strike = self.header.find(chain::STRIKE)?;
        let left = self.header.find_within(chain::BID, 0..strike)?;
        let right = self.header.find_within(chain::BID, strike..self.header.all().end)?;
        (left != right && self.header.names[right].starts_with(&self.header.names[left])).then_some(strike)
    }

    /// `side` is whose columns these are, in a row that has both.
    fn columns(&self, names: &Names, within: Range<usize>, side: Option<Right>) -> Result<Columns, String> {
        let header = self.header;
        let own = |field| header.find_within(field, within.clone());
        let required = |field| own(field).ok_or_else(|| header.lacks(field));
        let holds_symbols = |column: &usize| self.first.cell(*column).parse::<Contract>().is_ok();
        let occ = header.candidates(names.contract, within.clone()).into_iter().find(holds_symbols);
        let identity = match occ.or(own(names.contract).filter(|_| header.is_chosen(names.contract))) {
            Some(column) => Identity::Occ(column),
            None => {
                let underlying = header.find(chain::TICKER);
                let right = side
                    .map_or_else(|| required(chain::RIGHT).map(RightFrom::Column), |side| Ok(RightFrom::Side(side)))?;
                let expiry = header.find(chain::EXPIRY);
                if expiry.is_none() && !self.has_sections {
                    return Err(header.lacks(chain::EXPIRY));
                }
                let lacks_root = side.is_some() && underlying.is_none_or(|column| header.names[column] != "root");
                Identity::Parts(Parts { underlying, right, expiry, strike: header.require(chain::STRIKE)?, lacks_root })
            }
        };
        Ok(Columns {
            identity,
            bid: required(names.bid)?,
            ask: required(names.ask)?,
            open_interest: own(names.open_interest),
            multiplier: own(chain::MULTIPLIER),
        })
    }
}
