//! `/healthz` is public, so it names no market or account and quotes no error. It never waits for the database.

use axum::{Json, extract::State, http::StatusCode};
use lastword_engine::{health::Condition, readings::WorkerHealth};
use lastword_views::words::database_state;
use serde_json::{Map, Value, json};

use crate::App;

pub(crate) async fn healthz(State(App { service, .. }): State<App>) -> (StatusCode, Json<Value>) {
    let health = service.node_health();
    let condition = health.condition();
    let mut workers = Map::new();
    for (name, kind) in WorkerHealth::by_kind(&health.workers) {
        workers.insert(name.into(), json!({"state": kind.worst_state, "restarts": kind.restarts}));
    }
    let body = json!({
        "status": condition,
        "node": service.leases.node(),
        "database": database_state(&health),
        "workers": workers,
    });
    let code = if condition == Condition::Down { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    (code, Json(body))
}
