//! The `trade` tool as a client sees it. Its schema also says how wrapped arguments are unwrapped.

use lastword_gate::unwrapping::ToolSpec;
use serde_json::{Value, json};

use crate::json::merged;

const DESCRIPTION: &str = "Opens, rolls and closes condors, flies and spreads in two phases, and confirms, cancels and lists \
    the account's other proposals too. A propose action orders nothing: it \
    returns a proposal that expires in 60 seconds. Show the user its summary; confirm then sends the order. Send only \
    the chosen action's parameters.\n\
    - propose_entry: ticker, candidate, qty; optionally saved_strategy_id\n\
    - propose_roll: position_id, intent; optionally candidate_id, roll_side, new_short_strike, new_long_strike, \
    new_expiry, target_dte, keep_strikes, credit_only, \
    liquidation_order_type, liquidation_net_debit, open_order_type, open_net_credit\n\
    - propose_exit: position_id; optionally qty, side, limit_price, reason\n\
    - confirm: proposal_id. Safe to repeat: one proposal is never ordered twice\n\
    - cancel: proposal_id, or the order_id of a working order. Either withdraws an exit that you confirmed\n\
    - list: optionally status, limit";

/// The `trade` tool's name, description and schema.
pub fn trade_spec() -> ToolSpec {
    let parameters = json!({"type": "object", "properties": trade_fields(), "required": ["action"]});
    ToolSpec { name: "trade".into(), description: DESCRIPTION, parameters }
}

fn trade_fields() -> Value {
    let order_type = |what| choice(&["market", "limit"], what);
    let strike = json!({"type": "number"});
    let proposing = json!({
        "action": choice(&["propose_entry", "propose_roll", "propose_exit", "confirm", "cancel", "list"], "What to do"),
        "ticker": field("string", "propose_entry: the underlying, such as SPY"),
        "candidate": {
            "type": "object",
            "description": "propose_entry: a candidate from find_iron_condors, unchanged. A spread has only its own two strikes",
            "properties": {
                "candidate_id": {"type": "string"},
                "root": {"type": "string"},
                "expiry": field("string", "YYYY-MM-DD"),
                "short_put": strike,
                "long_put": strike,
                "short_call": strike,
                "long_call": strike,
                "net_credit": {"type": "number"},
            },
            "required": ["expiry", "net_credit"],
        },
        "structure": structure("propose_entry: optional, and checked against the candidate's strikes"),
        "qty": field("integer", "propose_entry: from 1 to the candidate's max_qty. propose_exit: default all"),
        "side": choice(&["put", "call"], "propose_exit: close only this spread"),
        "limit_price": field("number", "propose_exit: the most to pay a share. The order works until the close"),
        "order_id": field("string", "cancel: a working order, from get_orders"),
        "saved_strategy_id": field("string", "propose_entry: the strategy that the candidate's scan used"),
        "position_id": field("string", "propose_roll, propose_exit: from get_positions"),
        "intent": intent(),
        "candidate_id": field(
            "string",
            "propose_roll: from find_roll_candidates. Without it or an override, the best roll is taken",
        ),
        "roll_side": choice(&["put", "call"], "propose_roll: the spread to roll, or to apply new strikes to"),
        "new_short_strike": field("number", "propose_roll: override. On its own it keeps the width"),
        "new_long_strike": field("number", "propose_roll: override"),
        "new_expiry": field("string", "propose_roll: override, YYYY-MM-DD"),
        "liquidation_order_type": order_type(
            "propose_roll: for closing the old legs. Default market, sent as a limit at the natural price",
        ),
        "liquidation_net_debit": field("number", "propose_roll: with limit, the most to pay a share"),
        "open_order_type": order_type("propose_roll: for opening the new legs. Default market"),
        "open_net_credit": field("number", "propose_roll: with limit, the least to receive a share"),
        "reason": field("string", "propose_exit: why, for the audit trail"),
    });
    merged(merged(proposing, roll_aim_fields("propose_roll: ")), answer_fields())
}

/// The parameters that say which rolls are wanted, each described after `prefix`.
pub fn roll_aim_fields(prefix: &str) -> Value {
    json!({
        "target_dte": field("integer", &format!("{prefix}roll to the expiry nearest this many days from today")),
        "keep_strikes": field("boolean", &format!("{prefix}the same strikes in a later expiry, in the money or not")),
        "credit_only": field("boolean", &format!("{prefix}only for a net credit")),
    })
}

/// The schema of a `structure`.
pub fn structure(description: &str) -> Value {
    choice(&["iron_condor", "put_spread", "call_spread", "iron_fly"], description)
}

/// The parameters of the actions that answer and list proposals.
pub fn answer_fields() -> Value {
    json!({
        "proposal_id": field("string", "confirm, cancel: the proposal's id"),
        "status": choice(&["pending", "confirmed", "expired", "cancelled"], "list: only these"),
        "limit": field("integer", "list: 1 to 50. Default 20"),
    })
}

/// The schema of a roll's `intent`.
pub fn intent() -> Value {
    choice(
        &["full_roll", "spread_roll"],
        "full_roll moves both spreads, in two orders; spread_roll moves one, in one order",
    )
}

/// The schema of a property of one plain type.
pub fn field(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

/// The schema of a property that is one of `names`.
pub fn choice(names: &[&str], description: &str) -> Value {
    json!({"type": "string", "enum": names, "description": description})
}
