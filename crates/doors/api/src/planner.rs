//! The planner's runs, its mode, and the evidence about it.

use lastword_engine::{
    records::EvaluationFilter,
    timeline::{PlanStory, timeline},
};
use lastword_gate::names::Mode;
use lastword_http::Problem;
use lastword_perps::Target;
use lastword_research::evidence::{EvidenceOf, EvidenceReport};
use lastword_views::{
    input::ReportFilter,
    json::{ModeView, ReportView, SetupView},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    call::{Call, Nothing},
    setups::{Filter, SetupList},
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

pub async fn runs(call: Call, filter: Filter) -> Result<SetupList, Problem> {
    filter.setups(&call, EvaluationFilter { only_planned: true, ..EvaluationFilter::default() }).await
}

pub async fn run(call: Call, _: Nothing) -> Result<RunView, Problem> {
    let timeline = timeline(call.service(), call.id(), &call.caller.viewer()).await?;
    let plan = timeline.plan().filter(|plan| plan.run.is_some()).ok_or_else(|| Problem::not_found("planner run"))?;
    Ok(RunView { setup: SetupView::of(&timeline.evaluation), plan: plan.clone(), targets: timeline.targets })
}

pub async fn mode(call: Call, _: Nothing) -> Result<ModeView, Problem> {
    Ok(ModeView::read(call.service()).await?)
}

pub async fn set_mode(call: Call, NewMode { mode }: NewMode) -> Result<ModeView, Problem> {
    call.service().set_mode(mode, &call.actor()).await?;
    Ok(ModeView::after_setting(mode, call.service(), call.caller.viewer()).await?)
}

pub async fn report(call: Call, filter: ReportFilter) -> Result<ReportView, Problem> {
    let filter = filter.parse(call.caller.viewer())?;
    let report = call.service().current_answer(EvidenceOf(filter)).await?;
    Ok(ReportView(EvidenceReport::clone(&report)))
}
