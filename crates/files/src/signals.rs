//! Reads a table of signals, for a replay.

use std::path::Path;

use jiff::Timestamp;
use lastword_gate::ids::SourceName;
use lastword_market::outside::{RawSignal, SignalRequest};

use super::{
    DateOrder, FileError, TimeOptions,
    numbers::DecimalMark,
    table::{Row, Table},
    times::{is_clock, joined, lacks_clock},
};

const MAX_SIGNALS: usize = 200_000;
const MAX_TITLE_ROWS: usize = 50;
const ROWS_TO_SETTLE_SPELLING: usize = 20_000;
/// `time`, `symbol` and `side`.
const FEWEST_COLUMNS: usize = 3;

// What each column may be called, in order of preference, with only its letters and digits.
const TIME: &[&str] = &["time", "timestamp", "datetime", "date"];
const SYMBOL: &[&str] = &["symbol", "ticker", "pair"];
const SIDE: &[&str] = &["side", "direction"];
const ENTRY: &[&str] = &["entry", "entryprice"];
const STOP_LOSS: &[&str] = &["stoploss", "sl", "stop"];
const TAKE_PROFIT: &[&str] = &["takeprofit", "tp", "target"];
const ID: &[&str] = &["id", "signalid"];
const SOURCE: &[&str] = &["source"];
const NOTE: &[&str] = &["note", "notes"];

/// A file's signals, in the order of its rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SignalFile {
    pub rows: Vec<SignalRow>,
    /// Columns that are no field of a signal. One may be a misspelt `stop_loss`.
    pub ignored_columns: Vec<String>,
    /// The last line, if it has no line break, since a file cut inside its last value looks the same.
    pub unterminated_line: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SignalRow {
    pub line: u32,
    pub time: Timestamp,
    pub request: SignalRequest,
}

struct Columns {
    time: usize,
    /// Where the time of day has a column of its own.
    clock: Option<usize>,
    symbol: usize,
    side: usize,
    entry: Option<usize>,
    stop_loss: Option<usize>,
    take_profit: Option<usize>,
    id: Option<usize>,
    source: Option<usize>,
    note: Option<usize>,
}

struct Layout {
    header: Row,
    columns: Columns,
    mark: DecimalMark,
    times: TimeOptions,
}

/// The first bad row is an error, so that no result rests on part of a file.
pub fn read_signals(path: &Path, times: &TimeOptions) -> Result<SignalFile, FileError> {
    let mut table = super::Contained::open(path)?.into_table(path, FEWEST_COLUMNS)?;
    let layout = Layout::detect(&mut table, times)?;
    let header_names = layout.header.names();
    let mut rows = Vec::new();
    let mut row = Row::default();
    while table.next(&mut row)? {
        // Files that were joined end to end repeat their header.
        if row.names() == header_names {
            continue;
        }
        if rows.len() == MAX_SIGNALS {
            return Err(table.error(row.line, "a file has at most 200,000 signals; use a shorter period"));
        }
        rows.push(layout.signal(&row).map_err(|cause| table.error(row.line, cause))?);
    }
    if rows.is_empty() {
        return Err(table.error(layout.header.line, "the file has no signals"));
    }
    Ok(SignalFile { rows, ignored_columns: layout.ignored_columns(), unterminated_line: table.unterminated_line() })
}

impl Layout {
    /// Leaves `table` at its first signal.
    fn detect(table: &mut Table, times: &TimeOptions) -> Result<Layout, FileError> {
        let top = table.peek(MAX_TITLE_ROWS)?;
        let Some(place) = top.iter().position(is_header) else {
            return Err(table.error(1, "found no header: expected the columns time, symbol and side"));
        };
        let header = top[place].clone();
        let columns = Columns::named(&header, top.get(place + 1));
        let columns = columns.map_err(|cause| table.error(header.line, cause))?;
        table.skip(place + 1);

        let rows = table.peek(ROWS_TO_SETTLE_SPELLING)?;
        let shown_order = || rows.iter().find_map(|row| DateOrder::shown_by(row.cell(columns.time)));
        let times = TimeOptions { date_order: times.date_order.or_else(shown_order), ..times.clone() };
        let price_columns = || [columns.entry, columns.stop_loss, columns.take_profit].into_iter().flatten();
        let prices = rows.iter().flat_map(|row| price_columns().map(|column| (row.line, row.cell(column))));
        let mark = DecimalMark::of(prices).map_err(|(line, cause)| table.error(line, cause))?;
        Ok(Layout { header, columns, mark, times })
    }

