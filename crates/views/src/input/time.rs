//! Times as people type them, in an argument or a form.

use jiff::Timestamp;
use lastword_files::{DateOrder, TimeOptions};

/// A date or a time, in UTC unless it has an offset.
pub fn time(text: &str) -> Result<Timestamp, String> {
    let read = |order| TimeOptions { date_order: Some(order), ..TimeOptions::default() }.time(text);
    let day_first = read(DateOrder::Dmy);
    let month_first = read(DateOrder::Mdy);
    if day_first.is_ok() && month_first.is_ok() && day_first != month_first {
        return Err("the day or the month could be first; write it as 2026-01-31".into());
    }
    let time = day_first.or(month_first)?;
    if time.as_second() < 0 {
        return Err("expected a time since 1970".into());
    }
    Ok(time)
}
