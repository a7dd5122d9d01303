//! The built-in heuristic that plays the Entry Agent.

use lastword_gate::{plan::LevelTool, run::EntryDecision};
use lastword_market::signal::Signal;

use super::ask;
use crate::{AgentSettings, roles::EntryAnswer, tools::Toolbox};

const DEFAULT_MIN_SCORE: u32 = 40;

/// Takes a setup that scores well enough, unless an opposing 4h order block is within one ATR of the entry.
///
/// A sweep asks once for setups that differ only in their stop, so the answer must not depend on that.
pub fn entry(tools: &mut Toolbox<Signal>, settings: &AgentSettings) -> EntryAnswer {
    let context = &tools.input.context;
    let terms = &context.terms;
    let Some(score) = context.score().map(u32::from) else {
        let reasons = vec!["The rules judge only built-in setups, and this signal is its sender's own.".into()];
        return EntryAnswer { decision: EntryDecision::Take, reasons };
    };
    let min_score = settings.min_score.map_or(DEFAULT_MIN_SCORE, |least| least.get());
    let blocks = ask(tools, LevelTool::GetOrderBlocks, r#"{"timeframe":"4h","side":"target","limit":2}"#);
    let obstacle = blocks.iter().find(|edge| {
        edge.level.id.backs != terms.side && terms.entry.distance_to(edge.raw_price) <= context.market.atr
    });

    let verdict = if score >= min_score { "reaches" } else { "is under" };
    let mut reasons = vec![format!("The score of {score} {verdict} the minimum of {min_score}.")];
    reasons.extend(obstacle.map(|edge| format!("An opposing 4h order block at {} is within one ATR.", edge.raw_price)));
    let decision = if score >= min_score && obstacle.is_none() { EntryDecision::Take } else { EntryDecision::Reject };
    EntryAnswer { decision, reasons }
}
