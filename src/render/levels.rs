use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use lastword_files::Series;
use lastword_gate::ids::Symbol;
use lastword_market::{
    Timeframe,
    levels::{Level, LevelType, Shape},
};

use super::{heading, or_dash, table, time, wide_table};

pub fn levels(
    out: &mut impl Write,
    symbol: Option<&Symbol>,
    series: &Series,
    formed: &BTreeMap<(LevelType, Timeframe), usize>,
    mut alive: Vec<Level>,
) -> io::Result<()> {
    let (Some(first), Some(last)) = (series.candles.first(), series.candles.last()) else { return Ok(()) };
    let (count, timeframe, from, to) =
        (series.candles.len(), series.timeframe, first.open_time, last.close_time(series.timeframe));
    let (symbol, gaps) = (or_dash(symbol), series.gaps().count());
    writeln!(out, "{symbol}: {count} {timeframe} candles from {from} to {to}, gaps: {gaps}")?;
    if formed.is_empty() {
        return writeln!(out, "No level has formed yet: there are too few candles.");
    }

    heading(out, "Levels formed")?;
    let timeframes: BTreeSet<_> = formed.keys().map(|key| key.1).collect();
    let types: BTreeSet<_> = formed.keys().map(|key| key.0).collect();
    let names: Vec<_> = timeframes.iter().map(|timeframe| format!(">{timeframe}")).collect();
    let header: Vec<_> =
        ["type"].into_iter().chain(names.iter().map(String::as_str)).chain([">total", ">alive"]).collect();
    let row = |level_type: LevelType| {
        let counts = timeframes.iter().map(|timeframe| formed.get(&(level_type, *timeframe)));
        let totals =
            [counts.clone().flatten().sum(), alive.iter().filter(|level| level.id.level_type == level_type).count()];
        [level_type.to_string()]
            .into_iter()
            .chain(counts.map(or_dash))
            .chain(totals.map(|total| total.to_string()))
            .collect()
    };
    wide_table(out, &header, types.into_iter().map(row))?;

    heading(out, &format!("Alive at the end (last close {})", last.close))?;
    alive.sort_by_key(|level| (Reverse(level.near_edge()), level.id));
    let row = |level: &Level| {
        let price = match level.shape {
            Shape::Line { price } => price.to_string(),
            Shape::Zone { bottom, top } => format!("{bottom} to {top}"),
        };
        let side = level.session.map_or(level.id.facing().to_owned(), |session| session.to_string());
        [price, level.id.level_type.to_string(), level.id.timeframe.to_string(), side, time(level.known_at)]
    };
    table(out, [">price", "type", "timeframe", "side", "known at"], alive.iter().map(row))
}
