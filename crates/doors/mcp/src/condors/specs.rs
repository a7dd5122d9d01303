//! The descriptions and parameters of the options desk's own tools.

use lastword_views::{
    input::trade_schema::{choice, field, intent, roll_aim_fields, structure},
    json::merged,
};
use serde_json::{Value, json};

use crate::tools::Described;

pub fn optimize() -> Described {
    Described {
        description: "Ranks reusable shapes (days to expiry, short deltas, widths), each with today's best candidate. \
            Keep one with save_strategy. Its filters are those of find_iron_condors, which simply finds a trade.",
        required: &["ticker"],
        properties: merged(
            json!({"ticker": field("string", "The underlying, such as SPY"), "top": top()}),
            bare_criteria(),
        ),
    }
}

pub fn save_strategy() -> Described {
    let own = json!({
        "name": field("string", "A short name. Required for a new strategy"),
        "run_id": field("string", "From optimize_iron_condors"),
        "rank": field("integer", "The shape's rank in that run, from 1"),
        "saved_strategy_id": field("string", "Changes that strategy: what is not named stays"),
        "remove": field("string", "Filters or exit rules to take out of it, such as min_pop,exit_at_dte"),
        "delete": field("boolean", "Deletes that strategy"),
        "ticker": field("string", "Its usual underlying, if it has one"),
        "exit_at_profit_percent": field("number", "Close at this share of the credit, such as 50"),
        "exit_at_loss_multiple": field("number", "Close at a loss of this many times the credit"),
        "exit_at_dte": field("integer", "Close with this many days left"),
        "exit_when_tested": field("boolean", "Close when the price reaches a short strike"),
    });
    Described {
        description: "Saves, changes or deletes a strategy: filters as find_iron_condors takes them, or a shape from \
            optimize_iron_condors, with exit rules of its own. Pass the saved_strategy_id to find_iron_condors, and \
            what you open from that scan has its rules. They never loosen the account's protective ones.",
        required: &[],
        properties: merged(own, bare_criteria()),
    }
}

pub fn find() -> Described {
    let own = json!({
        "ticker": field("string", "The underlying, such as SPY, or up to 10 with commas"),
        "top": top(),
        "varied": field("boolean", "After the best, only results that differ in expiry, delta or width. Default true"),
        "saved_strategy_id": field("string", "Search with this saved strategy"),
    });
    Described {
        description: "Searches every valid iron condor, iron fly or credit spread, and returns the best that the \
            account's limits allow. Only ticker is needed. Pass a candidate, unchanged, to trade's propose_entry, with \
            a qty of at most its max_qty.",
        required: &["ticker"],
        properties: merged(own, criteria()),
    }
}

pub fn find_rolls() -> Described {
    let own = json!({
        "position_id": position_id(),
        "intent": intent(),
        "roll_side": choice(&["put", "call"], "Only this side"),
    });
    Described {
        description: "Lists rolls for an open position, beside holding and closing it: to new strikes, to the same \
            strikes later, and the untested side in as far as a fly. A negative net_credit is a debit; the other \
            figures are the position's afterwards. Pass a candidate's candidate_id and intent to trade's propose_roll.",
        required: &["position_id"],
        properties: merged(own, roll_aim_fields("")),
    }
}

pub fn analyze() -> Described {
    let strike = json!({"type": "number"});
    Described {
        description: "Prices a held position (position_id), or strikes that you name (ticker, expiry, and the short \
            and long of one side or both): each leg's quote and volatility, a candidate's figures, the expected move, \
            and P&L by price and date. The candidate of named strikes can go to propose_entry.",
        required: &[],
        properties: json!({
            "position_id": position_id(),
            "ticker": field("string", "The underlying, such as SPY"),
            "expiry": field("string", "YYYY-MM-DD"),
            "long_put": strike,
            "short_put": strike,
            "short_call": strike,
            "long_call": strike,
            "root": field("string", "If two list that date, such as SPX and SPXW"),
            "qty": field("integer", "Default 1"),
            "net_credit": field("number", "Per share. Default: the natural price"),
            "volatility": field("number", "What expected_value assumes, such as 0.15"),
        }),
    }
}

pub fn performance() -> Described {
    Described {
        description: "What every closed options position has made after fees: in all, and by strategy, ticker and month.",
        required: &[],
        properties: json!({}),
    }
}

pub fn position_id() -> Value {
    field("string", "A position's id, from get_positions")
}

fn top() -> Value {
    field("integer", "How many results, 1 to 20. Default 5")
}

fn criteria() -> Value {
    json!({
        "structure": structure("Default iron_condor"),
        "rank_by": choice(&["return_on_risk", "expected_value"], "Default return_on_risk"),
        "min_dte": field("integer", "Calendar days to expiry. Default 30"),
        "max_dte": field("integer", "Default 45"),
        "expiry": field("string", "Exactly this one, YYYY-MM-DD"),
        "monthly_only": field("boolean", "Only third Fridays, by default 25 to 59 days out"),
        "avoid_events": field("boolean", "Only expiries before the next known earnings or ex-dividend date"),
        "min_delta": field("number", "Of each short leg, without its sign. Default 0.10"),
        "max_delta": field("number", "Default 0.25"),
        "put_delta": field("number", "The short put is the strike nearest this delta, such as 0.16"),
        "call_delta": field("number", "The same for the short call"),
        "min_otm": field("number", "Each short strike's distance from spot, in percent: 5 means 5%"),
        "width": field("number", "Of each wing, exactly, in dollars of strike"),
        "max_width": field("number", "Of each wing"),
        "equal_wings": field("boolean", "Default true"),
        "min_credit": field("number", "Per share. Default 0.25 for each side"),
        "max_loss": field("number", "USD, for a qty of 1"),
        "min_pop": field("number", "Probability of profit, from 0 to 1"),
        "max_spread_percent": field("number", "How far the natural price may be under mid. Default 25"),
        "min_open_interest": field("integer", "Of every leg. Default 10"),
        "unfiltered": field("boolean", "Drop the default filters, leaving only those named"),
        "volatility": field("number", "What expected_value assumes, such as 0.15. Default: at-the-money implied"),
    })
}

/// The same without descriptions, since a client reads the whole list of tools with every message.
fn bare_criteria() -> Value {
    let mut fields = criteria();
    for schema in fields.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        schema.as_object_mut().and_then(|schema| schema.remove("description"));
    }
    fields
}
