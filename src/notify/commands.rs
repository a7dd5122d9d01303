//! Buttons and commands from Telegram. Who sent one is the only thing taken on Telegram's word.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use async_trait::async_trait;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use lastword_engine::{
    users::UserError,
    workers::{Pass, Trouble, Worker},
};
use lastword_gate::{ids::ProposalId, proposal::Approver, wrapper::clipped};
use lastword_store::{CredentialKind, User};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{
    bot::{Bot, BotError, LONG_POLL},
    messages,
    sender::message,
};
use crate::http::App;

/// Keeps a server that answers at once from being asked without pause.
const REST: Duration = Duration::from_millis(200);
const UPDATES_AT_ONCE: usize = 20;
/// Each reply holds up the updates behind it, and one of those may be the owner's halt.
const REPLIES_TO_STRANGERS: Quota = Quota::per_minute(NonZeroU32::MIN.saturating_add(9));

#[derive(Clone)]
pub struct Listener {
    app: App,
    bot: Arc<Bot>,
    strangers: Arc<DefaultDirectRateLimiter>,
    /// Kept only until it has confirmed the last batch, because ids start afresh after a quiet week.
    offset: Option<i64>,
}

#[async_trait]
impl Worker for Listener {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let mut asked = json!({"timeout": LONG_POLL.as_secs(), "limit": UPDATES_AT_ONCE, "allowed_updates": ["message", "callback_query"]});
        self.offset.into_iter().for_each(|offset| asked["offset"] = offset.into());
        let updates = match self.bot.call("getUpdates", &asked).await {
            Err(BotError::Wait(wait)) => return Ok(Pass::Done(wait)),
            updates => updates?,
        };
        self.offset = None;
        for update in updates.as_array().into_iter().flatten().take(UPDATES_AT_ONCE).cloned() {
            self.offset = update["update_id"].as_i64().map(|id| id.saturating_add(1)).max(self.offset);
            // An approval runs to its end even if this worker is stopped.
            let listener = self.clone();
            if let Err(trouble) = self.app.tasks.spawn(async move { listener.handle(&update).await }).await? {
                tracing::warn!("telegram: cannot answer an update: {trouble}");
            }
        }
        Ok(Pass::Done(REST))
    }

    fn is_best_effort(&self) -> bool {
        true
    }
}

impl Listener {
    pub fn new(app: App, bot: Arc<Bot>) -> Listener {
        Listener { app, bot, strangers: RateLimiter::direct(REPLIES_TO_STRANGERS).into(), offset: None }
    }

    async fn handle(&self, update: &Value) -> Result<(), Trouble> {
        let (press, said) = (&update["callback_query"], &update["message"]);
        if let Some(from) = press["from"]["id"].as_i64() {
            let outcome = self.press(self.user(from).await?, press["data"].as_str().unwrap_or_default()).await?;
            let text = clipped(outcome.as_ref().unwrap_or_else(|refusal| refusal), 190);
            self.bot
                .call(
                    "answerCallbackQuery",
                    &json!({"callback_query_id": press["id"], "text": text, "show_alert": outcome.is_err()}),
                )
                .await?;
            if outcome.is_ok() {
                let (chat, id) = (&press["message"]["chat"]["id"], &press["message"]["message_id"]);
                self.bot
                    .call(
                        "editMessageReplyMarkup",
                        &json!({"chat_id": chat, "message_id": id, "reply_markup": {"inline_keyboard": []}}),
                    )
                    .await?;
            }
        }
        // In a group, others would read the reply.
        if let Some(from) = said["from"]["id"].as_i64().filter(|from| said["chat"]["id"] == *from) {
            let reply = self.command(from, said["text"].as_str().unwrap_or_default()).await?;
            if self.user(from).await?.is_some() || self.strangers.check().is_ok() {
                self.bot.call("sendMessage", &message(from, &reply)).await?;
            }
        }
        Ok(())
    }

    /// What to tell whoever pressed: that it was done, or why not.
    async fn press(&self, user: Option<User>, data: &str) -> Result<Result<String, String>, Trouble> {
        let Some(user) = user else { return Ok(Err("Only the account's linked owner can answer this.".into())) };
        let (service, (key, id)) = (&self.app.service, data.split_once(':').unwrap_or_default());
        let (accounts, id) = (service.store.accounts_of(&user.name).await?, ProposalId::new(id.replace('\0', "")));
        let answered = match key {
            "a" => service.confirm(&accounts, &id, Approver::Owner).await.map(|_| "Approved, and sent.".into()),
            "r" => service.reject(&accounts, &id).await.map(|_| "Rejected.".into()),
            _ => return Ok(Err("That is not one of these buttons.".into())),
        };
        Ok(answered.map_err(|refusal| format!("{}: {}", refusal.code, refusal.cause)))
    }

    async fn command(&self, from: i64, text: &str) -> Result<Markup, Trouble> {
        let (service, users, mut words) = (&self.app.service, self.app.users(), text.split_whitespace());
        let command = words.next().and_then(|word| word.split('@').next()).unwrap_or_default().to_lowercase();
        Ok(match (command.as_str(), words.next(), self.user(from).await?) {
            ("/start", Some(code), _) => match users.redeem(code, CredentialKind::TelegramCode).await {
                Err(UserError::BadLink) => {
                    html! { "That code has been used or has expired. Get another on the Accounts page." }
                }
                user => {
                    users.link_telegram(&user?, Some(from)).await?;
                    html! { "This chat is linked. Try /status, and use /halt to stop new entries." }
                }
            },
            (_, _, None) => html! { "This chat is not linked. Get a code on the dashboard's Accounts page." },
            ("/status", _, Some(user)) => {
                messages::status(&service.status(service.store.accounts_of(&user.name).await?).await?)
            }
            ("/halt", _, Some(user)) => {
                let accounts = service.store.accounts_of(&user.name).await?;
                let reason = format!("by {} on Telegram", user.name);
                for account in &accounts {
                    service.halt(Some(account), &reason, &users.actor(Some(&user.name))).await?;
                }
                let done = "Your accounts are halted. Stops stay, and exits still work. Resume in the dashboard.";
                messages::pursued(done, &service.pursue_briefly(&accounts).await?)
            }
            ("/flatten", Some(word), Some(user)) if word.eq_ignore_ascii_case("all") => {
                let accounts = service.store.accounts_of(&user.name).await?;
                service.order_flatten(&accounts, &users.actor(Some(&user.name))).await?;
                let done = "Your accounts are halted, and nothing of ours is open. Resume in the dashboard.";
                messages::pursued(done, &service.pursue_briefly(&accounts).await?)
            }
            // A tap on a command sends it with no word after it, so one slip cannot close anything.
            ("/flatten", _, Some(_)) => {
                html! { "To halt your accounts and close all of their positions at market, send " code { "/flatten all" } }
            }
            _ => html! {
                "/status shows how things stand. /halt stops new entries on your accounts, and /flatten closes their positions."
            },
        })
    }

    async fn user(&self, telegram_id: i64) -> Result<Option<User>, UserError> {
        Ok(self.app.users().on_telegram().await?.into_iter().find(|(id, _)| *id == telegram_id).map(|(_, user)| user))
    }
}
