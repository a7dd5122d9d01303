//! Dates and times in the spellings that exchanges, charting tools and spreadsheets use.

use std::ops::Range;

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    fmt::temporal::DateTimeParser,
    tz::{Offset, TimeZone},
};
use lastword_gate::wrapper::clipped;
use serde::{Deserialize, Serialize};

lastword_gate::named_by_serde!(DateOrder);

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// CST is left out, because it also means China.
const US_ZONES: [(&str, &str); 7] =
    [("EST", "-5"), ("EDT", "-4"), ("CDT", "-5"), ("MST", "-7"), ("MDT", "-6"), ("PST", "-8"), ("PDT", "-7")];
/// From about 1980 to 2090. A spreadsheet counts from 1900 or from 1904, and the number does not say which.
const SPREADSHEET_DAYS: Range<f64> = 29_000.0..70_000.0;
const CLOCK_FORMATS: [&str; 6] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p", "%H%M", "%H%M%S%.f"];

/// How to read a date such as 03/04/2025.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

#[derive(Debug, Clone)]
pub struct TimeOptions {
    /// For times that carry no offset.
    pub zone: TimeZone,
    pub date_order: Option<DateOrder>,
}

impl Default for TimeOptions {
    fn default() -> Self {
        TimeOptions { zone: TimeZone::UTC, date_order: None }
    }
}

/// A date's three numbers, and whether their order is plain from the spelling.
enum Spelled {
    Plain { year: i16, month: i8, day: i8 },
    YearLast { first: i8, second: i8, year: i16 },
}

impl DateOrder {
    pub(super) fn matters_for(cell: &str) -> bool {
        matches!(spelled(split_clock(cell).0), Some(Spelled::YearLast { .. }))
    }

    /// The order that a cell proves, by a number too large for a month.
    pub(super) fn shown_by(cell: &str) -> Option<DateOrder> {
        match spelled(split_clock(cell).0)? {
            Spelled::YearLast { first: 13.., .. } => Some(DateOrder::Dmy),
            Spelled::YearLast { second: 13.., .. } => Some(DateOrder::Mdy),
            _ => None,
        }
    }
}

impl TimeOptions {
    pub fn time(&self, cell: &str) -> Result<Timestamp, String> {
        if let Some(time) = epoch(cell).or_else(|| cell.parse().ok()) {
            return Ok(time);
        }
        let (date, clock) = split_clock(cell);
        let date = self.date(date)?;
        let (clock, zone) =
            self.clock(clock).ok_or_else(|| format!("`{}` is not a time of day", clipped(clock, 40)))?;
        let local = zone.to_ambiguous_timestamp(date.to_datetime(clock));
        local.unambiguous().map_err(|_| {
            format!("`{}` is skipped or repeated when the clocks change; save the file in UTC", clipped(cell, 40))
        })
    }

    pub(super) fn date(&self, cell: &str) -> Result<Date, String> {
        let invalid = || match cell {
            "" => "the date is empty".to_owned(),
            _ if cell.parse::<f64>().is_ok_and(|number| SPREADSHEET_DAYS.contains(&number)) => format!(
                "`{}` is not a date, but may be a spreadsheet's number for one; format that column as dates",
                clipped(cell, 40)
            ),
            _ => format!("`{}` is not a date such as 2025-01-31", clipped(cell, 40)),
        };
        let (year, month, day) = match (spelled(split_clock(cell).0).ok_or_else(invalid)?, self.date_order) {
            (Spelled::Plain { year, month, day }, _) => (year, month, day),
            (Spelled::YearLast { first, second, year }, Some(DateOrder::Dmy)) => (year, second, first),
            (Spelled::YearLast { first, second, year }, Some(DateOrder::Mdy)) => (year, first, second),
            (Spelled::YearLast { first, second, year }, None) if first == second => (year, first, second),
            (Spelled::YearLast { .. }, None) => {
                return Err(format!(
                    "`{}` could have the day or the month first; pass --date-order dmy or mdy",
                    clipped(cell, 40)
                ));
            }
        };
        Date::new(year, month, day).map_err(|_| invalid())
    }

