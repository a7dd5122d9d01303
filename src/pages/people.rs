//! Tokens, the password and, for an admin, the users.

use axum::{extract::Path, http::HeaderMap};
use lastword_gate::ids::CredentialId;
use lastword_store::{Credential, CredentialKind, User};
use maud::{Markup, html};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{
    page::{NoFields, Page, Posted, Shown, go_to},
    parts::*,
    sign_in::signed_in,
};
use crate::http::Problem;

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

pub async fn cards(page: &Page) -> Result<Markup, Problem> {
    let credentials = page.store().credentials(&page.caller.user.name, page.service().now()).await?;
    let token = |held: &Credential| {
        let reach = match (&held.account, held.kind) {
            (Some(account), _) => format!("agent on {account}"),
            (None, CredentialKind::Session) if held.id == page.caller.credential => "this session".into(),
            (None, kind) => kind.to_string(),
        };
        [
            text(reach),
            text(&held.label),
            when(held.created_at),
            page.form(&format!("/tokens/{}", held.id), "", html! { button.quiet { "Revoke" } }),
        ]
    };
    let reaches = account_options(&page.accounts)
        .map(|(name, shown)| (name, format!("agent on {shown}")))
        .chain([(String::new(), "personal: all that I can do".into())]);
    let new_token = html! { (select("For", "account", None, reaches)) (field("Label", html! { input name="label" maxlength="80"; })) button { "Make a token" } };
    let password = html! {
        (field("Current", html! { input type="password" name="old" autocomplete="current-password" required; }))
        (field("New", html! { input type="password" name="new" minlength="10" autocomplete="new-password" required; }))
        button { "Change it" }
    };
    Ok(html! {
        (card("Tokens", html! {
            p.muted { "An agent's token reaches one account, where it can read, propose, confirm and cancel. It can never approve." }
            (page.form("/tokens", "row filters", new_token))
            (table(["Credential", "Label", "Made", ">"], credentials.iter().map(token), "There are none."))
        }))
        (telegram(page))
        @if page.caller.user.has_password {
            (card("Password", html! { (page.form("/password", "row", password)) p.muted { "This ends your other sessions and your personal tokens." } }))
        }
        @if page.caller.is_admin() { (users(page, &page.store().users().await?)) }
    })
}

fn telegram(page: &Page) -> Markup {
    let is_linked = page.caller.user.telegram_id.is_some();
    card(
        "Telegram",
        html! {
            @if page.service().settings.telegram.is_none() {
                p.muted { "For plans, fills, alerts and approval buttons on your phone, add a " code { "[telegram]" } " section to the server's settings." }
            } @else {
                p.muted { (if is_linked { "Your chat is linked." } else { "Get plans, fills, alerts and approval buttons on your phone." }) }
                (page.form("/telegram", "", html! { button name="linked" value=(!is_linked) { (if is_linked { "Unlink" } else { "Link my chat" }) } }))
            }
        },
    )
}

pub async fn link_telegram(Posted(page, TelegramLink { linked }): Posted<TelegramLink>) -> Shown {
    let (users, name) = (page.app.users(), &page.caller.user.name);
    if !linked {
        users.link_telegram(name, None).await?;
        return go_to("/accounts");
    }
    let message =
        format!("/start {}", users.issue_link(CredentialKind::TelegramCode, Some(name)).await?.secret.expose_secret());
    shown_once(
        &page,
        "Link your chat",
        &message,
        text("Send this to the bot in a private chat, within an hour. Whoever sends it can approve your orders."),
    )
}

fn users(page: &Page, users: &[User]) -> Markup {
    let user = |user: &User| {
        let state = if user.is_disabled {
            badge("bad", "disabled")
        } else if user.has_password {
            badge("good", "active")
        } else {
            badge("", "no password yet")
        };
        let switch = html! { button.quiet name="disabled" value=(!user.is_disabled) { (if user.is_disabled { "Enable" } else { "Disable" }) } };
        let switch = html! { @if user.name != page.caller.user.name { (page.form(&format!("/users/{}", user.name), "", switch)) } };
        [text(&user.name), text(if user.is_admin { "admin" } else { "user" }), state, switch]
    };
    let roles = [("false", "user"), ("true", "admin")].map(|(value, shown)| (value.to_owned(), shown.to_owned()));
    let invite = html! { (field("Name", html! { input name="name" required; })) (select("Role", "admin", None, roles)) button { "Invite" } };
    card(
        "Users",
        html! { (page.form("/users", "row filters", invite)) (table(["User", "Role", "State", ">"], users.iter().map(user), "")) },
    )
}

pub async fn add_token(Posted(page, NewToken { account, label }): Posted<NewToken>) -> Shown {
    let account = Some(account).filter(|name| !name.is_empty()).map(|name| page.account(&name)).transpose()?;
    let issued =
        page.app.users().issue_token(&page.caller.user.name, account.map(|account| &account.id), &label).await?;
    let usage = html! { "Send it as " code { "Authorization: Bearer TOKEN" } " to " code { (page.app.address) "/mcp" } " or the API." };
    shown_once(&page, "Your new token", issued.secret.expose_secret(), usage)
}

pub async fn revoke(Path(id): Path<String>, Posted(page, NoFields {}): Posted<NoFields>) -> Shown {
    page.app.users().revoke(&page.caller.user.name, &CredentialId::new(id)).await?;
    go_to("/accounts")
}

pub async fn invite(Posted(page, NewUser { name, admin }): Posted<NewUser>) -> Shown {
    page.require_admin()?;
    let (user, link) = page.app.invite(&name, admin, &page.caller).await?;
    shown_once(&page, &format!("A set-up link for {}", user.name), &link, text("It works once, for a day."))
}

pub async fn set_disabled(Path(name): Path<String>, Posted(page, Standing { disabled }): Posted<Standing>) -> Shown {
    page.require_admin()?;
    page.app.users().change(&name, None, Some(disabled), Some(&page.caller.user.name)).await?;
    go_to("/accounts")
}

pub async fn set_password(headers: HeaderMap, Posted(page, NewPassword { old, new }): Posted<NewPassword>) -> Shown {
    let (users, name) = (page.app.users(), &page.caller.user.name);
    page.app.attempt(crate::http::Attempter::Known, name.as_str())?;
    users.check_password(name.as_str(), &old.into()).await?;
    users.set_password(name, &new.into()).await?;
    signed_in(&page.app, &headers, Some(users.open_session(name).await?), "/accounts").await
}

pub fn shown_once(page: &Page, title: &str, secret: &str, usage: Markup) -> Shown {
    page.show(title, html! {
        (heading(title, "Copy it now: only its hash is kept."))
        section.card { p { code.secret { (secret) } } p.muted { (usage) } p { a.button href="/accounts" { "Done" } } }
    })
}
