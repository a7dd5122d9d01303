//! The `trade` tool's six actions.

use lastword_engine::options::{EntryRequest, OptionsDesk, RollRequest, StatedCandidate};
use lastword_gate::{
    ids::{CandidateId, PositionId, ProposalId, StrategyId, Symbol},
    options::{NetCredit, Spread},
    proposal::{Approver, Refusal, RefusalCode},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{arguments::Arguments, calls::ticker, replies};

const DEFAULT_LISTED: u32 = 20;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    ProposeEntry,
    ProposeRoll,
    ProposeExit,
    Confirm,
    Cancel,
    List,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OrderType {
    Market,
    Limit,
}

pub async fn call(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    Ok(match given.required("action")? {
        Action::ProposeEntry => {
            let request = entry(&mut given)?;
            given.finish("propose_entry")?;
            replies::proposal(&desk.propose_entry(request).await?)
        }
        Action::ProposeRoll => {
            let request = roll(&mut given)?;
            given.finish("propose_roll")?;
            replies::proposal(&desk.propose_roll(request).await?)
        }
        Action::ProposeExit => {
            let (position, reason) = (PositionId::new(given.required_text("position_id")?), given.text("reason")?);
            given.finish("propose_exit")?;
            replies::proposal(&desk.propose_exit(&position, reason).await?)
        }
        Action::Confirm => {
            let id = ProposalId::new(given.required_text("proposal_id")?);
            given.finish("confirm")?;
            let mut reply = replies::order(&desk.confirm(&id, Approver::Agent).await?);
            reply["next_step"] = "Confirmed is not filled. Call get_orders with this id to see what happened.".into();
            reply
        }
        Action::Cancel => {
            let id = ProposalId::new(given.required_text("proposal_id")?);
            given.finish("cancel")?;
            desk.cancel(&id).await?;
            json!({"ok": true, "proposal_id": id, "status": "cancelled"})
        }
        Action::List => {
            let (status, limit) = (given.optional("status")?, given.whole("limit", 1..=50)?);
            given.finish("list")?;
            desk.proposals(status, limit.unwrap_or(DEFAULT_LISTED))
                .await?
                .iter()
                .map(replies::proposal_summary)
                .collect()
        }
    })
}

fn entry(given: &mut Arguments) -> Result<EntryRequest, Refusal> {
    let ticker = ticker(given)?;
    let qty = given
        .whole::<i64>("qty", 1..=10_000)?
        .and_then(|qty| qty.try_into().ok())
        .ok_or_else(|| given.missing("qty"))?;
    let candidate = candidate(given.object("candidate", RefusalCode::InvalidCandidate)?, &ticker)?;
    Ok(EntryRequest {
        ticker,
        candidate,
        qty,
        saved_strategy_id: given.text("saved_strategy_id")?.map(StrategyId::new),
    })
}

/// Every other field is a figure that the server works out again, so it is not read.
fn candidate(mut fields: Arguments, ticker: &Symbol) -> Result<StatedCandidate, Refusal> {
    if fields.text("ticker")?.is_some_and(|named| !named.eq_ignore_ascii_case(ticker.as_str())) {
        return Err(fields.invalid("ticker", &format!("it is not {ticker}")));
    }
    let expiry = fields.required("expiry")?;
    Ok(StatedCandidate {
        put: Spread { expiry, short: fields.required("short_put")?, long: fields.required("long_put")? },
        call: Spread { expiry, short: fields.required("short_call")?, long: fields.required("long_call")? },
        net_credit: fields.required("net_credit")?,
        id: fields.text("candidate_id")?.map(CandidateId::new),
        root: fields.optional("root")?,
    })
}

fn roll(given: &mut Arguments) -> Result<RollRequest, Refusal> {
    Ok(RollRequest {
        position: PositionId::new(given.required_text("position_id")?),
        intent: given.required("intent")?,
        candidate: given.text("candidate_id")?.map(CandidateId::new),
        side: given.optional("roll_side")?,
        short_strike: given.optional("new_short_strike")?,
        long_strike: given.optional("new_long_strike")?,
        expiry: given.optional("new_expiry")?,
        close_credit: limit_price(given, "liquidation_order_type", "liquidation_net_debit")?.map(|debit| -debit),
        open_credit: limit_price(given, "open_order_type", "open_net_credit")?,
    })
}

/// `None` for a market order. A price is never ignored: with no order type it means a limit.
fn limit_price(
    given: &mut Arguments,
    order_type: &'static str,
    price: &'static str,
) -> Result<Option<NetCredit>, Refusal> {
    match (given.optional(order_type)?, given.optional::<NetCredit>(price)?) {
        (_, Some(limit)) if limit <= NetCredit::ZERO => Err(given.invalid(price, "it must be above 0")),
        (Some(OrderType::Limit), None) => Err(given.missing(price)),
        (Some(OrderType::Market), Some(_)) => {
            Err(given.invalid(price, &format!("it needs {order_type} to be `limit`")))
        }
        (_, limit) => Ok(limit),
    }
}
