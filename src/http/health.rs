//! `/healthz` is public, so it names no market, account or error.

use std::collections::BTreeMap;

use axum::{Json, extract::State, http::StatusCode};
use lastword_engine::readings::{NodeReport, WorkerState};
use serde_json::{Value, json};

use super::App;

/// 503 when this node cannot reach its database or a worker has crashed. A venue that is down only degrades it, because
/// restarting the node would not help.
pub(super) async fn healthz(State(App { service, .. }): State<App>) -> (StatusCode, Json<Value>) {
    let node = service.tenure.node().map(ToString::to_string).unwrap_or_default();
    let Ok(report) = service.store.reading::<NodeReport>(&node).await else {
        return (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "down", "database": "unreachable"})));
    };
    let mut workers = BTreeMap::<String, (WorkerState, u32)>::new();
    for health in report.into_iter().flat_map(|report| report.workers) {
        let (state, restarts) = workers.entry(health.worker).or_insert((health.state, 0));
        (*state, *restarts) = (health.state.max(*state), restarts.saturating_add(health.restarts));
    }
    let (code, status) = match workers.values().map(|(state, _)| *state).max() {
        Some(WorkerState::Restarting) => (StatusCode::SERVICE_UNAVAILABLE, "degraded"),
        Some(WorkerState::Failing) => (StatusCode::OK, "degraded"),
        _ => (StatusCode::OK, "ok"),
    };
    let workers =
        workers.into_iter().map(|(name, (state, restarts))| (name, json!({"state": state, "restarts": restarts})));
    (code, Json(json!({"status": status, "node": node, "database": "ok", "workers": Value::from_iter(workers)})))
}
