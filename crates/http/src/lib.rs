//! The HTTP server under the doors. It knows none of them: it takes their routes, and puts one guard before them all.

mod admission;
mod attempts;
mod connections;
mod guard;
mod health;
mod metrics;
mod problem;
mod sign_in;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, middleware, routing::get};
use lastword_engine::{service::Service, users::Users};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{admission::Admission, attempts::Attempts};

pub use self::{
    attempts::Attempter,
    guard::{Asked, PageStyle, Session, cookie},
    problem::Problem,
    sign_in::Invitation,
};

/// An approval that is under way gets this long to finish.
const TIME_TO_FINISH: Duration = Duration::from_secs(45);
const TIME_TO_HANG_UP: Duration = Duration::from_secs(2);

/// What every request's handler is given.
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
    /// For a service that listens at `bound`.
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
        self.service.users()
    }

    /// Refuses a request that would change a replay's database.
    pub fn require_changes(&self) -> Result<(), Problem> {
        if !self.may_change {
            return Err(Problem::conflict("this is a replay's database, which never trades or changes"));
        }
        Ok(())
    }

    /// The session's cookie. Browsers share cookies between ports, and the demo must not sign its user out of the live
    /// service.
    pub fn cookie_name(&self) -> String {
        if self.service.is_live() { "lastword".into() } else { format!("lastword_{}", self.port) }
    }
}

/// Serves `doors`, `/healthz` and `/metrics` until `stop`, and then lets the requests under way finish.
pub async fn serve(app: App, doors: Router<App>, style: PageStyle, listener: TcpListener, stop: CancellationToken) {
    let router = Router::new()
        .route("/healthz", get(health::healthz))
        .route("/metrics", get(metrics::metrics))
        .merge(doors)
        .fallback(async || Problem::not_found("page"))
        .method_not_allowed_fallback(async || Problem::wrong_method())
        .layer(middleware::from_fn_with_state((app.clone(), style), guard::guard))
        .with_state(app.clone());
    let open = TaskTracker::new();
    connections::accept(listener, router, &open, &stop).await;

    app.tasks.close();
    open.close();
    // Whatever is late is cut short when the process ends.
    let _ = timeout(TIME_TO_FINISH, app.tasks.wait()).await;
    let _ = timeout(TIME_TO_HANG_UP, open.wait()).await;
}

/// Reads a query or a form. A fault names its field.
pub fn fields<T: serde::de::DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(encoded)))
        .map_err(Problem::invalid)
}
