//! The HTTP server: the API, MCP, the dashboard and the operator's endpoints, behind one guard.

mod admission;
mod attempts;
mod connections;
mod guard;
mod health;
mod metrics;
mod problem;
mod sign_in;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router, middleware,
    routing::{any, get},
};
use lastword_engine::{service::Service, users::Users};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{admission::Admission, attempts::Attempts};
pub use self::{attempts::Attempter, guard::Session, problem::Problem};
use crate::{api, mcp, pages};

/// An approval that is under way gets this long to finish.
const TIME_TO_FINISH: Duration = Duration::from_secs(45);
const TIME_TO_HANG_UP: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct App {
    pub service: Arc<Service>,
    /// What people type to reach it.
    pub address: String,
    /// Requests run here, so that one finishes even if its caller hangs up.
    pub tasks: TaskTracker,
    /// False for a replay's database.
    pub may_change: bool,
    port: u16,
    admission: Arc<Admission>,
    attempts: Arc<Attempts>,
}

impl App {
    pub fn new(service: Arc<Service>, mut bound: SocketAddr, may_change: bool) -> App {
        if bound.ip().is_unspecified() {
            bound.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }
        let address =
            service.settings.service.public_url.as_ref().map_or_else(|| format!("http://{bound}"), ToString::to_string);
        App {
            service,
            address,
            tasks: TaskTracker::new(),
            may_change,
            port: bound.port(),
            admission: Arc::default(),
            attempts: Arc::default(),
        }
    }

    pub fn users(&self) -> Users<'_> {
        Users { store: &self.service.store, now: self.service.now() }
    }

    pub fn require_changes(&self) -> Result<(), Problem> {
        self.may_change
            .then_some(())
            .ok_or_else(|| Problem::conflict("this is a replay's database, which never trades or changes"))
    }

    /// Browsers share cookies between ports, and the demo must not sign its user out of the live service.
    pub fn cookie_name(&self) -> String {
        if self.service.is_live() { "lastword".into() } else { format!("lastword_{}", self.port) }
    }
}

pub async fn serve(app: App, listener: TcpListener, stop: CancellationToken) {
    let router = Router::new()
        .route("/healthz", get(health::healthz))
        .route("/metrics", get(metrics::metrics))
        .route("/mcp", any(mcp::over_http))
        .merge(api::router())
        .merge(pages::router())
        .fallback(async || Problem::not_found("page"))
        .method_not_allowed_fallback(async || Problem::wrong_method())
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app.clone());
    let open = TaskTracker::new();
    connections::accept(listener, router, &open, &stop).await;

    app.tasks.close();
    open.close();
    // Whatever is late is cut short when the process ends.
    let _ = timeout(TIME_TO_FINISH, app.tasks.wait()).await;
    let _ = timeout(TIME_TO_HANG_UP, open.wait()).await;
}

/// A query or a form.
pub fn fields<T: serde::de::DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(encoded)))
        .map_err(Problem::invalid)
}
