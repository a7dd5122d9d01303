//! MCP at `/mcp`. The server has checked the host, the origin and the credential before a request gets here.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{Query, Request, State},
    http::request::Parts,
    response::{IntoResponse, Response},
};
use lastword_engine::users::Caller;
use lastword_gate::{
    names::Venue,
    proposal::{Refusal, RefusalCode},
};
use rmcp::{
    RoleServer,
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;

use super::{Desk, Server};
use crate::http::{App, Problem};

#[derive(Deserialize)]
struct Choice {
    account: Option<String>,
}

/// Found only when a tool is called, so that listing the tools needs no broker.
#[derive(Clone)]
struct DeskFinder(Arc<dyn Fn() -> Result<Desk, Refusal> + Send + Sync>);

/// An agent's token names its account. A person names theirs with `?account=`, or else gets their first paper one.
pub async fn over_http(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut request: Request,
) -> Result<Response, Problem> {
    let Query(Choice { account: named }) =
        Query::try_from_uri(request.uri()).map_err(|error| Problem::invalid(error.body_text()))?;
    let mut accounts = caller.accounts(&app.service.store).await?.into_iter();
    let account = match named {
        Some(name) => {
            Some(accounts.find(|account| account.id.as_str() == name).ok_or_else(|| Problem::not_found("account"))?)
        }
        None => accounts.find(|account| !caller.is_person() || account.settings.connection.venue() == Venue::Paper),
    };
    let (server, finder) = (Server { desk: None, calls: app.tasks.clone() }, app.clone());
    let find = move || {
        finder
            .require_changes()
            .map_err(|problem| RefusalCode::InvalidArgument.because(problem.detail, "Use a live service."))?;
        let none = || {
            RefusalCode::InvalidArgument
                .because("you have no paper account", "Add one, or name an account with /mcp?account=NAME.")
        };
        Desk::of(&finder.service, account.as_ref().ok_or_else(none)?)
    };
    request.extensions_mut().insert(DeskFinder(Arc::new(find)));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await.into_response())
}

pub(super) fn desk_of(context: &RequestContext<RoleServer>) -> Result<Desk, Refusal> {
    let finder = context.extensions.get::<Parts>().and_then(|request| request.extensions.get::<DeskFinder>());
    finder.ok_or_else(|| RefusalCode::Unavailable.because("this request names no account", "Call again."))?.0()
}
