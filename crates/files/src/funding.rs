//! Files of funding rates.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use lastword_market::{FundingRates, Settlement};
use rust_decimal::Decimal;

use super::{
    ColumnChoice, FileError, TimeOptions,
    columns::{
        Header, OneMarket, TimeColumns, date_order,
        fields::{candle, funding},
    },
    numbers::DecimalMark,
    table::{Row, Source, Table},
    times::is_dated,
};

/// Over a century of hourly ones.
const MAX_SETTLEMENTS: usize = 1_000_000;
const FEWEST_COLUMNS: usize = 2;

struct Layout {
    time: TimeColumns,
    rate: usize,
    /// The header says so. A cell can say it too, with its own `%`.
    is_in_percent: bool,
    /// Where a rate is kept as a candle, this column is 0. In a real candle it is not.
    high: Option<usize>,
    width: usize,
    mark: DecimalMark,
}

/// freqtrade's JSON, which has no names.
const AS_A_CANDLE: Layout = Layout {
    time: TimeColumns::only(0),
    rate: 1,
    is_in_percent: false,
    high: Some(2),
    width: 6,
    mark: DecimalMark::Point,
};

/// Joins `paths`, which hold one market's rates in any order.
pub fn read_funding(
    paths: &[PathBuf],
    times: &TimeOptions,
    choices: &[ColumnChoice],
) -> Result<FundingRates, FileError> {
    let mut found = BTreeMap::new();
    Source::each(paths, |source| {
        let mut table = source.into_table(FEWEST_COLUMNS)?;
        let is_unnamed = |row: &Row| row.len() == AS_A_CANDLE.width && is_dated(row.cell(0));
        let header = match table.peek(1)?.first() {
            Some(first) if is_unnamed(first) => None,
            _ => Some(Header::read(&mut table, funding::ALL, funding::ALL, choices)?.1),
        };
        let layout = header.as_ref().map_or(Ok(AS_A_CANDLE), |header| Layout::detect(header, &mut table))?;
        let date_order = times.date_order.or(date_order(&mut table, &[layout.time.date])?);
        let times = TimeOptions { date_order, ..times.clone() };
        let mut market = header.as_ref().map(OneMarket::named_in).unwrap_or_default();
        table.each_row(
            |row| header.as_ref().is_some_and(|header| header.is_repeated_by(row)),
            |row| {
                let settlement = layout.settlement(row, &times)?;
                market.check(row)?;
                add(&mut found, settlement)
            },
        )
    })?;
    Ok(FundingRates::new(found.into_values().collect()))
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
    fn detect(header: &Header, table: &mut Table) -> Result<Layout, FileError> {
        let candidates = |field| header.candidates(field, header.all());
        let time = TimeColumns::among(table, &candidates(funding::TIME), &candidates(funding::CLOCK))?;
        let time = time.ok_or_else(|| table.error(header.row.line, header.lacks(funding::TIME)))?;
        let rate = header.require(funding::RATE).map_err(|cause| table.error(header.row.line, cause))?;
        Ok(Layout {
            time,
            rate,
            is_in_percent: header.row.cell(rate).contains('%'),
            high: header.find(candle::HIGH).filter(|_| header.names[rate] == "open"),
            width: header.names.len(),
            mark: DecimalMark::in_table(table, &[rate])?,
        })
    }

    fn settlement(&self, row: &Row, times: &TimeOptions) -> Result<Settlement, String> {
        row.check_fits(self.time.columns().fold(self.rate, usize::max) + 1, self.width)?;
        let high = self.high.and_then(|column| self.mark.parse(row.cell(column)).ok());
        if high.is_some_and(|high| !high.is_zero()) {
            return Err("these are candles, and not funding rates".into());
        }
        let at = times.time(&self.time.text(row))?;
        let cell = row.cell(self.rate);
        let number = self.mark.parse(cell.trim_end_matches('%')).map_err(|cause| format!("the rate: {cause}"))?;
        let is_in_percent = self.is_in_percent || cell.ends_with('%');
        let rate = if is_in_percent { (number / Decimal::ONE_HUNDRED).normalize() } else { number };
        Settlement::new(at, rate).map_err(|error| error.to_string())
    }
}
