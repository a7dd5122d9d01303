//! The public pages: signing in, and choosing a password from a one-time link.

use std::net::SocketAddr;

use axum::{
    body::Bytes,
    extract::{ConnectInfo, RawQuery, State},
    http::{HeaderMap, header},
    response::{AppendHeaders, IntoResponse, Redirect},
};
use lastword_engine::{records::CredentialKind, users::Issued};
use lastword_http::{App, Problem, fields};
use maud::{Markup, html};
use secrecy::ExposeSecret;
use serde::Deserialize;

use crate::{
    layout::plain,
    page::{NoFields, Posted, Shown, is_our_page},
    parts::{field, hidden},
};

const YEAR_SECONDS: u32 = 365 * 24 * 60 * 60;

/// The fields of these pages' queries and forms. Each uses only some.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Given {
    token: String,
    name: String,
    password: String,
    again: String,
    next: String,
}

/// The form, or with a one-time link's token, a session at once.
pub async fn form(State(app): State<App>, headers: HeaderMap, RawQuery(query): RawQuery) -> Shown {
    let Given { token, next, .. } = fields(query.unwrap_or_default().as_bytes())?;
    if !token.is_empty() {
        let user = app.users().redeem(&token, CredentialKind::SignInLink).await?;
        let session = app.users().open_session(&user).await?;
        return signed_in(&app, &headers, session, "/").await;
    }
    let has_users = !app.users().all().await?.is_empty();
    let name = html! { input name="name" autocomplete="username" autocapitalize="none" required autofocus; };
    let password = html! { input type="password" name="password" autocomplete="current-password" required; };
    let content = html! {
        @if !has_users {
            p.notice { "There is no user yet. Open the one-time link that " code { "lastword serve" } " printed." }
        }
        @if !app.service.is_live() {
            p.notice { "This data has no password. Start it again for a new one-time link." }
        }
        form.stack method="post" action="/sign-in" {
            (hidden("next", next))
            (field("Name", name))
            (field("Password", password))
            button.primary { "Sign in" }
        }
    };
    Ok(plain("Sign in", content))
}

pub async fn submit(
    State(app): State<App>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Shown {
    let Given { name, password, next, .. } = fields(&body)?;
    let browser = app.browser_at(from.ip(), &headers, &name).await?;
    let session = app.sign_in(browser, &name, &password.into()).await?;
    signed_in(&app, &headers, session, &next).await
}

pub async fn set_up_form(State(app): State<App>, RawQuery(query): RawQuery) -> Shown {
    let Given { token, .. } = fields(query.unwrap_or_default().as_bytes())?;
    let invited = app.users().peek(&token, CredentialKind::SetUpLink).await?.user;
    let name = html! {
        input name="name" value=[invited.as_ref()] readonly[invited.is_some()]
            autocomplete="username" autocapitalize="none" required;
    };
    let content = html! {
        @if invited.is_none() { p.muted { "They are an admin, and own the accounts that exist already." } }
        form.stack method="post" action="/set-up" {
            (hidden("token", token))
            (field("Name", name))
            (new_password_fields())
            button.primary { "Save and sign in" }
        }
    };
    Ok(plain(if invited.is_some() { "Choose your password" } else { "Make the first user" }, content))
}

pub async fn set_up(
    State(app): State<App>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Shown {
    let Given { token, name, password, again, .. } = fields(&body)?;
    require_same(&password, &again)?;
    let session = app.set_up(from.ip(), &token, &name, &password.into()).await?;
    signed_in(&app, &headers, session, "/").await
}

/// The fields `password` and `again`.
pub fn new_password_fields() -> Markup {
    let input =
        |name: &str| html! { input type="password" name=(name) minlength="10" autocomplete="new-password" required; };
    html! {
        (field("New password, of 10 characters or more", input("password")))
        (field("The same again", input("again")))
    }
}

pub fn require_same(password: &str, again: &str) -> Result<(), Problem> {
    if password == again { Ok(()) } else { Err(Problem::invalid("the two passwords differ").at("again")) }
}

pub async fn sign_out(headers: HeaderMap, Posted(page, NoFields {}): Posted<NoFields>) -> Shown {
    page.app.users().revoke(&page.caller.user.name, &page.caller.credential).await?;
    let cleared = session_cookie(&page.app, &headers, "", 0);
    Ok(([(header::SET_COOKIE, cleared)], Redirect::to("/sign-in")).into_response())
}

/// Gives the browser its session, and sends it on to `next` if that is one of our own pages.
pub async fn signed_in(app: &App, headers: &HeaderMap, session: Issued, next: &str) -> Shown {
    let seconds = session.credential.expires_at.map_or(0, |end| end.duration_since(app.service.now()).as_secs());
    let mut cookies = vec![session_cookie(app, headers, session.secret.expose_secret(), seconds)];
    if let Some(user) = &session.credential.user
        && let Some(mark) = app.users().browser_mark(user).await?
    {
        let name = app.browser_cookie_name();
        let secure = secure_flag(app, headers);
        cookies
            .push(format!("{name}={mark}; Path=/sign-in; HttpOnly; SameSite=Strict; Max-Age={YEAR_SECONDS}{secure}"));
    }
    let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
    Ok((cookies, Redirect::to(if is_our_page(next) { next } else { "/" })).into_response())
}

fn session_cookie(app: &App, headers: &HeaderMap, token: &str, seconds: i64) -> String {
    let secure = secure_flag(app, headers);
    format!("{}={token}; Path=/; HttpOnly; SameSite=Lax; Max-Age={seconds}{secure}", app.cookie_name())
}

/// What keeps a cookie off plain HTTP, if the browser came by HTTPS.
fn secure_flag(app: &App, headers: &HeaderMap) -> &'static str {
    let says_https = |name: &str| headers.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let is_https = app.address.starts_with("https") || says_https("x-forwarded-proto") || says_https("origin");
    if is_https { "; Secure" } else { "" }
}
