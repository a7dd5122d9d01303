//! The shapes of the options desk's replies. Prices are per share, and other money is in USD.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lastword_engine::{
    options::{Analysed, MorningView, Overview, RollChoice, RollChoices, Scan, Watched},
    records::{Connection, SavedStrategy, TrailEntry},
};
use lastword_gate::{ids::PositionId, options::Held};
use lastword_options::{
    ExitRules, Position, SavedChain,
    grouping::Group,
    performance::{Performance, StrategyResults},
    pricing::Greeks,
    search::Filters,
};
use lastword_views::{
    json::{merged, roll_terms},
    words::{no_match, time},
};
use serde_json::{Value, json};

use crate::replies::{account_heading, number};

/// What a roll's candidate shows of the position that it would leave.
const FIGURES_AFTER_A_ROLL: [&str; 11] = [
    "dte",
    "max_loss",
    "return_on_risk",
    "pop",
    "expected_value",
    "break_evens",
    "short_put_delta",
    "short_call_delta",
    "greeks",
    "min_open_interest",
    "events",
];
/// A held position can have two expiries, which its legs show, and its mid is a cost and no credit.
const ONLY_OF_A_NEW_TRADE: [&str; 4] = ["candidate_id", "max_qty", "expiry", "mid_credit"];
/// What a valuation has only for a position with legs.
const OF_LEGS: [&str; 3] = ["credit_earned_percent", "short_strikes", "break_evens"];

/// Adds what the search assumed and, if it found nothing, why.
pub fn scan<T>(mut reply: Value, scan: &Scan<T>) -> Value {
    reply["rank_by"] = json!(scan.query.rank_by);
    reply["filters"] = filters(&scan.query.filters);
    if let Some(why) = &scan.no_match {
        reply["no_match"] = json!({"filter": why.filter, "message": no_match(why, str::to_owned)});
    }
    if !scan.notes.is_empty() {
        reply["notes"] = json!(scan.notes);
    }
    reply
}

pub fn strategy(saved: &SavedStrategy) -> Value {
    json!({
        "saved_strategy_id": saved.id,
        "name": saved.name,
        "run_id": saved.run,
        "rank": saved.rank,
        "ticker": saved.ticker,
        "shape": saved.query.filters.shape,
        "filters": filters(&Filters { shape: None, ..saved.query.filters }),
        "unfiltered": !saved.takes_defaults,
        "rank_by": saved.query.rank_by,
        "exit_rules": rules_that_are_on(&saved.exit_rules.alone()),
    })
}

/// The rolls that fit, beside holding and closing.
pub fn rolls(RollChoices { position, valuation, close_credit, rolls, over_the_limits }: &RollChoices) -> Value {
    let held = &position.held;
    let no_match = "No roll fits both the chain and the account's limits. Hold, close, or ask for another.";
    let pnl_if_closed = held.cash + close_credit.for_contracts(held.qty) - position.fees;
    json!({
        "position_id": position.id,
        "candidates": rolls.iter().map(roll).collect::<Value>(),
        "no_match": rolls.is_empty().then_some(no_match),
        "over_the_limits": over_the_limits.as_ref().map(ToString::to_string),
        "hold": {"max_loss": held.max_loss(), "pnl": valuation.pnl, "dte": valuation.dte},
        "close": {"net_debit": -*close_credit, "pnl": pnl_if_closed},
    })
}

fn roll(RollChoice { id, kind, terms, mid_credit, figures }: &RollChoice) -> Value {
    let mut row = merged(json!({"candidate_id": id, "kind": kind}), roll_terms(terms));
    row["mid_credit"] = json!(mid_credit);
    let mut figures = json!(figures);
    for name in FIGURES_AFTER_A_ROLL {
        row[name] = figures[name].take();
    }
    row
}

/// A held position's figures are not a candidate that could be opened, so they go under another name.
pub fn analysis(position: Option<&PositionId>, Analysed { qty, figures, analysis, obstacle }: &Analysed) -> Value {
    let subject = match position {
        Some(id) => {
            json!({"position_id": id, "qty": qty, "figures": without(json!(figures), &ONLY_OF_A_NEW_TRADE)})
        }
        None => {
            let cause = obstacle.as_ref().map(|refusal| &refusal.cause);
            without_nulls(json!({"qty": qty, "candidate": figures, "cannot_be_opened": cause}))
        }
    };
    let note = "The table is an estimate in USD for the whole qty, before fees, if each leg keeps its volatility.";
    merged(merged(subject, json!(analysis)), json!({"note": note}))
}

pub fn performance(Performance { total, by_strategy, by_ticker, by_month }: &Performance) -> Value {
    let strategies = by_strategy.iter().map(|(id, StrategyResults { name, results })| {
        merged(json!({"saved_strategy_id": id, "name": name}), json!(results))
    });
    let tickers = by_ticker.iter().map(|(ticker, results)| merged(json!({"ticker": ticker}), json!(results)));
    let months = by_month.iter().map(|(month, results)| merged(json!({"month": month}), json!(results)));
    json!({
        "total": total,
        "by_strategy": strategies.collect::<Value>(),
        "by_ticker": tickers.collect::<Value>(),
        "by_month": months.collect::<Value>(),
    })
}

