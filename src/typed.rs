//! Values as people type them, in an argument or a form.

use jiff::Timestamp;
use lastword_files::{DateOrder, TimeOptions};

/// A date or a time, in UTC unless it has an offset.
pub fn time(text: &str) -> Result<Timestamp, String> {
    let read = |order| TimeOptions { date_order: Some(order), ..TimeOptions::default() }.time(text);
    match (read(DateOrder::Dmy), read(DateOrder::Mdy)) {
        (Ok(one), Ok(other)) if one != other => {
            Err("the day or the month could be first; write it as 2026-01-31".into())
        }
        (Ok(time), _) | (_, Ok(time)) if time.as_second() < 0 => Err("expected a time since 1970".into()),
        (one, other) => one.or(other),
    }
}
