//! The public pages: signing in, and choosing a password from a one-time link.

use std::net::SocketAddr;

use axum::{
    body::Bytes,
    extract::{ConnectInfo, RawQuery, State},
    http::{HeaderMap, header},
    response::{AppendHeaders, IntoResponse, Redirect},
};
use lastword_engine::users::Issued;
use lastword_store::CredentialKind;
use maud::html;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{
    layout::plain,
    page::{NoFields, Posted, Shown},
    parts::field,
};
use crate::http::{App, fields};

const YEAR_SECONDS: u32 = 365 * 24 * 60 * 60;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Given {
    token: String,
    name: String,
    password: String,
    next: String,
}

pub async fn form(State(app): State<App>, headers: HeaderMap, RawQuery(query): RawQuery) -> Shown {
    let Given { token, next, .. } = fields(query.unwrap_or_default().as_bytes())?;
    if !token.is_empty() {
        let user = app.users().redeem(&token, CredentialKind::SignInLink).await?;
        return signed_in(&app, &headers, Some(app.users().open_session(&user).await?), "/").await;
    }
    let has_users = !app.service.store.users().await?.is_empty();
    Ok(plain(
        "Sign in",
        html! {
            @if !has_users { p.notice { "There is no user yet. Open the one-time link that " code { "lastword serve" } " printed." } }
            @if !app.service.is_live() { p.notice { "This data has no password. Start it again for a new one-time link." } }
            form.stack method="post" action="/sign-in" {
                input type="hidden" name="next" value=(next);
                (field("Name", html! { input name="name" autocomplete="username" autocapitalize="none" required autofocus; }))
                (field("Password", html! { input type="password" name="password" autocomplete="current-password" required; }))
                button.primary { "Sign in" }
            }
        },
    ))
}

pub async fn submit(
    State(app): State<App>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Shown {
    let Given { name, password, next, .. } = fields(&body)?;
    let browser = app.browser_at(from.ip(), &headers, &name).await?;
    signed_in(&app, &headers, Some(app.sign_in(browser, &name, &password.into()).await?), &next).await
}

pub async fn set_up_form(State(app): State<App>, RawQuery(query): RawQuery) -> Shown {
    let Given { token, .. } = fields(query.unwrap_or_default().as_bytes())?;
    let user = app.users().peek(&token, CredentialKind::SetUpLink).await?.user;
    Ok(plain(
        if user.is_some() { "Choose your password" } else { "Make the first user" },
        html! {
            @if user.is_none() { p.muted { "They are an admin, and own the accounts that exist already." } }
            form.stack method="post" action="/set-up" {
                input type="hidden" name="token" value=(token);
                (field("Name", html! { input name="name" value=[user.as_ref()] readonly[user.is_some()] autocomplete="username" autocapitalize="none" required; }))
                (field("Password, of 10 characters or more", html! { input type="password" name="password" minlength="10" autocomplete="new-password" required; }))
                button.primary { "Save and sign in" }
            }
        },
    ))
}

pub async fn set_up(
    State(app): State<App>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Shown {
    let Given { token, name, password, .. } = fields(&body)?;
    signed_in(&app, &headers, Some(app.set_up(from.ip(), &token, &name, &password.into()).await?), "/").await
}

pub async fn sign_out(headers: HeaderMap, Posted(page, NoFields {}): Posted<NoFields>) -> Shown {
    page.app.users().revoke(&page.caller.user.name, &page.caller.credential).await?;
    signed_in(&page.app, &headers, None, "/sign-in").await
}

/// Sets or clears the cookie, and goes on to `next` if that is one of our own pages.
pub async fn signed_in(app: &App, headers: &HeaderMap, session: Option<Issued>, next: &str) -> Shown {
    let says_https = |name: &str| headers.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let is_https = app.address.starts_with("https") || says_https("x-forwarded-proto") || says_https("origin");
    let ends = session.as_ref().and_then(|session| session.credential.expires_at);
    let secure = if is_https { "; Secure" } else { "" };
    let mut cookies = vec![format!(
        "{}={}; Path=/; HttpOnly; SameSite=Lax; Max-Age={}{secure}",
        app.cookie_name(),
        session.as_ref().map_or("", |session| session.secret.expose_secret()),
        ends.map_or(0, |end| end.duration_since(app.service.now()).as_secs()),
    )];
    if let Some(user) = session.as_ref().and_then(|session| session.credential.user.as_ref())
        && let Some(mark) = app.users().browser_mark(user).await?
    {
        let name = app.browser_cookie_name();
        cookies
            .push(format!("{name}={mark}; Path=/sign-in; HttpOnly; SameSite=Strict; Max-Age={YEAR_SECONDS}{secure}"));
    }
    let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
    let is_ours = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    Ok((cookies, Redirect::to(if is_ours { next } else { "/" })).into_response())
}
