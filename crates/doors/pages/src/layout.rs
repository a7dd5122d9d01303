//! The frame round every page. Its style and script are inline and pinned by hash, so a page loads nothing else.

use std::sync::LazyLock;

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use lastword_engine::records::DataKind;
use lastword_http::{Asked, Problem};
use lastword_views::words::step_for_a_person;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::{
    page::{Page, Shown},
    parts::{encoded, prose, sentence},
    receipt::Receipt,
};

const STYLE: &str = include_str!("assets/style.css");
const SCRIPT: &str = concat!(
    include_str!("assets/app.js"),
    include_str!("assets/forms.js"),
    include_str!("assets/chart_drawing.js"),
    include_str!("assets/chart.js"),
);
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Crect width='16' height='16' rx='4' fill='%233454d1'/%3E\
    %3Ccircle cx='10.5' cy='10.5' r='2.5' fill='%23fff'/%3E%3C/svg%3E";
const STALE_REASONS_SHOWN: usize = 2;
const SECTIONS: [(&str, &str); 10] = [
    ("/", "Overview"),
    ("/markets", "Markets"),
    ("/setups", "Setups"),
    ("/signals", "Signals"),
    ("/condors", "Condors"),
    ("/proposals", "Approvals"),
    ("/journal", "Journal"),
    ("/evidence", "Evidence"),
    ("/lab", "Lab"),
    ("/accounts", "Accounts"),
];

pub fn content_security_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
        let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
             connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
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

/// A page with no navigation, for someone who may not be signed in.
pub fn plain(title: &str, content: Markup) -> Response {
    let body = html! {
        main.alone #main {
            (brand())
            section.card { h1 { (title) } (content) }
        }
    };
    document(title, body).into_response()
}

impl Page {
    /// Puts `content` in the frame.
    pub fn show(&self, title: &str, content: Markup) -> Shown {
        let is_here = |path: &str| if path == "/" { self.path == path } else { self.path.starts_with(path) };
        let sign_out = html! { button.quiet title=(self.caller.user.name) { "Sign out" } };
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            (self.warnings())
            (self.ribbon())
            header.top {
                (brand())
                nav aria-label="Sections" {
                    @for (path, name) in SECTIONS {
                        a href=(path) aria-current=[is_here(path).then_some("page")] { (name) }
                    }
                }
                div.tools {
                    button.quiet type="button" data-theme-switch aria-label="Switch between light and dark" { "◐" }
                    (self.form("/sign-out", "", sign_out))
                }
            }
            main #main { (content) }
            @if let Some(receipt) = &self.receipt { (receipt.show(self)) }
        };
        let page = document(title, body).into_response();
        if self.receipt.is_some() { Receipt::clear_with(&self.app, page) } else { Ok(page) }
    }

    /// The same, for a page whose form has come back with a fault in it.
    pub fn show_refused(&self, title: &str, content: Markup) -> Shown {
        let status = if self.is_inline { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        Ok((status, self.show(title, content)?).into_response())
    }

    /// What says that the page is stale. The script shows the first when it hears nothing from the service.
    fn warnings(&self) -> Markup {
        let (shown, others) = self.staleness.split_at(self.staleness.len().min(STALE_REASONS_SHOWN));
        html! {
            div.warnings {
                p.stale #unheard role="alert" hidden {
                    strong { "Stale: " } "the service does not answer. Nothing here has been updated since " span {} "."
                }
                p.stale #stale data-live role="alert" hidden[shown.is_empty()] {
                    strong { "Stale: " }
                    @for reason in shown { (prose(reason)) " " }
                    @if !others.is_empty() { "The overview has " (others.len()) " more." }
                }
            }
        }
    }

    /// The band across the top that says when data is not real, and when money is.
    fn ribbon(&self) -> Markup {
        let real_money = self.accounts.iter().filter(|account| account.settings.connection.is_live());
        let real_money: Vec<_> = real_money.map(|account| account.id.as_str()).collect();
        match self.service().data_kind() {
            DataKind::Simulated => html! {
                p.ribbon {
                    strong { "Simulated." } " These prices are a seeded random walk, and say nothing about any market."
                }
            },
            DataKind::Replayed => html! {
                p.ribbon { strong { "A replay on paper." } " Nothing here trades or changes." }
            },
            DataKind::Live if real_money.is_empty() => html! {},
            DataKind::Live => html! { p.ribbon.live { strong { "LIVE MONEY: " } (real_money.join(", ")) } },
        }
    }
}

/// A refusal as a page. A browser that is signed out is sent to sign in instead.
pub fn problem_page(problem: &Problem, asked: &Asked) -> Response {
    let is_signed_out = problem.code == Problem::unauthorised().code;
    if is_signed_out && let Some(destination) = &asked.destination {
        return Redirect::to(&format!("/sign-in?next={}", encoded(destination))).into_response();
    }
    let content = html! {
        p.notice.bad role="alert" data-problem=(problem.code) data-field=[problem.field] {
            @if is_signed_out { "You are signed out." } @else { (prose(&sentence(&problem.detail))) }
            @if let Some(next_step) = problem.next_step.as_deref().and_then(step_for_a_person) { " " (prose(next_step)) }
        }
        p { a href="/" { "Go to the overview" } }
    };
    let status = if asked.is_inline { StatusCode::OK } else { problem.status() };
    (status, plain(problem.title, content)).into_response()
}
