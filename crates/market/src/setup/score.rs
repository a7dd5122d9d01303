//! A setup's quality from 0 to 100. The weights are conventions, not fitted to any data.

use lastword_gate::{names::Side, units::Price};
use serde::{Deserialize, Serialize};

use crate::{Candle, Session, Timeframe, levels::Detector, signal::MarketState};

lastword_gate::named_by_serde!(Factor);

/// Five days of 4h bars make the range that is split into premium and discount.
const RANGE_BARS: usize = 30;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    pub total: u8,
    pub items: Vec<ScoreItem>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScoreItem {
    pub factor: Factor,
    pub points: u8,
    pub out_of: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Factor {
    HigherTimeframeAlignment,
    DailyBias,
    Sweep,
    Displacement,
    PremiumDiscount,
    Session,
}

pub(super) struct Observed<'a> {
    pub detector: &'a Detector,
    pub market: &'a MarketState,
    pub side: Side,
    pub entry: Price,
    pub breaking_candle: &'a Candle,
    /// Liquidity behind `side` was swept since the POI was activated.
    pub follows_sweep: bool,
}

pub(super) fn score(seen: &Observed) -> Score {
    let Observed { market, side, .. } = *seen;
    let trends_with = |timeframe| market.trends.get(&timeframe) == Some(&side);
    let body = seen.breaking_candle.open.distance_to(seen.breaking_candle.close);
    let all_or_nothing = |factor, out_of, earned: bool| ScoreItem { factor, points: out_of * u8::from(earned), out_of };
    let items = vec![
        ScoreItem {
            factor: Factor::HigherTimeframeAlignment,
            points: 15 * u8::from(trends_with(Timeframe::H4)) + 10 * u8::from(trends_with(Timeframe::H1)),
            out_of: 25,
        },
        all_or_nothing(Factor::DailyBias, 20, market.daily_bias == Some(side)),
        all_or_nothing(Factor::Sweep, 20, seen.follows_sweep),
        all_or_nothing(Factor::Displacement, 15, body >= market.atr),
        all_or_nothing(Factor::PremiumDiscount, 10, is_in_favourable_half(seen)),
        all_or_nothing(Factor::Session, 10, market.open_sessions.iter().any(|session| *session != Session::Asia)),
    ];
    Score { total: items.iter().map(|item| item.points).sum(), items }
}

fn is_in_favourable_half(seen: &Observed) -> bool {
    let recent =
        || seen.detector.chart(Timeframe::H4).into_iter().flat_map(|chart| chart.bars().iter().rev().take(RANGE_BARS));
    let range = recent().map(|bar| bar.candle.low).min().zip(recent().map(|bar| bar.candle.high).max());
    range.is_some_and(|(low, high)| seen.side.is_behind(seen.entry, low.midpoint(high)))
}
