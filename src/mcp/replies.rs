//! The shapes of the options desk's replies. Prices are per share, and other money is in USD.

use jiff::Timestamp;
use lastword_engine::options::{Overview, RollChoices, Scan};
use lastword_gate::options::{Condor, NetCredit, OrderPurpose, Right, RollIntent, RollTerms, SpreadOrder, Terms};
use lastword_options::{Position, Valuation, search::NoMatch};
use lastword_store::{CondorProposal, Payload, Proposal, SavedStrategy};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde_json::{Value, json};

/// Adds what the search assumed and, if it found nothing, why.
pub fn scan<T>(mut reply: Value, scan: &Scan<T>) -> Value {
    reply["rank_by"] = json!(scan.query.rank_by);
    reply["filters"] = without_nulls(json!(scan.query.filters));
    if let Some(why) = &scan.no_match {
        reply["no_match"] = json!({"filter": why.filter, "message": no_match(why, str::to_owned)});
    }
    reply
}

/// `spelled` gives a filter's name as the caller would write it.
pub fn no_match(NoMatch { filter, reason }: &NoMatch, spelled: impl Fn(&str) -> String) -> String {
    let filter = filter.map(|filter| format!("{} ", spelled(&filter.to_string()))).unwrap_or_default();
    format!("Nothing matches: {filter}{reason}.")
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

pub fn proposal_summary(Proposal { standing, created_at, payload, .. }: &Proposal) -> Value {
    let (kind, ticker, qty, net_credit) = match payload {
        Payload::Condor(details) => {
            let kind = match details.terms {
                Terms::Entry { .. } => "entry",
                Terms::Exit { .. } => "exit",
                Terms::Roll(_) | Terms::Reopen { .. } => "roll",
            };
            (kind, &details.ticker, json!(details.terms.result().qty), Some(details.terms.net_credit()))
        }
        Payload::Perpetual(details) => ("entry", &details.order.symbol, number(details.order.qty.get()), None),
        Payload::Advice(details) => ("adjustment", &details.held.symbol, number(details.held.qty.get()), None),
    };
    json!({
        "id": standing.id,
        "type": kind,
        "ticker": ticker,
        "status": standing.status,
        "qty": qty,
        "net_credit": net_credit,
        "expires_at": standing.expires_at,
        "created_at": created_at,
    })
}

pub fn proposal(proposal: &Proposal) -> Value {
    let mut reply = proposal_summary(proposal);
    reply["proposal_id"] = json!(proposal.standing.id);
    if let Payload::Condor(details) = &proposal.payload {
        reply["payload"] = payload(details);
        reply["summary"] = json!(details.summary);
    }
    reply["next_step"] =
        "Nothing is ordered yet. Show the summary to the user, then confirm before expires_at, or cancel. \
        On an approval account, the owner submits it instead, with `lastword approve`."
            .into();
    reply
}

fn payload(
    CondorProposal { terms, candidate, candidate_id, saved_strategy_id, position, reason, .. }: &CondorProposal,
) -> Value {
    let result = terms.result();
    match terms {
        Terms::Entry { .. } | Terms::Reopen { .. } => {
            json!({
                "candidate": candidate,
                "qty": result.qty,
                "saved_strategy_id": saved_strategy_id,
                "max_loss": result.max_loss(),
            })
        }
        Terms::Exit { credit, .. } => {
            json!({
                "position_id": position,
                "qty": result.qty,
                "net_debit": -*credit,
                "reason": reason.as_deref().unwrap_or_default(),
            })
        }
        Terms::Roll(terms) => {
            merged(json!({"position_id": position, "candidate_id": candidate_id, "qty": result.qty}), roll(terms))
        }
    }
}

fn roll(terms: &RollTerms) -> Value {
    let intent = if terms.side.is_some() { RollIntent::SpreadRoll } else { RollIntent::FullRoll };
    let prices = json!({
        "liquidation_net_debit": -terms.close_credit,
        "open_net_credit": terms.open_credit,
        "net_credit": terms.net_credit(),
        "new_max_loss": terms.result().max_loss(),
    });
    let new_expiry = terms.to.side(terms.side.unwrap_or(Right::Put)).expiry;
    merged(
        merged(
            json!({"intent": intent, "roll_side": terms.side, "root": terms.to.root, "new_expiry": new_expiry}),
            strikes(&terms.to),
        ),
        prices,
    )
}

pub fn rolls(RollChoices { position, valuation, close_credit, rolls }: &RollChoices) -> Value {
    let held = &position.held;
    json!({
        "position_id": position.id,
        "candidates": rolls.iter().map(|(id, terms)| merged(json!({"candidate_id": id}), roll(terms))).collect::<Value>(),
        "no_match": rolls.is_empty().then_some("No roll fits both the chain and the account's limits. Hold, close, or name strikes yourself."),
        "hold": {"max_loss": held.max_loss(), "pnl": valuation.pnl, "dte": valuation.dte},
        "close": {"net_debit": -*close_credit, "pnl": held.cash + close_credit.for_contracts(held.qty) - position.fees},
    })
}

pub fn order(order: &SpreadOrder) -> Value {
    let kind = match order.purpose {
        OrderPurpose::Entry(_) => "entry",
        OrderPurpose::Exit => "exit",
        OrderPurpose::SpreadRoll(_) => "spread_roll",
        OrderPurpose::RollClose { .. } => "full_roll_close",
        OrderPurpose::RollOpen(_) => "full_roll_open",
    };
    let limit = order.limit();
    let (price, price_type) = if limit < NetCredit::ZERO { (-limit, "debit") } else { (limit, "credit") };
    let fills = order
        .attempts
        .iter()
        .filter_map(|attempt| Some(merged(json!(attempt.execution?), json!({"at": attempt.ended_at}))));
    let has_position = kind != "entry" || (!order.is_live() && order.filled_qty() > 0);
    json!({
        "id": order.id,
        "proposal_id": order.proposal,
        "position_id": has_position.then_some(&order.position),
        "type": kind,
        "ticker": order.ticker,
        "status": order.status,
        "qty": order.qty,
        "filled_qty": order.filled_qty(),
        "legs": order.legs,
        "price": price,
        "price_type": price_type,
        "fills": fills.collect::<Value>(),
        "note": order.note,
        "created_at": order.created_at,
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
    json!({
        "account": account.id,
        "venue": account.settings.connection.venue(),
        "mode": if account.settings.connection.is_live() { "live" } else { "paper" },
        "autonomy": account.settings.autonomy,
        "halted": account.halt,
        "time": now,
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
    })
}

fn strikes(Condor { put, call, .. }: &Condor) -> Value {
    json!({"long_put": put.long, "short_put": put.short, "short_call": call.short, "long_call": call.long})
}

fn number(value: Decimal) -> Value {
    json!(value.to_f64())
}

fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
