//! Each tool: read its arguments, call the desk, and shape the reply.

use lastword_engine::options::{OptionsDesk, SearchRequest};
use lastword_gate::{
    ids::{OrderId, PositionId, SearchId, StrategyId},
    proposal::{Approver, Refusal},
};
use lastword_options::{Assumptions, search::Filters};
use lastword_views::{
    input::{Arguments, TradeCall, ticker},
    json::condor_order,
};
use serde_json::{Value, json};

use crate::{replies, tools::Tool};

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: u64 = 20;

pub async fn call(desk: &OptionsDesk, tool: Tool, mut given: Arguments) -> Result<Value, Refusal> {
    let name = tool.name();
    Ok(match tool {
        Tool::Trade => trade(desk, TradeCall::read(given)?).await?,
        Tool::Optimize => {
            let request = search_request(&mut given)?;
            given.finish(name)?;
            let run = desk.optimise(&request).await?;
            replies::scan(json!({"run_id": run.id, "strategies": run.results}), &run)
        }
        Tool::SaveStrategy => {
            let run = SearchId::new(given.required_text("run_id")?);
            let label = given.required_text("name")?;
            let rank = given.whole("rank", 1..=MAX_RESULTS)?.ok_or_else(|| given.missing("rank"))?;
            given.finish(name)?;
            replies::strategy(&desk.save_strategy(&run, rank, label).await?)
        }
        Tool::FindCondors => {
            let request = search_request(&mut given)?;
            let strategy = given.text("saved_strategy_id")?.map(StrategyId::new);
            given.finish(name)?;
            let scan = desk.find(&request, strategy.as_ref()).await?;
            replies::scan(json!({"scan_id": scan.id, "saved_strategy_id": strategy, "candidates": scan.results}), &scan)
        }
        Tool::FindRolls => {
            let position = PositionId::new(given.required_text("position_id")?);
            let intent = given.optional("intent")?;
            let side = given.optional("roll_side")?;
            given.finish(name)?;
            replies::rolls(&desk.find_rolls(&position, intent, side).await?)
        }
        Tool::Positions => {
            let only = given.text("position_id")?.map(PositionId::new);
            given.finish(name)?;
            // Our own records are worth showing even when the broker cannot be reached.
            let not_ours = desk.reconcile().await.map_or_else(|refusal| json!(refusal.to_string()), |held| json!(held));
            let positions: Value = desk.positions(only.as_ref()).await?.iter().map(replies::position).collect();
            let strays = desk.strays().await?.notes();
            json!({"positions": positions, "not_ours": not_ours, "ours_without_a_record": strays})
        }
        Tool::Orders => {
            let only = given.text("order_id")?.map(OrderId::new);
            given.finish(name)?;
            let orders = match only {
                Some(id) => vec![desk.order(&id).await?],
                None => desk.orders().await?,
            };
            json!({"orders": orders.iter().map(condor_order).collect::<Value>()})
        }
        Tool::Account => {
            given.finish(name)?;
            replies::account(&desk.overview().await?, desk.now())
        }
        Tool::AuditTrail => {
            let id = given.required_text("id")?;
            given.finish(name)?;
            let (trail, has_more) = desk.trail(&id).await?;
            json!({"trail": trail, "truncated": has_more})
        }
    })
}

async fn trade(desk: &OptionsDesk, call: TradeCall) -> Result<Value, Refusal> {
    Ok(match call {
        TradeCall::Propose(request) => replies::proposal(&request.propose_on(desk).await?),
        TradeCall::Confirm(id) => {
            let mut reply = condor_order(&desk.confirm(&id, Approver::Agent).await?);
            reply["next_step"] = "Confirmed is not filled. Call get_orders with this id to see what happened.".into();
            reply
        }
        TradeCall::Cancel(id) => {
            desk.cancel(&id).await?;
            json!({"ok": true, "proposal_id": id, "status": "cancelled"})
        }
        TradeCall::List { status, limit } => {
            desk.proposals(status, limit).await?.iter().map(replies::proposal_summary).collect()
        }
    })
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
