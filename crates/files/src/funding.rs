//! Files of funding rates.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use lastword_market::{FundingRates, Settlement};

use super::{
    Data, FileError, TimeOptions, json_rows,
    numbers::DecimalMark,
    table::{Row, Table},
};

/// Each in order of preference. freqtrade keeps a rate as a candle's `open`.
const TIME_NAMES: [&str; 7] =
    ["fundingtime", "fundingratetimestamp", "calctime", "timestamp", "datetime", "date", "time"];
const RATE_NAMES: [&str; 5] = ["realizedrate", "fundingrate", "lastfundingrate", "rate", "open"];
/// Over a century of hourly ones.
const MAX_SETTLEMENTS: usize = 1_000_000;
const FEWEST_COLUMNS: usize = 2;
const ROWS_TO_SETTLE_NUMBERS: usize = 200;

struct Layout {
    time: usize,
    rate: usize,
    /// Where a rate is kept as a candle, this column is 0. In a real candle it is not.
    high: Option<usize>,
    width: usize,
    mark: DecimalMark,
}

/// freqtrade's JSON, which has no names.
const AS_A_CANDLE: Layout = Layout { time: 0, rate: 1, high: Some(2), width: 6, mark: DecimalMark::Point };

/// Joins `paths`, which hold one market's rates in any order.
pub fn read_funding(paths: &[PathBuf], times: &TimeOptions) -> Result<FundingRates, FileError> {
    let mut found = BTreeMap::new();
    for path in paths {
        match Data::open(path, FEWEST_COLUMNS, json_rows::starts)? {
            Data::Json(text) => {
                json_rows::read(path, text, |row| add(&mut found, AS_A_CANDLE.settlement(row, times)?))?
            }
            Data::Table(mut table) => read_table(&mut table, times, &mut found)?,
        }
    }
    Ok(FundingRates::new(found.into_values().collect()))
}

fn read_table(
    table: &mut Table,
    times: &TimeOptions,
    found: &mut BTreeMap<Timestamp, Settlement>,
) -> Result<(), FileError> {
    let mut header = Row::default();
    table.next(&mut header)?;
    let layout = Layout::detect(&header, table)?;
    let mut row = Row::default();
    while table.next(&mut row)? {
        // Files that were joined end to end repeat their header.
        if let Err(cause) = layout.settlement(&row, times).and_then(|settlement| add(found, settlement))
            && row.names() != header.names()
        {
            return Err(table.error(row.line, cause));
        }
    }
    Ok(())
}

fn add(found: &mut BTreeMap<Timestamp, Settlement>, settlement: Settlement) -> Result<(), String> {
    if found.len() == MAX_SETTLEMENTS {
        return Err("a market has at most a million funding rates".into());
    }
    match found.insert(settlement.at, settlement) {
        Some(earlier) if earlier != settlement => {
            Err(format!("{} has two rates: {} and {}", settlement.at, earlier.rate, settlement.rate))
        }
        _ => Ok(()),
    }
}

impl Layout {
    fn detect(header: &Row, table: &mut Table) -> Result<Layout, FileError> {
        let names = header.names();
        let named = |wanted: &str| names.iter().position(|name| name == wanted);
        let time = TIME_NAMES.into_iter().find_map(named);
        let rate = RATE_NAMES.into_iter().find_map(named);
        let Some((time, rate)) = time.zip(rate) else {
            let cause = "found no funding rates: expected the columns timestamp and funding_rate";
            return Err(table.error(header.line, cause));
        };
        let mark = DecimalMark::of(table.peek(ROWS_TO_SETTLE_NUMBERS)?.iter().map(|row| (row.line, row.cell(rate))));
        let mark = mark.map_err(|(line, cause)| table.error(line, cause))?;
        let high = named("high").filter(|_| names[rate] == "open");
        Ok(Layout { time, rate, high, width: names.len(), mark })
    }

    fn settlement(&self, row: &Row, times: &TimeOptions) -> Result<Settlement, String> {
        row.check_fits(self.time.max(self.rate) + 1, self.width)?;
        let high = self.high.and_then(|column| self.mark.parse(row.cell(column)).ok());
        if high.is_some_and(|high| !high.is_zero()) {
            return Err("these are candles, and not funding rates".into());
        }
        let at = times.time(row.cell(self.time))?;
        let rate = self.mark.parse(row.cell(self.rate)).map_err(|cause| format!("the rate: {cause}"))?;
        Settlement::new(at, rate).map_err(|error| error.to_string())
    }
}
