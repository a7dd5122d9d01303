//! The caller's tokens, webhooks and sessions.

use axum::extract::Path;
use lastword_engine::records::{Account, Credential, CredentialKind};
use lastword_gate::ids::CredentialId;
use lastword_http::Problem;
use maud::{Markup, html};
use secrecy::ExposeSecret;
use serde::Deserialize;

use crate::{
    page::{NoFields, Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
};

#[derive(Deserialize)]
pub struct NewToken {
    account: String,
    label: String,
}

pub async fn card(page: &Page) -> Result<Markup, Problem> {
    let credentials = page.app.users().credentials_of(&page.caller.user.name).await?;
    let row = |held: &Credential| {
        let reach = match &held.account {
            Some(account) => format!("{} on {account}", held.kind),
            None if held.kind == CredentialKind::Session && held.id == page.caller.credential => "this session".into(),
            None => held.kind.to_string(),
        };
        let button =
            html! { button.small data-confirm="Revoke it? Whatever uses it stops working at once." { "Revoke" } };
        [text(reach), text(&held.label), when(held.created_at), page.form(&format!("/tokens/{}", held.id), "", button)]
    };
    let for_agent = |account: &Account| Choice::new(&account.id, format!("agent on {}", account_label(account)));
    let personal = Choice::new("", "personal: all that I can do");
    let new_token = html! {
        (select("For", "account", None, page.accounts.iter().map(for_agent).chain([personal])))
        (field("Label", html! { input name="label" maxlength="80"; }))
        button { "Make a token" }
    };
    let new_webhook = html! {
        (select("Signals for", "account", None, page.accounts.iter().map(account_choice)))
        (field("Sender", html! { input name="label" maxlength="80"; }))
        button { "Make a webhook" }
    };
    Ok(html! {
        p.muted {
            "An agent's token reaches one account, where it can read, propose, confirm and cancel. "
            "It can never approve. A webhook can only send signals to its account."
        }
        (page.form("/tokens", "row filters", new_token))
        @if !page.accounts.is_empty() { (page.form("/webhooks", "row filters", new_webhook)) }
        (table(["Credential", "Label", "Made", ">Action"], credentials.iter().map(row), "There are none."))
    })
}

pub async fn add_webhook(Posted(page, NewToken { account, label }): Posted<NewToken>) -> Shown {
    let issued = page.app.users().issue_hook(&page.caller.user.name, &page.account(&account)?.id, &label).await?;
    let address = format!("{}/hooks/{}", page.app.address, issued.secret.expose_secret());
    let usage = "This is the address to send signals to. Whoever has it can trade on the account, within its limits.";
    shown_once(&page, "Your webhook", &address, text(usage))
}

pub async fn add_token(Posted(page, NewToken { account, label }): Posted<NewToken>) -> Shown {
    let bound_to = if account.is_empty() { None } else { Some(&page.account(&account)?.id) };
    let issued = page.app.users().issue_token(&page.caller.user.name, bound_to, &label).await?;
    let usage = html! {
        "Send it as " code { "Authorization: Bearer TOKEN" } " to " code { (page.app.address) "/mcp" } " or the API."
    };
    shown_once(&page, "Your new token", issued.secret.expose_secret(), usage)
}

pub async fn revoke(Path(id): Path<String>, Posted(page, NoFields {}): Posted<NoFields>) -> Shown {
    page.app.users().revoke(&page.caller.user.name, &CredentialId::new(id)).await?;
    page.go_on("/accounts", Receipt::done("It is revoked."))
}

/// The page that shows a new secret.
pub fn shown_once(page: &Page, title: &str, secret: &str, usage: Markup) -> Shown {
    let content = html! {
        (heading(title, "Copy it now: only its hash is kept."))
        section.card {
            p { code.secret { (secret) } }
            p { (usage) }
            div { a.button href="/accounts" { "Done" } }
        }
    };
    page.show(title, content)
}
