//! Chains as tables, with a contract in each row, or a call and a put.

use std::ops::Range;

use jiff::civil::{Date, Weekday};
use lastword_gate::{
    options::{BidAsk, Contract, PerShare, Right, Root},
    trading_days::is_trading_day,
    wrapper::clipped,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{
    ChainOptions, Contents,
    days::{Days, Wanted},
    header::{Columns, Identity, Layout, Parts, RightFrom, Spot},
    titles::{Section, Titles, root_of},
};
use crate::{
    FileError, TimeOptions,
    columns::date_order,
    numbers::{DecimalMark, is_no_value},
    table::{Row, Table},
};

/// An OCC symbol has two digits for the year, and contracts are stored by their symbols.
const YEARS_OF_A_SYMBOL: Range<i16> = 2000..2100;
const ROWS_TO_CHECK_SIDES: usize = 200;

struct Reader<'a> {
    options: &'a ChainOptions,
    mark: DecimalMark,
    dates: TimeOptions,
    /// For rows that name no underlying.
    root: Result<Root, String>,
    /// The one being read, in a file that has them.
    section: Option<Section>,
}

/// Gives `take` the wanted days, some at a time. A day whose rows are far apart may come in parts.
pub(super) fn read(
    mut table: Table,
    root: Result<Root, String>,
    options: &ChainOptions,
    wanted: Wanted,
    mut take: impl FnMut(Vec<Contents>) -> Result<(), String>,
) -> Result<(), FileError> {
    let (title_rows, layout) = Layout::read(&mut table, &options.columns)?;
    let mark = DecimalMark::in_table(&mut table, &layout.priced_columns())?;
    let dated = Vec::from_iter(layout.expiry.into_iter().chain(layout.time.map(|time| time.date)));
    let date_order = options.date_order.or(date_order(&mut table, &dated)?);
    let titles = Titles::of(&title_rows, mark);
    let mut reader = Reader {
        options,
        mark,
        dates: TimeOptions { date_order, ..TimeOptions::default() },
        root: titles.root.map_or(root, Ok),
        section: title_rows.iter().rev().find_map(|row| Section::headed_by(row, date_order)),
    };
    if layout.is_by_place && reader.has_puts_first(&layout, table.peek(ROWS_TO_CHECK_SIDES)?) {
        let cause = "the quotes left of the strike rise with it, as puts do; number each side's columns, as in \
                     --column put_bid=1 --column put_ask=2 --column call_bid=4 --column call_ask=5";
        return Err(table.error(layout.header.row.line, cause));
    }

    let mut undated = Contents::new(titles.spot, titles.as_of);
    let mut days = Days::new(wanted);
    let needed = layout.cells_needed();
    // A fault of `take` is not that of the row at which it shows.
    let mut refusal = None;
    let read = table.each_row(
        |row| layout.header.is_repeated_by(row),
        |row| {
            if let Some(next) = reader.section.and_then(|_| Section::headed_by(row, date_order)) {
                reader.section = Some(next);
                return Ok(());
            }
            row.check_fits(needed, layout.header.names.len())?;
            let time = layout.time.map(|time| time.text(row));
            let contents = time.map_or(Ok(Some(&mut undated)), |time| days.of(&time, date_order))?;
            let Some(contents) = contents else { return Ok(()) };
            let contracts = layout.sides.iter().map(|side| reader.add(row, side, contents));
            if contracts.sum::<Result<usize, _>>()? > 0 && contents.spot.is_none() {
                let spot = layout.spot.map_or(Ok(titles.spot), |spot| reader.spot(row, spot))?;
                contents.spot = spot.filter(|spot| *spot > PerShare::ZERO);
            }
            days.overflow().map_or(Ok(()), &mut take).inspect_err(|cause| refusal = Some(cause.clone()))
        },
    );
    let refused = |cause| FileError::new(table.path(), None, cause);
    refusal.map_or(read, |cause| Err(refused(cause)))?;
    let rest = if layout.time.is_none() { Ok(vec![undated]) } else { days.finish() };
    rest.and_then(take).map_err(refused)
}

