//! The caller's accounts, with the forms that add one and change its limits.

use std::collections::BTreeMap;

use axum::extract::Path;
use lastword_engine::{accounts::limits_of, commands::AccountChange, records::Account};
use lastword_gate::{names::Venue, proposal::Autonomy};
use lastword_http::Problem;
use lastword_views::words::{limit_text, words};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    page::{Page, Posted, Shown, go_to},
    parts::*,
    people,
};

/// Each field has a hidden twin under this prefix, which holds the value that the page showed.
const SHOWN: &str = "shown.";

#[derive(Deserialize)]
pub struct NewAccount {
    name: String,
}

pub async fn list(page: Page) -> Shown {
    let note = html! { "Signed in as " strong { (page.caller.user.name) } ". Nobody else sees these." };
    let content = html! {
        (heading("Accounts", note))
        @for account in &page.accounts { (account_card(&page, account)) }
        @if page.app.may_change {
            (card("Another account", new_account(&page)))
            (people::cards(&page).await?)
        }
    };
    page.show("Accounts", content)
}

pub async fn add(Posted(page, NewAccount { name }): Posted<NewAccount>) -> Shown {
    page.service().add_paper_account(&page.caller.user.name, &name).await?;
    go_to("/accounts")
}

/// Changes only what was edited, so that an old tab cannot undo a change made elsewhere.
pub async fn change(Path(id): Path<String>, Posted(page, posted): Posted<BTreeMap<String, String>>) -> Shown {
    let mut change = AccountChange::default();
    for (name, value) in &posted {
        let is_setting = name != "key" && !name.starts_with(SHOWN);
        let is_edited = posted.get(&format!("{SHOWN}{name}")) != Some(value);
        if !is_setting || !is_edited {
            continue;
        }
        if name == "autonomy" {
            change.autonomy = Some(value.parse().map_err(Problem::invalid)?);
        } else {
            change.limits.push((name.clone(), value.clone()));
        }
    }
    page.service().change_account(&page.account(&id)?.id, &change, &page.actor()).await?;
    go_to("/accounts")
}

fn new_account(page: &Page) -> Markup {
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
    let venue = account.settings.connection.venue();
    html! {
        section.card.live[account.settings.connection.is_live()] {
            div.row.spread {
                p {
                    strong { (account_name(account)) }
                    " "
                    span.muted {
                        @if venue != Venue::Paper { (venue) " · " }
                        (account.settings.autonomy)
                    }
                    @if account.halt.is_some() { " " (badge(Tone::Bad, "halted")) }
                }
                div.row { (halt_buttons(page, account)) }
            }
            details open[page.accounts.len() == 1] {
                summary { "Limits and standing exit rules" }
                (limits(page, account))
            }
        }
    }
}

fn halt_buttons(page: &Page, account: &Account) -> Markup {
    let which = hidden("account", &account.id);
    let question = format!("Halt {} and close all of its positions at market?", account.id);
    html! {
        @if account.has_own_halt {
            (page.form("/resume", "", html! { (which) button { "Resume" } }))
        } @else {
            (page.form("/halt", "", html! { (which) button { "Halt" } }))
        }
        (page.form("/flatten", "", html! { (which) button.danger data-confirm=(question) { "Flatten" } }))
    }
}

fn limits(page: &Page, account: &Account) -> Markup {
    let autonomy = account.settings.autonomy;
    let choices =
        [Choice::new(Autonomy::Autonomous, "autonomous"), Choice::new(Autonomy::Approval, "needs my approval")];
    let fields = html! {
        div.fields {
            (select("orders", "autonomy", Some(autonomy.to_string()), choices))
            (hidden(&format!("{SHOWN}autonomy"), autonomy))
            @for (name, value) in limits_of(&account.settings) {
                @let value = limit_text(&value);
                (field(&words(&name), html! { input name=(name) value=(value) readonly[!page.app.may_change]; }))
                (hidden(&format!("{SHOWN}{name}"), value))
            }
        }
    };
    if !page.app.may_change {
        return fields;
    }
    let form = html! {
        (fields)
        div.row {
            button.primary { "Save" }
            span.muted { "An exit rule is a number, on or off." }
        }
    };
    page.form(&format!("/accounts/{}", encoded(account.id.as_str())), "stack", form)
}
