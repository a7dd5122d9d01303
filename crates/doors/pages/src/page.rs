//! What a signed-in page knows of its request, and the check that a form came from one of our own pages.

use std::str::FromStr;

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, Uri, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use lastword_engine::{
    records::{Account, Actor},
    service::Service,
    users::Caller,
};
use lastword_http::{App, Problem, Session, fields};
use maud::{Markup, html};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{parts::hidden, receipt::Receipt};

/// What every handler returns.
pub type Shown = Result<Response, Problem>;

/// A signed-in request.
pub struct Page {
    pub app: App,
    pub caller: Caller,
    /// The caller's own.
    pub accounts: Vec<Account>,
    pub path: String,
    /// Why what the page shows may no longer be true.
    pub staleness: Vec<String>,
    /// What the form that led here did.
    pub receipt: Option<Receipt>,
    /// Our script asked for it, and not a person going to it.
    pub is_inline: bool,
    /// The page that this request came from, or else the overview.
    pub came_from: String,
    form_key: String,
}

/// A page's query, in which an empty field is an absent one.
pub struct Asking<T>(pub Page, pub T);

/// A form with this session's key in it.
pub struct Posted<T>(pub Page, pub T);

#[derive(Deserialize)]
pub struct NoFields {}

#[derive(Deserialize)]
struct Keyed {
    key: String,
}

impl Page {
    pub fn service(&self) -> &Service {
        &self.app.service
    }

    pub fn actor(&self) -> Actor {
        self.app.users().actor(Some(&self.caller.user.name))
    }

    pub fn account(&self, name: &str) -> Result<&Account, Problem> {
        self.accounts.iter().find(|account| account.id.as_str() == name).ok_or_else(|| Problem::not_found("account"))
    }

    pub fn require_admin(&self) -> Result<(), Problem> {
        if !self.caller.is_admin() {
            return Err(Problem::forbidden("only an admin can do this"));
        }
        Ok(())
    }

    /// Which of the caller's accounts a scan, order or position of the options desk belongs to.
    pub async fn account_of_record(&self, id: &str) -> Result<Account, Problem> {
        let found = self.service().account_of_link(self.accounts.clone(), id).await?;
        found.ok_or_else(|| Problem::not_found("record"))
    }

    /// A form that posts to `action`, with this session's key. It is left out of a replay's pages, where nothing
    /// changes.
    pub fn form(&self, action: &str, class: &str, fields: Markup) -> Markup {
        html! {
            @if self.app.may_change || action == "/sign-out" {
                form method="post" action=(action) class=(class) {
                    (hidden("key", &self.form_key))
                    (fields)
                }
            }
        }
    }
}

pub fn go_to(path: &str) -> Shown {
    Ok(Redirect::to(path).into_response())
}

/// Reads a field that may be left empty. `wanted` says what belongs in it.
pub fn if_filled<T: FromStr>(name: &'static str, typed: Option<String>, wanted: &str) -> Result<Option<T>, Problem> {
    let typed = typed.as_deref().map(str::trim).filter(|typed| !typed.is_empty());
    typed.map(str::parse).transpose().map_err(|_| Problem::invalid(format!("give {wanted}")).at(name))
}

/// Whether a path stays on this site. A browser reads `//` or a backslash as the start of another host.
pub fn is_our_page(path: &str) -> bool {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    is_plain && path.starts_with('/') && !path.starts_with("//")
}

fn referring_page(headers: &HeaderMap) -> Option<String> {
    let referrer: Uri = headers.get(header::REFERER)?.to_str().ok()?.parse().ok()?;
    Some(referrer.path_and_query()?.to_string()).filter(|path| is_our_page(path))
}

impl FromRequestParts<App> for Page {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Page, Problem> {
        let signed_in = parts.extensions.get::<Caller>().zip(parts.extensions.get::<Session>());
        let (caller, Session { form_key }) = signed_in.ok_or_else(Problem::unauthorised)?;
        let accounts = app.service.accounts_reached_by(caller).await?;
        let is_inline = parts.headers.contains_key("x-inline");
        Ok(Page {
            staleness: app.service.staleness().await?,
            // The script's own requests leave it for the person's.
            receipt: Receipt::read(app, &parts.headers).filter(|_| !is_inline),
            is_inline,
            came_from: referring_page(&parts.headers).unwrap_or_else(|| "/".into()),
            app: app.clone(),
            caller: caller.clone(),
            accounts,
            path: parts.uri.path().into(),
            form_key: form_key.clone(),
        })
    }
}

impl<T: DeserializeOwned> FromRequestParts<App> for Asking<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Asking<T>, Problem> {
        let page = Page::from_request_parts(parts, app).await?;
        let given: Vec<_> =
            parts.uri.query().unwrap_or_default().split('&').filter(|pair| !pair.ends_with('=')).collect();
        Ok(Asking(page, fields(given.join("&").as_bytes())?))
    }
}

impl<T: DeserializeOwned> FromRequest<App> for Posted<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Posted<T>, Problem> {
        let (mut parts, body) = request.into_parts();
        let page = Page::from_request_parts(&mut parts, app).await?;
        let body = Bytes::from_request(Request::from_parts(parts, body), app).await.map_err(Problem::invalid)?;
        if !fields::<Keyed>(&body).is_ok_and(|given| given.key == page.form_key) {
            return Err(Problem::forbidden("this form did not come from this session; reload the page"));
        }
        if page.path != "/sign-out" {
            app.require_changes()?;
        }
        Ok(Posted(page, fields(&body)?))
    }
}
