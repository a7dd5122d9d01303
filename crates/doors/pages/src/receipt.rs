//! What a form did, told on the page that it leads to. It travels in a cookie, so that no link can put words there.

use axum::{
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use lastword_gate::wrapper::clipped;
use lastword_http::{App, Problem, cookie};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::{
    page::{Page, Shown},
    parts::{Tone, prose},
};

/// Keeps the cookie within the 4 KB that a browser takes.
const MAX_CHARS: usize = 600;
const LASTS_SECONDS: u32 = 60;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    is_done: bool,
    text: String,
}

impl Receipt {
    /// For what has been done in full.
    pub fn done(text: impl AsRef<str>) -> Receipt {
        Receipt { is_done: true, text: clipped(text.as_ref(), MAX_CHARS) }
    }

    /// For what is still under way, or did less than it might seem to.
    pub fn caution(text: impl AsRef<str>) -> Receipt {
        Receipt { is_done: false, ..Receipt::done(text) }
    }

    pub fn read(app: &App, headers: &HeaderMap) -> Option<Receipt> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(cookie(headers, &cookie_name(app))?).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Adds it to a redirect.
    pub fn send_with(&self, app: &App, redirect: Response) -> Shown {
        let json = serde_json::to_vec(self).map_err(Problem::internal)?;
        with_cookie(redirect, app, &BASE64_URL_SAFE_NO_PAD.encode(json), LASTS_SECONDS)
    }

    /// Has the browser forget it, once it is on a page.
    pub fn clear_with(app: &App, page: Response) -> Shown {
        with_cookie(page, app, "", 0)
    }

    /// It stays in view wherever the page is scrolled to, and so carries its time.
    pub fn show(&self, page: &Page) -> Markup {
        let tone = if self.is_done { Tone::Good } else { Tone::Warn };
        html! {
            div class={ "receipt notice " (tone) } role="status" {
                p { (prose(&self.text)) " " span.muted { (page.service().now().strftime("%T UTC")) } }
                button.quiet type="button" data-dismiss aria-label="Close this message" { "✕" }
            }
        }
    }
}

impl Page {
    /// Returns to the page that the form was on, and says there what it did.
    pub fn go_back(&self, receipt: Receipt) -> Shown {
        self.go_on(&self.came_from, receipt)
    }

    pub fn go_on(&self, path: &str, receipt: Receipt) -> Shown {
        receipt.send_with(&self.app, Redirect::to(path).into_response())
    }
}

fn cookie_name(app: &App) -> String {
    format!("{}_receipt", app.cookie_name())
}

fn with_cookie(mut response: Response, app: &App, value: &str, seconds: u32) -> Shown {
    let cookie = format!("{}={value}; Path=/; HttpOnly; SameSite=Strict; Max-Age={seconds}", cookie_name(app));
    response.headers_mut().append(header::SET_COOKIE, HeaderValue::try_from(cookie).map_err(Problem::internal)?);
    Ok(response)
}
