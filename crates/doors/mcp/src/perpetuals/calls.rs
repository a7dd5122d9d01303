//! Each tool of this desk: read its arguments, call the engine, and shape the reply.

use lastword_engine::{commands::AgentChange, views::LevelFilter};
use lastword_gate::{
    ids::{EvidenceId, OrderId},
    names::Side,
    proposal::Refusal,
};
use lastword_market::{agent_trade::NamedTrade, setup::OUTLOOK_BARS};
use lastword_views::input::Arguments;
use serde::Deserialize;
use serde_json::Value;

use super::replies;
use crate::{Desk, tools::Tool};

const DEFAULT_LISTED: usize = 30;
const MAX_LEVELS: u64 = 200;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Close,
    Reduce,
    MoveStop,
    CancelEntry,
}

pub async fn market(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let symbol = given.text("symbol")?;
    given.finish(Tool::Market.name())?;
    let now = desk.service.now();
    Ok(match symbol {
        Some(symbol) => replies::market(&desk.service.market(&desk.account, &symbol).await?, now),
        None => replies::markets(&desk.service.markets(&desk.account).await?, now),
    })
}

pub async fn levels(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let symbol = given.required_text("symbol")?;
    let filter = LevelFilter { level_type: given.optional("type")?, timeframe: given.optional("timeframe")? };
    let limit = given.whole("limit", 1..=MAX_LEVELS)?.unwrap_or(DEFAULT_LISTED);
    given.finish(Tool::Levels.name())?;

    let market = desk.service.market(&desk.account, &symbol).await?;
    Ok(replies::levels(&market, &market.levels(&filter)?, limit, desk.service.now()))
}

pub async fn candles(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let symbol = given.required_text("symbol")?;
    let timeframe = given.optional("timeframe")?;
    let limit = given.whole("limit", 1..=OUTLOOK_BARS as u64)?.unwrap_or(DEFAULT_LISTED);
    given.finish(Tool::Candles.name())?;

    let market = desk.service.market(&desk.account, &symbol).await?;
    let timeframe = timeframe.unwrap_or(market.outlook.timeframe);
    let bars = market.bars(timeframe)?;
    Ok(replies::candles(&market, timeframe, &bars[bars.len().saturating_sub(limit)..]))
}

pub async fn propose_trade(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let symbol = given.required_text("symbol")?;
    let trade = NamedTrade {
        side: side(&mut given)?,
        stop_level_id: EvidenceId::new(given.required_text("stop_level_id")?),
        target_level_id: EvidenceId::new(given.required_text("target_level_id")?),
        entry_level_id: given.text("entry_level_id")?.map(EvidenceId::new),
        reason: given.required_text("reason")?,
    };
    given.finish(Tool::ProposeTrade.name())?;
    Ok(desk.new_proposal(&desk.service.propose_trade(&desk.account, &symbol, trade).await?))
}

pub async fn propose_adjustment(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let position = OrderId::new(given.required_text("position_id")?);
    let (action, change) = match given.required("action")? {
        Action::Close => ("close", AgentChange::Close),
        Action::Reduce => ("reduce", AgentChange::Reduce { percent: given.required("percent")? }),
        Action::MoveStop => {
            let level = EvidenceId::new(given.required_text("stop_level_id")?);
            ("move_stop", AgentChange::MoveStop { level })
        }
        Action::CancelEntry => ("cancel_entry", AgentChange::CancelEntry),
    };
    given.finish(action)?;
    Ok(desk.new_proposal(&desk.service.propose_change(&desk.account, &position, change).await?))
}

/// In any case, since replies write it in capitals.
fn side(given: &mut Arguments) -> Result<Side, Refusal> {
    let text = given.required_text("side")?;
    text.to_uppercase().parse().map_err(|_| given.invalid("side", "expected `long` or `short`"))
}
