//! The tools as a client sees them. Each schema is one flat object with one plain type a property, because `$ref`,
//! `oneOf` and type lists make some hosts reject every request.

use lastword_gate::unwrapping::ToolSpec;
use rmcp::model::{self, ToolAnnotations};
use serde_json::{Value, json};

pub const INSTRUCTIONS: &str = "Trades iron condors on one account, in two phases. To open one: find_iron_condors, then trade \
    with action propose_entry, show the user the proposal's summary, then trade with action confirm, then get_orders. Prices are \
    per share; max_loss, pnl and fees are in USD. pop and expected_value are estimates. An error starts with its code and says \
    what to do next. No tool can loosen the account's limits or approve for its owner.";

#[derive(Debug, Clone, Copy)]
pub enum Tool {
    Optimize,
    SaveStrategy,
    FindCondors,
    FindRolls,
    Trade,
    Positions,
    Orders,
    Account,
    AuditTrail,
}

impl Tool {
    pub const ALL: [Tool; 9] = {
        use Tool::*;
        [Optimize, SaveStrategy, FindCondors, FindRolls, Trade, Positions, Orders, Account, AuditTrail]
    };

    pub fn name(self) -> &'static str {
        match self {
            Tool::Optimize => "optimize_iron_condors",
            Tool::SaveStrategy => "save_strategy",
            Tool::FindCondors => "find_iron_condors",
            Tool::FindRolls => "find_roll_candidates",
            Tool::Trade => "trade",
            Tool::Positions => "get_positions",
            Tool::Orders => "get_orders",
            Tool::Account => "get_account",
            Tool::AuditTrail => "get_audit_trail",
        }
    }

    pub fn spec(self) -> ToolSpec {
        let (description, required, properties) = self.described();
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        ToolSpec { name: self.name().into(), description, parameters }
    }

    pub fn definition(self) -> model::Tool {
        let ToolSpec { name, description, parameters } = self.spec();
        let hints = ToolAnnotations::new()
            .read_only(!matches!(self, Tool::Trade | Tool::SaveStrategy))
            .destructive(matches!(self, Tool::Trade));
        model::Tool::new(name, description, model::object(parameters)).with_annotations(hints)
    }

    fn described(self) -> (&'static str, &'static [&'static str], Value) {
        let position_id = field("string", "A position's id, from get_positions");
        match self {
            Tool::Optimize => (
                "Ranks reusable condor shapes (days to expiry, short deltas, widths), each with today's best candidate. Keep one \
                 with save_strategy. To simply find a trade, use find_iron_condors.",
                &["ticker"],
                search_fields(),
            ),
            Tool::SaveStrategy => (
                "Saves one shape from optimize_iron_condors. Pass the saved_strategy_id to find_iron_condors, and then to \
                 propose_entry, to link the trade to the run.",
                &["run_id", "rank", "name"],
                json!({
                    "run_id": field("string", "From optimize_iron_condors"),
                    "rank": field("integer", "The strategy's rank in that run, from 1"),
                    "name": field("string", "A short name"),
                }),
            ),
            Tool::FindCondors => {
                let mut fields = search_fields();
                fields["saved_strategy_id"] =
                    field("string", "Search with this saved strategy in place of the defaults");
                let description = "Searches every valid iron condor and returns the best that the account's limits allow. Only ticker \
                    is needed. Pass a candidate, unchanged, to trade's propose_entry, with a qty of at most its max_qty.";
                (description, &["ticker"], fields)
            }
            Tool::FindRolls => (
                "Lists rolls for an open position, beside holding and closing it. A negative net_credit is a debit. Pass a \
                 candidate's candidate_id and intent to trade's propose_roll.",
                &["position_id"],
                json!({
                    "position_id": position_id,
                    "intent": intent(),
                    "roll_side": choice(&["put", "call"], "Only this side"),
                }),
            ),
            Tool::Trade => (TRADE, &["action"], trade_fields()),
            Tool::Positions => (
                "Open positions and the latest closed ones, with legs, P&L, greeks and what needs attention.",
                &[],
                json!({"position_id": position_id}),
            ),
            Tool::Orders => (
                "Working orders and the latest ended ones, with their fills. The status is pending, working, filled, cancelled or rejected.",
                &[],
                json!({"order_id": field("string", "An order's id, from confirm")}),
            ),
            Tool::Account => (
                "Paper or live, equity, buying power, the risk limits and their headroom, and saved strategies.",
                &[],
                json!({}),
            ),
            Tool::AuditTrail => (
                "The history around a record, oldest first: run, strategy, scan, proposal, approver, order, position, rolls and exit.",
                &["id"],
                json!({"id": field("string", "The id of a run, strategy, scan, candidate, proposal, order or position")}),
            ),
        }
    }
}

