//! The levels of a candle file: how many formed, and which are alive at its end.

use super::layout::{heading, table, wide_table};
use lastword_files::Series;
use lastword_gate::ids::Symbol;
use lastword_market::{
    Timeframe,
    levels::{Level, LevelType, Shape},
};
use lastword_views::words::{or_dash, time};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

/// How many levels formed, by type and timeframe.
type Formed = BTreeMap<(LevelType, Timeframe), usize>;

pub fn levels(
    out: &mut impl Write,
    symbol: Option<&Symbol>,
    series: &Series,
    formed: &Formed,
    alive: Vec<Level>,
) -> io::Result<()> {
    let Some((first, last)) = series.candles.first().zip(series.candles.last()) else { return Ok(()) };
    writeln!(
        out,
        "{}: {} {} candles from {} to {}, gaps: {}",
        or_dash(symbol),
        series.candles.len(),
        series.timeframe,
        first.open_time,
        last.close_time(series.timeframe),
        series.gaps().count()
    )?;
    if formed.is_empty() {
        return writeln!(out, "No level has formed yet: there are too few candles.");
    }
    heading(out, "Levels formed")?;
    counts(out, formed, &alive)?;
    heading(out, &format!("Alive at the end (last close {})", last.close))?;
    by_price(out, alive)
}

/// A row for each type, and a column for each timeframe.
fn counts(out: &mut impl Write, formed: &Formed, alive: &[Level]) -> io::Result<()> {
    let types: BTreeSet<_> = formed.keys().map(|(level_type, _)| *level_type).collect();
    let timeframes: BTreeSet<_> = formed.keys().map(|(_, timeframe)| *timeframe).collect();
    let columns: Vec<_> = timeframes.iter().map(|timeframe| format!(">{timeframe}")).collect();
    let mut header = vec!["type"];
    header.extend(columns.iter().map(String::as_str));
    header.extend([">total", ">alive"]);

    let row = |level_type: LevelType| {
        let counts = timeframes.iter().map(|timeframe| formed.get(&(level_type, *timeframe)));
        let total: usize = counts.clone().flatten().sum();
        let still_alive = alive.iter().filter(|level| level.id.level_type == level_type).count();
        let mut cells = vec![level_type.to_string()];
        cells.extend(counts.map(or_dash));
        cells.extend([total.to_string(), still_alive.to_string()]);
        cells
    };
    wide_table(out, &header, types.into_iter().map(row))
}

fn by_price(out: &mut impl Write, mut levels: Vec<Level>) -> io::Result<()> {
    levels.sort_by_key(|level| (Reverse(level.near_edge()), level.id));
    let row = |level: &Level| {
        let price = match level.shape {
            Shape::Line { price } => price.to_string(),
            Shape::Zone { bottom, top } => format!("{bottom} to {top}"),
        };
        let side = level.session.map_or(level.id.facing().to_owned(), |session| session.to_string());
        [price, level.id.level_type.to_string(), level.id.timeframe.to_string(), side, time(level.known_at)]
    };
    table(out, [">price", "type", "timeframe", "side", "known at"], levels.iter().map(row))
}
