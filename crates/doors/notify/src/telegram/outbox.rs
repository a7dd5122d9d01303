//! Messages that wait for Telegram, and the pace at which it takes them.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use serde_json::Value;
use tokio::time::Instant;

use super::bot::{Bot, BotError};

/// No more is read from the audit log until there are fewer.
const ENOUGH_QUEUED: usize = 500;
/// With a wait that grows by [`BACK_OFF`] each time, about an hour.
const MAX_TRIES: u32 = 50;
const BACK_OFF: Duration = Duration::from_secs(3);
const ONE_CHAT_EVERY: Duration = Duration::from_secs(1);
const ANY_CHAT_EVERY: Duration = Duration::from_millis(50);

/// The queue of messages, in which each chat keeps its order.
#[derive(Default)]
pub struct Outbox {
    queue: VecDeque<Queued>,
    last_sent_to: BTreeMap<i64, Instant>,
    failures_in_a_row: u32,
}

struct Queued {
    chat: i64,
    message: Value,
    /// The audit record that it tells of, if it does.
    seq: Option<i64>,
}

impl Outbox {
    pub fn push(&mut self, chat: i64, message: Value, seq: Option<i64>) {
        self.queue.push_back(Queued { chat, message, seq });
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

    /// Sends one message if any may go, and says how long to rest. A message stays queued until Telegram has answered.
    pub async fn send_next(&mut self, bot: &Bot) -> Result<Duration, BotError> {
        self.last_sent_to.retain(|_, sent_at| sent_at.elapsed() < ONE_CHAT_EVERY);
        let Some(next) = self.queue.iter().position(|queued| !self.last_sent_to.contains_key(&queued.chat)) else {
            return Ok(ONE_CHAT_EVERY);
        };
        match bot.call("sendMessage", &self.queue[next].message).await {
            Err(BotError::Wait(wait)) => Ok(wait),
            Err(error @ BotError::Unknown(_)) if self.failures_in_a_row < MAX_TRIES => {
                self.failures_in_a_row += 1;
                Err(error)
            }
            outcome => {
                self.failures_in_a_row = 0;
                self.last_sent_to.insert(self.queue[next].chat, Instant::now());
                self.queue.remove(next);
                outcome.map(|_| ANY_CHAT_EVERY)
            }
        }
    }
}
