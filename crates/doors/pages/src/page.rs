//! What a signed-in page knows of its request, and the check that a form came from one of our own pages.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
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

use crate::parts::hidden;

/// What every handler returns.
pub type Shown = Result<Response, Problem>;

/// A signed-in request.
pub struct Page {
    pub app: App,
    pub caller: Caller,
    /// The caller's own.
    pub accounts: Vec<Account>,
    pub path: String,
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

impl FromRequestParts<App> for Page {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Page, Problem> {
        let signed_in = parts.extensions.get::<Caller>().zip(parts.extensions.get::<Session>());
        let (caller, Session { form_key }) = signed_in.ok_or_else(Problem::unauthorised)?;
        let accounts = app.service.accounts_reached_by(caller).await?;
        Ok(Page {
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
