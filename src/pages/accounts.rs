use std::collections::BTreeMap;

use axum::extract::Path;
use lastword_engine::accounts::{self, limits_of};
use lastword_gate::{names::Venue, proposal::Autonomy};
use lastword_store::Account;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    page::{Page, Posted, Shown, go_to},
    parts::*,
    people,
};
use crate::{
    http::Problem,
    render::{limit_text, words},
};

#[derive(Deserialize)]
pub struct NewAccount {
    name: String,
}

pub async fn list(page: Page) -> Shown {
    let new = html! { (field("Name", html! { input name="name" placeholder="practice" required; })) button { "Add a paper account" } };
    page.show("Accounts", html! {
        (heading("Accounts", html! { "Signed in as " strong { (page.caller.user.name) } ". Nobody else sees these." }))
        @for account in &page.accounts { (self::account(&page, account)) }
        @if page.app.may_change {
            (card("Another account", html! {
                (page.form("/accounts", "row", new))
                p.muted { "An account at a venue needs its keys, so it is added on the server: " code { "lastword account add NAME --venue bybit --owner " (page.caller.user.name) " …" } }
            }))
            (people::cards(&page).await?)
        }
    })
}

fn account(page: &Page, account: &Account) -> Markup {
    let (settings, name) = (&account.settings, html! { input type="hidden" name="account" value=(account.id); });
    let autonomy = [(Autonomy::Autonomous, "autonomous"), (Autonomy::Approval, "needs my approval")]
        .map(|(value, shown)| (value.to_string(), shown.to_owned()));
    let limits = html! {
        div.fields {
            (select("orders", "autonomy", Some(settings.autonomy.to_string()), autonomy))
            input type="hidden" name="shown.autonomy" value=(settings.autonomy);
            @for (key, value) in limits_of(settings) { (field(&words(&key), html! { input name=(key) value=(limit_text(&value)) readonly[!page.app.may_change]; }))
                input type="hidden" name={ "shown." (key) } value=(limit_text(&value)); }
        }
    };
    html! {
        section.card.live[settings.connection.is_live()] {
            div.row.spread {
                p { strong { (account_name(account)) } " " span.muted { @if settings.connection.venue() != Venue::Paper { (settings.connection.venue()) " · " } (settings.autonomy) } @if account.halt.is_some() { " " (badge("bad", "halted")) } }
                div.row {
                    @let (action, label) = if account.has_own_halt { ("/resume", "Resume") } else { ("/halt", "Halt") };
                    (page.form(action, "", html! { (name) button { (label) } }))
                    (page.form("/flatten", "", html! { (name) button.danger data-confirm={ "Halt " (account.id) " and close all of its positions at market?" } { "Flatten" } }))
                }
            }
            details open[page.accounts.len() == 1] {
                summary { "Limits and standing exit rules" }
                @if page.app.may_change {
                    (page.form(&format!("/accounts/{}", encoded(account.id.as_str())), "stack", html! {
                        (limits) div.row { button.primary { "Save" } span.muted { "An exit rule is a number, on or off." } }
                    }))
                } @else { (limits) }
            }
        }
    }
}

pub async fn add(Posted(page, NewAccount { name }): Posted<NewAccount>) -> Shown {
    accounts::add_paper(page.store(), &page.caller.user.name, &name, page.service().now()).await?;
    go_to("/accounts")
}

pub async fn change(Path(id): Path<String>, Posted(page, posted): Posted<BTreeMap<String, String>>) -> Shown {
    // Only what was edited changes, so an old tab cannot undo a change made elsewhere.
    let mut fields = posted.clone();
    fields.retain(|key, value| {
        key != "key" && !key.starts_with("shown.") && posted.get(&format!("shown.{key}")) != Some(value)
    });
    let autonomy = fields.remove("autonomy").map(|text| text.parse()).transpose().map_err(Problem::invalid)?;
    accounts::change(page.store(), &page.account(&id)?.id, (autonomy, &Vec::from_iter(fields)), &page.actor()).await?;
    go_to("/accounts")
}
