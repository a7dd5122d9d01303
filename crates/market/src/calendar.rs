//! When days and sessions begin and end.

use std::{ops::Range, sync::LazyLock};

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
use lastword_gate::{names::Venue, options::new_york};
use serde::{Deserialize, Serialize};

use crate::Timeframe;

lastword_gate::named_by_serde!(Session);

static TOKYO: LazyLock<TimeZone> = LazyLock::new(|| bundled("Asia/Tokyo"));
static LONDON: LazyLock<TimeZone> = LazyLock::new(|| bundled("Europe/London"));

#[expect(clippy::expect_used, reason = "the time zone database is compiled in, and a test reads each zone")]
fn bundled(name: &str) -> TimeZone {
    TimeZone::get(name).expect("a bundled time zone")
}

/// Whose midnight ends the day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Calendar {
    Utc,
    NewYork,
}

impl Calendar {
    pub fn of(venue: Venue) -> Calendar {
        if venue.capabilities().is_always_open { Calendar::Utc } else { Calendar::NewYork }
    }

    /// The period of `timeframe` that holds `time`.
    pub fn period(self, timeframe: Timeframe, time: Timestamp) -> Range<Timestamp> {
        if (self, timeframe) == (Calendar::NewYork, Timeframe::D1) {
            return daily_window(new_york(), 0..24, time);
        }
        let into_period = time.as_second().rem_euclid(timeframe.duration().as_secs());
        let start = time - SignedDuration::new(into_period, time.subsec_nanosecond());
        start..start + timeframe.duration()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Session {
    Asia,
    London,
    NewYork,
}

impl Session {
    pub const ALL: [Session; 3] = [Session::Asia, Session::London, Session::NewYork];

    /// The session that is open at `time`, or else the next one.
    pub fn window(self, time: Timestamp) -> Range<Timestamp> {
        match self {
            Session::Asia => daily_window(&TOKYO, 9..18, time),
            Session::London => daily_window(&LONDON, 8..17, time),
            Session::NewYork => daily_window(new_york(), 8..17, time),
        }
    }
}

fn daily_window(zone: &TimeZone, hours: Range<i64>, time: Timestamp) -> Range<Timestamp> {
    let at = |date: Date, hour| {
        let wall_clock = date.at(0, 0, 0, 0).saturating_add(SignedDuration::from_hours(hour));
        // Fails only at the edge of the calendar, thousands of years from any valid candle.
        zone.to_timestamp(wall_clock).unwrap_or(Timestamp::MAX)
    };
    let today = zone.to_datetime(time).date();
    let shift = if time < at(today, hours.end) { 0 } else { 24 };
    at(today, hours.start + shift)..at(today, hours.end + shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(range: Range<Timestamp>) -> String {
        format!("{} {}", range.start.strftime("%d %H"), range.end.strftime("%d %H"))
    }

    #[test]
    fn sessions_follow_daylight_saving() {
        for (session, time, expected) in [
            (Session::Asia, "2025-07-01T03:00Z", "01 00 01 09"),
            (Session::London, "2025-01-15T03:00Z", "15 08 15 17"),
            (Session::London, "2025-07-15T16:00Z", "16 07 16 16"),
            // New York has changed its clocks by mid-March, and London has not.
            (Session::NewYork, "2025-03-14T12:00Z", "14 12 14 21"),
            (Session::London, "2025-03-14T12:00Z", "14 08 14 17"),
        ] {
            assert_eq!(span(session.window(time.parse().unwrap())), expected);
        }
    }

    #[test]
    fn a_stock_day_ends_at_new_york_midnight() {
        let day = |calendar: Calendar, time: &str| span(calendar.period(Timeframe::D1, time.parse().unwrap()));
        assert_eq!(day(Calendar::NewYork, "2025-01-16T00:30Z"), "15 05 16 05");
        assert_eq!(day(Calendar::NewYork, "2025-03-09T12:00Z"), "09 05 10 04");
        assert_eq!(day(Calendar::Utc, "2025-01-16T00:30Z"), "16 00 17 00");
    }
}
