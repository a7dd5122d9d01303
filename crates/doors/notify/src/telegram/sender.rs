//! Turns new audit records into messages. Its place in the log moves only past what has been sent, so a restart loses
//! none.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_engine::{
    audit_tail::AuditTail,
    proposals::summary,
    records::{Account, Control, Logged, Record, StoreError, Trailed, User, Viewer},
    timeline::{TimelineError, evaluation, timeline},
    users::LinkedChat,
    views::AskedInChat,
    workers::{Pass, Trouble, Worker},
};
use lastword_gate::{
    ids::{AccountId, OrderId, PositionId, ProposalId},
    proposal::Autonomy,
};
use lastword_market::setup::EndReason;
use lastword_perps::{Event, Happened};
use maud::{Markup, html};
use serde_json::json;

use super::{
    Telegram,
    bot::BotError,
    faults::FaultWatch,
    messages,
    outbox::{ANY_CHAT_EVERY, Delivery, News, Outbox},
    pois::PoiWatch,
};

/// A record that cannot be put into words must not hold up the rest for ever.
const TRIES_TO_COMPOSE: u32 = 5;

/// The worker that tells the news.
pub struct Sender {
    telegram: Arc<Telegram>,
    tail: AuditTail,
    outbox: Outbox,
    faults: FaultWatch,
    pois: PoiWatch,
    /// Every audit record up to here has been queued.
    read_until: Option<i64>,
    stored_place: Option<i64>,
    failures_to_compose: u32,
}

#[async_trait]
impl Worker for Sender {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let linked = self.telegram.service.users().linked_chats().await?;
        // A chat that has been unlinked hears nothing more.
        self.outbox.keep_only(|id| linked.iter().any(|chat| chat.id == id));
        let mut may_be_behind = false;
        if self.outbox.has_room() {
            may_be_behind = self.queue_records(&linked).await?;
            for (chat, text) in self.faults.news(&self.telegram.service, &linked).await? {
                self.outbox.push(chat, text.into(), None);
            }
            for (chat, text) in self.pois.news(&self.telegram, &linked).await? {
                self.outbox.push(chat, text.into(), None);
            }
        }
        // The place is stored even if the send failed.
        let sent = self.outbox.send_next(&self.telegram.bot).await;
        self.store_place().await?;
        let mut rest = self.note(sent?, &linked).await?;
        if self.outbox.is_empty() {
            rest = rest.max(self.remove_spent_buttons().await?);
        }
        Ok(Pass::Done(if may_be_behind && self.outbox.is_empty() { Duration::ZERO } else { rest }))
    }

    fn retry_after(&self) -> Duration {
        self.outbox.back_off()
    }

    fn is_best_effort(&self) -> bool {
        true
    }
}

impl Sender {
    pub fn new(telegram: Arc<Telegram>) -> Sender {
        Sender {
            tail: AuditTail::new(telegram.service.clone(), "telegram"),
            pois: PoiWatch::starting_at(telegram.service.now()),
            telegram,
            outbox: Outbox::default(),
            faults: FaultWatch::new(),
            read_until: None,
            stored_place: None,
            failures_to_compose: 0,
        }
    }

    /// Stores what a delivery showed, and says how long to rest.
    async fn note(&self, delivery: Delivery, linked: &[LinkedChat]) -> Result<Duration, StoreError> {
        let service = &self.telegram.service;
        match delivery {
            Delivery::NotYet(wait) => return Ok(wait),
            Delivery::ChatIsShut { chat, cause } => service.users().note_chat_fault(chat, Some(&cause)).await?,
            Delivery::Sent { chat, message, asks_about } => {
                if let Some(proposal) = asks_about {
                    service.remember_buttons(&AskedInChat { proposal, chat, message }).await?;
                }
                if linked.iter().any(|linked| linked.id == chat && linked.user.telegram_fault.is_some()) {
                    service.users().note_chat_fault(chat, None).await?;
                }
            }
        }
        Ok(ANY_CHAT_EVERY)
    }

