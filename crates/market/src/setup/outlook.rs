//! A market as its scanner saw it at one close, in a form that can be stored for a process that has no scanner.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use lastword_gate::{
    account::Quote,
    costs::Costs,
    ids::{EvidenceId, MarketId},
    names::Side,
    units::{Distance, Percent, Price, Qty, Ratio, Tick},
};
use serde::{Deserialize, Serialize};

use super::{Poi, PoiState, Scanner};
use crate::{
    Bar, Candle, Session, Timeframe,
    levels::{Chart, Level, LevelType},
    signal::MarketState,
};

/// The latest bars of each timeframe that an outlook keeps.
pub const OUTLOOK_BARS: usize = 100;
/// The levels that it keeps, nearest the price first. The default settings leave a few hundred alive.
const OUTLOOK_LEVELS: usize = 2_000;

/// One market at the close of its latest candle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outlook {
    pub market: MarketId,
    pub timeframe: Timeframe,
    pub tick: Tick,
    pub costs: Costs,
    pub closed_at: Timestamp,
    pub close: Price,
    pub state: MarketState,
    /// The last whole day.
    pub previous_day: Option<ClosedBar>,
    /// Those that can still give a setup.
    pub pois: Vec<LivePoi>,
    pub levels: Vec<NamedLevel>,
    /// Oldest first.
    pub bars: BTreeMap<Timeframe, Vec<ClosedBar>>,
    pub rules: TradeRules,
}

/// The settings of the service that watches the market, as they bear on a trade. Whoever reads the outlook goes by these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TradeRules {
    pub stop_buffer_percent: Percent,
    pub planner_min_rr: Ratio,
    pub min_stop_distance: Distance,
    /// `None` until a day has closed.
    pub max_target_distance: Option<Distance>,
    pub entry_candles: u32,
    pub max_age_seconds: u32,
}

/// One price that an agent can name: a line, or one edge of a zone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedLevel {
    pub id: EvidenceId,
    #[serde(rename = "type")]
    pub level_type: LevelType,
    pub timeframe: Timeframe,
    pub price: Price,
    /// `high` or `low`, or for a zone or a break `bullish` or `bearish`.
    pub facing: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
}

/// A point of interest that waits for the price, or for a break.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LivePoi {
    pub poi: Poi,
    pub side: Side,
    pub state: PoiState,
}

/// A [`Bar`] as it is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClosedBar {
    pub open_time: Timestamp,
    pub open: Price,
    pub high: Price,
    pub low: Price,
    pub close: Price,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<Qty>,
    /// Part of its period had no candles.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Scanner {
    /// `None` before the first candle.
    pub fn outlook(&self) -> Option<Outlook> {
        let latest = self.bars().next_back()?;
        let market = self.market();
        let close = latest.candle.close;

        let mut levels: Vec<_> = self.detector.levels().flat_map(NamedLevel::edges_of).collect();
        levels.sort_by_cached_key(|level| (level.price.distance_to(close), level.id.clone()));
        levels.truncate(OUTLOOK_LEVELS);

        let days = self.detector.chart(Timeframe::D1);
        Some(Outlook {
            market: market.id(),
            timeframe: market.timeframe,
            tick: market.tick,
            costs: market.costs,
            closed_at: latest.close_time,
            close,
            state: MarketState::of(&self.detector, latest.close_time, market.tick),
            previous_day: days.and_then(|days| days.bars().back()).map(ClosedBar::of),
            pois: self.pois.live().collect(),
            levels,
            bars: self.detector.charts().map(|chart| (chart.timeframe(), latest_bars(chart))).collect(),
            rules: self.trade_rules(close),
        })
    }

    /// As they are for an entry at `price`.
    pub(super) fn trade_rules(&self, price: Price) -> TradeRules {
        let settings = self.settings();
        let days = self.detector.chart(Timeframe::D1).filter(|days| !days.bars().is_empty());
        let reach = days.map(|days| days.mean_range().times(settings.max_target_daily_ranges));
        TradeRules {
            stop_buffer_percent: settings.stop_buffer_percent,
            planner_min_rr: settings.planner_min_rr,
            min_stop_distance: self.min_stop_distance(price),
            max_target_distance: reach.map(|reach| self.market().tick.covering(reach)),
            entry_candles: settings.entry_candles.get(),
            max_age_seconds: settings.max_age_seconds.get(),
        }
    }
}

impl Outlook {
    pub fn last_close(&self) -> Quote {
        Quote { price: self.close, at: self.closed_at }
    }
}

impl fmt::Display for NamedLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.id, self.price)
    }
}

impl NamedLevel {
    fn edges_of(level: &Level) -> impl Iterator<Item = NamedLevel> {
        level.shape.edges().map(|(suffix, price)| NamedLevel {
            id: EvidenceId::new(format!("{}{suffix}", level.id)),
            level_type: level.id.level_type,
            timeframe: level.id.timeframe,
            price,
            facing: level.id.facing().into(),
            session: level.session,
        })
    }
}

impl LivePoi {
    /// From `price` to its nearer edge. Zero inside it.
    pub fn distance_from(&self, price: Price) -> Distance {
        price.distance_to(price.clamp(self.poi.bottom, self.poi.top))
    }
}

impl ClosedBar {
    fn of(bar: &Bar) -> ClosedBar {
        let Candle { open_time, open, high, low, close, volume } = bar.candle;
        ClosedBar { open_time, open, high, low, close, volume, partial: bar.partial }
    }
}

fn latest_bars(chart: &Chart) -> Vec<ClosedBar> {
    let skipped = chart.bars().len().saturating_sub(OUTLOOK_BARS);
    chart.bars().range(skipped..).map(ClosedBar::of).collect()
}
