//! The hours of each day in which setups are taken.

use std::str::FromStr;

use jiff::{Timestamp, civil::Time, tz::TimeZone};

use crate::Session;

/// A session, or a range on some zone's clock. Either includes its start and not its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TradingHours {
    Session(Session),
    /// It runs over midnight if it ends before it starts.
    Range {
        start: Time,
        end: Time,
        zone: TimeZone,
    },
}

impl TradingHours {
    pub fn include(&self, at: Timestamp) -> bool {
        match self {
            TradingHours::Session(session) => session.window(at).contains(&at),
            TradingHours::Range { start, end, zone } => {
                let clock = zone.to_datetime(at).time();
                if start < end { *start <= clock && clock < *end } else { *start <= clock || clock < *end }
            }
        }
    }
}

impl FromStr for TradingHours {
    type Err = String;

    fn from_str(text: &str) -> Result<TradingHours, String> {
        match text.to_lowercase().replace([' ', '-'], "_").as_str() {
            "tokyo" | "asia" => Ok(TradingHours::Session(Session::Asia)),
            "london" => Ok(TradingHours::Session(Session::London)),
            "new_york" => Ok(TradingHours::Session(Session::NewYork)),
            _ => range(text),
        }
    }
}

fn range(text: &str) -> Result<TradingHours, String> {
    let unreadable = || {
        format!(
            "{text:?} is not tokyo, london, new_york, or a range with its zone such as \"02:00-05:00 America/New_York\""
        )
    };
    let (times, zone) = text.rsplit_once(' ').ok_or_else(unreadable)?;
    let (start, end) = times.split_once(['-', '–']).ok_or_else(unreadable)?;
    let start = time_of_day(start).ok_or_else(unreadable)?;
    let end = time_of_day(end).ok_or_else(unreadable)?;
    let zone =
        TimeZone::get(zone).map_err(|_| format!("{zone:?} is not a time zone such as UTC or America/New_York"))?;
    if start == end {
        return Err(format!("{text:?} ends when it starts; for any time, leave `sessions` out"));
    }
    Ok(TradingHours::Range { start, end, zone })
}

fn time_of_day(text: &str) -> Option<Time> {
    match text.trim() {
        "24:00" => Some(Time::midnight()),
        text => Time::strptime("%H:%M", text).ok(),
    }
}
