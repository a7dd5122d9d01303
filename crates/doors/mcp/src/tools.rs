//! The tools as a client sees them. Each schema is one flat object with one plain type a property, because `$ref`,
//! `oneOf` and type lists make some hosts reject every request.

use lastword_gate::unwrapping::ToolSpec;
use lastword_views::{
    input::trade_schema::{choice, field, intent, trade_spec},
    json::merged,
};
use rmcp::model::{self, ToolAnnotations};
use serde_json::{Value, json};

use crate::{desk::Desks, perpetuals::specs};

const ON_CONDORS: &str = "To open an iron condor: find_iron_condors, then trade with action propose_entry. Option \
    prices are per share; max_loss, pnl and fees are in USD. pop and expected_value are estimates.";
const ON_PERPETUALS: &str = "To trade a perpetual or a stock: get_market, get_levels, then propose_trade with the ids \
    of levels. You never give its price or its size. propose_adjustment lowers its risk or closes it.";
const ON_PROPOSALS: &str = "Show the user a proposal's summary, then call trade with action confirm, then get_orders. \
    An error starts with its code and says what to do next. No tool can loosen the account's limits or approve for its \
    owner.";

/// What a client is told as it connects.
pub fn instructions(desks: Desks) -> String {
    let mut parts = vec!["Trades one account, in two phases."];
    parts.extend(desks.has_options().then_some(ON_CONDORS));
    parts.extend(desks.has_perpetuals().then_some(ON_PERPETUALS));
    parts.push(ON_PROPOSALS);
    parts.join(" ")
}

/// A tool's description and parameters.
pub struct Described {
    pub description: &'static str,
    pub required: &'static [&'static str],
    pub properties: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Optimize,
    SaveStrategy,
    FindCondors,
    FindRolls,
    Market,
    Levels,
    Candles,
    ProposeTrade,
    ProposeAdjustment,
    Trade,
    Positions,
    Orders,
    Account,
    AuditTrail,
}

impl Tool {
    const OF_OPTIONS: [Tool; 4] = [Tool::Optimize, Tool::SaveStrategy, Tool::FindCondors, Tool::FindRolls];
    const OF_PERPETUALS: [Tool; 5] =
        [Tool::Market, Tool::Levels, Tool::Candles, Tool::ProposeTrade, Tool::ProposeAdjustment];
    const OF_BOTH: [Tool; 5] = [Tool::Trade, Tool::Positions, Tool::Orders, Tool::Account, Tool::AuditTrail];

    /// The tools of an account that trades these desks.
    pub fn listed_for(desks: Desks) -> Vec<Tool> {
        let mut tools = Vec::new();
        if desks.has_options() {
            tools.extend(Tool::OF_OPTIONS);
        }
        if desks.has_perpetuals() {
            tools.extend(Tool::OF_PERPETUALS);
        }
        tools.extend(Tool::OF_BOTH);
        tools
    }

    pub fn is_of_perpetuals(self) -> bool {
        Tool::OF_PERPETUALS.contains(&self)
    }

    pub fn name(self) -> &'static str {
        match self {
            Tool::Optimize => "optimize_iron_condors",
            Tool::SaveStrategy => "save_strategy",
            Tool::FindCondors => "find_iron_condors",
            Tool::FindRolls => "find_roll_candidates",
            Tool::Market => "get_market",
            Tool::Levels => "get_levels",
            Tool::Candles => "get_candles",
            Tool::ProposeTrade => "propose_trade",
            Tool::ProposeAdjustment => "propose_adjustment",
            Tool::Trade => "trade",
            Tool::Positions => "get_positions",
            Tool::Orders => "get_orders",
            Tool::Account => "get_account",
            Tool::AuditTrail => "get_audit_trail",
        }
    }

    /// Its name, description and schema.
    pub fn spec(self, desks: Desks) -> ToolSpec {
        let spec = |description, required: &[&str], properties: Value| ToolSpec {
            name: self.name().into(),
            description,
            parameters: json!({"type": "object", "properties": properties, "required": required}),
        };
        let described = |tool: Described| spec(tool.description, tool.required, tool.properties);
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
            Tool::Market => described(specs::market()),
            Tool::Levels => described(specs::levels()),
            Tool::Candles => described(specs::candles()),
            Tool::ProposeTrade => described(specs::propose_trade()),
            Tool::ProposeAdjustment => described(specs::propose_adjustment()),
            Tool::Trade if desks.has_options() => trade_spec(),
            Tool::Trade => described(specs::trade()),
            Tool::Positions => spec(
                "Open positions and the latest closed ones, with P&L and what needs attention. A condor has \
                 legs and greeks, and a perpetual or a stock has its stop and whether the venue confirms it.",
                &[],
                json!({"position_id": position_id}),
            ),
            Tool::Orders => spec(
                "Working orders and the latest ended ones, with their fills. The status is pending or sending, \
                 working, filled, cancelled or rejected.",
                &[],
                json!({"order_id": field("string", "An order's id, from confirm")}),
            ),
            Tool::Account => spec(
                "Paper or live, equity, buying power, and the risk limits of each desk that it trades.",
                &[],
                json!({}),
            ),
            Tool::AuditTrail => spec(
                "The history around a record, oldest first: where it came from, its proposal and approver, its \
                 order, and all that became of its position.",
                &["id"],
                json!({
                    "id": field("string", "The id of a run, strategy, scan, candidate, proposal, order or position"),
                }),
            ),
        }
    }

    /// Its entry in the list of tools, with the hints by which a host decides whether to ask its user.
    pub fn definition(self, desks: Desks) -> model::Tool {
        let ToolSpec { name, description, parameters } = self.spec(desks);
        let hints = ToolAnnotations::new()
            .read_only(!matches!(self, Tool::Trade | Tool::SaveStrategy | Tool::ProposeTrade | Tool::ProposeAdjustment))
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
