//! The built-in heuristic that plays the Trade Planner.

use lastword_gate::{
    bracket::Bracket,
    plan::{ActionHint, Answer, Decision, Evidence, Leg, LevelTool, PlanContext, Priority, Relation, Trigger},
    units::{Fraction, Price},
};
use lastword_market::{
    Timeframe,
    signal::{FrozenContext, Signal},
};
use rust_decimal::{Decimal, dec};

use super::ask;
use crate::tools::{ToolLevel, Toolbox};

/// A target is out of reach if it is more than this many times as far as the baseline's.
const MAX_TARGET_STRETCH: Decimal = dec!(3);
const MAX_OBSTACLES: usize = 2;
/// A heuristic has no view on its own odds.
const CONFIDENCE: Decimal = dec!(0.5);

enum Choice {
    Keep,
    Stop(ToolLevel, &'static str),
    Target(ToolLevel, &'static str),
    Nothing,
}

/// A baseline that clears the floor is kept, unless liquidity rests just behind its stop. One under the floor is
/// repaired by the nearest target that clears it, else by a stop behind nearer structure, else not at all.
pub fn plan(tools: &mut Toolbox<Signal>) -> Answer {
    let context = &tools.input.context;
    let terms = &context.terms;
    let baseline = context.terms.baseline_bracket();
    let choice = if context.baseline_clears_floor {
        liquidity_behind_stop(tools, context).unwrap_or(Choice::Keep)
    } else {
        farther_target(tools, context).or_else(|| nearer_stop(tools, context)).unwrap_or(Choice::Nothing)
    };
    let mut answer = Answer { decision: Decision::Adjust, ..unchanged(terms) };
    match choice {
        Choice::Keep => {
            answer.decision = Decision::KeepBaseline;
            answer.summary = "The baseline clears the floor, and its stop is sound.".into();
        }
        Choice::Stop(level, why) => {
            answer.stop_loss = Some(leg(level, why, baseline.entry, baseline.stop_loss));
            answer.summary = why.into();
        }
        Choice::Target(level, why) => {
            answer.take_profit = Some(leg(level, why, baseline.entry, baseline.take_profit));
            answer.summary = why.into();
        }
        Choice::Nothing => {
            answer.decision = Decision::NoValidPlan;
            answer.summary = "No level within reach lifts RR to the floor.".into();
        }
    }
    let bracket = answer.bracket(terms);
    answer.rr = bracket.rr().for_display().get();
    if answer.decision != Decision::NoValidPlan {
        answer.management_triggers = obstacles(tools, context, &bracket);
    }
    answer
}

/// An answer that repeats the terms and changes nothing.
pub fn unchanged(terms: &PlanContext) -> Answer {
    Answer {
        decision: Decision::KeepBaseline,
        side: terms.side,
        entry: terms.entry,
        baseline: terms.baseline,
        stop_loss: None,
        take_profit: None,
        rr: terms.baseline_bracket().rr().for_display().get(),
        management_triggers: Vec::new(),
        summary: String::new(),
    }
}

fn clears_floor(level: &ToolLevel, context: &FrozenContext) -> bool {
    level.rr >= context.terms.planner_min_rr
}

fn liquidity_behind_stop(tools: &mut Toolbox<Signal>, context: &FrozenContext) -> Option<Choice> {
    let side = context.terms.side;
    let stop = context.terms.baseline.stop_loss;
    let pools = ask(tools, LevelTool::GetLiquidity, r#"{"side":"stop","limit":6}"#);
    let pool = pools.into_iter().find(|pool| {
        side.is_behind(pool.raw_price, stop)
            && stop.distance_to(pool.raw_price) <= context.market.atr
            && clears_floor(pool, context)
    })?;
    Some(Choice::Stop(pool, "Liquidity rests within one ATR behind the baseline's stop, so the stop goes beyond it."))
}

fn farther_target(tools: &mut Toolbox<Signal>, context: &FrozenContext) -> Option<Choice> {
    let entry = context.terms.entry;
    let reach = context.terms.baseline_bracket().reward().get() * MAX_TARGET_STRETCH;
    let mut levels = ask(tools, LevelTool::GetLiquidity, r#"{"side":"target","limit":10}"#);
    levels.extend(ask(tools, LevelTool::GetPreviousDayLevels, r#"{"side":"target"}"#));
    let reachable = levels.into_iter().filter(|level| entry.distance_to(level.citation.price).get() <= reach);
    let nearest = reachable.filter(|level| clears_floor(level, context)).min_by_key(|level| level.rr)?;
    Some(Choice::Target(nearest, "The baseline is under the floor, and this is the nearest liquidity that clears it."))
}

fn nearer_stop(tools: &mut Toolbox<Signal>, context: &FrozenContext) -> Option<Choice> {
    let terms = &context.terms;
    let edges = ask(tools, LevelTool::GetOrderBlocks, r#"{"side":"stop","limit":6}"#);
    let holds = |edge: &ToolLevel| {
        edge.level.id.backs == terms.side
            && edge.raw_price == edge.level.far_edge()
            && terms.entry.distance_to(edge.citation.price) >= terms.min_stop_distance
    };
    let widest = edges.into_iter().rfind(|edge| holds(edge) && clears_floor(edge, context))?;
    Some(Choice::Stop(widest, "No target within reach clears the floor, but a stop behind this order block does."))
}

/// The first opposing higher-timeframe order blocks between the last price and the target.
fn obstacles(tools: &mut Toolbox<Signal>, context: &FrozenContext, bracket: &Bracket) -> Vec<Trigger> {
    let edges = ask(tools, LevelTool::GetOrderBlocks, r#"{"side":"target","limit":10}"#);
    let in_the_way = edges.into_iter().filter(|edge| {
        edge.level.id.backs != bracket.side
            && edge.level.id.timeframe > context.timeframe
            && edge.raw_price == edge.level.near_edge()
            && bracket.side.is_ahead(edge.citation.price, context.terms.last_price)
            && !bracket.target_reached_by(edge.citation.price)
    });
    in_the_way.take(MAX_OBSTACLES).map(trigger).collect()
}

/// A leg that cites `level`, in place of the baseline's.
pub fn leg(level: ToolLevel, reason: &str, entry: Price, baseline: Price) -> Leg {
    let Evidence { id, tool, level_type, timeframe, price } = level.citation;
    Leg {
        price,
        level_id: id,
        source_level: price,
        source_type: level_type,
        timeframe,
        source_tool: tool,
        relation_to_baseline: Relation::between(entry, price, baseline),
        reason: reason.into(),
        confidence: Fraction::clamped(CONFIDENCE),
    }
}

fn trigger(edge: ToolLevel) -> Trigger {
    let Evidence { id, tool, level_type, timeframe, price } = edge.citation;
    Trigger {
        price,
        level_id: id,
        source_type: level_type,
        timeframe,
        source_tool: tool,
        priority: if edge.level.id.timeframe >= Timeframe::H4 { Priority::High } else { Priority::Medium },
        rationale: "An opposing order block lies before the target.".into(),
        expected_reaction: "Price may stall or turn here.".into(),
        action_hint: ActionHint::ReassessPosition,
    }
}
