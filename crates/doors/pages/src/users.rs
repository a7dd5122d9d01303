//! The caller's password and, for an admin, the users.

use axum::{extract::Path, http::HeaderMap};
use lastword_engine::{
    records::User,
    users::{UserChange, UserError},
};
use lastword_http::{Attempter, Problem};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    page::{NoFields, Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
    sign_in::{new_password_fields, require_same, signed_in},
    tokens::shown_once,
};

const DISABLING: &str =
    "Their accounts are halted, and their sessions, tokens, webhooks and Telegram link end for good.";

#[derive(Deserialize)]
pub struct NewUser {
    name: String,
    #[serde(default)]
    admin: bool,
}

#[derive(Deserialize)]
pub struct Standing {
    disabled: Option<bool>,
    admin: Option<bool>,
}

#[derive(Deserialize)]
pub struct NewPassword {
    old: String,
    password: String,
    again: String,
}

pub fn password_form(page: &Page) -> Markup {
    let fields = html! {
        (field("Current password", html! { input type="password" name="old" autocomplete="current-password" required; }))
        (new_password_fields())
        button { "Change it" }
    };
    html! {
        (page.form("/password", "row", fields))
        p.muted { "This ends your other sessions, your personal tokens and your Telegram link." }
    }
}

pub async fn set_password(headers: HeaderMap, Posted(page, given): Posted<NewPassword>) -> Shown {
    let users = page.app.users();
    let user = &page.caller.user;
    require_same(&given.password, &given.again)?;
    page.app.attempt(Attempter::Known, user.name.as_str())?;
    match users.check_password(user.name.as_str(), &given.old.into()).await {
        Err(UserError::WrongPassword) => return Err(Problem::invalid("that is not your password").at("old")),
        checked => checked?,
    };
    // That ends every session, this one included.
    users
        .set_password(&user.name, &given.password.into())
        .await
        .map_err(|error| Problem::from(error).at("password"))?;
    let session = users.open_session(&user.name).await?;
    let done = "Your password is changed, and your other sessions and personal tokens have ended.";
    let receipt = match user.telegram_id {
        Some(_) => Receipt::caution(format!("{done} Telegram is unlinked too, so link it again.")),
        None => Receipt::done(done),
    };
    receipt.send_with(&page.app, signed_in(&page.app, &headers, session, "/accounts").await?)
}

pub async fn card(page: &Page) -> Result<Markup, Problem> {
    let users = page.app.users().all().await?;
    let invite = html! {
        (field("New user", html! { input name="name" required; }))
        (select("Role", "admin", None, [Choice::new(false, "user"), Choice::new(true, "admin")]))
        button { "Invite" }
    };
    Ok(html! {
        (page.form("/users", "row filters", invite))
        (table(["User", "Role", "State", ">Actions"], users.iter().map(|user| user_row(page, user)), ""))
    })
}

fn user_row(page: &Page, user: &User) -> [Markup; 4] {
    let state = if user.is_disabled {
        badge(Tone::Bad, "disabled")
    } else if user.has_password {
        badge(Tone::Good, "active")
    } else {
        badge(Tone::Plain, "no password yet")
    };
    let actions = if user.name == page.caller.user.name {
        html! { span.muted { "you" } }
    } else {
        actions(page, user)
    };
    [text(&user.name), text(role(user)), state, actions]
}

fn role(user: &User) -> &'static str {
    if user.is_admin { "admin" } else { "user" }
}

fn actions(page: &Page, User { name, is_admin, is_disabled, .. }: &User) -> Markup {
    let path = format!("/users/{name}");
    let ask_to_promote = format!("Make {name} an admin? They could set the mode, halt everyone and manage users.");
    let ask_to_reset = format!("Make a link that replaces {name}'s password? Whoever uses it gets their accounts.");
    let ask_to_disable = format!("Disable {name}? {DISABLING}");
    let standing = html! {
        @if *is_disabled {
            button.small name="disabled" value="false" { "Enable" }
        } @else {
            @if *is_admin {
                button.small name="admin" value="false" { "Make a user" }
            } @else {
                button.small name="admin" value="true" data-confirm=(ask_to_promote) { "Make an admin" }
            }
            button.small formaction={ (path) "/reset" } data-confirm=(ask_to_reset) { "Reset password" }
            button.small name="disabled" value="true" data-confirm=(ask_to_disable) { "Disable" }
        }
    };
    page.form(&path, "actions", standing)
}

pub async fn invite(Posted(page, NewUser { name, admin }): Posted<NewUser>) -> Shown {
    page.require_admin()?;
    let invitation = page.app.invite(&name, admin, &page.caller).await.map_err(|problem| problem.at("name"))?;
    let title = format!("A set-up link for {}", invitation.user.name);
    shown_once(&page, &title, &invitation.set_up_link, text("It works once, for a day."))
}

pub async fn change(Path(name): Path<String>, Posted(page, Standing { disabled, admin }): Posted<Standing>) -> Shown {
    page.require_admin()?;
    let user = page.app.users().change(&name, UserChange { disabled, admin }, Some(&page.caller.user.name)).await?;
    let done = match disabled {
        Some(true) => format!("{} is disabled. {DISABLING}", user.name),
        Some(false) => format!("{} can sign in again. Their accounts stay halted until they resume them.", user.name),
        None => format!("{}'s role is now {}.", user.name, role(&user)),
    };
    page.go_on("/accounts", Receipt::done(done))
}

pub async fn reset_password(Path(name): Path<String>, Posted(page, NoFields {}): Posted<NoFields>) -> Shown {
    page.require_admin()?;
    let link = page.app.users().offer_reset(&name, &page.caller.user.name).await?;
    let usage = "It works once, for a day, and their old password works until it is used. \
                 Using it ends their sessions, personal tokens and Telegram link.";
    shown_once(&page, &format!("A password link for {name}"), &page.app.set_up_link(&link), text(usage))
}
