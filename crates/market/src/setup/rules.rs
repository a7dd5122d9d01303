//! The trader's rules for the built-in setups: which are taken, and where they enter and stop.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use jiff::Timestamp;
use lastword_gate::{entry::EntryKind, ids::Symbol, names::Side, number::Within};
use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};

use super::{EndReason, Factor, Poi, Score, SetupSettings, TradingHours};
use crate::{Timeframe, levels::LevelType, outside::bare_symbol};

/// Where a setup enters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryModel {
    /// A limit at the level that was broken.
    Break,
    /// At once, at the price.
    Market,
    /// A limit, `retrace_percent` of the way back down the breaking leg.
    Retrace,
}

impl EntryModel {
    pub(super) fn kind(self) -> EntryKind {
        match self {
            EntryModel::Break | EntryModel::Retrace => EntryKind::Limit,
            EntryModel::Market => EntryKind::Market { limit: None },
        }
    }
}

/// The level that a setup's stop goes beyond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopModel {
    /// The last unswept swing, or the origin if that is nearer.
    Swing,
    /// Where the breaking leg began.
    Origin,
    /// The POI's far edge.
    Zone,
}

/// A value that a rule lists by name.
pub trait Choice: Sized {
    /// Whether a rule that lists none still lets a setup through.
    const MAY_BE_EMPTY: bool;

    /// One name can stand for several, as `both` does.
    fn named(name: &str) -> Result<Vec<Self>, String>;
}

/// What a rule lists. It is written as one name, or as a list of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choices<T>(pub Vec<T>);

/// The rules that one market has in place of the general ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MarketRules {
    enabled: Option<bool>,
    sides: Option<Choices<Side>>,
    sessions: Option<Choices<TradingHours>>,
    require: Option<Choices<Factor>>,
    poi_types: Option<Choices<LevelType>>,
    poi_timeframes: Option<Choices<Timeframe>>,
    entry: Option<EntryModel>,
    retrace_percent: Option<Within<1, 99>>,
    stop: Option<StopModel>,
}

/// `[setups.by_symbol]`, with each symbol in one spelling.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "BTreeMap<String, MarketRules>")]
pub struct RulesBySymbol(BTreeMap<String, MarketRules>);

impl SetupSettings {
    /// These settings, with the symbol's own rules in place of the general ones.
    pub(super) fn for_symbol(mut self, symbol: &Symbol) -> SetupSettings {
        let RulesBySymbol(mut by_symbol) = std::mem::take(&mut self.by_symbol);
        let Some(own) = by_symbol.remove(&bare_symbol(symbol.as_str())) else { return self };
        SetupSettings {
            enabled: own.enabled.unwrap_or(self.enabled),
            sides: own.sides.unwrap_or(self.sides),
            sessions: own.sessions.unwrap_or(self.sessions),
            require: own.require.unwrap_or(self.require),
            poi_types: own.poi_types.unwrap_or(self.poi_types),
            poi_timeframes: own.poi_timeframes.unwrap_or(self.poi_timeframes),
            entry: own.entry.unwrap_or(self.entry),
            retrace_percent: own.retrace_percent.unwrap_or(self.retrace_percent),
            stop: own.stop.unwrap_or(self.stop),
            ..self
        }
    }

    /// Whether the rules allow a POI of this kind.
    pub(super) fn allows(&self, poi: &Poi) -> bool {
        self.poi_types.0.contains(&poi.level_type) && self.poi_timeframes.0.contains(&poi.timeframe)
    }

    /// The first rule that removes a setup which confirms `at` that time, of those that need no score.
    pub(super) fn check_confirmation(&self, poi: &Poi, side: Side, at: Timestamp) -> Result<(), EndReason> {
        let Choices(sessions) = &self.sessions;
        let rules = [
            (EndReason::RuleEnabled, self.enabled),
            (EndReason::RuleSides, self.sides.0.contains(&side)),
            (EndReason::RuleSessions, sessions.is_empty() || sessions.iter().any(|hours| hours.include(at))),
            (EndReason::RulePoiTypes, self.poi_types.0.contains(&poi.level_type)),
            (EndReason::RulePoiTimeframes, self.poi_timeframes.0.contains(&poi.timeframe)),
        ];
        let broken = rules.into_iter().find(|(_, is_kept)| !is_kept);
        broken.map_or(Ok(()), |(rule, _)| Err(rule))
    }

