//! From levels to a setup: a point of interest, the break that confirms it, a score and a baseline.

mod baseline;
mod hours;
mod ideas;
mod outlook;
mod poi;
mod review;
mod rules;
mod scanner;
mod score;
mod shared;

use lastword_gate::{
    names::Side,
    number::Within,
    units::{Percent, Price, Ratio},
};
use rust_decimal::dec;
use serde::{Deserialize, Serialize};

use crate::{Timeframe, levels::LevelType};

pub use baseline::beyond;
pub use hours::TradingHours;
pub(crate) use ideas::Surroundings;
pub use outlook::{ClosedBar, LivePoi, NamedLevel, OUTLOOK_BARS, Outlook, TradeRules};
pub use poi::{EndReason, Poi, PoiCounts, PoiState, Transition};
pub use review::{Review, ReviewContext, Touch};
pub use rules::{Choice, Choices, EntryModel, RulesBySymbol, StopModel};
pub use scanner::Scanner;
pub use score::{Factor, Score, ScoreItem};
pub use shared::{Candidate, SetupTerms, SharedScanner, Viewpoint};

/// A point of interest that a break has confirmed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfirmedSetup {
    pub poi: Poi,
    pub confirmation: Confirmation,
    pub score: Score,
}

/// The change of character that confirmed the POI. By default the entry is a limit at its price.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confirmation {
    pub level_id: String,
    pub price: Price,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SetupSettings {
    /// False leaves only outside signals.
    pub enabled: bool,
    pub sides: Choices<Side>,
    /// When a setup may confirm. With none, at any time.
    pub sessions: Choices<TradingHours>,
    /// Score factors that must have been earned in full.
    pub require: Choices<Factor>,
    pub poi_types: Choices<LevelType>,
    pub poi_timeframes: Choices<Timeframe>,
    pub entry: EntryModel,
    pub retrace_percent: Within<1, 99>,
    pub stop: StopModel,
    /// Any of the above, for one market.
    pub by_symbol: RulesBySymbol,
    /// A POI is pending once price is this close.
    pub approach_percent: Percent,
    /// A zone is a POI only if it is at least this many ATRs high, on its own timeframe, when it forms.
    pub min_zone_atr: Ratio,
    /// An activated POI expires if no break confirms it within this many base candles.
    pub confirmation_candles: Within<1, 1000>,
    /// An unfilled entry is cancelled after this many base candles.
    pub entry_candles: Within<1, 200>,
    /// A stop goes this far beyond its level.
    pub stop_buffer_percent: Percent,
    /// A stop is at least this many ATRs from entry, and at least this multiple of the round-trip fee.
    pub min_stop_atr: Ratio,
    pub min_stop_fee_multiple: Ratio,
    /// A planner's target is at most this many mean daily ranges from entry, or as far as the baseline's.
    pub max_target_daily_ranges: Ratio,
    pub planner_min_rr: Ratio,
    pub max_age_seconds: Within<1, 3600>,
}

impl Default for SetupSettings {
    fn default() -> Self {
        SetupSettings {
            enabled: true,
            sides: Choices(Side::BOTH.into()),
            sessions: Choices(Vec::new()),
            require: Choices(Vec::new()),
            poi_types: Choices(rules::POI_TYPES.into()),
            poi_timeframes: Choices(rules::POI_TIMEFRAMES.into()),
            entry: EntryModel::Break,
            retrace_percent: Within::of::<50>(),
            stop: StopModel::Swing,
            by_symbol: RulesBySymbol::default(),
            approach_percent: Percent::clamped(dec!(0.5)),
            min_zone_atr: Ratio::clamped(dec!(0.1)),
            confirmation_candles: Within::of::<16>(),
            entry_candles: Within::of::<24>(),
            stop_buffer_percent: Percent::clamped(dec!(0.2)),
            min_stop_atr: Ratio::clamped(dec!(0.25)),
            min_stop_fee_multiple: Ratio::clamped(dec!(2)),
            max_target_daily_ranges: Ratio::clamped(dec!(3)),
            planner_min_rr: Ratio::clamped(dec!(1.5)),
            max_age_seconds: Within::of::<240>(),
        }
    }
}
