//! Another bot's plan, put through the gate.

use std::borrow::Cow;

use lastword_engine::plan_check::Case;
use lastword_gate::plan::Resolution;
use lastword_http::Problem;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::call::Call;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct PlanCase(Case);

/// `source`, `status`, `execution_allowed`, `stop_loss`, `take_profit`, `rr`, `cause`, `errors`, `warnings` and
/// `triggers`.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct PlanResolution(#[schemars(with = "Map<String, Value>")] Resolution);

pub async fn check(call: Call, PlanCase(case): PlanCase) -> Result<PlanResolution, Problem> {
    Ok(PlanResolution(case.check(call.service().now())))
}

impl JsonSchema for PlanCase {
    fn schema_name() -> Cow<'static, str> {
        "PlanCase".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let decimal = json!({"type": ["string", "number"], "examples": ["100.5"]});
        let text = json!({"type": "string"});
        let time = json!({"type": "string", "format": "date-time"});
        let context = all_required(json!({
            "venue": {"enum": ["bybit", "okx", "alpaca", "paper"]},
            "symbol": text,
            "as_of": time,
            "side": {"enum": ["LONG", "SHORT"]},
            "entry": decimal,
            "last_price": decimal,
            "tick_size": decimal,
            "baseline": all_required(json!({"stop_loss": decimal, "take_profit": decimal})),
            "planner_min_rr": decimal,
            "min_stop_distance": decimal,
            "max_age_seconds": {"type": "integer", "minimum": 0},
        }));
        let level = all_required(json!({"id": text, "tool": text, "type": text, "timeframe": text, "price": decimal}));
        json_schema!({
            "type": "object",
            "description": "As one line of `lastword plan check`.",
            "required": ["context"],
            "properties": {
                "mode": {"enum": ["deterministic", "shadow", "active"]},
                "context": context,
                "evidence": {"type": "array", "items": level},
                "now": time,
                "answer": {
                    "type": ["object", "string", "null"],
                    "description": "The plan, the model's raw text, or null for a timeout",
                },
            },
        })
    }
}

/// The schema of an object that needs every one of these properties.
fn all_required(properties: Value) -> Schema {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json_schema!({"type": "object", "properties": properties, "required": required})
}
