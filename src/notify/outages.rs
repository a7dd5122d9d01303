//! Tells every linked chat when the database stops taking writes, and when it takes them again. It needs no database to
//! do so: health is read from memory, and the chats are remembered from before.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_engine::{
    health::DatabaseFault,
    leases::renewal_interval,
    workers::{Pass, Trouble, Worker},
};
use lastword_store::Outage;
use maud::{Markup, html};
use tokio::time::{Instant, timeout};

use super::{
    bot::{Bot, BotError},
    messages,
    sender::message,
};
use crate::http::App;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Longer than a write waits for a lock, so that a chat linked just before one is still found.
const TIME_TO_READ_CHATS: Duration = Duration::from_secs(12);

pub struct OutageAlarm {
    app: App,
    bot: Arc<Bot>,
    /// What each linked chat was last told. `None` stands for a database that works.
    chats: BTreeMap<i64, Option<Outage>>,
    outage: Option<Outage>,
    unchanged_since: Instant,
}

impl OutageAlarm {
    pub fn new(app: App, bot: Arc<Bot>) -> OutageAlarm {
        OutageAlarm { app, bot, chats: BTreeMap::new(), outage: None, unchanged_since: Instant::now() }
    }

    async fn refresh_chats(&mut self) {
        if let Ok(Ok(linked)) = timeout(TIME_TO_READ_CHATS, self.app.users().on_telegram()).await {
            let with_what_it_knows = |chat: i64| (chat, self.chats.get(&chat).copied().flatten());
            self.chats = linked.into_iter().map(|(chat, _)| with_what_it_knows(chat)).collect();
        }
    }
}

#[async_trait]
impl Worker for OutageAlarm {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        if self.outage.is_none() {
            self.refresh_chats().await;
        }
        let fault = self.app.service.node_health().database;
        let outage = fault.as_ref().map(|fault| fault.outage);
        if outage != self.outage {
            self.outage = outage;
            self.unchanged_since = Instant::now();
        }
        // One failed write, or one that gets through, is not worth waking anyone for.
        if self.unchanged_since.elapsed() < renewal_interval(self.app.service.lease_term()) * 2 {
            return Ok(Pass::Done(LOOK_EVERY));
        }
        for (chat, told) in self.chats.iter_mut().filter(|(_, told)| **told != outage) {
            match self.bot.call("sendMessage", &message(*chat, &news(fault.as_ref()))).await {
                Ok(_) | Err(BotError::Refused(_)) => *told = outage,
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
        Some(fault) => html! { b { "Alert" } "\n" (messages::quoted(&fault.to_string())) },
        None => html! { b { "Resolved" } "\nThe database takes writes again." },
    }
}