    /// The day, if that is all that `cell` gives. A data frame writes a day as its midnight, in whatever zone.
    pub(super) fn day_alone(&self, cell: &str) -> Option<Date> {
        match epoch(cell).map(|time| TimeZone::UTC.to_datetime(time)) {
            Some(utc) => (utc.time() == Time::midnight()).then_some(utc.date()),
            None => self
                .date(cell)
                .ok()
                .filter(|_| self.clock(split_clock(cell).1).is_some_and(|(time, _)| time == Time::midnight())),
        }
    }

    fn clock(&self, text: &str) -> Option<(Time, TimeZone)> {
        let text = text.to_uppercase().split_whitespace().collect::<String>();
        let american = US_ZONES.iter().find_map(|(name, offset)| Some(format!("{}{offset}", text.strip_suffix(name)?)));
        let text = american.unwrap_or(text);
        let (clock, zone) = text.split_at(text.find(['+', '-', 'Z', 'U', 'G']).unwrap_or(text.len()));
        let zone = match (zone, zone.trim_start_matches("UTC").trim_start_matches("GMT")) {
            ("", _) => self.zone.clone(),
            (_, "" | "Z") => TimeZone::UTC,
            (_, hours) if hours.len() <= 3 => TimeZone::fixed(Offset::from_hours(hours.parse().ok()?).ok()?),
            (_, offset) => DateTimeParser::new().parse_time_zone(offset).ok()?,
        };
        let time = CLOCK_FORMATS.iter().find_map(|format| Time::strptime(format, clock).ok());
        Some((if text.is_empty() { Time::midnight() } else { time? }, zone))
    }
}

/// Whether `cell` is a time of day with no date.
pub(super) fn is_clock(cell: &str) -> bool {
    cell.find(':').is_some_and(|colon| colon <= 2)
}

pub(super) fn lacks_clock(cell: &str) -> bool {
    split_clock(cell).1.is_empty() && epoch(cell).is_none()
}

/// Whether `cell` gives a date or a time in full.
pub(super) fn is_dated(cell: &str) -> bool {
    epoch(cell).is_some() || spelled(split_clock(cell).0).is_some()
}

/// Whether `cell` starts with a digit, or with the name of a month or a day.
pub(super) fn starts_like_a_date(cell: &str) -> bool {
    let word = cell.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
    let is_named = MONTHS.iter().chain(&WEEKDAYS).any(|name| word.starts_with(name));
    cell.starts_with(|c: char| c.is_ascii_digit()) || (is_named && (word.len() == 3 || is_dated(cell)))
}

/// A time that has no zone. Midnight is spelled as its day alone, since the time of day may be in another column.
pub(super) fn spell_local(time: DateTime) -> String {
    if time.time() == Time::midnight() { time.date().to_string() } else { time.to_string() }
}

/// Seconds to nanoseconds, told apart by their number of digits.
fn epoch(cell: &str) -> Option<Timestamp> {
    let digits = cell
        .split_once('.')
        .filter(|(_, fraction)| fraction.bytes().all(|b| b == b'0'))
        .map_or(cell, |(whole, _)| whole);
    let nanoseconds_each = match digits.len() {
        9 | 10 => 1_000_000_000,
        // As milliseconds this would be in 1976. It is a date and a time, such as 202406051430.
        12 if digits.starts_with("199") || digits.starts_with("20") => return None,
        12 | 13 => 1_000_000,
        15 | 16 => 1_000,
        18 | 19 => 1,
        _ => return None,
    };
    let time = Timestamp::from_nanosecond(i128::from(digits.parse::<u64>().ok()?) * nanoseconds_each);
    time.ok()
}

