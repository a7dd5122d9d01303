//! Works out which columns of a file hold a candle, and how their values are spelled.

use lastword_gate::units::{Price, Qty};
use lastword_market::Candle;

use super::{
    DateOrder, FileError, TimeOptions,
    numbers::{DecimalMark, has_digit},
    table::{Row, Table},
    times::{is_clock, joined, lacks_clock},
};

const PRICES: [&str; 4] = ["open", "high", "low", "close"];
/// In order of preference. A column with no name is a data frame's index.
const TIME_NAMES: [&str; 13] = [
    "timestamp",
    "opentime",
    "starttime",
    "datetime",
    "unix",
    "date",
    "time",
    "ts",
    "t",
    "gmttime",
    "localtime",
    "day",
    "",
];
const MAX_TITLE_ROWS: usize = 50;
/// Enough one-minute candles to pass the 12th of any month.
const ROWS_TO_SETTLE_DATES: usize = 20_000;
const ROWS_TO_SETTLE_NUMBERS: usize = 200;

pub(super) struct Layout {
    columns: Columns,
    mark: DecimalMark,
    times: TimeOptions,
}

struct Columns {
    time: usize,
    /// Where the time of day has a column of its own.
    clock: Option<usize>,
    prices: [usize; 4],
    volume: Option<usize>,
    width: usize,
}

impl Layout {
    /// Leaves `table` at its first candle.
    pub fn detect(table: &mut Table, times: &TimeOptions) -> Result<Layout, FileError> {
        let found = find_columns(table.peek(MAX_TITLE_ROWS)?);
        let (columns, rows_before_data) = found.map_err(|(line, cause)| table.error(line, cause))?;
        table.skip(rows_before_data);

        let rows = table.peek(ROWS_TO_SETTLE_NUMBERS)?;
        let mut times = times.clone();
        let order_matters = rows.first().is_some_and(|row| DateOrder::matters_for(row.cell(columns.time)));
        let numeric = || columns.prices.into_iter().chain(columns.volume);
        let mark = DecimalMark::of(rows.iter().flat_map(|row| numeric().map(|column| (row.line, row.cell(column)))));
        let mark = mark.map_err(|(line, cause)| table.error(line, cause))?;
        if order_matters && times.date_order.is_none() {
            times.date_order =
                table.peek(ROWS_TO_SETTLE_DATES)?.iter().find_map(|row| DateOrder::shown_by(row.cell(columns.time)));
        }
        Ok(Layout { columns, mark, times })
    }

    /// For values that have no names and are spelled as in JSON.
    pub fn positional(first: &Row, times: &TimeOptions) -> Layout {
        Layout { columns: positional_columns(first), mark: DecimalMark::Point, times: times.clone() }
    }

    pub fn candle(&self, row: &Row) -> Result<Candle, String> {
        let Columns { time, clock, prices, volume, width } = self.columns;
        let needed = prices.into_iter().chain(volume).chain(clock).fold(time, usize::max) + 1;
        row.check_fits(needed, width)?;
        let time_text = joined(row.cell(time), clock.map(|clock| row.cell(clock)));
        let open_time = self.times.time(&time_text)?;
        if open_time.as_second() % 60 != 0 || open_time.subsec_nanosecond() != 0 {
            return Err(format!("{open_time} is not on a whole minute; give each candle's open time, not its close"));
        }
        let price = |index: usize| {
            let price = self
                .mark
                .parse(row.cell(prices[index]))
                .and_then(|number| Price::new(number).map_err(|e| e.to_string()));
            price.map_err(|cause| format!("{}: {cause}", PRICES[index]))
        };
        let volume = volume.map(|column| row.cell(column)).filter(|cell| !cell.is_empty()).map(|cell| {
            let volume = self.mark.parse(cell).and_then(|number| Qty::new(number).map_err(|e| e.to_string()));
            volume.map_err(|cause| format!("volume: {cause}"))
        });
        Candle::new(open_time, [price(0)?, price(1)?, price(2)?, price(3)?], volume.transpose()?)
            .map_err(|e| e.to_string())
    }