    /// A required factor must have earned all of its points.
    pub(super) fn check_score(&self, score: &Score) -> Result<(), EndReason> {
        let mut required = score.items.iter().filter(|item| self.require.0.contains(&item.factor));
        if required.all(|item| item.points == item.out_of) { Ok(()) } else { Err(EndReason::RuleRequire) }
    }
}

impl TryFrom<BTreeMap<String, MarketRules>> for RulesBySymbol {
    type Error = String;

    fn try_from(written: BTreeMap<String, MarketRules>) -> Result<RulesBySymbol, String> {
        let mut by_symbol = BTreeMap::new();
        for (symbol, rules) in written {
            let name = bare_symbol(&symbol);
            name.parse::<Symbol>().map_err(|error| error.to_string())?;
            if by_symbol.insert(name.clone(), rules).is_some() {
                return Err(format!("{name} has two sections, spelled differently"));
            }
        }
        Ok(RulesBySymbol(by_symbol))
    }
}

impl Choice for Side {
    const MAY_BE_EMPTY: bool = false;

    fn named(name: &str) -> Result<Vec<Side>, String> {
        match name.to_lowercase().as_str() {
            "long" => Ok(vec![Side::Long]),
            "short" => Ok(vec![Side::Short]),
            "both" => Ok(Side::BOTH.into()),
            _ => Err(format!("{name:?} is not long, short or both")),
        }
    }
}

impl Choice for Factor {
    const MAY_BE_EMPTY: bool = true;

    fn named(name: &str) -> Result<Vec<Factor>, String> {
        serde_plain::from_str(&name.to_lowercase()).map(|factor| vec![factor]).map_err(|error| error.to_string())
    }
}

impl Choice for LevelType {
    const MAY_BE_EMPTY: bool = false;

    fn named(name: &str) -> Result<Vec<LevelType>, String> {
        one_of(&POI_TYPES, name)
    }
}

impl Choice for Timeframe {
    const MAY_BE_EMPTY: bool = false;

    fn named(name: &str) -> Result<Vec<Timeframe>, String> {
        one_of(&POI_TIMEFRAMES, name)
    }
}

impl Choice for TradingHours {
    const MAY_BE_EMPTY: bool = true;

    fn named(name: &str) -> Result<Vec<TradingHours>, String> {
        Ok(vec![name.parse()?])
    }
}

pub(super) const POI_TYPES: [LevelType; 2] = [LevelType::OrderBlock, LevelType::Fvg];
pub(super) const POI_TIMEFRAMES: [Timeframe; 2] = [Timeframe::H1, Timeframe::H4];

fn one_of<T: Copy + fmt::Display>([first, second]: &[T; 2], name: &str) -> Result<Vec<T>, String> {
    let found = [first, second].into_iter().find(|choice| choice.to_string().eq_ignore_ascii_case(name));
    found.map(|choice| vec![*choice]).ok_or_else(|| format!("{name:?} is not {first} or {second}"))
}

impl<'de, T: Choice> Deserialize<'de> for Choices<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Names(PhantomData))
    }
}

struct Names<T>(PhantomData<T>);

impl<'de, T: Choice> Visitor<'de> for Names<T> {
    type Value = Choices<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name in quotes, or a list of them")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Choices<T>, E> {
        T::named(name.trim()).map(Choices).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut names: A) -> Result<Choices<T>, A::Error> {
        let mut chosen = Vec::new();
        while let Some(name) = names.next_element::<String>()? {
            chosen.extend(T::named(name.trim()).map_err(A::Error::custom)?);
        }
        if chosen.is_empty() && !T::MAY_BE_EMPTY {
            return Err(A::Error::custom("an empty list would remove every setup; for that, use `enabled = false`"));
        }
        Ok(Choices(chosen))
    }
}
