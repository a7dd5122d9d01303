//! The owner's list of earnings and ex-dividend dates.

use std::path::Path;

use jiff::civil::Date;
use lastword_gate::{ids::Symbol, wrapper::clipped};
use lastword_options::EventKind;

use super::{DateOrder, FileError, TimeOptions, table::Row};

const COLUMNS: [&str; 3] = ["ticker", "date", "kind"];
const MAX_EVENTS: usize = 100_000;
const ROWS_TO_SETTLE_DATES: usize = 1_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub ticker: Symbol,
    pub date: Date,
    pub kind: EventKind,
}

/// The first bad row is an error, since a date that is skipped would show as no event.
pub fn read_events(path: &Path) -> Result<Vec<Event>, FileError> {
    let mut table = super::Contained::open(path)?.into_table(path, COLUMNS.len())?;
    let mut header = Row::default();
    if !table.next(&mut header)? {
        return Ok(Vec::new());
    }
    let names = header.names();
    let [Some(ticker), Some(date), Some(kind)] = COLUMNS.map(|wanted| names.iter().position(|name| name == wanted))
    else {
        return Err(table.error(header.line, "the header must name the columns `ticker`, `date` and `kind`"));
    };
    let date_order = table.peek(ROWS_TO_SETTLE_DATES)?.iter().find_map(|row| DateOrder::shown_by(row.cell(date)));
    let dates = TimeOptions { date_order, ..TimeOptions::default() };
    let event = |row: &Row| {
        row.check_fits(ticker.max(date).max(kind) + 1, names.len())?;
        let symbol = row.cell(ticker).trim_start_matches(['^', '$']).to_uppercase();
        Ok::<_, String>(Event {
            ticker: symbol.parse().map_err(|error| format!("ticker: {error}"))?,
            date: dates.date(row.cell(date))?,
            kind: kind_of(row.cell(kind))?,
        })
    };

    let mut events = Vec::new();
    let mut row = Row::default();
    while table.next(&mut row)? {
        if events.len() == MAX_EVENTS {
            return Err(table.error(row.line, format!("the file has more than {MAX_EVENTS} events")));
        }
        events.push(event(&row).map_err(|cause| table.error(row.line, cause))?);
    }
    Ok(events)
}

fn kind_of(cell: &str) -> Result<EventKind, String> {
    match cell.to_lowercase().replace(['-', '_', ' '], "").as_str() {
        "earnings" => Ok(EventKind::Earnings),
        "dividend" | "exdividend" => Ok(EventKind::ExDividend),
        _ => Err(format!("kind: `{}` is not earnings or dividend", clipped(cell, 30))),
    }
}