    /// Files that were joined end to end repeat their header.
    pub fn is_header(&self, row: &Row) -> bool {
        price_columns(&row.names()) == self.columns.prices.map(Some)
    }
}

/// The columns, and how many rows come before the first candle.
fn find_columns(rows: &[Row]) -> Result<(Columns, usize), (u32, String)> {
    let first = rows.first().ok_or((1, "the file is empty".to_owned()))?;
    for (index, row) in rows.iter().enumerate() {
        if price_columns(&row.names()).iter().flatten().count() >= 2 {
            let (columns, header_rows) = named_columns(&rows[index..]).map_err(|cause| (row.line, cause))?;
            return Ok((columns, index + header_rows));
        }
        if has_digit(row.cell(0)) && (1..5).all(|column| is_number(row.cell(column)) || is_clock(row.cell(column))) {
            // An unknown header, taken for a title, would have its columns read in the wrong order.
            if index > 0 && rows[index - 1].cells().filter(|cell| !cell.is_empty()).count() >= 5 {
                return Err((rows[index - 1].line, "the header has no columns named open, high, low and close".into()));
            }
            return Ok((positional_columns(row), index));
        }
    }
    Err((first.line, "found no candles: expected CSV with the columns timestamp, open, high, low, close".into()))
}

fn named_columns(rows: &[Row]) -> Result<(Columns, usize), String> {
    let mut names = rows[0].names();
    let missing = |name: &str| format!("the header has no `{name}` column");
    let found = price_columns(&names);
    let price = |index: usize| found[index].ok_or_else(|| missing(PRICES[index]));
    let prices = [price(0)?, price(1)?, price(2)?, price(3)?];

    // A data frame can spread its header over three rows, with the time column named in the last.
    let is_more_header =
        |row: &&Row| !has_digit(row.cell(0)) && !prices.iter().any(|column| is_number(row.cell(*column)));
    let header_rows = 1 + rows[1..].iter().take(2).take_while(is_more_header).count();
    if let Some(name) = rows[header_rows - 1]
        .names()
        .into_iter()
        .next()
        .filter(|name| !name.is_empty() && TIME_NAMES.contains(&name.as_str()))
    {
        names[0] = name;
    }
    let named = |wanted: &str| names.iter().position(|name| name == wanted);
    let in_first_row = |column: usize| rows.get(header_rows).map_or("", |row| row.cell(column));
    let clock = named("time").filter(|column| is_clock(in_first_row(*column)));
    // `date` beside a fuller `time` column holds only the day.
    let date_is_partial = |name: &&str| *name == "date" && clock.is_none() && named("time").is_some();
    let time = TIME_NAMES
        .into_iter()
        .filter(|name| !date_is_partial(name))
        .find_map(|name| named(name).filter(|c| Some(*c) != clock));
    let time = time.or_else(|| names.iter().position(|name| name.starts_with("time") || name.starts_with("date")));
    let time = time.ok_or_else(|| missing("timestamp"))?;
    let volume = ["volume", "vol", "v"]
        .into_iter()
        .find_map(named)
        .or_else(|| names.iter().position(|name| name.starts_with("volume")));
    let clock = clock.filter(|_| lacks_clock(in_first_row(time)));
    Ok((Columns { time, clock, prices, volume, width: names.len() }, header_rows))
}

/// With no header, the order is the usual one: time, open, high, low, close, volume.
fn positional_columns(row: &Row) -> Columns {
    let clock = is_clock(row.cell(1)).then_some(1);
    let open = 1 + clock.unwrap_or(0);
    Columns {
        time: 0,
        clock,
        prices: [0, 1, 2, 3].map(|offset| open + offset),
        volume: Some(open + 4).filter(|c| *c < row.len()),
        width: row.len(),
    }
}

fn price_columns(names: &[String]) -> [Option<usize>; 4] {
    PRICES.map(|price| {
        let spellings = [price.to_owned(), format!("{price}price"), format!("{price}last"), price[..1].to_owned()];
        spellings.iter().find_map(|spelling| names.iter().position(|name| name == spelling))
    })
}

fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|mark| mark.parse(cell).is_ok())
}
