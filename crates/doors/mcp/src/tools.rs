//! The tools as a client sees them. Each schema is one flat object with one plain type a property, because `$ref`,
//! `oneOf` and type lists make some hosts reject every request.

use lastword_gate::unwrapping::ToolSpec;
use lastword_views::{
    input::trade_schema::{choice, field, intent, trade_spec},
    json::merged,
};
use rmcp::model::{self, ToolAnnotations};
use serde_json::{Value, json};

/// What a client is told as it connects.
pub const INSTRUCTIONS: &str = "Trades iron condors on one account, in two phases. To open one: find_iron_condors, \
    then trade with action propose_entry, show the user the proposal's summary, then trade with action confirm, then \
    get_orders. Prices are per share; max_loss, pnl and fees are in USD. pop and expected_value are estimates. An \
    error starts with its code and says what to do next. No tool can loosen the account's limits or approve for its \
    owner.";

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

    /// Its name, description and schema.
    pub fn spec(self) -> ToolSpec {
        let spec = |description, required: &[&str], properties: Value| ToolSpec {
            name: self.name().into(),
            description,
            parameters: json!({"type": "object", "properties": properties, "required": required}),
        };
        let position_id = field("string", "A position's id, from get_positions");
        match self {
            Tool::Optimize => spec(
                "Ranks reusable condor shapes (days to expiry, short deltas, widths), each with today's best \
                 candidate. Keep one with save_strategy. To simply find a trade, use find_iron_condors.",
                &["ticker"],
                search_fields(),
            ),
            Tool::SaveStrategy => spec(
                "Saves one shape from optimize_iron_condors. Pass the saved_strategy_id to find_iron_condors, and \
                 then to propose_entry, to link the trade to the run.",
                &["run_id", "rank", "name"],
                json!({
                    "run_id": field("string", "From optimize_iron_condors"),
                    "rank": field("integer", "The strategy's rank in that run, from 1"),
                    "name": field("string", "A short name"),
                }),
            ),
            Tool::FindCondors => {
                let strategy = field("string", "Search with this saved strategy in place of the defaults");
                spec(
                    "Searches every valid iron condor and returns the best that the account's limits allow. Only \
                     ticker is needed. Pass a candidate, unchanged, to trade's propose_entry, with a qty of at most \
                     its max_qty.",
                    &["ticker"],
                    merged(search_fields(), json!({"saved_strategy_id": strategy})),
                )
            }
            Tool::FindRolls => spec(
                "Lists rolls for an open position, beside holding and closing it. A negative net_credit is a debit. \
                 Pass a candidate's candidate_id and intent to trade's propose_roll.",
                &["position_id"],
                json!({
                    "position_id": position_id,
                    "intent": intent(),
                    "roll_side": choice(&["put", "call"], "Only this side"),
                }),
            ),
            Tool::Trade => trade_spec(),
            Tool::Positions => spec(
                "Open positions and the latest closed ones, with legs, P&L, greeks and what needs attention.",
                &[],
                json!({"position_id": position_id}),
            ),
            Tool::Orders => spec(
                "Working orders and the latest ended ones, with their fills. The status is pending, working, filled, \
                 cancelled or rejected.",
                &[],
                json!({"order_id": field("string", "An order's id, from confirm")}),
            ),
            Tool::Account => spec(
                "Paper or live, equity, buying power, the risk limits and their headroom, and saved strategies.",
                &[],
                json!({}),
            ),
            Tool::AuditTrail => spec(
                "The history around a record, oldest first: run, strategy, scan, proposal, approver, order, position, \
                 rolls and exit.",
                &["id"],
                json!({
                    "id": field("string", "The id of a run, strategy, scan, candidate, proposal, order or position"),
                }),
            ),
        }
    }

    /// Its entry in the list of tools, with the hints by which a host decides whether to ask its user.
    pub fn definition(self) -> model::Tool {
        let ToolSpec { name, description, parameters } = self.spec();
        let hints = ToolAnnotations::new()
            .read_only(!matches!(self, Tool::Trade | Tool::SaveStrategy))
            .destructive(matches!(self, Tool::Trade));
        model::Tool::new(name, description, model::object(parameters)).with_annotations(hints)
    }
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
