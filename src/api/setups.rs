use lastword_engine::timeline::{self, Timeline};
use lastword_gate::{
    ids::{EvaluationId, Symbol},
    number::Within,
    plan::Status,
};
use lastword_store::EvaluationFilter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::{Call, Nothing};
use crate::{http::Problem, views::SetupView};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    #[schemars(with = "Option<String>")]
    symbol: Option<Symbol>,
    /// `VALIDATED`, `SHADOW`, `ADJUSTED`, `BASELINE_KEPT`, `FALLBACK` or `FAILED`.
    #[schemars(with = "Option<String>")]
    plan_status: Option<Status>,
    /// `executed`, or a reason for skipping such as `entry_rejected`.
    outcome: Option<String>,
    /// The last id of the page before.
    before: Option<String>,
    /// 50 by default.
    #[schemars(with = "Option<u32>", range(min = 1, max = 500))]
    limit: Option<Within<1, 500>>,
}

#[derive(Serialize, JsonSchema)]
pub struct SetupList {
    setups: Vec<SetupView>,
}

/// The setup's fields, with `events` in order of meaning and its management `targets`.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct TimelineView(#[schemars(with = "serde_json::Map<String, serde_json::Value>")] Timeline);

impl Filter {
    pub async fn apply(self, call: &Call, only_planned: bool) -> Result<SetupList, Problem> {
        let skipped = self.outcome.as_deref().map(EvaluationFilter::outcome).transpose().map_err(Problem::invalid)?;
        let before = self.before.map(EvaluationId::new);
        let filter =
            EvaluationFilter { symbol: self.symbol, plan_status: self.plan_status, skipped, before, only_planned };
        let rows = call.app.service.store.evaluations(&filter, self.limit.map_or(50, Within::get)).await?;
        Ok(SetupList { setups: rows.iter().map(SetupView::of).collect() })
    }
}

pub async fn list(call: Call, filter: Filter) -> Result<SetupList, Problem> {
    filter.apply(&call, false).await
}

pub async fn one(call: Call, _: Nothing) -> Result<SetupView, Problem> {
    Ok(SetupView::of(&timeline::evaluation(&call.app.service.store, call.id()).await?))
}

pub async fn timeline(call: Call, _: Nothing) -> Result<TimelineView, Problem> {
    Ok(TimelineView(timeline::timeline(&call.app.service.store, call.id()).await?.seen_by(&call.accounts(None).await?)))
}
