//! Messages that wait for Telegram, and the pace at which it takes them.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use lastword_gate::ids::ProposalId;
use maud::Markup;
use tokio::time::Instant;

use super::{
    bot::{Bot, BotError, message},
    commands::buttons,
};

/// No more is read from the audit log until there are fewer.
const ENOUGH_QUEUED: usize = 500;
/// With a wait that grows by [`BACK_OFF`] each time, about an hour.
const MAX_TRIES: u32 = 50;
const BACK_OFF: Duration = Duration::from_secs(3);
const ONE_CHAT_EVERY: Duration = Duration::from_secs(1);
pub const ANY_CHAT_EVERY: Duration = Duration::from_millis(50);

/// The queue of messages, in which each chat keeps its order.
#[derive(Default)]
pub struct Outbox {
    queue: VecDeque<Queued>,
    last_sent_to: BTreeMap<i64, Instant>,
    failures_in_a_row: u32,
}

/// What is to be said to a chat.
#[derive(Clone)]
pub struct News {
    pub text: Markup,
    /// The proposal that its buttons answer, if it has any.
    pub asks_about: Option<ProposalId>,
}

/// What came of a try at sending.
pub enum Delivery {
    /// Nothing may go for this long.
    NotYet(Duration),
    Sent {
        chat: i64,
        message: i64,
        asks_about: Option<ProposalId>,
    },
    ChatIsShut {
        chat: i64,
        cause: String,
    },
}

struct Queued {
    chat: i64,
    news: News,
    /// The audit record that it tells of, if it does.
    seq: Option<i64>,
}

impl From<Markup> for News {
    fn from(text: Markup) -> News {
        News { text, asks_about: None }
    }
}

impl Outbox {
    pub fn push(&mut self, chat: i64, news: News, seq: Option<i64>) {
        self.queue.push_back(Queued { chat, news, seq });
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.queue.len() < ENOUGH_QUEUED
    }

    /// The first audit record that someone has yet to be told of.
    pub fn first_untold(&self) -> Option<i64> {
        self.queue.iter().find_map(|queued| queued.seq)
    }

    /// Drops the messages for any chat that is no longer linked.
    pub fn keep_only(&mut self, is_linked: impl Fn(i64) -> bool) {
        self.queue.retain(|queued| is_linked(queued.chat));
    }

    /// How long to wait after a failure.
    pub fn back_off(&self) -> Duration {
        BACK_OFF * self.failures_in_a_row.max(1)
    }

    /// Sends one message, if any may go. A message stays queued until Telegram has answered.
    pub async fn send_next(&mut self, bot: &Bot) -> Result<Delivery, BotError> {
        self.last_sent_to.retain(|_, sent_at| sent_at.elapsed() < ONE_CHAT_EVERY);
        let Some(next) = self.queue.iter().position(|queued| !self.last_sent_to.contains_key(&queued.chat)) else {
            return Ok(Delivery::NotYet(ONE_CHAT_EVERY));
        };
        let chat = self.queue[next].chat;
        let News { text, asks_about } = self.queue[next].news.clone();
        let mut body = message(chat, &text);
        if let Some(proposal) = &asks_about {
            body["reply_markup"] = buttons(proposal);
        }
        let delivery = match bot.call("sendMessage", &body).await {
            Err(BotError::Wait(wait)) => return Ok(Delivery::NotYet(wait)),
            Err(error @ BotError::Unknown(_)) if self.failures_in_a_row < MAX_TRIES => {
                self.failures_in_a_row += 1;
                return Err(error);
            }
            Ok(sent) => {
                Ok(Delivery::Sent { chat, message: sent["message_id"].as_i64().unwrap_or_default(), asks_about })
            }
            Err(BotError::ChatIsShut(cause)) => Ok(Delivery::ChatIsShut { chat, cause }),
            Err(error) => Err(error),
        };
        self.failures_in_a_row = 0;
        self.last_sent_to.insert(chat, Instant::now());
        self.queue.remove(next);
        delivery
    }
}
