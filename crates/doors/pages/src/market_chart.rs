//! The chart of a market as it stands, and which of its many levels are worth drawing.

use lastword_engine::views::ShownMarket;
use lastword_market::{
    Timeframe,
    levels::LevelType,
    setup::{LivePoi, NamedLevel, PoiState},
};
use lastword_perps::LiveOrder;
use lastword_views::words::words;
use maud::Markup;

use crate::{
    chart::{Chart, Line, Zone, candle, number, order_lines},
    parts::empty,
};

/// Of each sort of level, this many are shown above the price, and as many below it.
const NEAREST_EACH_WAY: usize = 2;

const LEGEND: [(&str, &str); 5] = [
    ("poi", "Point of interest"),
    ("day", "Previous day"),
    ("session", "Session"),
    ("liquidity", "Swing or pool"),
    ("held", "Your order"),
];

pub fn chart<'a>(market: &ShownMarket, timeframe: Timeframe, orders: impl Iterator<Item = &'a LiveOrder>) -> Markup {
    let outlook = &market.outlook;
    let Some(bars) = outlook.bars.get(&timeframe).filter(|bars| !bars.is_empty()) else {
        return empty("No candle of this length has closed yet.");
    };
    let zone = |LivePoi { poi, state, .. }: &LivePoi| Zone {
        kind: if *state == PoiState::Activated { "poi activated" } else { "poi" },
        label: format!("{} {}", poi.timeframe, words(poi.level_type)),
        from: poi.reached(PoiState::Identified).unwrap_or(outlook.closed_at).as_second(),
        to: None,
        bottom: number(poi.bottom),
        top: number(poi.top),
    };
    let levels = nearest_levels(market, timeframe);
    let levels =
        levels.iter().filter_map(|level| Some(Line::new(sort_of(level, timeframe)?, level.price, level_name(level))));
    let chart = Chart {
        candles: bars.iter().map(|bar| candle(bar.open_time, [bar.open, bar.high, bar.low, bar.close])).collect(),
        places: outlook.tick.precision(),
        price: number(market.last_price.price),
        is_live: true,
        zones: outlook.pois.iter().map(zone).collect(),
        lines: orders.flat_map(order_lines).chain(levels).collect(),
        ..Chart::default()
    };
    chart.show(&format!("{timeframe} candles of {}, with its levels", outlook.market.symbol), &LEGEND)
}

/// The unswept levels of each sort that lie nearest the price, on either side of it.
pub fn nearest_levels(market: &ShownMarket, timeframe: Timeframe) -> Vec<&NamedLevel> {
    let price = market.last_price.price;
    let mut chosen = Vec::new();
    for sort in ["day", "session", "liquidity"] {
        let mut levels =
            Vec::from_iter(market.outlook.levels.iter().filter(|level| sort_of(level, timeframe) == Some(sort)));
        // A pool says more than the swing that it stands on.
        levels.sort_by_key(|level| (level.price, level.level_type == LevelType::Swing));
        levels.dedup_by_key(|level| level.price);
        let (below, above) = levels.split_at(levels.partition_point(|level| level.price < price));
        chosen.extend(below.iter().rev().take(NEAREST_EACH_WAY).chain(above.iter().take(NEAREST_EACH_WAY)));
    }
    chosen
}

/// As its class in the style sheet. `None` for a level that is not drawn on this timeframe.
fn sort_of(level: &NamedLevel, timeframe: Timeframe) -> Option<&'static str> {
    match level.level_type {
        kind if kind.is_previous_day() => Some("day"),
        kind if kind.is_session() => Some("session"),
        kind if (kind.is_pool() || kind == LevelType::Swing) && level.timeframe == timeframe => Some("liquidity"),
        _ => None,
    }
}

pub fn level_name(level: &NamedLevel) -> String {
    match (level.level_type, level.session) {
        (_, Some(session)) => format!("{} {}", words(session), level.facing),
        (LevelType::Pdh | LevelType::Pdl, _) => format!("day's {}", level.facing),
        (LevelType::Eqh | LevelType::Eql, _) => format!("equal {}s", level.facing),
        (kind, _) => format!("{} {}", words(kind), level.facing),
    }
}
