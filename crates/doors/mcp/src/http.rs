//! MCP at `/mcp`. The server has checked the host, the origin and the credential before a request gets here.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{Query, Request, State},
    response::{IntoResponse, Response},
    routing::any,
};
use lastword_engine::{records::Account, users::Caller};
use lastword_gate::{
    names::Venue,
    proposal::{Refusal, RefusalCode},
};
use lastword_http::{App, Problem};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde::Deserialize;

use crate::{
    desk::{Desk, Desks},
    server::Server,
};

#[derive(Deserialize)]
struct Choice {
    account: Option<String>,
}

pub fn router() -> Router<App> {
    Router::new().route("/mcp", any(serve_request))
}

/// Answers one request. There are no sessions: each gets a server of its own, for its caller's account.
async fn serve_request(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Response, Problem> {
    let Query(choice) = Query::try_from_uri(request.uri()).map_err(|error| Problem::invalid(error.body_text()))?;
    let account = chosen_account(&app, &caller, choice).await?;
    let desks = account.as_ref().map_or(Desks::Both, Desks::of);
    let server = Server { calls: app.tasks.clone(), desks, desk: desk_of(&app, account) };
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await.into_response())
}

/// The account to trade. An agent's token names its own. A person names theirs with `?account=`, or else gets their
/// first paper one.
async fn chosen_account(app: &App, caller: &Caller, choice: Choice) -> Result<Option<Account>, Problem> {
    let mut accounts = app.service.accounts_reached_by(caller).await?.into_iter();
    if let Some(name) = choice.account {
        let named = accounts.find(|account| account.id.as_str() == name);
        return named.map(Some).ok_or_else(|| Problem::not_found("account"));
    }
    Ok(accounts.find(|account| !caller.is_person() || account.settings.connection.venue() == Venue::Paper))
}

fn desk_of(app: &App, account: Option<Account>) -> Result<Desk, Refusal> {
    if let Err(problem) = app.require_changes() {
        return Err(RefusalCode::InvalidArgument.because(problem.detail, "Use a live service."));
    }
    let Some(account) = account else {
        let next_step = "Add one, or name an account with /mcp?account=NAME.";
        return Err(RefusalCode::InvalidArgument.because("you have no paper account", next_step));
    };
    Ok(Desk { service: app.service.clone(), account })
}