    /// Takes the buttons from a message whose proposal has ended, at whichever door, and says how long to rest.
    async fn remove_spent_buttons(&self) -> Result<Duration, Trouble> {
        let Some(asked) = self.telegram.service.spent_buttons().await? else { return Ok(Duration::ZERO) };
        let edit = json!({"chat_id": asked.chat, "message_id": asked.message, "reply_markup": {"inline_keyboard": []}});
        match self.telegram.bot.call("editMessageReplyMarkup", &edit).await {
            Err(BotError::Wait(wait)) => return Ok(wait),
            Err(error @ BotError::Unknown(_)) => return Err(error.into()),
            // A message that is gone, or already has no buttons, needs nothing more.
            Ok(_) | Err(BotError::Refused(_) | BotError::ChatIsShut(_)) => {}
        }
        self.telegram.service.forget_buttons(&asked).await?;
        Ok(Duration::ZERO)
    }

    /// Queues the next batch of the audit log. False if there was none.
    async fn queue_records(&mut self, linked: &[LinkedChat]) -> Result<bool, Trouble> {
        let place = match self.read_until {
            Some(place) => place,
            None => self.tail.place().await?,
        };
        self.read_until = Some(place);
        let batch = self.tail.read_after(place).await?;
        for logged in &batch.records {
            if let Err(trouble) = self.queue_record(logged, linked).await {
                self.failures_to_compose += 1;
                if self.failures_to_compose < TRIES_TO_COMPOSE {
                    return Err(trouble);
                }
                tracing::warn!("telegram: cannot tell audit record {}: {trouble}", logged.seq);
            }
            self.failures_to_compose = 0;
            self.read_until = Some(logged.seq);
        }
        self.read_until = batch.last.or(self.read_until);
        Ok(batch.last.is_some())
    }

    async fn store_place(&mut self) -> Result<(), StoreError> {
        let told_until = self.outbox.first_untold().map(|seq| seq - 1).or(self.read_until);
        if told_until != self.stored_place
            && let Some(place) = told_until
        {
            self.tail.move_to(place).await?;
            self.stored_place = told_until;
        }
        Ok(())
    }

    /// The account whose owner alone may read a record: its own, or else that of its private signal.
    async fn account_behind(&self, logged: &Logged) -> Result<Option<AccountId>, TimelineError> {
        let (None, Record::Setup(event)) = (&logged.account, &logged.record) else { return Ok(logged.account.clone()) };
        Ok(evaluation(self.telegram.service.as_ref(), event.evaluation.as_str(), &Viewer::Machine).await?.account)
    }

    /// Queues one record. An account's news goes to its owner alone, and the rest to everyone.
    async fn queue_record(&mut self, logged: &Logged, linked: &[LinkedChat]) -> Result<(), Trouble> {
        if linked.is_empty() {
            return Ok(());
        }
        let account = match &self.account_behind(logged).await? {
            Some(id) => match self.telegram.service.account(id).await {
                Err(StoreError::NoAccount(_)) => return Ok(()),
                account => Some(account?),
            },
            None => None,
        };
        let may_read = |user: &User| account.as_ref().is_none_or(|account| account.owner.as_ref() == Some(&user.name));
        let readers: Vec<_> = linked.iter().filter(|chat| may_read(&chat.user)).collect();
        if readers.is_empty() {
            return Ok(());
        }
        if matches!(&logged.record, Record::Control(controlled) if controlled.what == Control::Resumed) {
            return self.queue_resumption(logged.seq, account.as_ref(), &readers).await;
        }
        let Some(news) = self.compose(&logged.record, account.as_ref()).await? else { return Ok(()) };
        for chat in readers {
            self.outbox.push(chat.id, news.clone(), Some(logged.seq));
        }
        Ok(())
    }

