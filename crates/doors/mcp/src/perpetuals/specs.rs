//! What a client is told of each tool of this desk.

use lastword_views::{
    input::trade_schema::{answer_fields, choice, field},
    json::merged,
};
use serde_json::{Value, json};

use crate::tools::Described;

const LEVEL_TYPES: [&str; 13] = [
    "swing",
    "bos",
    "choch",
    "choch_origin",
    "order_block",
    "fvg",
    "liquidity_pool",
    "eqh",
    "eql",
    "pdh",
    "pdl",
    "session_high",
    "session_low",
];

pub fn market() -> Described {
    Described {
        description: "One market now: its last price, daily bias, trend on each timeframe, previous day, sessions, and \
            the points of interest nearest the price. With no symbol, it lists the markets that you can trade.",
        required: &[],
        properties: json!({"symbol": symbol()}),
    }
}

pub fn levels() -> Described {
    Described {
        description: "A market's live levels, nearest the price first. Each edge of a zone is a level of its own. Their \
            ids are the only way to name an entry, a stop or a target.",
        required: &["symbol"],
        properties: json!({
            "symbol": symbol(),
            "type": choice(&LEVEL_TYPES, "Only this type"),
            "timeframe": field("string", "Only this timeframe, such as 15m, 1h, 4h or 1d"),
            "limit": field("integer", "1 to 200. Default 30"),
        }),
    }
}

pub fn candles() -> Described {
    Described {
        description: "A market's latest closed candles, oldest first.",
        required: &["symbol"],
        properties: json!({
            "symbol": symbol(),
            "timeframe": field("string", "One that get_market lists. Default: the shortest"),
            "limit": field("integer", "1 to 100. Default 30"),
        }),
    }
}

pub fn propose_trade() -> Described {
    Described {
        description: "Proposes a trade from levels, and orders nothing. The server works out the prices and the size, and \
            refuses a trade that breaks the market's rules in get_market or the account's limits. Show the user the \
            summary, then call trade with action confirm.",
        required: &["symbol", "side", "stop_level_id", "target_level_id", "reason"],
        properties: json!({
            "symbol": symbol(),
            "side": choice(&["long", "short"], "Which way"),
            "stop_level_id": field("string", "From get_levels. The stop goes a small buffer beyond it"),
            "target_level_id": field("string", "From get_levels"),
            "entry_level_id": field(
                "string",
                "From get_levels: waits for the price to come back to it. Leave it out to enter at market",
            ),
            "reason": field("string", "Why, for the audit trail"),
        }),
    }
}

pub fn propose_adjustment() -> Described {
    Described {
        description: "Proposes a change that lowers the risk of a trade in perpetuals or stocks, and orders nothing. \
            Then call trade with action confirm.",
        required: &["position_id", "action"],
        properties: json!({
            "position_id": field("string", "From get_positions; for cancel_entry, the order's id"),
            "action": choice(&["close", "reduce", "move_stop", "cancel_entry"], "What to do"),
            "percent": field("integer", "reduce: how much of what is held to close, 1 to 99"),
            "stop_level_id": field(
                "string",
                "move_stop: from get_levels. The stop goes a small buffer beyond it, and never loosens",
            ),
        }),
    }
}

/// The `trade` tool of an account that trades no options.
pub fn trade() -> Described {
    Described {
        description: "Answers the proposals of propose_trade and propose_adjustment. Send only the chosen action's \
            parameters.\n\
            - confirm: proposal_id. It sends the order. Safe to repeat: one proposal is never ordered twice\n\
            - cancel: proposal_id\n\
            - list: optionally status, limit",
        required: &["action"],
        properties: merged(json!({"action": choice(&["confirm", "cancel", "list"], "What to do")}), answer_fields()),
    }
}

fn symbol() -> Value {
    field("string", "A market that get_market lists, such as ETHUSDT")
}
