//! Stock bars. Like the real ones, they include extended hours, and a long one can straddle the opening bell.

use jiff::{Timestamp, civil::Weekday};
use rust_decimal::prelude::ToPrimitive;
use serde_json::{Value, json};

use super::{Answer, page};
use crate::{Exchange, Request, candles};

const MINUTE_MS: i64 = 60_000;
const HOLIDAYS_OF_2025: [&str; 11] =
    ["01-01", "01-09", "01-20", "02-17", "04-18", "05-26", "06-19", "07-04", "09-01", "11-27", "12-25"];
const HALF_DAYS_OF_2025: [&str; 3] = ["07-03", "11-28", "12-24"];
/// Added to each high outside regular hours, so that a test can tell where a price came from.
const THIN_MARKET_SPIKE: i64 = 50;

#[derive(PartialEq)]
enum Hours {
    Shut,
    Extended,
    Regular,
}

pub(super) fn bars(exchange: &Exchange, request: &Request, now: Timestamp) -> Answer {
    let [start, end] = ["start", "end"].map(|name| request.param(name).parse::<Timestamp>().unwrap());
    let minutes = minutes_in(&request.param("timeframe")).ok_or((400, "invalid timeframe"))?;
    let opens = candles::newest_first(minutes * MINUTE_MS, 0, start.as_millisecond(), end.min(now).as_millisecond());
    let opens: Vec<_> = opens.collect();
    let bar_at = |open| match &exchange.minutes {
        Some(given) => given.get(&open).map(|prices| row(open, prices.map(|price| json!(price.to_f64())))),
        None => bar(open, minutes),
    };
    let (bars, token) = page(request, opens.into_iter().rev().filter_map(bar_at));
    let symbol = exchange.symbol.as_str();
    Ok(json!({"bars": if bars.is_empty() { json!({}) } else { json!({symbol: bars}) }, "next_page_token": token}))
}

fn minutes_in(timeframe: &str) -> Option<i64> {
    let count = |unit, most| timeframe.strip_suffix(unit)?.parse().ok().filter(|count| (1..=most).contains(count));
    count("Min", 59).or(count("Hour", 23).map(|hours| hours * 60))
}

/// A period with no trades has no bar.
fn bar(open_ms: i64, minutes: i64) -> Option<Value> {
    let hours: Vec<_> = (0..minutes).step_by(30).map(|minute| hours_at(open_ms + minute * MINUTE_MS)).collect();
    if hours.iter().all(|hours| *hours == Hours::Shut) {
        return None;
    }
    let [o, h, l, c] = candles::prices(open_ms);
    let h = if hours.contains(&Hours::Extended) { h + THIN_MARKET_SPIKE } else { h };
    Some(row(open_ms, [o, h, l, c].map(Value::from)))
}

fn row(open_ms: i64, [o, h, l, c]: [Value; 4]) -> Value {
    json!({"t": Timestamp::from_millisecond(open_ms).unwrap(), "o": o, "h": h, "l": l, "c": c, "v": 5})
}

fn hours_at(time_ms: i64) -> Hours {
    let local = Timestamp::from_millisecond(time_ms).unwrap().in_tz("America/New_York").unwrap();
    let is_one_of =
        |days: &[&str]| local.year() == 2025 && days.contains(&local.strftime("%m-%d").to_string().as_str());
    if matches!(local.weekday(), Weekday::Saturday | Weekday::Sunday) || is_one_of(&HOLIDAYS_OF_2025) {
        return Hours::Shut;
    }
    let clock = i32::from(local.hour()) * 100 + i32::from(local.minute());
    let bell = if is_one_of(&HALF_DAYS_OF_2025) { 1300 } else { 1600 };
    if (930..bell).contains(&clock) {
        Hours::Regular
    } else if (400..bell + 400).contains(&clock) {
        Hours::Extended
    } else {
        Hours::Shut
    }
}
