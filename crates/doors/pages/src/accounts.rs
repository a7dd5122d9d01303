//! The caller's accounts, and under them their tokens, their chat and their password.

use lastword_engine::{limits::cautions, records::Account};
use lastword_gate::{names::Venue, proposal::Autonomy};
use lastword_http::Problem;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    controls::stop_buttons,
    limits::path_of,
    page::{Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
    telegram, tokens, users,
};

#[derive(Deserialize)]
pub struct NewAccount {
    name: String,
}

pub async fn list(page: Page) -> Shown {
    let note = html! { "Signed in as " strong { (page.caller.user.name) } ". Nobody else sees these." };
    let content = html! {
        (heading("Accounts", note))
        div.stack #own data-live hidden[page.accounts.is_empty()] {
            @for account in &page.accounts { (account_card(&page, account)) }
        }
        @if page.app.may_change {
            (card("Add an account", new_account(&page)))
            (card("Tokens", tokens::card(&page).await?))
            (live_card("telegram", "Telegram", telegram::card(&page).await?))
            @if page.caller.user.has_password { (card("Password", users::password_form(&page))) }
            @if page.caller.is_admin() { (card("Users", users::card(&page).await?)) }
        }
    };
    page.show("Accounts", content)
}

pub async fn add(Posted(page, NewAccount { name }): Posted<NewAccount>) -> Shown {
    let added = page.service().add_paper_account(&page.caller.user.name, &name).await;
    let account = added.map_err(|error| Problem::from(error).at("name"))?;
    page.go_back(Receipt::done(format!("The paper account {} is added.", account.id)))
}

pub fn new_account(page: &Page) -> Markup {
    let fields = html! {
        (field("Name", html! { input name="name" placeholder="practice" required; }))
        button { "Add a paper account" }
    };
    html! {
        (page.form("/accounts", "row", fields))
        p.muted {
            "An account at a venue needs its keys, so it is added on the server: "
            code { "lastword account add NAME --venue bybit --owner " (page.caller.user.name) " …" }
        }
    }
}

fn account_card(page: &Page, account: &Account) -> Markup {
    let settings = &account.settings;
    let venue = settings.connection.venue();
    html! {
        section.card.live[settings.connection.is_live()] {
            div.row.spread {
                div {
                    h2 { (account_name(account)) @if account.halt.is_some() { " " (badge(Tone::Bad, "halted")) } }
                    p.muted {
                        @if venue != Venue::Paper { (venue) " · " }
                        @if settings.autonomy == Autonomy::Approval { "needs your approval" } @else { "autonomous" }
                        " · risks " (settings.limits.risk_percent) "% a trade"
                        @if let Some(reason) = &account.halt { " · halted: " (reason) }
                    }
                }
                div.row {
                    a.button href=(path_of(account)) { "Limits" }
                    (stop_buttons(page, std::slice::from_ref(account)))
                }
            }
            @for caution in cautions(settings) { p.notice.warn { (caution.text) } }
        }
    }
}
