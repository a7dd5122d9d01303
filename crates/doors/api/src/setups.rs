//! The setups that were evaluated, and what became of each.

use lastword_engine::{
    records::EvaluationFilter,
    timeline::{self, Timeline},
    views::latest_setups,
};
use lastword_gate::{
    ids::{EvaluationId, Symbol},
    number::Within,
    plan::Status,
};
use lastword_http::Problem;
use lastword_research::replay::FunnelFilter;
use lastword_views::{
    input::read_span,
    json::SetupView,
    words::funnel::{Stage, stages},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::{Call, Nothing, limit_or_default};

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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FunnelQuery {
    #[schemars(with = "Option<String>")]
    symbol: Option<Symbol>,
    /// A date or a time. With this or `until`, the funnel starts at the setups.
    since: Option<String>,
    /// Not included.
    until: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct FunnelView {
    stages: Vec<Stage>,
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
    /// The setups of `among` that pass this filter.
    pub async fn setups(self, call: &Call, among: EvaluationFilter) -> Result<SetupList, Problem> {
        let filter = EvaluationFilter {
            symbol: self.symbol,
            plan_status: self.plan_status,
            skipped: self.outcome.as_deref().map(EvaluationFilter::outcome).transpose().map_err(Problem::invalid)?,
            before: self.before.map(EvaluationId::new),
            viewer: call.caller.viewer(),
            ..among
        };
        let rows = latest_setups(call.service(), &filter, limit_or_default(self.limit)).await?;
        Ok(SetupList { setups: rows.iter().map(SetupView::of).collect() })
    }
}

pub async fn list(call: Call, filter: Filter) -> Result<SetupList, Problem> {
    filter.setups(&call, EvaluationFilter::default()).await
}

pub async fn funnel(call: Call, FunnelQuery { symbol, since, until }: FunnelQuery) -> Result<FunnelView, Problem> {
    let [since, until] = read_span(&since, &until)?;
    let accounts = call.accounts().await?.into_iter().map(|account| account.id).collect();
    let filter = FunnelFilter { symbol, since, until, viewer: call.caller.viewer(), accounts };
    let counted = call.service().current_answer(filter.clone()).await?;
    Ok(FunnelView { stages: stages(&counted.with_pois(&call.service().traded_feeds().await?, &filter)) })
}

pub async fn one(call: Call, _: Nothing) -> Result<SetupView, Problem> {
    Ok(SetupView::of(&timeline::evaluation(call.service(), call.id(), &call.caller.viewer()).await?))
}

pub async fn timeline(call: Call, _: Nothing) -> Result<TimelineView, Problem> {
    let timeline = timeline::timeline(call.service(), call.id(), &call.caller.viewer()).await?;
    Ok(TimelineView(timeline.seen_by(&call.accounts().await?)))
}
