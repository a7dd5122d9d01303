//! The searches of the options desk: read their arguments, call the desk, and shape the reply.

use lastword_engine::options::{OptionsDesk, SearchRequest};
use lastword_gate::{
    ids::{PositionId, SearchId, StrategyId},
    proposal::Refusal,
};
use lastword_options::{Assumptions, search::Filters};
use lastword_views::input::{Arguments, ticker};
use serde_json::{Value, json};

use crate::{replies, tools::Tool};

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: u64 = 20;

pub async fn optimize(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let request = search_request(&mut given)?;
    given.finish(Tool::Optimize.name())?;
    let run = desk.optimise(&request).await?;
    Ok(replies::scan(json!({"run_id": run.id, "strategies": run.results}), &run))
}

pub async fn save_strategy(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let run = SearchId::new(given.required_text("run_id")?);
    let label = given.required_text("name")?;
    let rank = given.whole("rank", 1..=MAX_RESULTS)?.ok_or_else(|| given.missing("rank"))?;
    given.finish(Tool::SaveStrategy.name())?;
    Ok(replies::strategy(&desk.save_strategy(&run, rank, label).await?))
}

pub async fn find(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let request = search_request(&mut given)?;
    let strategy = given.text("saved_strategy_id")?.map(StrategyId::new);
    given.finish(Tool::FindCondors.name())?;
    let scan = desk.find(&request, strategy.as_ref()).await?;
    Ok(replies::scan(json!({"scan_id": scan.id, "saved_strategy_id": strategy, "candidates": scan.results}), &scan))
}

pub async fn find_rolls(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let position = PositionId::new(given.required_text("position_id")?);
    let intent = given.optional("intent")?;
    let side = given.optional("roll_side")?;
    given.finish(Tool::FindRolls.name())?;
    Ok(replies::rolls(&desk.find_rolls(&position, intent, side).await?))
}

fn search_request(given: &mut Arguments) -> Result<SearchRequest, Refusal> {
    let ticker = ticker(given)?;
    let filters = Filters {
        min_dte: given.whole("min_dte", 0..=u16::MAX.into())?,
        max_dte: given.whole("max_dte", 0..=u16::MAX.into())?,
        min_delta: given.optional("min_delta")?,
        max_delta: given.optional("max_delta")?,
        min_otm: given.optional("min_otm")?,
        max_width: given.optional("max_width")?,
        equal_wings: given.optional("equal_wings")?,
        min_credit: given.optional("min_credit")?,
        max_loss: given.optional("max_loss")?,
        min_pop: given.optional("min_pop")?,
        min_open_interest: given.whole("min_open_interest", 0..=u64::MAX)?,
        ..Filters::default()
    };
    if let Some((filter, why)) = filters.fault() {
        return Err(given.invalid(&filter.to_string(), &format!("it {why}")));
    }
    let volatility = given.optional("volatility")?.map(Assumptions::check_volatility).transpose();
    Ok(SearchRequest {
        ticker,
        filters,
        volatility: volatility.map_err(|why| given.invalid("volatility", why))?,
        unfiltered: given.optional("unfiltered")?.unwrap_or(false),
        rank_by: given.optional("rank_by")?,
        top: given.whole("top", 1..=MAX_RESULTS)?.unwrap_or(DEFAULT_RESULTS),
    })
}
