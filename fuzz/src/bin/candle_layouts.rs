//! Known candles, saved in any mix of layouts, are read exactly or refused as ambiguous. They are never misread.

#![no_main]

use jiff::{SignedDuration, Timestamp, tz::Offset};
use lastword_files::CandleOptions;
use lastword_fuzz::candles;
use lastword_gate::units::{Price, Qty};
use lastword_market::{Candle, Timeframe};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use rust_decimal::Decimal;

const DATES: [&str; 8] =
    ["%Y-%m-%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%b %-d, %Y", "%d-%b-%y"];
const CLOCKS: [&str; 4] = ["%H:%M:%S", "%H:%M", "%-I:%M %p", "%H:%M:%S.000"];
const COMPACT: [&str; 3] = ["%Y%m%d %H%M%S", "%Y%m%dT%H%M", "%Y%m%d%H%M%S"];
const AMBIGUOUS: [&str; 2] = ["the day or the month first", "decimals or thousands"];

type Column = (&'static str, Vec<String>);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut choices = Unstructured::new(bytes);
    let Ok(style) = Style::pick(&mut choices) else { return };
    let Ok(known) = known_candles(&mut choices, style.has_volume) else { return };
    let Ok(text) = style.save(&known, &mut choices) else { return };
    match candles(text.as_bytes(), &CandleOptions::default()) {
        Ok(series) => assert!(series.candles == known, "misread as {:?}:\n{text}", series.candles),
        Err(error) => assert!(AMBIGUOUS.iter().any(|cause| error.cause.contains(cause)), "{error}:\n{text}"),
    }
});

fn known_candles(choices: &mut Unstructured, has_volume: bool) -> Result<Vec<Candle>> {
    let (step, places) = (choices.choose(&Timeframe::ALL)?.duration(), choices.int_in_range(0..=9)?);
    let start = Timestamp::UNIX_EPOCH + SignedDuration::from_mins(choices.int_in_range(17_000_000..=40_000_000)?);
    let largest = 10_i64.pow(choices.int_in_range(1..=11)?);
    let count = choices.int_in_range(2..=6)?;
    let candle = |index| {
        let mut number = || Ok(Decimal::new(choices.int_in_range(1..=largest)?, places).normalize());
        let mut prices = [number()?, number()?, number()?, number()?].map(|price| Price::new(price).unwrap());
        prices.sort();
        let ([low, open, close, high], volume) = (prices, Qty::new(number()?).ok().filter(|_| has_volume));
        Ok(Candle::new(start + step * index, [open, high, low, close], volume).unwrap())
    };
    (0..count).map(candle).collect()
}

struct Style {
    delimiter: &'static str,
    mark: &'static str,
    thousands: &'static str,
    line_end: &'static str,
    preamble: &'static str,
    has_header: bool,
    has_volume: bool,
    is_quoted: bool,
    is_newest_first: bool,
}

impl Style {
    fn pick(choices: &mut Unstructured) -> Result<Style> {
        let (mark, thousands) = *choices.choose(&[(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u{a0}")])?;
        Ok(Style {
            delimiter: choices.choose(&[",", ";", "\t", "|"])?,
            mark,
            thousands,
            line_end: choices.choose(&["\n", "\r\n", "\r", "\r\n\r\n"])?,
            preamble: choices.choose(&["", "\u{feff}", "Prices, as exported", "https://example.org"])?,
            has_header: choices.arbitrary()?,
            has_volume: choices.arbitrary()?,
            is_quoted: choices.arbitrary()?,
            is_newest_first: choices.arbitrary()?,
        })
    }

    fn save(&self, known: &[Candle], choices: &mut Unstructured) -> Result<String> {
        let numbers = |of: fn(&Candle) -> Decimal| known.iter().map(|candle| self.number(of(candle))).collect();
        let mut columns = time_columns(known, choices)?;
        columns.push(("Open", numbers(|candle| candle.open.get())));
        columns.push(("HIGH", numbers(|candle| candle.high.get())));
        columns.push(("<low>", numbers(|candle| candle.low.get())));
        columns.push(("close", numbers(|candle| candle.close.get())));
        if self.has_volume {
            columns.push(("Volume", numbers(|candle| candle.volume.unwrap().get())));
        }
        if self.has_header {
            columns.push(("note", vec!["a, b; c".into(); known.len()]));
            for end in 1..columns.len() {
                columns.swap(end, choices.int_in_range(0..=end)?);
            }
            columns.push(("Close", vec!["7".into(); known.len()]));
        }
        let row = |index: usize| self.line(columns.iter().map(|(_, cells)| cells[index].as_str()));
        let mut lines: Vec<_> = (0..known.len()).map(row).collect();
        if self.is_newest_first {
            lines.reverse();
        }
        let header = self.has_header.then(|| self.line(columns.iter().map(|(name, _)| *name)));
        let title_end = if self.preamble.chars().count() > 1 { self.line_end } else { "" };
        Ok([self.preamble, title_end, &header.unwrap_or_default(), &lines.concat()].concat())
    }

    fn line<'a>(&self, cells: impl Iterator<Item = &'a str>) -> String {
        let written = |cell: &str| {
            if self.is_quoted || cell.contains(self.delimiter) { format!("\"{cell}\"") } else { cell.into() }
        };
        cells.map(written).collect::<Vec<_>>().join(self.delimiter) + self.line_end
    }

    /// Grouped digits come with their decimals, since `1.234` on its own is taken for a fraction.
    fn number(&self, number: Decimal) -> String {
        let text =
            if self.thousands == "." && number.scale() == 0 { format!("{number}.0") } else { number.to_string() };
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>();
        [groups.join(self.thousands).as_str(), if fraction.is_empty() { "" } else { self.mark }, fraction].concat()
    }
}

fn time_columns(known: &[Candle], choices: &mut Unstructured) -> Result<Vec<Column>> {
    let (date, clock) = (*choices.choose(&DATES)?, *choices.choose(&CLOCKS)?);
    let offset = Offset::from_seconds(choices.int_in_range(-48..=56)? * 900).unwrap();
    let zeros = "000".repeat(choices.int_in_range(0..=3)?);
    let each = |write: &dyn Fn(Timestamp) -> String| known.iter().map(|candle| write(candle.open_time)).collect();
    let spelled = |format: &str| each(&|time| time.strftime(format).to_string());
    Ok(match choices.int_in_range(0..=4)? {
        0 => vec![("timestamp", each(&|time| format!("{}{zeros}", time.as_second())))],
        1 => vec![("time", each(&|time| time.display_with_offset(offset).to_string()))],
        2 => vec![("Datetime", spelled(&format!("{date} {clock}")))],
        3 => vec![("Datetime", spelled(choices.choose(&COMPACT)?))],
        _ => vec![("Date", spelled(date)), ("Time", spelled(clock))],
    })
}
