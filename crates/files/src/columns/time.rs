//! A row's time, in one column or as a date and a time of day.

use std::borrow::Cow;

use crate::{
    DateOrder, FileError,
    table::{Row, Table},
    times::{is_clock, lacks_clock},
};

/// Enough one-minute candles to pass the 12th of any month.
const ROWS_TO_SETTLE_TIMES: usize = 20_000;

#[derive(Clone, Copy)]
pub(crate) struct TimeColumns {
    pub date: usize,
    clock: Option<Clock>,
}

#[derive(Clone, Copy)]
struct Clock {
    column: usize,
    /// For one with no colons: 4 or 6. A spreadsheet drops the zeros in front.
    digits: usize,
}

impl TimeColumns {
    pub const fn only(column: usize) -> TimeColumns {
        TimeColumns { date: column, clock: None }
    }

    /// Chooses among `times` and `clocks`, each likeliest first, by what the coming rows of `table` hold.
    pub fn among(table: &mut Table, times: &[usize], clocks: &[usize]) -> Result<Option<TimeColumns>, FileError> {
        let first = table.peek(1)?.first().cloned().unwrap_or_default();
        let holds_clock = |column: &usize| is_clock(first.cell(*column)) || is_compact_clock(first.cell(*column));
        let clock = clocks.iter().copied().find(holds_clock);
        let could_be_date = |column: &usize| Some(*column) != clock && !is_clock(first.cell(*column));
        let Some(date) = times.iter().copied().find(could_be_date) else { return Ok(None) };
        let clock = match clock.filter(|_| lacks_clock(first.cell(date))) {
            Some(column) if is_clock(first.cell(column)) => Some(Clock { column, digits: 0 }),
            Some(column) => {
                let digits = digits_shown(table.peek(ROWS_TO_SETTLE_TIMES)?, date, column);
                let doubt =
                    "its times of day could be hours and minutes, or minutes and seconds; save them with colons";
                Some(Clock { column, digits: digits.ok_or_else(|| table.error(first.line, doubt))? })
            }
            None => None,
        };
        Ok(Some(TimeColumns { date, clock }))
    }

    pub fn columns(self) -> impl Iterator<Item = usize> {
        [self.date].into_iter().chain(self.clock.map(|clock| clock.column))
    }

    pub fn text(self, row: &Row) -> Cow<'_, str> {
        let date = row.cell(self.date);
        let Some(Clock { column, digits }) = self.clock else { return date.into() };
        match row.cell(column) {
            clock if digits > 0 && is_compact_clock(clock) => format!("{date} {}", with_colons(clock, digits)).into(),
            clock => format!("{date} {clock}").into(),
        }
    }
}

/// The order of day and month that `columns` show, if it matters and they do.
pub(crate) fn date_order(table: &mut Table, columns: &[usize]) -> Result<Option<DateOrder>, FileError> {
    let first = table.peek(1)?.first().cloned().unwrap_or_default();
    let in_doubt = Vec::from_iter(columns.iter().filter(|column| DateOrder::matters_for(first.cell(**column))));
    let rows = table.peek(if in_doubt.is_empty() { 0 } else { ROWS_TO_SETTLE_TIMES })?;
    Ok(rows.iter().flat_map(|row| in_doubt.iter().map(|column| row.cell(**column))).find_map(DateOrder::shown_by))
}

fn is_compact_clock(cell: &str) -> bool {
    (1..=6).contains(&cell.len()) && cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `1500` is 15:00, with 4 digits, or 00:15:00, with 6.
fn digits_shown(rows: &[Row], date: usize, clock: usize) -> Option<usize> {
    let rows = Vec::from_iter(rows.iter().filter(|row| is_compact_clock(row.cell(clock))));
    let clocks = || rows.iter().map(|row| row.cell(clock));
    if clocks().any(|cell| cell.len() > 4) {
        return Some(6);
    }
    // With seconds, all of these would be before one in the morning.
    let spans_days = rows.windows(2).any(|pair| pair[0].cell(date) != pair[1].cell(date));
    let shows_minutes = |cell: &str| cell.len() > 1 && (cell.starts_with('0') || !cell.ends_with("00"));
    (spans_days || clocks().any(shows_minutes) || clocks().all(|cell| cell == "0")).then_some(4)
}

fn with_colons(clock: &str, digits: usize) -> String {
    let padded = format!("{clock:0>digits$}");
    Vec::from_iter(padded.as_bytes().chunks(2).map(String::from_utf8_lossy)).join(":")
}