pub fn position(Watched { position, valuation, events }: &Watched) -> Value {
    let Position { held, opened_with, .. } = position;
    let facts = json!({
        "id": position.id,
        "ticker": position.ticker,
        "structure": held.condor.structure(),
        "status": position.status,
        "qty": held.qty,
        "legs": legs(held, position.has_legs),
        "opening_credit": position.opening_credit,
        "cumulative_credit": position.cumulative_credit(),
        "max_loss": position.at_risk(),
        "fees": position.fees,
        "rolls": position.rolls,
        "pending_exit": position.exit_wish.as_ref().map(ToString::to_string),
        "left_to_expire": position.left_to_expire,
        "opened_at": position.opened_at,
        "closed_at": position.closed_at,
    });
    let if_any = json!({
        "closed_by": position.closed_by,
        "part_of": position.part_of,
        "saved_strategy_id": opened_with.as_ref().map(|strategy| &strategy.id),
        "strategy": opened_with.as_ref().map(|strategy| &strategy.name),
        "exit_rules": opened_with.as_ref().map(|strategy| rules_that_are_on(&strategy.rules.alone())),
        "events": events,
    });
    let valuation = without(json!(valuation), if position.has_legs { &[] } else { &OF_LEGS });
    merged(merged(facts, without_nulls(if_any)), valuation)
}

/// What the morning view says of the account as a whole.
pub fn whole_account(view: &MorningView) -> Value {
    let by_ticker = view.net_greeks();
    let mut reply = json!({
        "net_greeks": Greeks::sum(by_ticker.values().copied()),
        "net_greeks_by_ticker": by_ticker,
        "not_adopted": view.not_adopted.iter().map(not_adopted).collect::<Value>(),
    });
    if !view.not_adopted.is_empty() {
        reply["next_step"] =
            "What is not adopted counts toward the limits, and nothing closes it. Its owner can adopt \
            it, with `lastword condors adopt` or in the dashboard."
                .into();
    }
    reply
}

fn not_adopted((group, Watched { position, valuation, events }): &(Group, Watched)) -> Value {
    let facts = json!({
        "ticker": group.ticker,
        "structure": group.condor.structure(),
        "qty": group.qty,
        "legs": legs(&position.held, true),
        "opening_credit": group.credit,
        "max_loss": position.at_risk(),
        "events": events,
    });
    let unknown = json!({"pnl": null, "credit_earned_percent": null, "needs_attention": ["Its credit is unknown."]});
    let row = merged(facts, json!(valuation));
    if group.credit.is_some() { row } else { merged(row, unknown) }
}

fn legs(held: &Held, has_legs: bool) -> Value {
    let legs = held.condor.opening_legs(None).into_iter().map(|leg| {
        json!({
            "symbol": leg.symbol,
            "side": if leg.action.is_buy() { "long" } else { "short" },
            "held": if has_legs { held.holds(&leg.symbol) } else { 0 },
            "right": leg.symbol.right,
            "strike": leg.symbol.strike,
            "expiry": leg.symbol.expiry,
        })
    });
    legs.collect()
}

pub fn account(
    Overview { account, funds, unvalued, headroom, at_risk, strategies }: &Overview,
    now: Timestamp,
) -> Value {
    let profile = account.settings.risk_profile;
    let mut details = json!({
        "equity": funds.equity,
        "buying_power": headroom.buying_power,
        "options_level": funds.options_level,
        "risk_profile": {
            "max_loss_per_trade_percent": number(profile.max_loss_per_trade_percent.get()),
            "max_loss_per_ticker_percent": number(profile.max_loss_per_ticker_percent.get()),
            "max_loss_total_percent": number(profile.max_loss_total_percent.get()),
        },
        "exit_rules": exit_rules(&account.settings.exit_rules),
        "headroom": {"per_trade": headroom.per_trade, "per_new_ticker": headroom.per_ticker, "total": headroom.total},
        "at_risk_by_ticker": at_risk,
        "saved_strategies": strategies.iter().map(strategy).collect::<Value>(),
    });
    if *unvalued > 0 {
        details["equity_note"] =
            format!("This is the least that it can be: positions with no value ({unvalued}) count at their worst.")
                .into();
    }
    if let Connection::ChainFile(files) = &account.settings.connection {
        details["chains"] = files.iter().map(chain_file).collect();
    }
    merged(account_heading(account, now), details)
}

fn chain_file(SavedChain { ticker, spot, spot_source, as_of, fault, .. }: &SavedChain) -> Value {
    without_nulls(
        json!({"ticker": ticker, "quote_time": as_of, "spot": spot, "spot_source": spot_source, "fault": fault}),
    )
}

/// A trail for a chat. Each record's id stands once, and nothing that is null does.
pub fn trail(entries: &[TrailEntry]) -> Value {
    let mut named = BTreeSet::new();
    let mut rows = Vec::new();
    for entry in entries {
        let ids: &[&str] = if named.insert(&entry.id) { &["parent_id"] } else { &["parent_id", "id"] };
        rows.push(merged(without(without_nulls(json!(entry)), ids), json!({"at": time(entry.at)})));
    }
    rows.into()
}

fn exit_rules(rules: &ExitRules) -> Value {
    let as_numbers = json!({
        "exit_at_profit_percent": rules.exit_at_profit_percent.map(|percent| number(percent.get())),
        "exit_at_loss_multiple": rules.exit_at_loss_multiple.map(|times| number(times.get())),
    });
    merged(json!(rules), as_numbers)
}

fn rules_that_are_on(rules: &ExitRules) -> Value {
    retained(exit_rules(rules), |_, value| !value.is_null() && *value != false)
}

fn filters(filters: &Filters) -> Value {
    without(without_nulls(json!(filters)), &["open_interest_is_a_default"])
}

fn without(object: Value, names: &[&str]) -> Value {
    retained(object, |name, _| !names.contains(&name))
}

fn without_nulls(object: Value) -> Value {
    retained(object, |_, value| !value.is_null())
}

fn retained(mut object: Value, is_kept: impl Fn(&str, &Value) -> bool) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|name, value| is_kept(name, value));
    }
    object
}
