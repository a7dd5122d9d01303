//! What every request passes, in order: its host and origin, its credential, its share, and only then its body.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Extension,
    body::{Body, Bytes, to_bytes},
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, request::Parts, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use sha2::{Digest, Sha256};

use crate::{App, Problem, admission::Seat, attempts::client_address, connections::Connection};

const MAX_BODY_BYTES: usize = 1 << 20;
/// Enough for a name and a password, or for a signal.
const MAX_PUBLIC_BODY_BYTES: usize = 16 << 10;
const TIME_FOR_BODY: Duration = Duration::from_secs(20);
/// The paths that need no credential.
const PUBLIC: [&str; 6] = ["/healthz", "/openapi.json", "/sign-in", "/set-up", "/auth/sign-in", "/auth/set-up"];
/// How a webhook's path starts. The rest of it is its credential, which its own door checks.
pub(crate) const HOOKS: &str = "/hooks/";
/// How every path starts that is not a page.
const FOR_PROGRAMS: [&str; 7] = [HOOKS, "/v1", "/auth", "/mcp", "/metrics", "/healthz", "/openapi.json"];

/// A browser's session.
#[derive(Clone)]
pub struct Session {
    /// Each form carries this, and another site cannot know it.
    pub form_key: String,
}

/// What the dashboard lends the guard, so that a refusal looks like any other page.
#[derive(Clone, Copy)]
pub struct PageStyle {
    pub content_security_policy: &'static str,
    pub problem_page: fn(&Problem, &Asked) -> Response,
}

/// How a request for a page came, which decides how its failure is shown.
pub struct Asked {
    /// Set for a browser going to a page.
    pub destination: Option<String>,
    /// Our script sent it, and will show the failure beside the form, with what was typed still there.
    pub is_inline: bool,
}

impl Asked {
    fn of(request: &Request) -> Asked {
        let accepted = request.headers().get(header::ACCEPT);
        let wants_html = accepted.is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
        let is_navigation = wants_html && request.method() == Method::GET;
        Asked {
            destination: request.uri().path_and_query().filter(|_| is_navigation).map(ToString::to_string),
            is_inline: request.headers().contains_key("x-inline"),
        }
    }
}

pub(crate) async fn guard(
    State((app, style)): State<(App, PageStyle)>,
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
    next: Next,
) -> Response {
    let is_page = !FOR_PROGRAMS.iter().any(|start| request.uri().path().starts_with(start));
    let asked = Asked::of(&request);
    let mut response = admit(&app, &connection, request, next, is_page).await.into_response();
    if is_page && let Some(problem) = response.extensions().get::<Problem>() {
        response = (style.problem_page)(problem, &asked);
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, style.content_security_policy),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    if connection.is_crowded() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn admit(
    app: &App,
    connection: &Connection,
    request: Request,
    next: Next,
    is_page: bool,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    // A hook takes no cookie, so another site gains nothing by it, and it can be exposed under a name of its own.
    let is_hook = parts.uri.path().starts_with(HOOKS);
    if !is_hook {
        check_host_and_origin(app, &parts.headers)?;
    }
    if let Some(ConnectInfo(from)) = parts.extensions.get_mut::<ConnectInfo<SocketAddr>>() {
        from.set_ip(client_address(from.ip(), &parts.headers));
    }
    if is_hook || PUBLIC.contains(&parts.uri.path()) {
        // A stranger who is slow to send a body counts as idle.
        let body = read_body(body, MAX_PUBLIC_BODY_BYTES).await?;
        let served = async {
            let seat = app.admission.admit_stranger(parts.uri.path()).await;
            handle(app, seat, parts, body, next).await
        };
        return connection.during(served).await;
    }
    let served = async {
        let seat = authenticate(app, &mut parts, is_page).await?;
        let body = read_body(body, MAX_BODY_BYTES).await?;
        handle(app, seat, parts, body, next).await
    };
    connection.during(served).await
}

/// Finds out who is calling, tells the handler, and finds room in their share.
async fn authenticate(app: &App, parts: &mut Parts, is_page: bool) -> Result<Seat, Problem> {
    // A cookie goes with any request that a browser makes, so only pages take one, and their forms carry a key.
    let token = if is_page { cookie(&parts.headers, &app.cookie_name()) } else { bearer(&parts.headers) };
    let token = token.ok_or_else(Problem::unauthorised)?;
    let caller = app.admission.checking(app.users().authenticate(token)).await?;
    let caller = caller.filter(|caller| caller.is_person() || !is_page).ok_or_else(Problem::unauthorised)?;
    let seat = app.admission.admit(&caller, &parts.method, parts.uri.path())?;
    parts.extensions.insert(Session { form_key: hex::encode(Sha256::digest(format!("form {token}"))) });
    parts.extensions.insert(caller);
    Ok(seat)
}

async fn read_body(body: Body, max_bytes: usize) -> Result<Bytes, Problem> {
    let too_slow =
        |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "TOO_SLOW", "the request's body did not arrive in time");
    let too_large = |_| {
        let limit = format!("this request's body is at most {} KiB", max_bytes >> 10);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "TOO_LARGE", limit)
    };
    tokio::time::timeout(TIME_FOR_BODY, to_bytes(body, max_bytes)).await.map_err(too_slow)?.map_err(too_large)
}

/// Runs the handler on a task of its own, so that it finishes even if the caller hangs up.
async fn handle(app: &App, seat: Seat, mut parts: Parts, body: Bytes, next: Next) -> Result<Response, Problem> {
    if parts.uri.path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        return Err(Problem::invalid("an address cannot hold a NUL"));
    }
    // The request can outlive its connection, and must not keep that one's place.
    parts.extensions.remove::<Arc<Connection>>();
    let request = Request::from_parts(parts, Body::from(body));
    app.tasks.spawn(seat.run(next.run(request))).await.map_err(Problem::internal)
}

/// Refuses a request that a page on another site made.
///
/// Such a page can point a name of its own at this machine. It cannot do that with an address, or with our name.
fn check_host_and_origin(app: &App, headers: &HeaderMap) -> Result<(), Problem> {
    let forbidden = |what: &str| {
        Problem::forbidden(format!("this {what} is not allowed; if it is yours, set `public_url` in the settings"))
    };
    let Some(host) = text(headers, header::HOST).filter(|host| is_our_host(app, host)) else {
        return Err(forbidden("Host"));
    };
    let is_same =
        |origin: &str| origin == app.address || origin.split_once("://").is_some_and(|(_, from)| from == host);
    match headers.get(header::ORIGIN) {
        Some(origin) if !origin.to_str().is_ok_and(is_same) => Err(forbidden("Origin")),
        _ => Ok(()),
    }
}

fn is_our_host(app: &App, host: &str) -> bool {
    let Some(name) = host_name(host) else { return false };
    let public_name = app.address.split('/').nth(2).and_then(host_name);
    name == "localhost" || name.parse::<IpAddr>().is_ok() || public_name == Some(name)
}

/// The name or address in `host:port`.
fn host_name(authority: &str) -> Option<String> {
    let authority = authority.parse::<Authority>().ok()?;
    Some(authority.host().trim_matches(['[', ']']).to_lowercase())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The value of one of a request's cookies.
pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut pairs = text(headers, header::COOKIE)?.split(';').filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
