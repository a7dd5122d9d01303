//! What a chain says outside its table: the spot, the date and the ticker above it, and a heading for each expiry.

use jiff::{Timestamp, civil::Date};
use lastword_gate::options::{PerShare, Root};

use super::quote_time;
use crate::{
    DateOrder, TimeOptions,
    numbers::{DecimalMark, has_digit},
    table::{Row, as_name},
};

/// How thinkorswim marks a series that is not the monthly one.
const NOT_MONTHLY: [&str; 3] = ["weekly", "quarterly", "eom"];

#[derive(Default)]
pub(super) struct Titles {
    pub spot: Option<PerShare>,
    /// Cboe's is in the browser's language, so one that cannot be read is left for `--as-of` to supply.
    pub as_of: Option<Timestamp>,
    pub root: Option<Root>,
}

impl Titles {
    pub fn of(rows: &[Row], mark: DecimalMark) -> Titles {
        let cells = || rows.iter().flat_map(Row::cells);
        let labelled = |label: &str| cells().find_map(|cell| cell.strip_prefix(label)).map(str::trim);
        let spot = labelled("Last:").or_else(|| under(rows, "last"));
        let spot = spot.and_then(|text| mark.parse(text).or_else(|_| DecimalMark::Point.parse(text)).ok());
        let cboe_time = labelled("Date:").and_then(|text| quote_time(&text.replace(" at ", " "), None).ok());

        // thinkorswim: `Stock quote and option quote for SPY on 9/14/23 16:00:00`.
        let subject = cells().find_map(|cell| Some(cell.split_once("uote for ")?.1));
        let ticker = subject.and_then(|text| text.split_whitespace().next());
        let own_time = subject
            .and_then(|text| text.split_once(" on "))
            .and_then(|(_, time)| quote_time(time, Some(DateOrder::shown_by(time).unwrap_or(DateOrder::Mdy))).ok());
        Titles {
            spot: spot.and_then(|number| PerShare::new(number).ok()),
            as_of: cboe_time.or(own_time),
            root: ticker.and_then(|ticker| root_of(ticker).ok()),
        }
    }
}

/// A ticker as its options spell it: `BRK.B` is `BRKB`, and `^SPX` is `SPX`.
pub(super) fn root_of(ticker: &str) -> Result<Root, String> {
    ticker.replace(['.', '/', '-', '^', '$'], "").parse()
}

/// The cell under the one with this name, in a small table of its own.
fn under<'a>(rows: &'a [Row], name: &str) -> Option<&'a str> {
    rows.windows(2).find_map(|pair| Some(pair[1].cell(pair[0].cells().position(|cell| as_name(cell) == name)?)))
}

/// One expiry's part of a file.
#[derive(Clone, Copy)]
pub(super) struct Section {
    pub expiry: Date,
    /// Whether its contracts deliver 100 shares, and nothing else.
    pub is_standard: bool,
    pub is_weekly: bool,
}

impl Section {
    /// A heading is one cell, such as `13 OCT 23  (29)  100 (Weeklys)` or `Expiration: 2023-10-13`.
    pub fn headed_by(row: &Row, date_order: Option<DateOrder>) -> Option<Section> {
        let mut cells = row.filled_cells();
        let text = cells.next().filter(|_| cells.next().is_none())?.to_lowercase();
        let labelled = text.strip_prefix("exp").and_then(|rest| rest.split_once(':').or(rest.split_once(' ')));
        let text = labelled.map_or(text.as_str(), |(_, rest)| rest);
        let (date, after_date) = text.split_once('(').unwrap_or((text, ""));
        let expiry = TimeOptions { date_order, ..TimeOptions::default() }.date(date.trim()).ok()?;
        // The days left are in brackets, and what a contract delivers comes after them.
        let delivers = after_date.split_once(')').map_or("", |(_, rest)| rest.trim());
        Some(Section {
            expiry,
            is_standard: !has_digit(delivers.strip_prefix("100").unwrap_or(delivers)),
            is_weekly: NOT_MONTHLY.iter().any(|word| after_date.contains(word)),
        })
    }
}
