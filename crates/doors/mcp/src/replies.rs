//! The shapes of proposals, and of the options desk's replies. Prices are per share, and other money is in USD.

use jiff::Timestamp;
use lastword_engine::{
    options::{Overview, RollChoices, Scan},
    proposals::summary,
    records::{Account, Connection, Payload, Proposal, SavedStrategy},
};
use lastword_gate::{
    ids::Symbol,
    options::{NetCredit, Terms},
};
use lastword_options::{Position, Valuation};
use lastword_views::{
    json::{condor_terms, merged, roll_terms},
    words::no_match,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde_json::{Value, json};

use crate::perpetuals::replies as perpetuals;

/// What `desk` is in each of the options desk's rows.
pub const DESK: &str = "options";

/// Adds what the search assumed and, if it found nothing, why.
pub fn scan<T>(mut reply: Value, scan: &Scan<T>) -> Value {
    reply["rank_by"] = json!(scan.query.rank_by);
    reply["filters"] = without_nulls(json!(scan.query.filters));
    if let Some(why) = &scan.no_match {
        reply["no_match"] = json!({"filter": why.filter, "message": no_match(why, str::to_owned)});
    }
    reply
}

pub fn strategy(SavedStrategy { id, name, run, rank, ticker, query }: &SavedStrategy) -> Value {
    json!({
        "saved_strategy_id": id,
        "name": name,
        "run_id": run,
        "rank": rank,
        "ticker": ticker,
        "shape": query.filters.shape,
    })
}

/// A proposal as one row of a list.
pub fn proposal_summary(Proposal { standing, created_at, payload, .. }: &Proposal) -> Value {
    let desk = if matches!(payload, Payload::Condor(_)) { DESK } else { perpetuals::DESK };
    let summary = |kind: &str, ticker: &Symbol, qty: Value, net_credit: Option<NetCredit>| {
        json!({
            "id": standing.id,
            "desk": desk,
            "type": kind,
            "ticker": ticker,
            "status": standing.status,
            "qty": qty,
            "net_credit": net_credit,
            "expires_at": standing.expires_at,
            "created_at": created_at,
        })
    };
    match payload {
        Payload::Condor(details) => {
            let kind = match details.terms {
                Terms::Entry { .. } => "entry",
                Terms::Exit { .. } => "exit",
                Terms::Roll(_) | Terms::Reopen { .. } => "roll",
            };
            summary(kind, &details.ticker, json!(details.terms.result().qty), Some(details.terms.net_credit()))
        }
        Payload::Perpetual(details) => summary("entry", &details.order.symbol, number(details.order.qty.get()), None),
        Payload::Change(details) => summary("adjustment", &details.held.symbol, number(details.held.qty.get()), None),
        Payload::Advice(details) => summary("adjustment", &details.held.symbol, number(details.held.qty.get()), None),
    }
}

/// A proposal that has just been made, with what to do next.
pub fn proposal(proposal: &Proposal, connection: &Connection) -> Value {
    let mut reply = proposal_summary(proposal);
    reply["proposal_id"] = json!(proposal.standing.id);
    reply["payload"] = match &proposal.payload {
        Payload::Condor(details) => condor_terms(details),
        Payload::Perpetual(details) => perpetuals::entry_terms(&details.order),
        Payload::Advice(details) => perpetuals::change_terms(&details.held, details.adjustment),
        Payload::Change(details) => perpetuals::change_terms(&details.held, details.adjustment),
    };
    reply["summary"] = summary(proposal, connection).into();
    reply["next_step"] =
        "Nothing is ordered yet. Show the summary to the user, then confirm before expires_at, or cancel. \
        On an approval account, the owner submits it instead, with `lastword approve`."
            .into();
    reply
}

/// The rolls that fit, beside holding and closing.
pub fn rolls(RollChoices { position, valuation, close_credit, rolls }: &RollChoices) -> Value {
    let held = &position.held;
    let candidates = rolls.iter().map(|(id, terms)| merged(json!({"candidate_id": id}), roll_terms(terms)));
    let no_match = "No roll fits both the chain and the account's limits. Hold, close, or name strikes yourself.";
    let pnl_if_closed = held.cash + close_credit.for_contracts(held.qty) - position.fees;
    json!({
        "position_id": position.id,
        "candidates": candidates.collect::<Value>(),
        "no_match": rolls.is_empty().then_some(no_match),
        "hold": {"max_loss": held.max_loss(), "pnl": valuation.pnl, "dte": valuation.dte},
        "close": {"net_debit": -*close_credit, "pnl": pnl_if_closed},
    })
}

pub fn position((position, valuation): &(Position, Valuation)) -> Value {
    let held = &position.held;
    let legs = held.condor.opening_legs(None).into_iter().map(|leg| {
        let side = if leg.action.is_buy() { "long" } else { "short" };
        json!({
            "symbol": leg.symbol,
            "side": side,
            "held": if position.has_legs { held.holds(&leg.symbol) } else { 0 },
            "right": leg.symbol.right,
            "strike": leg.symbol.strike,
            "expiry": leg.symbol.expiry,
        })
    });
    let facts = json!({
        "id": position.id,
        "ticker": position.ticker,
        "status": position.status,
        "qty": held.qty,
        "legs": legs.collect::<Value>(),
        "cumulative_credit": position.cumulative_credit(),
        "max_loss": position.at_risk(),
        "fees": position.fees,
        "rolls": position.rolls,
        "pending_exit": position.exit_wish.as_ref().map(ToString::to_string),
        "left_to_expire": position.left_to_expire,
        "opened_at": position.opened_at,
        "closed_at": position.closed_at,
    });
    merged(facts, json!(valuation))
}

pub fn account(Overview { account, funds, headroom, at_risk, strategies }: &Overview, now: Timestamp) -> Value {
    let profile = account.settings.risk_profile;
    let details = json!({
        "equity": funds.equity,
        "buying_power": headroom.buying_power,
        "options_level": funds.options_level,
        "risk_profile": {
            "max_loss_per_trade_percent": number(profile.max_loss_per_trade_percent.get()),
            "max_loss_per_ticker_percent": number(profile.max_loss_per_ticker_percent.get()),
            "max_loss_total_percent": number(profile.max_loss_total_percent.get()),
        },
        "headroom": {"per_trade": headroom.per_trade, "per_new_ticker": headroom.per_ticker, "total": headroom.total},
        "at_risk_by_ticker": at_risk,
        "saved_strategies": strategies.iter().map(strategy).collect::<Value>(),
    });
    merged(account_heading(account, now), details)
}

/// What `get_account` says of an account on any desk.
pub fn account_heading(account: &Account, now: Timestamp) -> Value {
    json!({
        "account": account.id,
        "venue": account.settings.connection.venue(),
        "mode": if account.settings.connection.is_live() { "live" } else { "paper" },
        "autonomy": account.settings.autonomy,
        "halted": account.halt,
        "time": now,
    })
}

fn number(value: Decimal) -> Value {
    json!(value.to_f64())
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
