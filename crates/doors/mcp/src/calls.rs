//! Takes a call to the desk that answers it.

use lastword_gate::proposal::{Refusal, RefusalCode};
use lastword_views::input::Arguments;
use serde_json::Value;

use crate::{Desk, both_desks, condors::calls as condors, perpetuals::calls as perpetuals, tools::Tool};

pub async fn call(desk: &Desk, tool: Tool, given: Arguments) -> Result<Value, Refusal> {
    let desk = &Desk { account: desk.service.with_latest_chains(&desk.account).await?, service: desk.service.clone() };
    if tool.is_of_perpetuals() && !desk.desks().has_perpetuals() {
        let cause = format!("account {} trades only a saved option chain", desk.account.id);
        return Err(RefusalCode::InvalidArgument.because(cause, "Use the tools that are listed."));
    }
    match tool {
        Tool::Optimize => condors::optimize(&*desk.options()?, given).await,
        Tool::SaveStrategy => condors::save_strategy(&*desk.options()?, given).await,
        Tool::FindCondors => condors::find(&*desk.options()?, given).await,
        Tool::FindRolls => condors::find_rolls(&*desk.options()?, given).await,
        Tool::Analyze => condors::analyze(&*desk.options()?, given).await,
        Tool::Performance => condors::performance(&*desk.options()?, given).await,
        Tool::Market => perpetuals::market(desk, given).await,
        Tool::Levels => perpetuals::levels(desk, given).await,
        Tool::Candles => perpetuals::candles(desk, given).await,
        Tool::ProposeTrade => perpetuals::propose_trade(desk, given).await,
        Tool::ProposeAdjustment => perpetuals::propose_adjustment(desk, given).await,
        Tool::Trade => both_desks::trade(desk, given).await,
        Tool::Positions => both_desks::positions(desk, given).await,
        Tool::Orders => both_desks::orders(desk, given).await,
        Tool::Account => both_desks::account(desk, given).await,
        Tool::AuditTrail => both_desks::audit_trail(desk, given).await,
    }
}
