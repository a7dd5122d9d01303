//! The arguments of the `trade` tool. The API takes the same ones to make a proposal.

use lastword_engine::{
    commands::ProposalRequest,
    options::{EntryRequest, RollRequest, StatedCandidate},
};
use lastword_gate::{
    ids::{CandidateId, PositionId, ProposalId, StrategyId, Symbol},
    options::{NetCredit, Spread},
    proposal::{ProposalStatus, Refusal, RefusalCode},
};
use serde::Deserialize;

use super::Arguments;

const DEFAULT_LISTED: u32 = 20;
const MAX_LISTED: u64 = 50;
const MAX_CONTRACTS: u64 = 10_000;

/// One call of the `trade` tool, with all of its arguments read.
pub enum TradeCall {
    Propose(Box<ProposalRequest>),
    Confirm(ProposalId),
    Cancel(ProposalId),
    List { status: Option<ProposalStatus>, limit: u32 },
}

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

impl TradeCall {
    /// Reads the chosen action's arguments, and refuses any other.
    pub fn read(mut given: Arguments) -> Result<TradeCall, Refusal> {
        let propose = |request| TradeCall::Propose(Box::new(request));
        let (name, call) = match given.required("action")? {
            Action::ProposeEntry => ("propose_entry", propose(ProposalRequest::Entry(entry(&mut given)?))),
            Action::ProposeRoll => ("propose_roll", propose(ProposalRequest::Roll(roll(&mut given)?))),
            Action::ProposeExit => ("propose_exit", propose(exit(&mut given)?)),
            Action::Confirm => ("confirm", TradeCall::Confirm(proposal_id(&mut given)?)),
            Action::Cancel => ("cancel", TradeCall::Cancel(proposal_id(&mut given)?)),
            Action::List => ("list", list(&mut given)?),
        };
        given.finish(name)?;
        Ok(call)
    }
}

fn proposal_id(given: &mut Arguments) -> Result<ProposalId, Refusal> {
    given.required_text("proposal_id").map(ProposalId::new)
}

fn list(given: &mut Arguments) -> Result<TradeCall, Refusal> {
    let status = given.optional("status")?;
    let limit = given.whole("limit", 1..=MAX_LISTED)?.unwrap_or(DEFAULT_LISTED);
    Ok(TradeCall::List { status, limit })
}

fn exit(given: &mut Arguments) -> Result<ProposalRequest, Refusal> {
    let position = PositionId::new(given.required_text("position_id")?);
    Ok(ProposalRequest::Exit { position, reason: given.text("reason")? })
}

fn entry(given: &mut Arguments) -> Result<EntryRequest, Refusal> {
    let ticker = ticker(given)?;
    let qty = given.whole::<i64>("qty", 1..=MAX_CONTRACTS)?;
    let qty = qty.and_then(|qty| qty.try_into().ok()).ok_or_else(|| given.missing("qty"))?;
    let candidate = candidate(given.object("candidate", RefusalCode::InvalidCandidate)?, &ticker)?;
    let saved_strategy_id = given.text("saved_strategy_id")?.map(StrategyId::new);
    Ok(EntryRequest { ticker, candidate, qty, saved_strategy_id })
}

/// A candidate's legs and credit. Every other field is a figure that the server works out again, so it is not read.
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
    let named_type = given.optional(order_type)?;
    let limit = given.optional::<NetCredit>(price)?;
    match (named_type, limit) {
        (_, Some(limit)) if limit <= NetCredit::ZERO => Err(given.invalid(price, "it must be above 0")),
        (Some(OrderType::Limit), None) => Err(given.missing(price)),
        (Some(OrderType::Market), Some(_)) => {
            Err(given.invalid(price, &format!("it needs {order_type} to be `limit`")))
        }
        (_, limit) => Ok(limit),
    }
}

/// The underlying, without the `^` or `$` that some sites put before an index.
pub fn ticker(given: &mut Arguments) -> Result<Symbol, Refusal> {
    let text = given.required_text("ticker")?.trim_start_matches(['^', '$']).to_uppercase();
    text.parse().map_err(|error| given.invalid("ticker", &format!("{error}")))
}
