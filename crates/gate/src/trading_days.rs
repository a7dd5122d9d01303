//! When US stocks and options trade, by the exchanges' standing rules. A closure for a storm or a funeral is not known.

use std::ops::Range;

use jiff::{
    Timestamp, ToSpan,
    civil::{Date, Weekday},
};

use crate::options::new_york;

const FIRST_JUNETEENTH: i16 = 2022;

pub fn is_trading_day(day: Date) -> bool {
    !matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday) && !is_holiday(day)
}

/// `day` if the market opens on it, and the trading days before it, latest first.
pub fn trading_days_back_from(day: Date) -> impl Iterator<Item = Date> {
    day.series((-1).day()).filter(|day| is_trading_day(*day))
}

/// Whether options of this date are the month's standard ones: those of its third Friday, or of the day that stands for it.
pub fn is_monthly_expiry(day: Date) -> bool {
    let last_trading_day = |day| trading_days_back_from(day).next();
    day.nth_weekday_of_month(3, Weekday::Friday).is_ok_and(|friday| last_trading_day(friday) == last_trading_day(day))
}

/// From the opening bell to the closing one. `None` if the market does not open that day.
pub fn regular_hours(day: Date) -> Option<Range<Timestamp>> {
    if !is_trading_day(day) {
        return None;
    }
    let closing_hour = if is_half_day(day) { 13 } else { 16 };
    let opens = new_york().to_timestamp(day.at(9, 30, 0, 0)).ok()?;
    let closes = new_york().to_timestamp(day.at(closing_hour, 0, 0, 0)).ok()?;
    Some(opens..closes)
}

fn is_half_day(day: Date) -> bool {
    let is_after_thanksgiving = day.month() == 11 && day.weekday() == Weekday::Friday && (23..=29).contains(&day.day());
    is_after_thanksgiving || matches!((day.month(), day.day()), (7, 3) | (12, 24))
}

fn is_holiday(day: Date) -> bool {
    let is_nth =
        |nth: i8, weekday, month| day.month() == month && day.nth_weekday_of_month(nth, weekday).ok() == Some(day);
    // One that falls on a weekend is kept on the Friday or the Monday, though never in another year.
    let is_kept_for = |month: i8, date: i8| {
        day.month() == month
            && matches!((day.day() - date, day.weekday()), (0, _) | (-1, Weekday::Friday) | (1, Weekday::Monday))
    };
    is_kept_for(1, 1)
        || is_nth(3, Weekday::Monday, 1)
        || is_nth(3, Weekday::Monday, 2)
        || easter(day.year()) == day.checked_add(2.days()).ok()
        || is_nth(-1, Weekday::Monday, 5)
        || (is_kept_for(6, 19) && day.year() >= FIRST_JUNETEENTH)
        || is_kept_for(7, 4)
        || is_nth(1, Weekday::Monday, 9)
        || is_nth(4, Weekday::Thursday, 11)
        || is_kept_for(12, 25)
}

/// The Sunday after the church's full moon of spring.
fn easter(year: i16) -> Option<Date> {
    let cycle = year % 19;
    let century = year / 100;
    let days = (19 * cycle + century - century / 4 - (8 * century + 13) / 25 + 15) % 30;
    let days = days - i16::from(days == 29 || (days == 28 && cycle > 10));
    Date::new(year, 3, 21).ok()?.checked_add(days.days()).ok()?.nth_weekday(1, Weekday::Sunday).ok()
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn regular_hours_follow_daylight_saving_and_end_early_on_half_days() {
        let utc =
            |day| regular_hours(day).map(|hours| [hours.start, hours.end].map(|at| at.strftime("%R").to_string()));
        assert_eq!(utc(date(2025, 3, 7)).unwrap(), ["14:30", "21:00"]);
        assert_eq!(utc(date(2025, 3, 10)).unwrap(), ["13:30", "20:00"]);
        assert_eq!(utc(date(2025, 7, 3)).unwrap(), ["13:30", "17:00"]);
        assert_eq!(utc(date(2025, 11, 28)).unwrap(), ["14:30", "18:00"]);
        assert_eq!(utc(date(2025, 12, 24)).unwrap(), ["14:30", "18:00"]);
        // Independence Day is a Saturday, so its eve is the holiday.
        assert_eq!(utc(date(2026, 7, 3)), None);
    }

    #[test]
    fn a_monthly_is_the_third_friday_or_the_day_that_stands_for_it() {
        // A Friday, the eve of Good Friday, and a Saturday from when monthlies were dated so.
        assert!([date(2023, 10, 20), date(2025, 4, 17), date(2014, 8, 16)].into_iter().all(is_monthly_expiry));
        assert!(![date(2023, 10, 13), date(2023, 10, 19), date(2023, 10, 27)].into_iter().any(is_monthly_expiry));
    }

    #[test]
    fn holidays_follow_the_exchanges_calendar() {
        for (year, expected) in [
            (2019, "01-01 01-21 02-18 04-19 05-27 07-04 09-02 11-28 12-25"),
            (2021, "01-01 01-18 02-15 04-02 05-31 07-05 09-06 11-25 12-24"),
            (2022, "01-17 02-21 04-15 05-30 06-20 07-04 09-05 11-24 12-26"),
            (2024, "01-01 01-15 02-19 03-29 05-27 06-19 07-04 09-02 11-28 12-25"),
        ] {
            let days = date(year, 1, 1).series(1.day()).take_while(|day| day.year() == year);
            let closed = days.filter(|day| day.weekday().to_monday_one_offset() <= 5 && !is_trading_day(*day));
            assert_eq!(closed.map(|day| day.strftime("%m-%d").to_string()).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
