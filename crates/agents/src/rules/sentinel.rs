//! The built-in heuristic that plays the Global Sentinel.

use lastword_gate::{
    manage::{Action, Assessment, CitedStop, Landmark, Situation},
    plan::{Evidence, LevelTool},
};
use lastword_market::setup::Review;

use super::ask;
use crate::{AgentSettings, AgentSpec, tools::Toolbox};

/// Moves the stop behind the nearest swing that has formed ahead of it, and otherwise holds. It never closes anything.
pub fn assess(tools: &mut Toolbox<Review>, settings: &AgentSettings) -> Assessment {
    let context = &tools.input.context;
    let Situation { position, last_price, min_stop_distance, .. } = context.situation;
    let hold = |reason: &str| Assessment {
        action: Action::Hold,
        stop_loss: None,
        reduce_percent: None,
        reason: reason.into(),
    };
    if settings.agent == AgentSpec::Off {
        return hold("The Sentinel is turned off.");
    }
    if context.touch.landmark == (Landmark::BiasFlip { to: position.side }) {
        return hold("Bitcoin's bias has turned in the position's favour.");
    }
    let swing = ask(tools, LevelTool::GetSwings, r#"{"side":"stop","limit":6}"#).into_iter().find(|swing| {
        swing.level.id.backs == position.side
            && position.side.is_ahead(swing.citation.price, position.stop_loss)
            && last_price.distance_to(swing.citation.price) >= min_stop_distance
    });
    let Some(Evidence { id, tool, level_type, timeframe, price }) = swing.map(|swing| swing.citation) else {
        return hold("No swing has formed between the stop and the price.");
    };
    Assessment {
        action: Action::Defend,
        stop_loss: Some(CitedStop { price, level_id: id, source_type: level_type, timeframe, source_tool: tool }),
        reduce_percent: None,
        reason: "A swing has formed between the stop and the price, so the stop goes behind it.".into(),
    }
}
