//! Buttons and commands from Telegram. Who sent one is the only thing taken on Telegram's word.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use async_trait::async_trait;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use lastword_engine::{
    records::User,
    service::{Patience, Status},
    users::UserError,
    workers::{Pass, Trouble, Worker},
};
use lastword_gate::{ids::ProposalId, manage::PositionRequest, proposal::Approver, wrapper::clipped};
use lastword_views::words::step_for_a_person;
use maud::{Markup, html};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, time::sleep};

use super::{
    Telegram,
    bot::{BotError, LONG_POLL, message},
    messages,
};

/// Keeps a server that answers at once from being asked without pause.
const REST: Duration = Duration::from_millis(200);
const UPDATES_AT_ONCE: usize = 20;
/// Telegram shows at most 200 in answer to a button.
const MAX_ANSWER_CHARS: usize = 190;
/// Keeps the reply to `/close` within Telegram's 4,096 characters.
const MAX_ORDERS_LISTED: usize = 14;
/// What a button's data starts with, before its proposal's id.
const APPROVE: &str = "a";
const REJECT: &str = "r";
/// Each reply holds up the updates behind it, and one of those may be the owner's halt.
const REPLIES_TO_STRANGERS: Quota = Quota::per_minute(NonZeroU32::MIN.saturating_add(9));
/// A reply that Telegram has asked to wait is tried this many times more, and only so many wait at once.
const RETRIES_OF_A_REPLY: usize = 5;
const MOST_REPLIES_WAITING: usize = 32;
const NO_ACCOUNT: &str = "You have no account, so there is nothing to halt or close.";

/// The worker that asks Telegram for updates, and answers each.
#[derive(Clone)]
pub struct Listener {
    telegram: Arc<Telegram>,
    strangers: Arc<DefaultDirectRateLimiter>,
    waiting_replies: Arc<Semaphore>,
    has_announced_the_bot: bool,
    /// The next update to ask for. It is kept only until it has confirmed the last batch, because ids start afresh
    /// after a quiet week.
    offset: Option<i64>,
}

