//! The arguments of the `trade` tool. The API takes the same ones to make a proposal.

use lastword_engine::{
    commands::ProposalRequest,
    options::{EntryRequest, ExitRequest, RollRequest, StatedCandidate},
};
use lastword_gate::{
    ids::{CandidateId, OrderId, PositionId, ProposalId, StrategyId, Symbol},
    options::{Contracts, NetCredit, Part, Right, Spread, Structure},
    proposal::{ProposalStatus, Refusal, RefusalCode},
};
use lastword_options::rolls::RollAims;
use serde::Deserialize;
use serde_json::Value;

use super::Arguments;

const DEFAULT_LISTED: u32 = 20;
const MAX_LISTED: u64 = 50;
const MAX_CONTRACTS: u64 = 10_000;
const MAX_TICKERS: usize = 10;
const LONGEST_DTE: u64 = 2_000;

/// One call of the `trade` tool, with all of its arguments read.
pub enum TradeCall {
    Propose(Box<ProposalRequest>),
    Confirm(ProposalId),
    Cancel(ProposalId),
    CancelOrder(OrderId),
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
            Action::Cancel => ("cancel", cancel(&mut given)?),
            Action::List => ("list", list(&mut given)?),
        };
        given.finish(name)?;
        Ok(call)
    }
}

fn proposal_id(given: &mut Arguments) -> Result<ProposalId, Refusal> {
    given.required_text("proposal_id").map(ProposalId::new)
}

fn cancel(given: &mut Arguments) -> Result<TradeCall, Refusal> {
    let proposal = given.text("proposal_id")?.map(ProposalId::new);
    let order = given.text("order_id")?.map(OrderId::new);
    match (proposal, order) {
        (Some(proposal), None) => Ok(TradeCall::Cancel(proposal)),
        (None, Some(order)) => Ok(TradeCall::CancelOrder(order)),
        (None, None) => Err(given.missing("proposal_id")),
        (Some(_), Some(_)) => Err(given.invalid("order_id", "give it or proposal_id, not both")),
    }
}

fn list(given: &mut Arguments) -> Result<TradeCall, Refusal> {
    let status = given.optional("status")?;
    let limit = given.whole("limit", 1..=MAX_LISTED)?.unwrap_or(DEFAULT_LISTED);
    Ok(TradeCall::List { status, limit })
}

fn exit(given: &mut Arguments) -> Result<ProposalRequest, Refusal> {
    let position = PositionId::new(given.required_text("position_id")?);
    let part = Part { qty: qty(given)?.map(Contracts::get), side: given.optional("side")? };
    let limit_price = given.optional("limit_price")?;
    if limit_price.is_some_and(|price| price <= NetCredit::ZERO) {
        return Err(given.invalid("limit_price", "it is the most to pay a share, and must be above 0"));
    }
    Ok(ProposalRequest::Exit { position, request: ExitRequest { part, limit_price, reason: given.text("reason")? } })
}

pub fn qty(given: &mut Arguments) -> Result<Option<Contracts>, Refusal> {
    Ok(given.whole::<i64>("qty", 1..=MAX_CONTRACTS)?.and_then(|qty| qty.try_into().ok()))
}

fn entry(given: &mut Arguments) -> Result<EntryRequest, Refusal> {
    let ticker = ticker(given)?;
    let qty = qty(given)?.ok_or_else(|| given.missing("qty"))?;
    let structure = given.optional("structure")?;
    let candidate = candidate(given.object("candidate", RefusalCode::InvalidCandidate)?, &ticker, structure)?;
    let saved_strategy_id = given.text("saved_strategy_id")?.map(StrategyId::new);
    Ok(EntryRequest { ticker, candidate, qty, saved_strategy_id })
}

