//! The read-only tools. Every level that they return is kept as evidence, and nothing else is.

use std::time::Instant;

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    ids::EvidenceId,
    number::decimal,
    plan::{Evidence, LevelTool},
    run::{ToolCall, ToolResult},
    units::{Price, Ratio},
    wrapper::{clipped, public_text},
};
use lastword_market::{
    Bar, Session, Timeframe,
    levels::{Level, LevelType},
    setup::beyond,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::input::{AgentInput, Frame};

pub const GET_CANDLES: &str = "get_candles";
pub const GET_CONTEXT: &str = "get_context";

const DEFAULT_LIMIT: usize = 20;
const MAX_LEVELS: usize = 50;
const MAX_LEVELS_IN_REPAIR: usize = 100;

/// Null means absent, and unknown arguments are ignored.
#[derive(Debug, Default, Deserialize)]
struct Query {
    timeframe: Option<Timeframe>,
    side: Option<Region>,
    limit: Option<Limit>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct Limit(#[serde(deserialize_with = "decimal")] Decimal);

impl Query {
    fn limit(&self) -> usize {
        self.limit.and_then(|limit| limit.0.to_usize()).unwrap_or(DEFAULT_LIMIT).max(1)
    }
}

/// Which side of the entry, or of a position's last price, a level is on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Region {
    Stop,
    Target,
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolLevel {
    #[serde(flatten)]
    pub citation: Evidence,
    pub raw_price: Price,
    pub side: Region,
    /// With this level as one leg and the baseline's other leg.
    pub rr: Ratio,
    pub facing: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    pub known_at: Timestamp,
    #[serde(skip)]
    pub level: Level,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum ToolReply<'a> {
    Levels { levels: Vec<ToolLevel> },
    Candles { timeframe: Timeframe, candles: &'a [Bar] },
    Context(Value),
}

/// One run's access to one frozen scene.
pub struct Toolbox<'a, S> {
    pub input: &'a S,
    /// A price divided by its tick is the same in any disguise, and would give the real digits away.
    pub hides_tick: bool,
    frame: Frame,
    evidence: Vec<Evidence>,
    calls: Vec<ToolCall>,
}

impl<'a, S: AgentInput> Toolbox<'a, S> {
    pub fn new(input: &'a S) -> Self {
        Toolbox::having_shown(input, Vec::new())
    }

    /// As it stands once its tools have returned these levels.
    pub fn having_shown(input: &'a S, evidence: Vec<Evidence>) -> Self {
        Toolbox { input, hides_tick: false, frame: input.frame(), evidence, calls: Vec::new() }
    }

    /// The frozen context, as a model is shown it. A hidden tick is given as one in the prices' last place.
    pub fn context(&self) -> Value {
        let mut context = self.input.context();
        if self.hides_tick {
            context["tick_size"] = Decimal::new(1, self.frame.tick.precision()).to_string().into();
        }
        context
    }

    /// For a repair turn: the nearest of the levels that may be cited.
    pub fn citable(&self) -> Value {
        let mut citable: Vec<_> = self.evidence.iter().collect();
        citable.sort_by_key(|level| self.frame.bracket.entry.distance_to(level.price));
        citable.truncate(MAX_LEVELS_IN_REPAIR);
        serde_json::json!(citable)
    }

    /// Every level that some call would return. None of them becomes evidence by this.
    pub fn every_level(&self) -> Vec<ToolLevel> {
        let mut offered = Vec::new();
        for level in &self.input.snapshot().levels {
            for (suffix, price) in level.shape.edges().filter(|(_, price)| self.is_offered(*price)) {
                offered.push(self.present(tool_for(level.id.level_type), level, suffix, price));
            }
        }
        offered
    }

    pub fn evidence(&self) -> &[Evidence] {
        &self.evidence
    }

    pub fn into_records(self) -> (Vec<Evidence>, Vec<ToolCall>) {
        (self.evidence, self.calls)
    }

    pub fn call(&mut self, turn: usize, tool: &str, arguments: &str) -> Result<ToolReply<'a>, String> {
        let started = Instant::now();
        let tool = clipped(public_text(tool), 64);
        let arguments = public_text(arguments);
        let reply = self.answer(&tool, arguments);
        let result = match &reply {
            Ok(ToolReply::Levels { levels }) => {
                for level in levels {
                    if !self.evidence.contains(&level.citation) {
                        self.evidence.push(level.citation.clone());
                    }
                }
                ToolResult::Levels(levels.iter().map(|level| level.citation.id.clone()).collect())
            }
            Ok(ToolReply::Candles { candles, .. }) => ToolResult::Candles(candles.len()),
            Ok(ToolReply::Context(_)) => ToolResult::Context,
            Err(error) => ToolResult::Error(error.clone()),
        };
        let duration_us = started.elapsed().as_micros().try_into().unwrap_or(u64::MAX);
        self.calls.push(ToolCall { turn, tool, arguments: clipped(arguments, 300), duration_us, result });
        reply
    }

    fn answer(&self, tool: &str, arguments: &str) -> Result<ToolReply<'a>, String> {
        let snapshot = self.input.snapshot();
        let query = || self.query(arguments);
        match tool {
            GET_CONTEXT => Ok(ToolReply::Context(self.context())),
            GET_CANDLES => {
                let query = query()?;
                let timeframe = query.timeframe.unwrap_or(self.frame.timeframe);
                let bars = snapshot.bars.get(&timeframe).map_or(&[][..], Vec::as_slice);
                Ok(ToolReply::Candles { timeframe, candles: &bars[bars.len().saturating_sub(query.limit())..] })
            }
            _ => {
                let tool = tool.parse().map_err(|_| format!("there is no tool named `{tool}`"))?;
                Ok(ToolReply::Levels { levels: self.levels(tool, &query()?) })
            }
        }
    }

    fn query(&self, arguments: &str) -> Result<Query, String> {
        let arguments = if arguments.is_empty() { "null" } else { arguments };
        let parsed = serde_json::from_str::<Option<Query>>(arguments);
        let query = parsed.map_err(|error| clipped(&format!("invalid arguments: {error}"), 300))?.unwrap_or_default();
        let charted = &self.input.snapshot().bars;
        match query.timeframe.filter(|timeframe| !charted.contains_key(timeframe)) {
            None => Ok(query),
            Some(timeframe) => {
                let available: Vec<_> = charted.keys().map(Timeframe::to_string).collect();
                Err(format!("this setup has no {timeframe} data; use one of {}", available.join(", ")))
            }
        }
    }

    fn levels(&self, tool: LevelTool, query: &Query) -> Vec<ToolLevel> {
        let entry = self.frame.bracket.entry;
        let wanted = self.input.snapshot().levels.iter().filter(|level| {
            tool_for(level.id.level_type) == tool && query.timeframe.is_none_or(|wanted| wanted == level.id.timeframe)
        });
        let mut edges: Vec<_> = wanted
            .flat_map(|level| level.shape.edges().map(move |(suffix, price)| (level, suffix, price)))
            .filter(|(_, _, price)| self.is_offered(*price))
            .filter(|(_, _, price)| query.side.is_none_or(|wanted| wanted == self.region(*price)))
            .collect();
        edges.sort_by_cached_key(|(level, _, price)| (entry.distance_to(*price), level.id));
        edges.truncate(query.limit().min(MAX_LEVELS));
        edges.into_iter().map(|(level, suffix, price)| self.present(tool, level, suffix, price)).collect()
    }

    /// A level that the entry stands on is no stop, as price has to trade through it to fill the order. One that is
    /// out of reach is no target.
    fn is_offered(&self, price: Price) -> bool {
        let Frame { bracket: Bracket { side, entry, .. }, tick, reach, .. } = self.frame;
        match self.region(price) {
            // A tie can round an entry one way and a stop the other.
            Region::Stop => [side.forward(), side.backward()].into_iter().all(|tie| tick.nearest(price, tie) != entry),
            Region::Target => {
                reach.is_none_or(|reach| entry.distance_to(tick.nearest(price, side.backward())) <= reach)
            }
        }
    }

    fn region(&self, price: Price) -> Region {
        let Frame { bracket: Bracket { side, entry, .. }, tick, .. } = self.frame;
        if side.is_ahead(tick.nearest(price, side.backward()), entry) { Region::Target } else { Region::Stop }
    }

    /// `price` is ready to cite: buffered if it is a stop, and on the tick.
    fn present(&self, tool: LevelTool, level: &Level, suffix: &str, raw_price: Price) -> ToolLevel {
        let Frame { bracket, tick, stop_buffer, .. } = self.frame;
        let side = self.region(raw_price);
        let bracket = match side {
            Region::Stop => Bracket { stop_loss: beyond(raw_price, bracket.side, stop_buffer), ..bracket }.on(tick),
            Region::Target => Bracket { take_profit: raw_price, ..bracket }.on(tick),
        };
        let price = match side {
            Region::Stop => bracket.stop_loss,
            Region::Target => bracket.take_profit,
        };
        let citation = Evidence {
            id: EvidenceId::new(format!("{}{suffix}", level.id)),
            tool: tool.to_string(),
            level_type: level.id.level_type.to_string(),
            timeframe: level.id.timeframe.to_string(),
            price,
        };
        let facing = level.id.facing();
        let rr = bracket.rr().for_display();
        ToolLevel {
            citation,
            raw_price,
            side,
            rr,
            facing,
            session: level.session,
            known_at: level.known_at,
            level: *level,
        }
    }
}

fn tool_for(level_type: LevelType) -> LevelTool {
    use LevelType::*;
    match level_type {
        Swing => LevelTool::GetSwings,
        Bos | Choch | ChochOrigin => LevelTool::GetStructure,
        OrderBlock => LevelTool::GetOrderBlocks,
        Fvg => LevelTool::GetFvgs,
        LiquidityPool | Eqh | Eql => LevelTool::GetLiquidity,
        Pdh | Pdl => LevelTool::GetPreviousDayLevels,
        SessionHigh | SessionLow => LevelTool::GetSessionLevels,
    }
}

#[cfg(test)]
mod tests {
    use lastword_gate::names::Side;
    use lastword_market::{
        levels::{LevelId, Shape},
        signal::Snapshot,
    };

    use super::*;

    /// An entry at 100 that reaches 10 ahead, with swings at the given prices.
    struct Swings(Side, Snapshot);

    impl AgentInput for Swings {
        fn snapshot(&self) -> &Snapshot {
            &self.1
        }

        fn frame(&self) -> Frame {
            let prices = self.0.pick(["100", "98", "104"], ["100", "102", "96"]);
            let [entry, stop_loss, take_profit] = prices.map(|price| price.parse().unwrap());
            Frame {
                bracket: Bracket { side: self.0, entry, stop_loss, take_profit },
                tick: "0.01".parse().unwrap(),
                stop_buffer: "0.2".parse().unwrap(),
                timeframe: Timeframe::M15,
                reach: "10".parse().ok(),
            }
        }

        fn context(&self) -> Value {
            Value::Null
        }
    }

    fn offered(side: Side, prices: &[&str]) -> Vec<String> {
        let at = Timestamp::UNIX_EPOCH;
        let id = LevelId { level_type: LevelType::Swing, timeframe: Timeframe::M15, backs: side, formed_at: at };
        let swing = |price: &&str| {
            let shape = Shape::Line { price: price.parse().unwrap() };
            Level { id, shape, known_at: at, needs_from: at, session: None }
        };
        let input = Swings(side, Snapshot { levels: prices.iter().map(swing).collect(), bars: Default::default() });
        let mut tools = Toolbox::new(&input);
        let Ok(ToolReply::Levels { levels }) = tools.call(1, "get_swings", "") else { panic!() };
        assert_eq!(tools.evidence().len(), levels.len());
        levels.iter().map(|level| level.raw_price.to_string()).collect()
    }

    #[test]
    fn the_level_that_the_entry_stands_on_is_not_offered_however_it_was_rounded() {
        assert_eq!(offered(Side::Long, &["100", "100.004", "99.995", "99.99"]), ["99.99"]);
        assert_eq!(offered(Side::Short, &["100", "99.996", "100.005", "100.01"]), ["100.01"]);
    }

    #[test]
    fn a_target_beyond_reach_is_not_offered_and_a_stop_as_far_away_is() {
        assert_eq!(offered(Side::Long, &["110", "110.01", "80"]), ["110", "80"]);
        assert_eq!(offered(Side::Short, &["90", "89.99", "120"]), ["90", "120"]);
    }
}