/// What to tell whoever pressed a button.
enum Pressed {
    Done(&'static str),
    Refused(String),
}

#[async_trait]
impl Worker for Listener {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        if !self.has_announced_the_bot {
            // No command waits for it. If Telegram is in trouble, the next call says so.
            self.has_announced_the_bot = self.announce_the_bot().await.is_ok();
        }
        let mut asked = json!({
            "timeout": LONG_POLL.as_secs(),
            "limit": UPDATES_AT_ONCE,
            "allowed_updates": ["message", "callback_query"],
        });
        if let Some(offset) = self.offset {
            asked["offset"] = offset.into();
        }
        let updates = match self.telegram.bot.call("getUpdates", &asked).await {
            Err(BotError::Wait(wait)) => return Ok(Pass::Done(wait)),
            updates => updates?,
        };
        self.offset = None;
        for update in updates.as_array().into_iter().flatten().take(UPDATES_AT_ONCE).cloned() {
            self.offset = update["update_id"].as_i64().map(|id| id.saturating_add(1)).max(self.offset);
            // An approval runs to its end even if this worker is stopped.
            let listener = self.clone();
            if let Err(trouble) = self.telegram.tasks.spawn(async move { listener.answer(&update).await }).await? {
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
    pub fn new(telegram: Arc<Telegram>) -> Listener {
        Listener {
            telegram,
            strangers: RateLimiter::direct(REPLIES_TO_STRANGERS).into(),
            waiting_replies: Semaphore::new(MOST_REPLIES_WAITING).into(),
            has_announced_the_bot: false,
            offset: None,
        }
    }

    /// Stores the bot's name, for the dashboard to link to.
    async fn announce_the_bot(&self) -> Result<(), Trouble> {
        let bot = self.telegram.bot.call("getMe", &json!({})).await?;
        let name = bot["username"].as_str().ok_or("Telegram did not name the bot")?;
        Ok(self.telegram.service.announce_bot(name).await?)
    }

    /// Sends a reply. One that has to wait does so aside, since an update behind it may be the owner's halt.
    async fn reply(&self, chat: i64, text: &Markup) -> Result<(), BotError> {
        let body = message(chat, text);
        let mut wait = match self.telegram.bot.call("sendMessage", &body).await {
            Err(BotError::Wait(wait)) => wait,
            sent => return sent.map(|_| ()),
        };
        let place = self.waiting_replies.clone().try_acquire_owned().map_err(|_| BotError::Wait(wait))?;
        let telegram = self.telegram.clone();
        tokio::spawn(async move {
            let _place = place;
            for _ in 0..RETRIES_OF_A_REPLY {
                sleep(wait).await;
                match telegram.bot.call("sendMessage", &body).await {
                    Ok(_) => return,
                    Err(BotError::Wait(again)) => wait = again,
                    Err(_) => break,
                }
            }
            tracing::warn!("telegram: a reply could not be sent");
        });
        Ok(())
    }

    async fn answer(&self, update: &Value) -> Result<(), Trouble> {
        self.answer_press(&update["callback_query"]).await?;
        self.answer_message(&update["message"]).await
    }

    async fn answer_press(&self, press: &Value) -> Result<(), Trouble> {
        let Some(from) = press["from"]["id"].as_i64() else { return Ok(()) };
        let pressed = self.press(from, press["data"].as_str().unwrap_or_default()).await?;
        let is_done = matches!(pressed, Pressed::Done(_));
        let text = match pressed {
            Pressed::Done(text) => text.to_owned(),
            Pressed::Refused(cause) => clipped(&cause, MAX_ANSWER_CHARS),
        };
        let answer = json!({"callback_query_id": press["id"], "text": text, "show_alert": !is_done});
        self.telegram.bot.call("answerCallbackQuery", &answer).await?;
        Ok(())
    }

    async fn answer_message(&self, said: &Value) -> Result<(), Trouble> {
        let Some(from) = said["from"]["id"].as_i64() else { return Ok(()) };
        // In a group, others would read the reply.
        if said["chat"]["id"] != from {
            return Ok(());
        }
        let reply = self.command(from, said["text"].as_str().unwrap_or_default()).await?;
        let user = self.linked_user(from).await?;
        if user.is_some() || self.strangers.check().is_ok() {
            self.reply(from, &reply).await?;
        }
        if user.is_some_and(|user| user.telegram_fault.is_some()) {
            self.telegram.service.users().note_chat_fault(from, None).await?;
        }
        Ok(())
    }

    async fn press(&self, from: i64, data: &str) -> Result<Pressed, Trouble> {
        let Some(user) = self.linked_user(from).await? else {
            return Ok(Pressed::Refused("Only the account's linked owner can answer this.".into()));
        };
        let service = &self.telegram.service;
        let accounts = service.accounts_of(&user.name).await?;
        let (button, id) = data.split_once(':').unwrap_or_default();
        let id = ProposalId::new(id.replace('\0', ""));
        let answered = match button {
            APPROVE => service.confirm(&accounts, &id, Approver::Owner).await.map(|_| "Approved, and sent."),
            REJECT => service.reject_as_owner(&accounts, &id).await.map(|_| "Rejected."),
            _ => return Ok(Pressed::Refused("That is not one of these buttons.".into())),
        };
        Ok(match answered {
            Ok(text) => Pressed::Done(text),
            Err(refusal) => Pressed::Refused(format!("{}: {}", refusal.code, refusal.cause)),
        })
    }

    /// Carries out a command, and returns the reply.
    async fn command(&self, from: i64, text: &str) -> Result<Markup, Trouble> {
        let mut words = text.split_whitespace();
        // It may be written as `/halt@our_bot`.
        let command = words.next().and_then(|word| word.split('@').next()).unwrap_or_default().to_lowercase();
        let argument = words.next();
        if command == "/start"
            && let Some(code) = argument
        {
            return self.link(from, code).await;
        }
        let Some(user) = self.linked_user(from).await? else {
            return Ok(html! { "This chat is not linked. Get a code on the dashboard's Accounts page." });
        };
        match command.as_str() {
            "/status" => self.status(&user).await,
            "/halt" => self.halt(&user).await,
            "/close" => match argument {
                Some(typed) => self.close(&user, typed).await,
                None => self.list_what_can_be_closed(&user).await,
            },
            "/flatten" if argument.is_some_and(|word| word.eq_ignore_ascii_case("all")) => self.flatten(&user).await,
            // A tap on a command sends it with no word after it, so one slip cannot close anything.
            "/flatten" => Ok(html! {
                "To halt your accounts and close all of their positions at market, send " code { "/flatten all" }
            }),
            _ => Ok(html! {
                "/status shows how things stand, and /close closes one position. "
                "/halt stops new entries on your accounts, and /flatten closes their positions."
            }),
        }
    }

    async fn link(&self, chat: i64, code: &str) -> Result<Markup, Trouble> {
        match self.telegram.service.users().link_chat(code, chat).await {
            Ok(user) => {
                Ok(html! { "This chat is linked to " (user) ". Try /status, and use /halt to stop new entries." })
            }
            Err(UserError::ChatTaken) => Ok(html! {
                "This chat is another user's, and stays so. They can unlink it on their Accounts page; then send the code again."
            }),
            Err(UserError::BadLink) => {
                Ok(html! { "That code has been used or has expired. Get another on the Accounts page." })
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn status(&self, user: &User) -> Result<Markup, Trouble> {
        let service = &self.telegram.service;
        let accounts = service.accounts_of(&user.name).await?;
        Ok(messages::status(&service.status(accounts).await?))
    }

    async fn halt(&self, user: &User) -> Result<Markup, Trouble> {
        let service = &self.telegram.service;
        let accounts = service.accounts_of(&user.name).await?;
        if accounts.is_empty() {
            return Ok(html! { (NO_ACCOUNT) });
        }
        let reason = format!("by {} on Telegram", user.name);
        service.halt_accounts(&accounts, &reason, &service.users().actor(Some(&user.name))).await?;
        let done = "Your accounts are halted. Stops stay, and exits still work. Resume in the dashboard.";
        Ok(messages::pursued(done, &service.pursue_briefly(&accounts).await?))
    }

    async fn close(&self, user: &User, typed: &str) -> Result<Markup, Trouble> {
        let service = &self.telegram.service;
        let accounts = service.accounts_of(&user.name).await?;
        let closing = async {
            let id = service.order_named(&accounts, typed).await?;
            service.change_position(&accounts, &id, PositionRequest::Close, Patience::Brief).await
        };
        Ok(match closing.await {
            Ok(change) => messages::quoted(&change.to_string()),
            Err(refusal) => {
                let next_step = step_for_a_person(&refusal.next_step).unwrap_or_default();
                messages::quoted(&format!("{}: {}. {next_step}", refusal.code, refusal.cause))
            }
        })
    }

    async fn list_what_can_be_closed(&self, user: &User) -> Result<Markup, Trouble> {
        let service = &self.telegram.service;
        let accounts = service.accounts_of(&user.name).await?;
        Ok(what_can_be_closed(&service.status(accounts).await?))
    }

    async fn flatten(&self, user: &User) -> Result<Markup, Trouble> {
        let service = &self.telegram.service;
        let accounts = service.accounts_of(&user.name).await?;
        if accounts.is_empty() {
            return Ok(html! { (NO_ACCOUNT) });
        }
        service.order_flatten(&accounts, &service.users().actor(Some(&user.name))).await?;
        let done = "Your accounts are halted, and nothing of ours is open. Resume in the dashboard.";
        Ok(messages::pursued(done, &service.pursue_briefly(&accounts).await?))
    }

    async fn linked_user(&self, telegram_id: i64) -> Result<Option<User>, UserError> {
        let linked = self.telegram.service.users().linked_chats().await?;
        Ok(linked.into_iter().find(|chat| chat.id == telegram_id).map(|chat| chat.user))
    }
}

/// The buttons under a proposal, as a message's `reply_markup`.
pub fn buttons(proposal: &ProposalId) -> Value {
    let button = |text: &str, key: &str| json!({"text": text, "callback_data": format!("{key}:{proposal}")});
    json!({"inline_keyboard": [[button("Approve", APPROVE), button("Reject", REJECT)]]})
}

/// The reply to a bare `/close`. A tap on `code` copies it and sends nothing, so one slip cannot close anything.
fn what_can_be_closed(status: &Status) -> Markup {
    let orders = Vec::from_iter(status.accounts.iter().flat_map(|standing| &standing.orders));
    html! {
        @if orders.is_empty() { "No perpetual or stock is open, and no entry is working." } @else {
            "To close a position at market, or cancel an entry, send its line:"
            @for order in orders.iter().take(MAX_ORDERS_LISTED) {
                @let held = order.live.held();
                "\n" (messages::quoted(&format!("{}: {} {} {}", held.account, held.bracket.side, held.qty, held.symbol)))
                "\n" code { "/close " (held.id) }
            }
            @if orders.len() > MAX_ORDERS_LISTED { "\nThe dashboard has " (orders.len() - MAX_ORDERS_LISTED) " more." }
        }
        @if status.accounts.iter().any(|standing| !standing.condors.is_empty()) {
            "\nOptions are closed on the dashboard, or all at once by a flatten."
        }
    }
}
