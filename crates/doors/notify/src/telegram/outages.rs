//! Tells every linked chat when the database stops taking writes, and when it takes them again. It needs no database to
//! do so: health is read from memory, and the chats are remembered from before.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_engine::{
    health::DatabaseFault,
    leases::renewal_interval,
    records::Outage,
    workers::{Pass, Trouble, Worker},
};
use maud::Markup;
use tokio::time::{Instant, timeout};

use super::{
    Telegram,
    bot::{BotError, message},
    messages,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Longer than a write waits for a lock, so that a chat linked just before one is still found.
const TIME_TO_READ_CHATS: Duration = Duration::from_secs(12);

pub struct OutageAlarm {
    telegram: Arc<Telegram>,
    /// What each linked chat was last told. `None` stands for a database that works.
    chats: BTreeMap<i64, Option<Outage>>,
    outage: Option<Outage>,
    unchanged_since: Instant,
}

impl OutageAlarm {
    pub fn new(telegram: Arc<Telegram>) -> OutageAlarm {
        OutageAlarm { telegram, chats: BTreeMap::new(), outage: None, unchanged_since: Instant::now() }
    }

    /// Reads the linked chats again. If that fails, those from before are kept.
    async fn refresh_chats(&mut self) {
        let users = self.telegram.service.users();
        if let Ok(Ok(linked)) = timeout(TIME_TO_READ_CHATS, users.linked_chats()).await {
            let last_told = |chat: i64| self.chats.get(&chat).copied().flatten();
            self.chats = linked.iter().map(|chat| (chat.id, last_told(chat.id))).collect();
        }
    }
}

#[async_trait]
impl Worker for OutageAlarm {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        if self.outage.is_none() {
            self.refresh_chats().await;
        }
        let fault = self.telegram.service.node_health().database;
        let outage = fault.as_ref().map(|fault| fault.outage);
        if outage != self.outage {
            self.outage = outage;
            self.unchanged_since = Instant::now();
        }
        // One failed write, or one that gets through, is not worth waking anyone for.
        if self.unchanged_since.elapsed() < renewal_interval(self.telegram.service.lease_term()) * 2 {
            return Ok(Pass::Done(LOOK_EVERY));
        }
        for (chat, told) in self.chats.iter_mut().filter(|(_, told)| **told != outage) {
            match self.telegram.bot.call("sendMessage", &message(*chat, &news(fault.as_ref()))).await {
                Ok(_) | Err(BotError::Refused(_) | BotError::ChatIsShut(_)) => *told = outage,
                Err(BotError::Wait(wait)) => return Ok(Pass::Done(wait)),
                Err(error @ BotError::Unknown(_)) => return Err(error.into()),
            }
        }
        Ok(Pass::Done(LOOK_EVERY))
    }

    fn is_best_effort(&self) -> bool {
        true
    }
}

fn news(fault: Option<&DatabaseFault>) -> Markup {
    match fault {
        Some(fault) => messages::alert(&fault.to_string()),
        None => messages::resolved("The database takes writes again."),
    }
}
