//! What every request passes, in order: its host and origin, its credential, and only then its body.

use std::{net::IpAddr, time::Duration};

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use sha2::{Digest, Sha256};

use super::{App, Problem};
use crate::pages;

const MAX_BODY_BYTES: usize = 1 << 20;
const TIME_FOR_BODY: Duration = Duration::from_secs(20);
const PUBLIC: [&str; 6] = ["/healthz", "/openapi.json", "/sign-in", "/set-up", "/auth/sign-in", "/auth/set-up"];
const FOR_PROGRAMS: [&str; 6] = ["/v1", "/auth", "/mcp", "/metrics", "/healthz", "/openapi.json"];

/// A browser's session.
#[derive(Clone)]
pub struct Session {
    /// Each form carries this, and another site cannot know it.
    pub form_key: String,
}

pub(super) async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let is_page = !FOR_PROGRAMS.iter().any(|start| request.uri().path().starts_with(start));
    let asked = pages::Asked::of(&request);
    let mut response = admit(&app, request, next, is_page).await.unwrap_or_else(IntoResponse::into_response);
    if let Some(problem) = response.extensions_mut().remove::<Problem>().filter(|_| is_page) {
        response = pages::problem_page(&problem, &asked);
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, pages::content_security_policy()),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn admit(app: &App, request: Request, next: Next, is_page: bool) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    check_host_and_origin(app, &parts.headers)?;
    let is_public = PUBLIC.contains(&parts.uri.path());
    if !is_public {
        // A cookie goes with any request that a browser makes, so only pages take one, and their forms carry a key.
        let token = if is_page { cookie(&parts.headers, &app.cookie_name()) } else { bearer(&parts.headers) };
        let token = token.ok_or_else(Problem::unauthorised)?;
        let caller = app.users().authenticate(token).await?.filter(|caller| caller.is_person() || !is_page);
        parts.extensions.insert(caller.ok_or_else(Problem::unauthorised)?);
        parts.extensions.insert(Session { form_key: hex::encode(Sha256::digest(format!("form {token}"))) });
    }
    let busy = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "BUSY", "too many requests are under way");
    let room = if is_public { &app.public_room } else { &app.room };
    let room = room.clone().try_acquire_owned().map_err(busy)?;
    let too_large = || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "TOO_LARGE", "a request's body is at most 1 MiB");
    let slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "TOO_SLOW", "the request's body did not arrive in time");
    let body = tokio::time::timeout(TIME_FOR_BODY, to_bytes(body, MAX_BODY_BYTES))
        .await
        .map_err(slow)?
        .map_err(|_| too_large())?;
    if parts.uri.path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        return Err(Problem::invalid("an address cannot hold a NUL"));
    }
    let handled = app.tasks.spawn(async move {
        let _room = room;
        next.run(Request::from_parts(parts, Body::from(body))).await
    });
    handled.await.map_err(Problem::internal)
}

/// A page on another site can point a name of its own at this machine. It cannot do that with an address, or with ours.
fn check_host_and_origin(app: &App, headers: &HeaderMap) -> Result<(), Problem> {
    let forbidden = |what: &str| {
        Problem::forbidden(format!("this {what} is not allowed; if it is yours, set `public_url` in the settings"))
    };
    let name_in =
        |authority: &str| Some(authority.parse::<Authority>().ok()?.host().trim_matches(['[', ']']).to_lowercase());
    let host = text(headers, header::HOST).ok_or_else(|| forbidden("Host"))?;
    let is_ours = |name: &String| {
        name == "localhost"
            || name.parse::<IpAddr>().is_ok()
            || app.address.split('/').nth(2).and_then(name_in).as_ref() == Some(name)
    };
    name_in(host).filter(is_ours).ok_or_else(|| forbidden("Host"))?;
    let is_same =
        |origin: &str| origin == app.address || origin.split_once("://").is_some_and(|(_, from)| from == host);
    match headers.get(header::ORIGIN) {
        Some(origin) if !origin.to_str().is_ok_and(is_same) => Err(forbidden("Origin")),
        _ => Ok(()),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut pairs = text(headers, header::COOKIE)?.split(';').filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
