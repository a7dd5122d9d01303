//! The tools that cover both desks. An id says which desk it is of, and a list holds the rows of each.

use std::slice;

use lastword_engine::records::{Payload, Proposal};
use lastword_gate::{
    ids::{OrderId, PositionId, ProposalId},
    proposal::{Approver, Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_views::{
    input::{Arguments, TradeCall},
    json::{condor_order, merged},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Desk, condors, perpetuals, replies, tools::Tool};

const TRAIL_SHOWN: usize = 200;

pub async fn trade(desk: &Desk, given: Arguments) -> Result<Value, Refusal> {
    let Desk { service, account } = desk;
    Ok(match TradeCall::read(given)? {
        TradeCall::Propose(request) => desk.new_proposal(&request.propose_on(&*desk.options()?).await?),
        TradeCall::Confirm(id) if is_a_condor(desk, &id).await? => {
            let mut reply = of_options(condor_order(&desk.options()?.confirm(&id, Approver::Agent).await?));
            reply["next_step"] = "Confirmed is not filled. Call get_orders with this id to see what happened.".into();
            reply
        }
        TradeCall::Confirm(id) => {
            confirmed(desk, &service.confirm(slice::from_ref(account), &id, Approver::Agent).await?).await?
        }
        TradeCall::Cancel(id) if is_a_condor(desk, &id).await? => {
            desk.options()?.cancel(&id).await?;
            cancelled(&id)
        }
        TradeCall::Cancel(id) => {
            service.reject(slice::from_ref(account), &id).await?;
            merged(cancelled(&id), json!({"desk": perpetuals::replies::DESK}))
        }
        TradeCall::CancelOrder(id) => cancel_order(desk, &id).await?,
        TradeCall::List { status, limit } => {
            service.expire_proposals().await?;
            service.proposals(account, status, limit).await?.iter().map(replies::proposal_summary).collect()
        }
    })
}

pub async fn positions(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let Desk { service, account } = desk;
    let only = given.text("position_id")?;
    given.finish(Tool::Positions.name())?;

    let held = match &only {
        Some(id) => Vec::from_iter(service.shown_order(account, &OrderId::new(id)).await?),
        None => service.recent_positions(account).await?,
    };
    let mut positions = Vec::from_iter(held.iter().filter_map(perpetuals::replies::position));
    let is_found = only.is_some() && !positions.is_empty();
    let mut reply = json!({"ours_without_a_record": []});

    // Our own records are worth showing even when the venue cannot be reached.
    if let Some(options) = desk.options_if_any()? {
        reply["not_ours"] = or_why_not(options.reconcile().await);
        if !is_found {
            let view = options.morning_view(only.as_ref().map(PositionId::new).as_ref()).await?;
            positions.splice(..0, view.positions.iter().map(condors::replies::position).map(of_options));
            if only.is_none() {
                reply = merged(reply, condors::replies::whole_account(&view));
            }
            if let Some(fault) = &view.events_fault {
                reply["events_fault"] = fault.to_string().into();
            }
        }
        reply["ours_without_a_record"] = json!(options.strays().await?.notes());
    } else if let Some(id) = only.filter(|_| !is_found) {
        let cause = format!("this account has no position `{}`", clipped(&id, 60));
        return Err(RefusalCode::PositionNotFound.because(cause, "Call get_positions, or get_orders for an entry."));
    } else {
        let foreign = service.foreign_positions(account).await;
        reply["not_ours"] = or_why_not(foreign.map(|held| Vec::from_iter(held.iter().map(ToString::to_string))));
    }
    reply["positions"] = positions.into();
    Ok(reply)
}

pub async fn orders(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let Desk { service, account } = desk;
    let only = given.text("order_id")?.map(OrderId::new);
    given.finish(Tool::Orders.name())?;

    let mut orders = Vec::new();
    if let Some(id) = only {
        orders.push(match (service.shown_order(account, &id).await?, desk.options_if_any()?) {
            (Some(entry), _) => perpetuals::replies::order(&entry),
            (None, Some(options)) => of_options(condor_order(&options.order(&id).await?)),
            (None, None) => return Err(unknown("order", id.as_str(), "Call get_orders with no order_id.")),
        });
    } else {
        if let Some(options) = desk.options_if_any()? {
            orders.extend(options.orders().await?.iter().map(condor_order).map(of_options));
        }
        orders.extend(service.recent_orders(account).await?.iter().map(perpetuals::replies::order));
    }
    Ok(json!({"orders": orders}))
}

pub async fn account(desk: &Desk, given: Arguments) -> Result<Value, Refusal> {
    given.finish(Tool::Account.name())?;
    let of_options = match desk.options_if_any()? {
        Some(options) => Some(condors::replies::account(&options.overview().await?, options.now())),
        None => None,
    };
    if !desk.desks().has_perpetuals() {
        return Ok(of_options.unwrap_or_default());
    }
    let overview = desk.service.perpetuals_overview(&desk.account).await?;
    let of_perpetuals = perpetuals::replies::account(&overview);
    let mut reply = of_options.unwrap_or_else(|| {
        let funds = json!({"equity": of_perpetuals["equity"], "buying_power": of_perpetuals["buying_power"]});
        merged(replies::account_heading(&overview.account, desk.service.now()), funds)
    });
    reply["perpetuals"] = of_perpetuals;
    Ok(reply)
}

pub async fn audit_trail(desk: &Desk, mut given: Arguments) -> Result<Value, Refusal> {
    let id = given.required_text("id")?;
    given.finish(Tool::AuditTrail.name())?;

    let story = desk.service.story_of(&desk.account, &id).await?;
    if !story.is_empty() {
        let trail: Value = story.iter().take(TRAIL_SHOWN).map(perpetuals::replies::trail_entry).collect();
        return Ok(json!({"desk": perpetuals::replies::DESK, "trail": trail, "truncated": story.len() > TRAIL_SHOWN}));
    }
    let Some(options) = desk.options_if_any()? else {
        return Err(unknown("record", &id, "Pass the id of a proposal, order or position."));
    };
    let (trail, has_more) = options.decisions(&id).await?;
    Ok(of_options(json!({"trail": condors::replies::trail(&trail), "truncated": has_more})))
}

async fn cancel_order(desk: &Desk, id: &OrderId) -> Result<Value, Refusal> {
    if desk.service.shown_order(&desk.account, id).await?.is_some() {
        let cause = format!("order {id} is of the perpetuals desk");
        return Err(RefusalCode::InvalidArgument.because(cause, "Call propose_adjustment with action cancel_entry."));
    }
    let order = desk.options()?.cancel_order(id, Approver::Agent).await?;
    let mut reply = of_options(merged(json!({"ok": true, "order_id": id}), condor_order(&order)));
    if order.is_live() {
        reply["next_step"] = "The cancel is on its way, and a fill can still beat it. Call get_orders.".into();
    }
    Ok(reply)
}

/// Refused unless the proposal is this account's.
async fn is_a_condor(desk: &Desk, id: &ProposalId) -> Result<bool, Refusal> {
    let (proposal, _) = desk.service.proposal(slice::from_ref(&desk.account), id).await?;
    Ok(matches!(proposal.payload, Payload::Condor(_)))
}

/// The order that a proposal of the perpetuals desk has become or changed, as it stands now.
async fn confirmed(desk: &Desk, proposal: &Proposal) -> Result<Value, Refusal> {
    let shown = match &proposal.standing.order {
        Some(id) => desk.service.shown_order(&desk.account, id).await?,
        None => None,
    };
    let order = shown.as_ref().map_or_else(|| json!({}), perpetuals::replies::order);
    let next_step = match proposal.payload {
        Payload::Perpetual(_) => "Confirmed is not filled. Call get_orders with this id to see what happened.",
        _ => "It is stored, and pursued until it is done. get_positions and get_orders show how far it has got.",
    };
    let position = shown.as_ref().and_then(perpetuals::replies::position);
    Ok(merged(order, json!({"proposal_id": proposal.standing.id, "position": position, "next_step": next_step})))
}

fn or_why_not(read: Result<impl Serialize, Refusal>) -> Value {
    read.map_or_else(|refusal| json!(refusal.to_string()), |found| json!(found))
}

fn cancelled(id: &ProposalId) -> Value {
    json!({"ok": true, "proposal_id": id, "status": "cancelled"})
}

fn of_options(row: Value) -> Value {
    merged(row, json!({"desk": replies::DESK}))
}

fn unknown(what: &str, id: &str, next_step: &str) -> Refusal {
    RefusalCode::InvalidArgument.because(format!("this account has no {what} `{}`", clipped(id, 60)), next_step)
}