    fn signal(&self, row: &Row) -> Result<SignalRow, String> {
        let columns = &self.columns;
        let is_flat = row.cell(columns.side).eq_ignore_ascii_case("flat");
        // An entry that lacks cells may have been cut off before its stop.
        let needed = if is_flat { None } else { columns.used().max() };
        row.check_fits(needed.map_or(0, |last| last + 1), self.header.len())?;

        let time = joined(row.cell(columns.time), columns.clock.map(|clock| row.cell(clock)));
        let time = self.times.time(&time).map_err(|cause| format!("time: {cause}"))?;
        let text = |column: Option<usize>| column.map(|column| row.cell(column).to_owned());
        let price = |name: &str, column| match text(column).filter(|cell| !cell.is_empty() && !is_flat) {
            Some(cell) => {
                self.mark.parse(&cell).map(|price| Some(price.to_string())).map_err(|cause| format!("{name}: {cause}"))
            }
            None => Ok(None),
        };
        let raw = RawSignal {
            symbol: text(Some(columns.symbol)),
            side: text(Some(columns.side)),
            entry: price("entry", columns.entry)?,
            stop_loss: price("stop_loss", columns.stop_loss)?,
            take_profit: price("take_profit", columns.take_profit)?,
            id: text(columns.id),
            source: text(columns.source),
            time: Some(time.to_string()),
            note: text(columns.note),
        };
        let request = raw.parse(&SourceName::of_files()).map_err(|refusal| refusal.cause)?;
        Ok(SignalRow { line: row.line, time, request })
    }

    fn ignored_columns(&self) -> Vec<String> {
        let is_used = |column| self.columns.used().any(|used| used == column);
        let ignored = self.header.cells().enumerate().filter(|(column, name)| !is_used(*column) && !name.is_empty());
        ignored.map(|(_, name)| name.to_owned()).collect()
    }
}

impl Columns {
    fn named(header: &Row, first_row: Option<&Row>) -> Result<Columns, String> {
        let names = header.names();
        let find = |spellings| column_called(spellings, &names);
        let require = |spellings| find(spellings).ok_or_else(|| format!("the header has no `{}` column", spellings[0]));
        let first_cell = |column| first_row.map_or("", |row| row.cell(column));
        let time = require(TIME)?;
        let date = find(&["date"]).filter(|date| is_clock(first_cell(time)) && lacks_clock(first_cell(*date)));
        Ok(Columns {
            time: date.unwrap_or(time),
            clock: date.and(Some(time)),
            symbol: require(SYMBOL)?,
            side: require(SIDE)?,
            entry: find(ENTRY),
            stop_loss: find(STOP_LOSS),
            take_profit: find(TAKE_PROFIT),
            id: find(ID),
            source: find(SOURCE),
            note: find(NOTE),
        })
    }

    fn used(&self) -> impl Iterator<Item = usize> {
        let optional = [self.clock, self.entry, self.stop_loss, self.take_profit, self.id, self.source, self.note];
        [self.time, self.symbol, self.side].into_iter().chain(optional.into_iter().flatten())
    }
}

fn is_header(row: &Row) -> bool {
    let names = row.names();
    [TIME, SYMBOL, SIDE].iter().filter_map(|spellings| column_called(spellings, &names)).count() >= 2
}

fn column_called(spellings: &[&str], names: &[String]) -> Option<usize> {
    spellings.iter().find_map(|spelling| names.iter().position(|name| name == spelling))
}