fn split_clock(cell: &str) -> (&str, &str) {
    if let Some(parts) = split_compact(cell) {
        return parts;
    }
    let Some(colon) = cell.find(':') else { return (cell, "") };
    let date = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    (date.trim_end_matches([' ', ',', 'T', 't']), &cell[date.len()..])
}

/// `20240605 143000`, with or without its seconds and the space.
fn split_compact(cell: &str) -> Option<(&str, &str)> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (date, rest) = cell.split_at_checked(8).filter(|(date, _)| digits(date) == 8)?;
    let clock = rest.strip_prefix([' ', 'T', '_']).unwrap_or(rest);
    matches!(digits(clock), 4 | 6).then_some((date, clock))
}

fn spelled(date: &str) -> Option<Spelled> {
    let named = |names: &[&str], word: &str| {
        names.iter().position(|name| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name)))
    };
    let words =
        date.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && named(&WEEKDAYS, word).is_none());
    let words: Vec<_> = words.take(4).collect();
    let month = |word: &str| named(&MONTHS, word).and_then(|index| i8::try_from(index + 1).ok());
    let year = |word: &str| match (word.len(), word.parse::<i16>().ok()?) {
        (4, year) => Some(year),
        (2, year) => Some(year + if year < 70 { 2000 } else { 1900 }),
        _ => None,
    };
    let plain = |y: &str, month: Option<i8>, d: &str| {
        Some(Spelled::Plain { year: year(y)?, month: month?, day: d.parse().ok()? })
    };
    match words[..] {
        [compact] if compact.len() == 8 => plain(compact.get(..4)?, compact.get(4..6)?.parse().ok(), compact.get(6..)?),
        [y, m, d] if y.len() == 4 && month(y).is_none() => plain(y, month(m).or(m.parse().ok()), d),
        [m, d, y] if month(m).is_some() => plain(y, month(m), d),
        [d, m, y] if month(m).is_some() => plain(y, month(m), d),
        [first, second, y] => {
            Some(Spelled::YearLast { first: first.parse().ok()?, second: second.parse().ok()?, year: year(y)? })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_spellings_give_one_time() {
        let options = TimeOptions { date_order: Some(DateOrder::Mdy), ..TimeOptions::default() };
        for cell in [
            "2024-06-05T14:30:00Z",
            "2024-06-05 17:30:00+03:00",
            "2024-06-05 14:30",
            "2024.06.05 14:30:00",
            "2024/06/05 10:30:00 -0400",
            "20240605 14:30:00.000 UTC",
            "06.05.2024 14:30",
            "6/5/24 2:30 PM",
            "Wed Jun 5 2024 14:30",
            "June 5, 2024, 2:30:00 pm",
            "05-Jun-24 14:30",
            "June 5, 2024 10:30 AM EDT",
            "5 June 2024 16:30 GMT+2",
            "20240605 143000",
            "20240605T1430",
            "20240605143000",
            "202406051430",
            "20240605T103000-04:00",
            "1717597800",
            "1717597800.0",
            "1717597800000",
            "1717597800000000",
        ] {
            assert_eq!(
                options.time(cell).map(|time| time.to_string()).as_deref(),
                Ok("2024-06-05T14:30:00Z"),
                "{cell}"
            );
        }
    }

    #[test]
    fn doubt_is_an_error() {
        let new_york = TimeOptions { zone: TimeZone::get("America/New_York").unwrap(), date_order: None };
        assert_eq!(new_york.time("2024-06-05 10:30").unwrap().to_string(), "2024-06-05T14:30:00Z");
        for (cell, cause) in [
            ("06/05/2024 10:30", "--date-order"),
            ("06.05.2024 10:30", "--date-order"),
            ("2024-11-03 01:30", "clocks change"),
            ("2024-02-30", "not a date"),
            ("2024-06-05 10:30 CEST", "not a time of day"),
            ("45448.6", "format that column as dates"),
            ("1.7176E+12", "not a date"),
        ] {
            assert!(new_york.time(cell).unwrap_err().contains(cause), "{cell}");
        }
    }
}
