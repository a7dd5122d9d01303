//! Chains as tables. Cboe's has a call and a put in each row, and its spot and date above the header.

use std::ops::Range;

use lastword_gate::{
    options::{BidAsk, Contract, PerShare, Right, Root},
    wrapper::clipped,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{
    ChainOptions, Contents,
    days::{Days, Wanted},
    quote_time,
};
use crate::files::{
    DateOrder, FileError, TimeOptions,
    numbers::DecimalMark,
    table::{Row, Table},
};

const MAX_TITLE_ROWS: usize = 50;
const ROWS_TO_SETTLE_NUMBERS: usize = 200;
const ROWS_TO_SETTLE_DATES: usize = 20_000;
const ROWS_PER_PROGRESS_REPORT: u32 = 1 << 14;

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
const QUOTE_TIME: &[&str] = &["quotetime", "quotedate", "spotdate", "asof", "datadate", "date", "timestamp"];
/// How a spreadsheet or a data frame says that there is no value.
const NO_VALUE: [&str; 7] = ["", "-", "--", "nan", "n/a", "na", "null"];

enum Identity {
    Occ(usize),
    Parts { underlying: Option<usize>, right: usize, expiry: usize, strike: usize },
}

/// The columns of one contract.
struct Columns {
    identity: Identity,
    bid: usize,
    ask: usize,
    open_interest: Option<usize>,
    size: Option<usize>,
}

struct Reader {
    mark: DecimalMark,
    dates: TimeOptions,
    root: Result<Root, String>,
}

pub(super) fn read(
    mut table: Table,
    root: Result<Root, String>,
    options: &ChainOptions,
    wanted: Wanted,
    on_progress: impl Fn(usize),
) -> Result<Vec<Contents>, FileError> {
    let rows = table.peek(MAX_TITLE_ROWS)?.to_vec();
    let is_header = |row: &Row| {
        [BID, ASK, STRIKE, EXPIRY].iter().filter(|wanted| find(&row.names(), 0..row.len(), wanted).is_some()).count()
            >= 2
    };
    let Some(at) = rows.iter().position(is_header) else {
        return Err(table.error(
            1,
            if rows.is_empty() { "the file is empty" } else { "found no header with bid, ask and strike columns" },
        ));
    };
    let (names, width) = (rows[at].names(), rows[at].len());
    let first = rows.get(at + 1).ok_or_else(|| table.error(rows[at].line, "the file has a header but no contracts"))?;
    let column = |wanted| find(&names, 0..width, wanted);
    let halves = match column(&["puts"]).filter(|_| column(&["calls"]).is_some()) {
        Some(puts) => vec![0..puts, puts..width],
        None => std::iter::once(0..width).collect(),
    };
    let sides = halves.into_iter().map(|half| columns(&names, half, first)).collect::<Result<Vec<_>, _>>();
    let sides = sides.map_err(|name| table.error(rows[at].line, format_args!("the header has no `{name}` column")))?;
    table.skip(at + 1);

    let (spot_column, time_column) = (column(SPOT), column(QUOTE_TIME));
    let priced = table.peek(ROWS_TO_SETTLE_NUMBERS)?.iter();
    let mark =
        DecimalMark::of(priced.flat_map(|row| [sides[0].bid, sides[0].ask].map(|column| (row.line, row.cell(column)))));
    let mark = mark.map_err(|(line, cause)| table.error(line, cause))?;
    let dated: Vec<_> = [column(EXPIRY), time_column]
        .into_iter()
        .flatten()
        .filter(|c| DateOrder::matters_for(first.cell(*c)))
        .collect();
    let sample = table.peek(if dated.is_empty() { 0 } else { ROWS_TO_SETTLE_DATES })?;
    let shown =
        sample.iter().flat_map(|row| dated.iter().map(|column| row.cell(*column))).find_map(DateOrder::shown_by);
    let reader = Reader {
        mark,
        dates: TimeOptions { date_order: options.date_order.or(shown), ..TimeOptions::default() },
        root,
    };

    let (mut undated, mut days) = (reader.titles(&rows[..at]), Days::new(wanted));
    let (mut row, titled_spot) = (Row::default(), undated.spot);
    while table.next(&mut row)? {
        let mut read_row = || {
            if row.len() <= sides.iter().map(|side| side.bid.max(side.ask)).max().unwrap_or(0) {
                return Err(format!("the row has {} of {width} cells; is the file cut off?", row.len()));
            }
            let contents = match time_column {
                Some(column) => days.of(row.cell(column), reader.dates.date_order)?,
                None => Some(&mut undated),
            };
            let Some(contents) = contents else { return Ok(()) };
            let contracts = sides.iter().map(|side| reader.add(&row, side, options, contents));
            if contracts.sum::<Result<usize, _>>()? > 0 && contents.spot.is_none() {
                contents.spot = spot_column.map_or(Ok(titled_spot), |column| reader.price(&row, column, "spot"))?;
            }
            Ok(())
        };
        // Files that were joined end to end repeat their header.
        if let Err(cause) = read_row()
            && row.names() != names
        {
            return Err(table.error(row.line, cause));
        }
        if row.line % ROWS_PER_PROGRESS_REPORT == 0 {
            on_progress(row.line as usize);
        }
    }
    if time_column.is_none() { Ok(vec![undated]) } else { days.finish().map_err(|cause| table.error(1, cause)) }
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

impl Reader {
    /// The date is in the browser's language, so one that cannot be read is left for `--as-of` to supply.
    fn titles(&self, rows: &[Row]) -> Contents {
        let labelled =
            |label: &str| rows.iter().flat_map(Row::cells).find_map(|cell| cell.strip_prefix(label)).map(str::trim);
        let spot = labelled("Last:").and_then(|text| {
            PerShare::new(self.mark.parse(text).or_else(|_| DecimalMark::Point.parse(text)).ok()?).ok()
        });
        Contents {
            spot,
            as_of: labelled("Date:").and_then(|text| quote_time(&text.replace(" at ", " "), None).ok()),
            ..Contents::default()
        }
    }

    /// How many contracts were added: none for an adjusted one, or for another underlying's.
    fn add(
        &self,
        row: &Row,
        columns: &Columns,
        options: &ChainOptions,
        contents: &mut Contents,
    ) -> Result<usize, String> {
        let contract = self.contract(row, &columns.identity)?;
        let size = columns.size.map_or("", |column| row.cell(column));
        let is_standard = size.is_empty()
            || size.eq_ignore_ascii_case("regular")
            || self.mark.parse(size) == Ok(Decimal::ONE_HUNDRED);
        if !is_standard || !options.admits(&contract.root) {
            return Ok(0);
        }
        // Half a quote is no quote, which an ask of zero stands for.
        let (bid, ask) = (self.price(row, columns.bid, "bid")?, self.price(row, columns.ask, "ask")?);
        let open_interest = columns.open_interest.and_then(|column| self.mark.parse(row.cell(column)).ok()?.to_u64());
        contents.add(
            contract,
            BidAsk { bid: bid.unwrap_or_default(), ask: bid.and(ask).unwrap_or_default() },
            open_interest,
        )?;
        Ok(1)
    }

    fn contract(&self, row: &Row, identity: &Identity) -> Result<Contract, String> {
        let (underlying, right, expiry, strike) = match *identity {
            Identity::Occ(column) => return row.cell(column).parse(),
            Identity::Parts { underlying, right, expiry, strike } => {
                (underlying, row.cell(right), row.cell(expiry), strike)
            }
        };
        let root = underlying
            .map_or_else(|| self.root.clone(), |column| row.cell(column).replace(['.', '^', '$'], "").parse())?;
        let right = match right.to_lowercase().as_str() {
            "p" | "put" | "puts" => Right::Put,
            "c" | "call" | "calls" => Right::Call,
            other => return Err(format!("type: `{}` is not put or call", clipped(other, 20))),
        };
        let fits_a_symbol =
            |strike: &PerShare| (1..1_000_000_000).contains(&strike.units()) && strike.units() % 10 == 0;
        let strike =
            self.price(row, strike, "strike")?.filter(fits_a_symbol).ok_or("strike: expected 0.001 to 99,999.999")?;
        Ok(Contract { root, expiry: self.dates.date(expiry)?, right, strike })
    }

    fn price(&self, row: &Row, column: usize, name: &str) -> Result<Option<PerShare>, String> {
        let cell = row.cell(column);
        match self.mark.parse(cell).and_then(|number| PerShare::new(number).map_err(|error| error.to_string())) {
            Ok(price) => Ok(Some(price)),
            Err(_) if NO_VALUE.contains(&cell.to_lowercase().as_str()) => Ok(None),
            Err(cause) => Err(format!("{name}: {cause}")),
        }
    }
}