    /// Tells each reader that a halt is lifted, and which of their accounts another halt still holds.
    async fn queue_resumption(
        &mut self,
        seq: i64,
        account: Option<&Account>,
        readers: &[&LinkedChat],
    ) -> Result<(), Trouble> {
        // Read everything first, so that a failed read queues nothing twice.
        let mut texts = Vec::new();
        for chat in readers {
            let their_own = self.telegram.service.accounts_of(&chat.user.name).await?;
            texts.push((chat.id, messages::resumed(account, &their_own)));
        }
        for (chat, text) in texts {
            self.outbox.push(chat, text.into(), Some(seq));
        }
        Ok(())
    }

    /// Puts a record into words. `None` if it is not worth a message.
    async fn compose(&self, record: &Record, account: Option<&Account>) -> Result<Option<News>, Trouble> {
        if let Some(account) = account
            && let Some(proposal) = awaiting_approval(record, account)
        {
            return self.ask(account, proposal).await;
        }
        let text = match record {
            Record::Setup(event) => self.of_setup(event, account).await?,
            Record::Condor { link, what } => self.of_condor(link, what, account).await?,
            Record::Control(controlled) => messages::of_control(account, &controlled.what),
        };
        Ok(text.map(News::from))
    }

    async fn of_condor(
        &self,
        link: &str,
        what: &Trailed,
        account: Option<&Account>,
    ) -> Result<Option<Markup>, Trouble> {
        let Some(account) = account else { return Ok(None) };
        let service = &self.telegram.service;
        if matches!(what, Trailed::OrderEnded { note: Some(_), will_retry: false, .. }) {
            let order = service.condor_order(account, &OrderId::new(link)).await?;
            return Ok(order.map(|order| messages::of_failed_order(account, &order)));
        }
        let condor = service.condor(account, &PositionId::new(link)).await?;
        Ok(condor.and_then(|condor| messages::of_condor(account, &condor.position, what)))
    }

    async fn of_setup(&self, event: &Event, account: Option<&Account>) -> Result<Option<Markup>, Trouble> {
        let service = self.telegram.service.as_ref();
        if matches!(event.what, Happened::PlanResolved { .. }) {
            let timeline = timeline(service, event.evaluation.as_str(), &Viewer::Machine).await?;
            if timeline.evaluation.skipped == Some(EndReason::Missed) {
                return Ok(None);
            }
            return Ok(messages::trade_plan(&timeline, &self.telegram.address));
        }
        let Some(account) = account else { return Ok(None) };
        let setup = match evaluation(service, event.evaluation.as_str(), &Viewer::Machine).await {
            Err(TimelineError::NotFound(_)) => return Ok(None),
            setup => setup?,
        };
        Ok(messages::of_position(account, &format!("{} {}", setup.symbol, setup.side), &event.what))
    }

    /// Asks for approval, unless it is too late.
    async fn ask(&self, account: &Account, id: ProposalId) -> Result<Option<News>, Trouble> {
        let Some(proposal) = self.telegram.service.pending_proposal(account, &id).await? else { return Ok(None) };
        let question = messages::about(account, "Approve?", &summary(&proposal, &account.settings.connection));
        let text = html! { (question) "\n" (self.telegram.address) "/proposals/" (id) };
        Ok(Some(News { text, asks_about: Some(id) }))
    }
}

/// The proposal that this record makes, if it needs its owner's answer.
fn awaiting_approval(record: &Record, account: &Account) -> Option<ProposalId> {
    // An agent answers its own on an autonomous account.
    if account.settings.autonomy != Autonomy::Approval {
        return None;
    }
    match record {
        Record::Setup(event) => match &event.what {
            Happened::Proposed { proposal, .. } | Happened::AdjustmentProposed { proposal, .. } => {
                Some(proposal.clone())
            }
            _ => None,
        },
        Record::Condor { link, what: Trailed::Proposed { .. } } => Some(ProposalId::new(link)),
        _ => None,
    }
}