/// A candidate's legs and credit. Every other field is a figure that the server works out again, so it is not read.
fn candidate(mut fields: Arguments, ticker: &Symbol, structure: Option<Structure>) -> Result<StatedCandidate, Refusal> {
    if fields.text("ticker")?.is_some_and(|named| !named.eq_ignore_ascii_case(ticker.as_str())) {
        return Err(fields.invalid("ticker", &format!("it is not {ticker}")));
    }
    let [put, call] = spreads(&mut fields, structure)?;
    Ok(StatedCandidate {
        put,
        call,
        net_credit: fields.required("net_credit")?,
        id: fields.text("candidate_id")?.map(CandidateId::new),
        root: fields.optional("root")?,
    })
}

/// The put spread and the call spread that `expiry` and the strikes name. There is at least one, no short is without its
/// wing, and they make the structure if one is named, here or as `expected`.
pub fn spreads(fields: &mut Arguments, expected: Option<Structure>) -> Result<[Option<Spread>; 2], Refusal> {
    let expiry = fields.required("expiry")?;
    let named: Vec<Structure> = fields.optional("structure")?.into_iter().chain(expected).collect();
    let mut side = |right: Right| {
        let [short, long] = right.pick(["short_put", "long_put"], ["short_call", "long_call"]);
        match (fields.optional(short)?, fields.optional(long)?) {
            (Some(short), Some(long)) => Ok(Some(Spread { expiry, short, long })),
            (None, None) if !named.iter().any(|structure| structure.has(right)) => Ok(None),
            (None, _) => Err(fields.missing(short)),
            (_, None) => Err(fields.missing(long)),
        }
    };
    let put = side(Right::Put)?;
    let call = side(Right::Call)?;
    if put.or(call).is_none() {
        return Err(fields.missing("short_put"));
    }
    let actual = Structure::of(put, call);
    match named.into_iter().find(|structure| *structure != actual) {
        Some(other) => Err(fields.invalid("structure", &format!("these strikes make `{actual}`, not `{other}`"))),
        None => Ok([put, call]),
    }
}

pub fn roll_aims(given: &mut Arguments) -> Result<RollAims, Refusal> {
    Ok(RollAims {
        target_dte: given.whole("target_dte", 0..=LONGEST_DTE)?,
        credit_only: given.optional("credit_only")?.unwrap_or(false),
        keep_strikes: given.optional("keep_strikes")?,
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
        aims: roll_aims(given)?,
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

pub fn ticker(given: &mut Arguments) -> Result<Symbol, Refusal> {
    optional_ticker(given)?.ok_or_else(|| given.missing("ticker"))
}

pub fn optional_ticker(given: &mut Arguments) -> Result<Option<Symbol>, Refusal> {
    given.text("ticker")?.map(|text| underlying(given, &text)).transpose()
}

/// The first ticker of a list, and the others.
pub fn tickers(given: &mut Arguments) -> Result<(Symbol, Vec<Symbol>), Refusal> {
    let mut tickers = Vec::new();
    for word in words_of(given, "ticker")? {
        let ticker = underlying(given, &word)?;
        if !tickers.contains(&ticker) {
            tickers.push(ticker);
        }
        if tickers.len() > MAX_TICKERS {
            return Err(given.invalid("ticker", &format!("a list has at most {MAX_TICKERS}")));
        }
    }
    if tickers.is_empty() { Err(given.missing("ticker")) } else { Ok((tickers.remove(0), tickers)) }
}

/// The items of a list, which may come as an array or as text with commas.
pub fn words_of(given: &mut Arguments, name: &'static str) -> Result<Vec<String>, Refusal> {
    let text = match given.optional(name)? {
        None => return Ok(Vec::new()),
        Some(Value::String(text)) => text,
        Some(Value::Array(items)) if items.iter().all(Value::is_string) => Value::Array(items).to_string(),
        Some(_) => return Err(given.invalid(name, "expected text, with commas between its items")),
    };
    let words = text.split(|c: char| c.is_whitespace() || ",;[]\"".contains(c));
    Ok(words.filter(|word| !word.is_empty()).map(str::to_owned).collect())
}

/// Without the `^` or `$` that some sites put before an index.
fn underlying(given: &Arguments, text: &str) -> Result<Symbol, Refusal> {
    let text = text.trim_start_matches(['^', '$']).to_uppercase();
    text.parse().map_err(|error| given.invalid("ticker", &format!("{error}")))
}
