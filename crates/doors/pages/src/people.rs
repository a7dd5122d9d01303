//! Tokens, the Telegram link, the password and, for an admin, the users.

use axum::{extract::Path, http::HeaderMap};
use lastword_engine::{
    records::{Account, Credential, CredentialKind, User},
    users::UserChange,
};
use lastword_gate::ids::CredentialId;
use lastword_http::{Attempter, Problem};
use maud::{Markup, html};
use secrecy::ExposeSecret;
use serde::Deserialize;

use crate::{
    page::{NoFields, Page, Posted, Shown, go_to},
    parts::*,
    sign_in::signed_in,
};

#[derive(Deserialize)]
pub struct NewToken {
    account: String,
    label: String,
}

#[derive(Deserialize)]
pub struct NewUser {
    name: String,
    #[serde(default)]
    admin: bool,
}

#[derive(Deserialize)]
pub struct Standing {
    disabled: bool,
}

#[derive(Deserialize)]
pub struct TelegramLink {
    linked: bool,
}

#[derive(Deserialize)]
pub struct NewPassword {
    old: String,
    new: String,
}

/// The cards under the accounts, on their page.
pub async fn cards(page: &Page) -> Result<Markup, Problem> {
    let credentials = page.app.users().credentials_of(&page.caller.user.name).await?;
    Ok(html! {
        (card("Tokens", tokens(page, &credentials)))
        (card("Telegram", telegram(page)))
        @if page.caller.user.has_password { (card("Password", password(page))) }
        @if page.caller.is_admin() { (card("Users", users(page, &page.app.users().all().await?))) }
    })
}

fn tokens(page: &Page, credentials: &[Credential]) -> Markup {
    let row = |held: &Credential| {
        let reach = match &held.account {
            Some(account) => format!("{} on {account}", held.kind),
            None if held.kind == CredentialKind::Session && held.id == page.caller.credential => "this session".into(),
            None => held.kind.to_string(),
        };
        let revoke = page.form(&format!("/tokens/{}", held.id), "", html! { button.quiet { "Revoke" } });
        [text(reach), text(&held.label), when(held.created_at), revoke]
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
    html! {
        p.muted {
            "An agent's token reaches one account, where it can read, propose, confirm and cancel. "
            "It can never approve. A webhook can only send signals to its account."
        }
        (page.form("/tokens", "row filters", new_token))
        @if !page.accounts.is_empty() { (page.form("/webhooks", "row filters", new_webhook)) }
        (table(["Credential", "Label", "Made", ">"], credentials.iter().map(row), "There are none."))
    }
}

fn telegram(page: &Page) -> Markup {
    html! {
        @if page.service().settings.telegram.is_none() {
            p.muted {
                "For plans, fills, alerts and approval buttons on your phone, add a " code { "[telegram]" }
                " section to the server's settings."
            }
        } @else if page.caller.user.telegram_id.is_some() {
            p.muted { "Your chat is linked." }
            (page.form("/telegram", "", html! { button name="linked" value="false" { "Unlink" } }))
        } @else {
            p.muted { "Get plans, fills, alerts and approval buttons on your phone." }
            (page.form("/telegram", "", html! { button name="linked" value="true" { "Link my chat" } }))
        }
    }
}

fn password(page: &Page) -> Markup {
    let old = html! { input type="password" name="old" autocomplete="current-password" required; };
    let new = html! { input type="password" name="new" minlength="10" autocomplete="new-password" required; };
    let fields = html! {
        (field("Current", old))
        (field("New", new))
        button { "Change it" }
    };
    html! {
        (page.form("/password", "row", fields))
        p.muted { "This ends your other sessions and your personal tokens." }
    }
}

fn users(page: &Page, users: &[User]) -> Markup {
    let invite = html! {
        (field("Name", html! { input name="name" required; }))
        (select("Role", "admin", None, [Choice::new(false, "user"), Choice::new(true, "admin")]))
        button { "Invite" }
    };
    html! {
        (page.form("/users", "row filters", invite))
        (table(["User", "Role", "State", ">"], users.iter().map(|user| user_row(page, user)), ""))
    }
}

fn user_row(page: &Page, user: &User) -> [Markup; 4] {
    let state = if user.is_disabled {
        badge(Tone::Bad, "disabled")
    } else if user.has_password {
        badge(Tone::Good, "active")
    } else {
        badge(Tone::Plain, "no password yet")
    };
    let label = if user.is_disabled { "Enable" } else { "Disable" };
    let button = html! { button.quiet name="disabled" value=(!user.is_disabled) { (label) } };
    let switch = html! {
        @if user.name != page.caller.user.name { (page.form(&format!("/users/{}", user.name), "", button)) }
    };
    [text(&user.name), text(if user.is_admin { "admin" } else { "user" }), state, switch]
}

pub async fn link_telegram(Posted(page, TelegramLink { linked }): Posted<TelegramLink>) -> Shown {
    let name = &page.caller.user.name;
    if !linked {
        page.app.users().link_telegram(name, None).await?;
        return go_to("/accounts");
    }
    let code = page.app.users().issue_link(CredentialKind::TelegramCode, Some(name)).await?;
    let usage = "Send this to the bot in a private chat, within an hour. Whoever sends it can approve your orders.";
    shown_once(&page, "Link your chat", &format!("/start {}", code.secret.expose_secret()), text(usage))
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

pub async fn invite(Posted(page, NewUser { name, admin }): Posted<NewUser>) -> Shown {
    page.require_admin()?;
    let invitation = page.app.invite(&name, admin, &page.caller).await?;
    let title = format!("A set-up link for {}", invitation.user.name);
    shown_once(&page, &title, &invitation.set_up_link, text("It works once, for a day."))
}

pub async fn set_disabled(Path(name): Path<String>, Posted(page, Standing { disabled }): Posted<Standing>) -> Shown {
    page.require_admin()?;
    let change = UserChange { disabled: Some(disabled), admin: None };
    page.app.users().change(&name, change, Some(&page.caller.user.name)).await?;
    go_to("/accounts")
}

pub async fn set_password(headers: HeaderMap, Posted(page, NewPassword { old, new }): Posted<NewPassword>) -> Shown {
    let users = page.app.users();
    let name = &page.caller.user.name;
    page.app.attempt(Attempter::Known, name.as_str())?;
    users.check_password(name.as_str(), &old.into()).await?;
    // That ends every session, this one included.
    users.set_password(name, &new.into()).await?;
    let session = users.open_session(name).await?;
    signed_in(&page.app, &headers, session, "/accounts").await
}

/// The page that shows a new secret.
fn shown_once(page: &Page, title: &str, secret: &str, usage: Markup) -> Shown {
    let content = html! {
        (heading(title, "Copy it now: only its hash is kept."))
        section.card {
            p { code.secret { (secret) } }
            p.muted { (usage) }
            p { a.button href="/accounts" { "Done" } }
        }
    };
    page.show(title, content)
}

pub async fn revoke(Path(id): Path<String>, Posted(page, NoFields {}): Posted<NoFields>) -> Shown {
    page.app.users().revoke(&page.caller.user.name, &CredentialId::new(id)).await?;
    go_to("/accounts")
}
