//! Reads a table of signals, for a replay.

use std::path::Path;

use jiff::Timestamp;
use lastword_gate::{ids::SourceName, wrapper::clipped};
use lastword_market::outside::{RawSignal, SignalRequest};

use super::{
    ColumnChoice, FileError, TimeOptions,
    columns::{Header, TimeColumns, date_order, fields::signal},
    numbers::DecimalMark,
    table::{Row, Source, Table},
};

const MAX_SIGNALS: usize = 200_000;
/// Many rows may go by with no price in them.
const ROWS_TO_SETTLE_NUMBERS: usize = 20_000;
/// `time`, `symbol` and `side`.
const FEWEST_COLUMNS: usize = 3;

/// A file's signals, in the order of its rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SignalFile {
    pub rows: Vec<SignalRow>,
    /// Columns that are no field of a signal.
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
    time: TimeColumns,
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
    header: Header,
    columns: Columns,
    mark: DecimalMark,
    times: TimeOptions,
}

/// The first bad row is an error, so that no result rests on part of a file.
pub fn read_signals(path: &Path, times: &TimeOptions, choices: &[ColumnChoice]) -> Result<SignalFile, FileError> {
    let mut table = Source::only(path)?.into_table(FEWEST_COLUMNS)?;
    let layout = Layout::detect(&mut table, times, choices)?;
    let mut rows = Vec::new();
    table.each_row(
        |row| layout.header.is_repeated_by(row),
        |row| {
            if rows.len() == MAX_SIGNALS {
                return Err("a file has at most 200,000 signals; use a shorter period".into());
            }
            rows.push(layout.signal(row)?);
            Ok(())
        },
    )?;
    if rows.is_empty() {
        return Err(table.error(layout.header.row.line, "the file has no signals"));
    }
    Ok(SignalFile { rows, ignored_columns: layout.ignored_columns(), unterminated_line: table.unterminated_line() })
}

impl Layout {
    /// Leaves `table` at its first signal.
    fn detect(table: &mut Table, times: &TimeOptions, choices: &[ColumnChoice]) -> Result<Layout, FileError> {
        let (_, header) = Header::read(table, signal::ALL, &[signal::TIME, signal::SYMBOL, signal::SIDE], choices)?;
        let candidates = |field| header.candidates(field, header.all());
        let time = TimeColumns::among(table, &candidates(signal::TIME), &candidates(signal::CLOCK))?;
        let columns = Columns::named(&header, time).map_err(|cause| table.error(header.row.line, cause))?;
        columns.refuse_near_misses(&header).map_err(|cause| table.error(header.row.line, cause))?;
        let date_order = times.date_order.or(date_order(table, &[columns.time.date])?);
        let prices = Vec::from_iter([columns.entry, columns.stop_loss, columns.take_profit].into_iter().flatten());
        let mark = DecimalMark::in_rows(table, &prices, ROWS_TO_SETTLE_NUMBERS)?;
        Ok(Layout { header, columns, mark, times: TimeOptions { date_order, ..times.clone() } })
    }

    fn signal(&self, row: &Row) -> Result<SignalRow, String> {
        let columns = &self.columns;
        let is_flat = row.cell(columns.side).eq_ignore_ascii_case("flat");
        // An entry that lacks cells may have been cut off before its stop.
        let needed = if is_flat { None } else { columns.used().max() };
        row.check_fits(needed.map_or(0, |last| last + 1), self.header.names.len())?;

        let time = self.times.time(&columns.time.text(row)).map_err(|cause| format!("time: {cause}"))?;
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
        let ignored =
            self.header.row.cells().enumerate().filter(|(column, name)| !is_used(*column) && !name.is_empty());
        ignored.map(|(_, name)| name.to_owned()).collect()
    }
}

impl Columns {
    fn named(header: &Header, time: Option<TimeColumns>) -> Result<Columns, String> {
        Ok(Columns {
            time: time.ok_or_else(|| header.lacks(signal::TIME))?,
            symbol: header.require(signal::SYMBOL)?,
            side: header.require(signal::SIDE)?,
            entry: header.find(signal::ENTRY),
            stop_loss: header.find(signal::STOP_LOSS),
            take_profit: header.find(signal::TAKE_PROFIT),
            id: header.find(signal::ID),
            source: header.find(signal::SOURCE),
            note: header.find(signal::NOTE),
        })
    }

    /// A misspelt `stop_loss` would be replayed with a stop that nobody chose.
    fn refuse_near_misses(&self, header: &Header) -> Result<(), String> {
        let prices = [
            (self.entry, signal::ENTRY, &["entry"][..]),
            (self.stop_loss, signal::STOP_LOSS, &["stop"]),
            (self.take_profit, signal::TAKE_PROFIT, &["take", "target"]),
        ];
        for (_, field, starts) in prices.into_iter().filter(|(found, ..)| found.is_none()) {
            let is_alike = |column: &usize| starts.iter().any(|start| header.names[*column].starts_with(start));
            if let Some(column) = header.all().filter(is_alike).find(|column| self.used().all(|used| used != *column)) {
                let name = clipped(header.row.cell(column), 30);
                let key = field.key;
                return Err(format!("`{name}` may be the `{key}` column; pass --column {key}=NAME, or rename it"));
            }
        }
        Ok(())
    }

    fn used(&self) -> impl Iterator<Item = usize> {
        let optional = [self.entry, self.stop_loss, self.take_profit, self.id, self.source, self.note];
        self.time.columns().chain([self.symbol, self.side]).chain(optional.into_iter().flatten())
    }
}
