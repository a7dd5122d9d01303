//! The frame round every page. Its style and script are inline and pinned by hash, so a page loads nothing else.

use std::sync::LazyLock;

use axum::{
    extract::Request,
    http::{Method, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use lastword_store::DataKind;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{
    page::{Page, Shown},
    parts::{encoded, prose, sentence},
};
use crate::http::Problem;

const STYLE: &str = include_str!("assets/style.css");
const SCRIPT: &str = concat!(include_str!("assets/app.js"), include_str!("assets/chart.js"));
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Crect width='16' height='16' rx='4' fill='%233454d1'/%3E%3Ccircle cx='10.5' cy='10.5' r='2.5' fill='%23fff'/%3E%3C/svg%3E";
const SECTIONS: [(&str, &str); 7] = [
    ("/", "Overview"),
    ("/setups", "Setups"),
    ("/condors", "Condors"),
    ("/proposals", "Approvals"),
    ("/journal", "Journal"),
    ("/evidence", "Evidence"),
    ("/accounts", "Accounts"),
];

pub fn content_security_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let [style, script] = [STYLE, SCRIPT].map(|source| BASE64_STANDARD.encode(Sha256::digest(source)));
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; connect-src 'self'; \
             form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        )
    });
    &POLICY
}

fn document(title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · lastword" }
                link rel="icon" href=(ICON);
                style { (PreEscaped(STYLE)) }
                script { (PreEscaped(SCRIPT)) }
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

fn brand() -> Markup {
    html! { a.brand href="/" { "lastword" span { "." } } }
}

/// For someone who is not signed in.
pub fn plain(title: &str, content: Markup) -> Response {
    document(title, html! { main.alone #main { (brand()) section.card { h1 { (title) } (content) } } }).into_response()
}

impl Page {
    pub fn show(&self, title: &str, content: Markup) -> Shown {
        let is_here = |path: &str| if path == "/" { self.path == path } else { self.path.starts_with(path) };
        let live: Vec<_> = self
            .accounts
            .iter()
            .filter(|account| account.settings.connection.is_live())
            .map(|account| account.id.as_str())
            .collect();
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            @match self.store().purpose() {
                DataKind::Simulated => p.ribbon { strong { "Simulated." } " These prices are a seeded random walk, and say nothing about any market." },
                DataKind::Replayed => p.ribbon { strong { "A replay on paper." } " Nothing here trades or changes." },
                DataKind::Live if !live.is_empty() => p.ribbon.live { strong { "LIVE MONEY: " } (live.join(", ")) },
                DataKind::Live => {}
            }
            header.top {
                (brand())
                nav aria-label="Sections" {
                    @for (path, name) in SECTIONS { a href=(path) aria-current=[is_here(path).then_some("page")] { (name) } }
                }
                div.tools {
                    span.offline hidden { "Connection lost" }
                    button.quiet type="button" data-theme-switch aria-label="Switch between light and dark" { "◐" }
                    (self.form("/sign-out", "", html! { button.quiet title=(self.caller.user.name) { "Sign out" } }))
                }
            }
            main #main { (content) }
        };
        Ok(document(title, body).into_response())
    }
}

/// How a request came, which decides how its failure is shown.
pub struct Asked {
    /// Set for a browser going to a page.
    destination: Option<String>,
    /// Our script sent it, and will show the failure beside the form, with what was typed still there.
    is_inline: bool,
}

impl Asked {
    pub fn of(request: &Request) -> Asked {
        let wants_html =
            request.headers().get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
        let destination = request.uri().path_and_query().filter(|_| wants_html && request.method() == Method::GET);
        Asked {
            destination: destination.map(ToString::to_string),
            is_inline: request.headers().contains_key("x-inline"),
        }
    }
}

pub fn problem_page(problem: &Problem, asked: &Asked) -> Response {
    let is_signed_out = problem.code == Problem::unauthorised().code;
    if let Some(destination) = asked.destination.as_ref().filter(|_| is_signed_out) {
        return Redirect::to(&format!("/sign-in?next={}", encoded(destination))).into_response();
    }
    let content = html! {
        p.notice.bad role="alert" data-problem=(problem.code) {
            @if is_signed_out { "You are signed out." } @else { (prose(&sentence(&problem.detail))) }
            @if let Some(next_step) = &problem.next_step { " " (prose(next_step)) }
        }
        p { a href="/" { "Go to the overview" } }
    };
    (if asked.is_inline { StatusCode::OK } else { problem.status() }, plain(problem.title, content)).into_response()
}
