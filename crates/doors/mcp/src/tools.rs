//! The tools as a client sees them. Each schema is one flat object with one plain type a property, because `$ref`,
//! `oneOf` and type lists make some hosts reject every request.

use lastword_gate::unwrapping::ToolSpec;
use lastword_views::input::trade_schema::{field, trade_spec};
use rmcp::model::{self, ToolAnnotations};
use serde_json::{Value, json};

use crate::{condors::specs as condors, desk::Desks, perpetuals::specs};

const ON_CONDORS: &str = "To open an iron condor, an iron fly or a credit spread: find_iron_condors, then trade with \
    action propose_entry. get_positions is the morning view. Option \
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
    Analyze,
    Performance,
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
    const OF_OPTIONS: [Tool; 6] =
        [Tool::Optimize, Tool::SaveStrategy, Tool::FindCondors, Tool::FindRolls, Tool::Analyze, Tool::Performance];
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
            Tool::Analyze => "analyze_position",
            Tool::Performance => "get_performance",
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
        match self {
            Tool::Optimize => described(condors::optimize()),
            Tool::SaveStrategy => described(condors::save_strategy()),
            Tool::FindCondors => described(condors::find()),
            Tool::FindRolls => described(condors::find_rolls()),
            Tool::Analyze => described(condors::analyze()),
            Tool::Performance => described(condors::performance()),
            Tool::Market => described(specs::market()),
            Tool::Levels => described(specs::levels()),
            Tool::Candles => described(specs::candles()),
            Tool::ProposeTrade => described(specs::propose_trade()),
            Tool::ProposeAdjustment => described(specs::propose_adjustment()),
            Tool::Trade if desks.has_options() => trade_spec(),
            Tool::Trade => described(specs::trade()),
            Tool::Positions => spec(
                "Open positions and the latest closed ones, with P&L and what needs attention. Options have \
                 their legs, short strikes, break-evens, events and greeks, and a perpetual or a stock has its stop and whether the venue confirms it.",
                &[],
                json!({"position_id": condors::position_id()}),
            ),
            Tool::Orders => spec(
                "Working orders and the latest ended ones, with their fills. The status is pending or sending, \
                 working, filled, cancelled or rejected.",
                &[],
                json!({"order_id": field("string", "An order's id, from confirm")}),
            ),
            Tool::Account => spec(
                "Paper or live, equity, buying power, and the risk limits and standing rules of each desk that it trades.",
                &[],
                json!({}),
            ),
            Tool::AuditTrail => spec(
                "The decisions around a record, oldest first: where it came from, its proposal and approver, its \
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
