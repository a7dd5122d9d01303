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
    header::{Columns, Header, Identity},
    quote_time,
};
use crate::{
    DateOrder, FileError, TimeOptions,
    numbers::DecimalMark,
    table::{Row, Table},
    times::joined,
};

const ROWS_TO_SETTLE_NUMBERS: usize = 200;
const ROWS_TO_SETTLE_DATES: usize = 20_000;
/// An OCC symbol has two digits for the year, and contracts are stored by their symbols.
const YEARS_OF_A_SYMBOL: Range<i16> = 2000..2100;
const ROWS_PER_PROGRESS_REPORT: u32 = 1 << 14;

/// How a spreadsheet or a data frame says that there is no value.
const NO_VALUE: [&str; 7] = ["", "-", "--", "nan", "n/a", "na", "null"];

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
    let (titles, header) = Header::read(&mut table)?;
    let reader = Reader::settled_by(&mut table, &header, root, options.date_order)?;
    let mut undated = reader.titles(&titles);
    let mut days = Days::new(wanted);
    let mut row = Row::default();
    let titled_spot = undated.spot;
    let needed = header.cells_needed();
    while table.next(&mut row)? {
        let mut read_row = || {
            row.check_fits(needed, header.names.len())?;
            let time = header.time.map(|time| joined(row.cell(time), header.clock.map(|clock| row.cell(clock))));
            let contents = time.map_or(Ok(Some(&mut undated)), |time| days.of(&time, reader.dates.date_order))?;
            let Some(contents) = contents else { return Ok(()) };
            let contracts = header.sides.iter().map(|side| reader.add(&row, side, options, contents));
            if contracts.sum::<Result<usize, _>>()? > 0 && contents.spot.is_none() {
                let spot = header.spot.map_or(Ok(titled_spot), |column| reader.price(&row, column, "spot"))?;
                contents.spot = spot.filter(|spot| *spot > PerShare::ZERO);
            }
            Ok::<_, String>(())
        };
        // Files that were joined end to end repeat their header.
        if let Err(cause) = read_row()
            && row.names() != header.names
        {
            return Err(table.error(row.line, cause));
        }
        if row.line % ROWS_PER_PROGRESS_REPORT == 0 {
            on_progress(row.line as usize);
        }
    }
    if header.time.is_none() { Ok(vec![undated]) } else { days.finish().map_err(|cause| table.error(1, cause)) }
}

impl Reader {
    /// Reads ahead, for cells that show how the file spells its numbers and dates.
    fn settled_by(
        table: &mut Table,
        header: &Header,
        root: Result<Root, String>,
        date_order: Option<DateOrder>,
    ) -> Result<Reader, FileError> {
        let rows = table.peek(ROWS_TO_SETTLE_NUMBERS)?;
        let is_in_doubt = |column: &usize| rows.first().is_some_and(|row| DateOrder::matters_for(row.cell(*column)));
        let dated: Vec<_> = [header.expiry, header.time].into_iter().flatten().filter(is_in_doubt).collect();
        let priced = || header.sides.iter().flat_map(|side| [side.bid, side.ask]).chain(header.spot);
        let mark = DecimalMark::of(rows.iter().flat_map(|row| priced().map(|column| (row.line, row.cell(column)))));
        let mark = mark.map_err(|(line, cause)| table.error(line, cause))?;
        let sample = table.peek(if dated.is_empty() { 0 } else { ROWS_TO_SETTLE_DATES })?;
        let shown =
            sample.iter().flat_map(|row| dated.iter().map(|column| row.cell(*column))).find_map(DateOrder::shown_by);
        Ok(Reader { mark, dates: TimeOptions { date_order: date_order.or(shown), ..TimeOptions::default() }, root })
    }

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
        let bid = self.price(row, columns.bid, "bid")?;
        let ask = self.price(row, columns.ask, "ask")?;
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
        let expiry = self.dates.date(expiry)?;
        if !YEARS_OF_A_SYMBOL.contains(&expiry.year()) {
            return Err(format!("expiry: {expiry} is not in the years 2000 to 2099"));
        }
        Ok(Contract { root, expiry, right, strike })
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
