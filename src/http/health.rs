//! `/healthz` is public, so it names no market, account or error.

use axum::{Json, extract::State, http::StatusCode};
use lastword_engine::readings::{NodeReport, WorkerHealth, WorkerState};
use serde_json::{Value, json};

use super::App;

/// 503 when this node cannot reach its database or a worker has crashed. A venue that is down only degrades it, because
/// restarting the node would not help.
pub(super) async fn healthz(State(App { service, .. }): State<App>) -> (StatusCode, Json<Value>) {
    let node = service.tenure.node().map(ToString::to_string).unwrap_or_default();
    let Ok(report) = service.store.reading::<NodeReport>(&node).await else {
        return (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "down", "database": "unreachable"})));
    };
    let workers = WorkerHealth::by_kind(report.as_ref().map_or(&[], |report| &report.workers));
    let (code, status) = match workers.values().map(|(state, ..)| *state).max() {
        Some(WorkerState::Restarting) => (StatusCode::SERVICE_UNAVAILABLE, "degraded"),
        Some(WorkerState::Failing) => (StatusCode::OK, "degraded"),
        _ => (StatusCode::OK, "ok"),
    };
    let workers =
        workers.into_iter().map(|(name, (state, _, restarts))| (name, json!({"state": state, "restarts": restarts})));
    (code, Json(json!({"status": status, "node": node, "database": "ok", "workers": Value::from_iter(workers)})))
}
