use std::borrow::Cow;

use lastword_engine::{
    plan_check::Case,
    timeline::{PlanStory, timeline},
};
use lastword_gate::{names::Mode, plan::Resolution};
use lastword_perps::Target;
use lastword_research::evidence::EvidenceReport;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    setups::{Filter, SetupList},
    table::{Call, Nothing},
};
use crate::{
    http::Problem,
    views::{ModeView, ReportFilter, ReportView, SetupView},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMode {
    #[schemars(with = "String", extend("enum" = ["deterministic", "shadow", "active"]))]
    mode: Mode,
}

#[derive(Serialize, JsonSchema)]
pub struct RunView {
    setup: SetupView,
    /// `mode`, `baseline`, `proposal`, `applied`, and the `run` with its trace, attempts and evidence.
    #[schemars(with = "Map<String, Value>")]
    plan: PlanStory,
    #[schemars(with = "Vec<Map<String, Value>>")]
    targets: Vec<Target>,
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct PlanCase(Case);

/// `source`, `status`, `execution_allowed`, `stop_loss`, `take_profit`, `rr`, `cause`, `errors`, `warnings` and `triggers`.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct PlanResolution(#[schemars(with = "Map<String, Value>")] Resolution);

impl JsonSchema for PlanCase {
    fn schema_name() -> Cow<'static, str> {
        "PlanCase".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (decimal, text) =
            (json_schema!({"type": ["string", "number"], "examples": ["100.5"]}), json_schema!({"type": "string"}));
        let time = json_schema!({"type": "string", "format": "date-time"});
        let all_of = |properties: Value| {
            let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).cloned().collect();
            json_schema!({"type": "object", "properties": properties, "required": required})
        };
        let context = all_of(serde_json::json!({
            "venue": {"enum": ["bybit", "okx", "alpaca", "paper"]}, "symbol": text, "as_of": time,
            "side": {"enum": ["LONG", "SHORT"]}, "entry": decimal, "last_price": decimal, "tick_size": decimal,
            "baseline": all_of(serde_json::json!({"stop_loss": decimal, "take_profit": decimal})),
            "planner_min_rr": decimal, "min_stop_distance": decimal, "max_age_seconds": {"type": "integer", "minimum": 0},
        }));
        let level =
            all_of(serde_json::json!({"id": text, "tool": text, "type": text, "timeframe": text, "price": decimal}));
        json_schema!({
            "type": "object",
            "description": "As one line of `lastword plan check`.",
            "required": ["context"],
            "properties": {
                "mode": {"enum": ["deterministic", "shadow", "active"]},
                "context": context,
                "evidence": {"type": "array", "items": level},
                "now": time,
                "answer": {"type": ["object", "string", "null"], "description": "The plan, the model's raw text, or null for a timeout"},
            },
        })
    }
}

pub async fn runs(call: Call, filter: Filter) -> Result<SetupList, Problem> {
    filter.apply(&call, true).await
}

pub async fn run(call: Call, _: Nothing) -> Result<RunView, Problem> {
    let timeline = timeline(&call.app.service.store, call.id()).await?;
    let plan =
        timeline.plan().filter(|plan| plan.run.is_some()).cloned().ok_or_else(|| Problem::not_found("planner run"))?;
    Ok(RunView { setup: SetupView::of(&timeline.evaluation), plan, targets: timeline.targets })
}

pub async fn mode(call: Call, _: Nothing) -> Result<ModeView, Problem> {
    Ok(ModeView::of(&call.app.service).await?)
}

pub async fn set_mode(call: Call, NewMode { mode }: NewMode) -> Result<ModeView, Problem> {
    call.app.service.store.set_mode(mode, &call.actor()).await?;
    Ok(ModeView::after_setting(mode, &call.app.service).await?)
}

pub async fn report(call: Call, filter: ReportFilter) -> Result<ReportView, Problem> {
    Ok(ReportView(EvidenceReport::read(&call.app.service.store, &filter.parse().map_err(Problem::invalid)?).await?))
}

pub async fn check(call: Call, PlanCase(case): PlanCase) -> Result<PlanResolution, Problem> {
    Ok(PlanResolution(case.check(call.app.service.now())))
}