const TRADE: &str = "Opens, rolls and closes iron condors in two phases. A propose action orders nothing: it returns a proposal \
    that expires in 60 seconds. Show the user its summary; confirm then sends the order. Send only the chosen action's parameters.\n\
    - propose_entry: ticker, candidate, qty; optionally saved_strategy_id\n\
    - propose_roll: position_id, intent; optionally candidate_id, roll_side, new_short_strike, new_long_strike, new_expiry, \
    liquidation_order_type, liquidation_net_debit, open_order_type, open_net_credit\n\
    - propose_exit: position_id; optionally reason\n\
    - confirm: proposal_id. Safe to repeat: one proposal is never ordered twice\n\
    - cancel: proposal_id; it also withdraws an exit that you confirmed and that has not filled\n\
    - list: optionally status, limit";

fn trade_fields() -> Value {
    let order_type = |what| choice(&["market", "limit"], what);
    let strike = json!({"type": "number"});
    json!({
        "action": choice(&["propose_entry", "propose_roll", "propose_exit", "confirm", "cancel", "list"], "What to do"),
        "ticker": field("string", "propose_entry: the underlying, such as SPY"),
        "candidate": {
            "type": "object",
            "description": "propose_entry: a candidate from find_iron_condors, unchanged",
            "properties": {
                "candidate_id": {"type": "string"}, "root": {"type": "string"}, "expiry": field("string", "YYYY-MM-DD"),
                "short_put": strike, "long_put": strike, "short_call": strike, "long_call": strike, "net_credit": {"type": "number"},
            },
            "required": ["expiry", "short_put", "long_put", "short_call", "long_call", "net_credit"],
        },
        "qty": field("integer", "propose_entry: how many condors, from 1 to the candidate's max_qty"),
        "saved_strategy_id": field("string", "propose_entry: the strategy that the candidate's scan used"),
        "position_id": field("string", "propose_roll, propose_exit: from get_positions"),
        "intent": intent(),
        "candidate_id": field("string", "propose_roll: from find_roll_candidates. Without it or an override, the best roll is taken"),
        "roll_side": choice(&["put", "call"], "propose_roll: the spread to roll, or to apply new strikes to"),
        "new_short_strike": field("number", "propose_roll: override. On its own it keeps the width"),
        "new_long_strike": field("number", "propose_roll: override"),
        "new_expiry": field("string", "propose_roll: override, YYYY-MM-DD"),
        "liquidation_order_type": order_type("propose_roll: for closing the old legs. Default market, sent as a limit at the natural price"),
        "liquidation_net_debit": field("number", "propose_roll: with limit, the most to pay a share"),
        "open_order_type": order_type("propose_roll: for opening the new legs. Default market"),
        "open_net_credit": field("number", "propose_roll: with limit, the least to receive a share"),
        "reason": field("string", "propose_exit: why, for the audit trail"),
        "proposal_id": field("string", "confirm, cancel: the proposal's id"),
        "status": choice(&["pending", "confirmed", "expired", "cancelled"], "list: only these"),
        "limit": field("integer", "list: 1 to 50. Default 20"),
    })
}

fn search_fields() -> Value {
    json!({
        "ticker": field("string", "The underlying, such as SPY"),
        "top": field("integer", "How many results, 1 to 20. Default 5"),
        "rank_by": choice(&["return_on_risk", "expected_value"], "Default return_on_risk"),
        "min_dte": field("integer", "Calendar days to expiry. Default 30"),
        "max_dte": field("integer", "Default 45"),
        "min_delta": field("number", "Of each short leg, without its sign. Default 0.10"),
        "max_delta": field("number", "Default 0.25"),
        "min_otm": field("number", "Each short strike's distance from spot, in percent: 5 means 5%"),
        "max_width": field("number", "Of each wing, in dollars of strike"),
        "equal_wings": field("boolean", "Default true"),
        "min_credit": field("number", "Per share. Default 0.50"),
        "max_loss": field("number", "USD, for one condor"),
        "min_pop": field("number", "Probability of profit, from 0 to 1"),
        "min_open_interest": field("integer", "Of every leg"),
        "unfiltered": field("boolean", "Drop the default filters, leaving only those named"),
        "volatility": field("number", "What expected_value assumes, such as 0.15. Default: at-the-money implied"),
    })
}

fn intent() -> Value {
    choice(
        &["full_roll", "spread_roll"],
        "full_roll moves both spreads, in two orders; spread_roll moves one, in one order",
    )
}

fn field(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

fn choice(names: &[&str], description: &str) -> Value {
    json!({"type": "string", "enum": names, "description": description})
}
