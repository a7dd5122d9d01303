//! The owner's list of earnings and ex-dividend dates.

use std::path::Path;

use jiff::civil::Date;
use lastword_gate::{ids::Symbol, wrapper::clipped};
use lastword_options::EventKind;

use super::{
    FileError, TimeOptions,
    columns::{Header, date_order, fields::event},
    table::{Row, Source},
};

const MAX_EVENTS: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub ticker: Symbol,
    pub date: Date,
    pub kind: EventKind,
}

/// The first bad row is an error, since a date that is skipped would show as no event.
pub fn read_events(path: &Path) -> Result<Vec<Event>, FileError> {
    let mut table = Source::only(path)?.into_table(event::ALL.len())?;
    if table.peek(1)?.is_empty() {
        return Ok(Vec::new());
    }
    let (_, header) = Header::read(&mut table, event::ALL, event::ALL, &[])?;
    let [Some(ticker), Some(date), Some(kind)] =
        [event::TICKER, event::DATE, event::KIND].map(|field| header.find(field))
    else {
        return Err(table.error(header.row.line, "the header must name the columns `ticker`, `date` and `kind`"));
    };
    let dates = TimeOptions { date_order: date_order(&mut table, &[date])?, ..TimeOptions::default() };
    let event = |row: &Row| {
        row.check_fits(ticker.max(date).max(kind) + 1, header.names.len())?;
        let symbol = row.cell(ticker).trim_start_matches(['^', '$']).to_uppercase();
        Ok::<_, String>(Event {
            ticker: symbol.parse().map_err(|error| format!("ticker: {error}"))?,
            date: dates.date(row.cell(date)).map_err(|_| {
                format!("date: `{}` is not clearly one date; write it as 2025-01-31", clipped(row.cell(date), 30))
            })?,
            kind: kind_of(row.cell(kind))?,
        })
    };

    let mut events = Vec::new();
    table.each_row(
        |row| header.is_repeated_by(row),
        |row| {
            if events.len() == MAX_EVENTS {
                return Err(format!("the file has more than {MAX_EVENTS} events"));
            }
            events.push(event(row)?);
            Ok(())
        },
    )?;
    Ok(events)
}

fn kind_of(cell: &str) -> Result<EventKind, String> {
    match cell.to_lowercase().replace(['-', '_', ' '], "").as_str() {
        "earnings" => Ok(EventKind::Earnings),
        "dividend" | "exdividend" => Ok(EventKind::ExDividend),
        _ => Err(format!("kind: `{}` is not earnings or dividend", clipped(cell, 30))),
    }
}
