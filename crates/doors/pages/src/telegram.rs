//! The caller's Telegram chat.

use lastword_engine::records::CredentialKind;
use lastword_http::Problem;
use maud::{Markup, html};
use secrecy::ExposeSecret;
use serde::Deserialize;

use crate::{
    page::{Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
    tokens::shown_once,
};

#[derive(Deserialize)]
pub struct Asked {
    action: Action,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Link,
    Unlink,
    PoiAlertsOn,
    PoiAlertsOff,
}

pub async fn card(page: &Page) -> Result<Markup, Problem> {
    let user = &page.caller.user;
    let button = |action: &str, label: &str| html! { button name="action" value=(action) { (label) } };
    let linked_buttons = html! {
        @if user.wants_poi_alerts {
            (button("poi_alerts_off", "Stop telling me of POIs"))
        } @else {
            (button("poi_alerts_on", "Tell me when a POI activates"))
        }
        (button("unlink", "Unlink"))
    };
    Ok(html! {
        @if page.service().settings.telegram.is_none() {
            p.muted {
                "For plans, fills, alerts and approval buttons on your phone, add a " code { "[telegram]" }
                " section to the server's settings."
            }
        } @else if user.telegram_id.is_some() {
            p {
                "Your chat is linked"
                @if let Some(bot) = page.service().bot_name().await? { " to " (bot_link(&bot, "")) }
                "."
            }
            @if let Some(cause) = &user.telegram_fault {
                p.notice.bad { "The last message did not reach you (" (cause) "). Unblock the bot, and send it /status." }
            }
            (page.form("/telegram", "row", linked_buttons))
        } @else {
            p.muted { "Get plans, fills, alerts and approval buttons on your phone." }
            (page.form("/telegram", "", button("link", "Link my chat")))
        }
    })
}

pub async fn change(Posted(page, Asked { action }): Posted<Asked>) -> Shown {
    let users = page.app.users();
    let name = &page.caller.user.name;
    let done = match action {
        Action::Link => return offer_link(&page).await,
        Action::Unlink => {
            users.unlink_chat(name).await?;
            "Your chat is unlinked, and no unused code works any longer."
        }
        Action::PoiAlertsOn => {
            users.set_poi_alerts(name, true).await?;
            "You will be told when the price reaches a point of interest."
        }
        Action::PoiAlertsOff => {
            users.set_poi_alerts(name, false).await?;
            "You will no longer be told of points of interest."
        }
    };
    page.go_on("/accounts", Receipt::done(done))
}

async fn offer_link(page: &Page) -> Shown {
    let issued = page.app.users().issue_link(CredentialKind::TelegramCode, Some(&page.caller.user.name)).await?;
    let code = issued.secret.expose_secret();
    let usage = html! {
        @match page.service().bot_name().await? {
            Some(bot) => { "Open " (bot_link(&bot, &format!("?start={code}"))) " and press Start, or send it this, " },
            None => "Send this to the bot in a private chat, ",
        }
        "within an hour. Whoever does can approve your orders."
    };
    shown_once(page, "Link your chat", &format!("/start {code}"), usage)
}

fn bot_link(name: &str, query: &str) -> Markup {
    let path = encoded(name).replace("%5F", "_");
    html! { a href={ "https://t.me/" (path) (query) } target="_blank" rel="noreferrer" { "@" (name) } }
}
