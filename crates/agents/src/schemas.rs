//! The tools as a model sees them. Written by hand in the subset of JSON Schema that every provider accepts: no `$ref`,
//! no `oneOf`, no type lists, no bounds, and nothing beside an `anyOf`.

use lastword_gate::plan::LevelTool;
use lastword_market::signal::Snapshot;
use serde_json::{Value, json};

use crate::{
    model::ToolSpec,
    tools::{GET_CANDLES, GET_CONTEXT},
};

pub fn read_only_tools(snapshot: &Snapshot) -> Vec<ToolSpec> {
    let timeframe = json!({"type": "string", "enum": snapshot.bars.keys().collect::<Vec<_>>()});
    let limit = json!({"type": "integer", "description": "Default 20"});
    let optional =
        |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let level_query = optional(json!({"timeframe": timeframe, "side": one_of(&["stop", "target"]), "limit": limit}));
    let level_tools = LevelTool::ALL.map(|tool| ToolSpec {
        name: tool.to_string(),
        description: describe(tool),
        parameters: level_query.clone(),
    });
    let others = [
        ToolSpec {
            name: GET_CANDLES.into(),
            description: "The latest closed candles, oldest first, up to 100. A candle's prices cannot be cited.",
            parameters: optional(json!({"timeframe": timeframe, "limit": limit})),
        },
        ToolSpec {
            name: GET_CONTEXT.into(),
            description: "The frozen context, as in the first message.",
            parameters: optional(json!({})),
        },
    ];
    level_tools.into_iter().chain(others).collect()
}

fn describe(tool: LevelTool) -> &'static str {
    match tool {
        LevelTool::GetSwings => "Unswept swing highs and lows, nearest first.",
        LevelTool::GetStructure => "Breaks of structure (bos), changes of character (choch) and their origins.",
        LevelTool::GetOrderBlocks => "Both edges of each live order block.",
        LevelTool::GetFvgs => "Both edges of each live fair value gap.",
        LevelTool::GetLiquidity => "Unswept liquidity pools, equal highs and equal lows.",
        LevelTool::GetPreviousDayLevels => "The previous day's high and low, if unswept.",
        LevelTool::GetSessionLevels => "The last Asia, London and New York highs and lows, if unswept.",
    }
}

pub fn submit_plan() -> ToolSpec {
    let leg = all_required(json!({
        "price": text("The level's `price`, copied"),
        "level_id": text("The level's `id`"),
        "source_level": text("The level's `price` again"),
        "source_type": text("The level's `type`"),
        "timeframe": text("The level's `timeframe`"),
        "source_tool": text("The level's `tool`"),
        "relation_to_baseline": one_of(&["closer", "farther", "same"]),
        "reason": text("Why this level"),
        "confidence": {"type": "number", "description": "From 0 to 1"},
    }));
    let leg = or_null(leg, "Null keeps the baseline's");
    let trigger = all_required(json!({
        "price": text("The level's `price`, copied"),
        "level_id": text("The level's `id`"),
        "source_type": text("The level's `type`"),
        "timeframe": text("The level's `timeframe`"),
        "source_tool": text("The level's `tool`"),
        "priority": one_of(&["low", "medium", "high"]),
        "rationale": text("Why this level matters"),
        "expected_reaction": text("What price may do there"),
        "action_hint": one_of(&["REASSESS_POSITION"]),
    }));
    ToolSpec {
        name: "submit_plan".into(),
        description: "Give your final answer. Call it once, on its own.",
        parameters: all_required(json!({
            "decision": one_of(&["KEEP_BASELINE", "ADJUST", "NO_VALID_PLAN"]),
            "side": one_of(&["LONG", "SHORT"]),
            "entry": text("The context's entry, copied"),
            "baseline": all_required(json!({"stop_loss": text("Copied"), "take_profit": text("Copied")})),
            "stop_loss": leg,
            "take_profit": leg,
            "rr": text("Reward over risk of the final stop and target"),
            "management_triggers": {"type": "array", "items": trigger, "description": "At most 5"},
            "summary": text("Two or three sentences for the trader"),
        })),
    }
}

pub fn submit_decision() -> ToolSpec {
    ToolSpec {
        name: "submit_decision".into(),
        description: "Give your final answer. Call it once, on its own.",
        parameters: all_required(json!({
            "decision": one_of(&["TAKE", "REJECT"]),
            "reasons": {"type": "array", "items": text("One short sentence"), "description": "At least one"},
        })),
    }
}

pub fn submit_assessment() -> ToolSpec {
    let stop = all_required(json!({
        "price": text("The level's `price`, copied"),
        "level_id": text("The level's `id`"),
        "source_type": text("The level's `type`"),
        "timeframe": text("The level's `timeframe`"),
        "source_tool": text("The level's `tool`"),
    }));
    ToolSpec {
        name: "submit_assessment".into(),
        description: "Give your final answer. Call it once, on its own.",
        parameters: all_required(json!({
            "action": one_of(&["HOLD", "DEFEND", "REDUCE", "EXIT"]),
            "stop_loss": or_null(stop, "For DEFEND; otherwise null"),
            "reduce_percent": or_null(json!({"type": "integer"}), "For REDUCE, 1 to 99; otherwise null"),
            "reason": text("One or two sentences for the trader"),
        })),
    }
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn or_null(mut schema: Value, description: &str) -> Value {
    schema["description"] = description.into();
    json!({"anyOf": [schema, {"type": "null"}]})
}

fn one_of(names: &[&str]) -> Value {
    json!({"type": "string", "enum": names})
}

fn all_required(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|object| object.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