impl Reader<'_> {
    /// A call is worth less as its strike rises, and a put more. This looks at the first expiry's strikes.
    fn has_puts_first(&self, layout: &Layout, rows: &[Row]) -> bool {
        let [left, right] = &layout.sides[..] else { return false };
        let mut leans = Vec::new();
        let mut first_expiry = None;
        for row in rows {
            let Ok(contract) = self.contract(row, &left.identity) else { break };
            if *first_expiry.get_or_insert(contract.expiry) != contract.expiry {
                break;
            }
            let ask = |side: &Columns| self.price(row, side.ask, "ask").ok()?.filter(|ask| *ask > PerShare::ZERO);
            leans.extend(ask(left).zip(ask(right)).map(|(left, right)| (contract.strike, left - right)));
        }
        leans.sort();
        let has_symbols = matches!(left.identity, Identity::Occ(_));
        !has_symbols && leans.first().zip(leans.last()).is_some_and(|(low, high)| low.0 < high.0 && low.1 < high.1)
    }

    /// How many contracts were added: none for an adjusted one, or for another underlying's.
    fn add(&self, row: &Row, columns: &Columns, contents: &mut Contents) -> Result<usize, String> {
        let contract = self.contract(row, &columns.identity)?;
        let size = columns.multiplier.map_or("", |column| row.cell(column));
        let is_standard = size.is_empty()
            || size.eq_ignore_ascii_case("regular")
            || self.mark.parse(size) == Ok(Decimal::ONE_HUNDRED);
        if !is_standard
            || self.section.is_some_and(|section| !section.is_standard)
            || !self.options.admits(&contract.root)
        {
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
        let Parts { underlying, right, expiry, strike, lacks_root } = match identity {
            Identity::Occ(column) => return row.cell(*column).parse(),
            Identity::Parts(parts) => parts,
        };
        let root = underlying.map_or_else(|| self.root.clone(), |column| root_of(row.cell(column)))?;
        let right = match *right {
            RightFrom::Side(right) => right,
            RightFrom::Column(column) => match row.cell(column).to_lowercase().as_str() {
                "p" | "put" | "puts" => Right::Put,
                "c" | "call" | "calls" => Right::Call,
                other => return Err(format!("type: `{}` is not put or call", clipped(other, 20))),
            },
        };
        let fits_a_symbol =
            |strike: &PerShare| (1..1_000_000_000).contains(&strike.units()) && strike.units() % 10 == 0;
        let strike =
            self.price(row, *strike, "strike")?.filter(fits_a_symbol).ok_or("strike: expected 0.001 to 99,999.999")?;
        let expiry = match expiry {
            Some(column) => self.dates.date(row.cell(*column))?,
            None => self.section.ok_or("its section's date cannot be read")?.expiry,
        };
        if !YEARS_OF_A_SYMBOL.contains(&expiry.year()) {
            return Err(format!("expiry: {expiry} is not in the years 2000 to 2099"));
        }
        let is_weekly = *lacks_root && (self.section.is_some_and(|section| section.is_weekly) || !is_monthly(expiry));
        let root = if is_weekly { root.of_weeklies() } else { root };
        Ok(Contract { root, expiry, right, strike })
    }

    fn spot(&self, row: &Row, spot: Spot) -> Result<Option<PerShare>, String> {
        let price = |column| Ok::<_, String>(self.price(row, column, "spot")?.filter(|price| *price > PerShare::ZERO));
        match spot {
            Spot::Column(column) => price(column),
            Spot::Between { bid, ask } => {
                Ok(price(bid)?.zip(price(ask)?).map(|(bid, ask)| PerShare::from_units((bid + ask).units() / 2)))
            }
        }
    }

    fn price(&self, row: &Row, column: usize, name: &str) -> Result<Option<PerShare>, String> {
        let cell = row.cell(column);
        match self.mark.parse(cell).and_then(|number| PerShare::new(number).map_err(|error| error.to_string())) {
            Ok(price) => Ok(Some(price)),
            Err(_) if is_no_value(cell) => Ok(None),
            Err(cause) => Err(format!("{name}: {cause}")),
        }
    }
}

/// Whether monthly options expire on it: the third Friday, the day before if that is a holiday, or until 2015 the day after.
fn is_monthly(expiry: Date) -> bool {
    let Ok(friday) = expiry.nth_weekday_of_month(3, Weekday::Friday) else { return false };
    match expiry.day() - friday.day() {
        0 | 1 => true,
        -1 => !is_trading_day(friday),
        _ => false,
    }
}
