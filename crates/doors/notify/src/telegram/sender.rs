//! Turns new audit records into messages. Its place in the log moves only past what has been sent, so a restart loses
//! none.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_engine::{
    audit_tail::AuditTail,
    proposals::summary,
    records::{Account, Logged, Record, StoreError, Trailed, User, Viewer},
    timeline::{TimelineError, evaluation, timeline},
    users::LinkedChat,
    workers::{Pass, Trouble, Worker},
};
use lastword_gate::{
    ids::{AccountId, ProposalId},
    proposal::Autonomy,
};
use lastword_market::setup::EndReason;
use lastword_perps::{Event, Happened};
use maud::{Markup, html};

use super::{Telegram, bot::message, commands::buttons, faults::FaultWatch, messages, outbox::Outbox};

/// A record that cannot be put into words must not hold up the rest for ever.
const TRIES_TO_COMPOSE: u32 = 5;

/// The worker that tells the news.
pub struct Sender {
    telegram: Arc<Telegram>,
    tail: AuditTail,
    outbox: Outbox,
    faults: FaultWatch,
    /// Every audit record up to here has been queued.
    read_until: Option<i64>,
    stored_place: Option<i64>,
    failures_to_compose: u32,
}

/// What is said about one audit record.
struct News {
    text: Markup,
    /// The proposal that its buttons answer, if it has any.
    asks_about: Option<ProposalId>,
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
                self.outbox.push(chat, message(chat, &text), None);
            }
        }
        // The place is stored even if the send failed.
        let sent = self.outbox.send_next(&self.telegram.bot).await;
        self.store_place().await?;
        let rest = sent?;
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
            telegram,
            outbox: Outbox::default(),
            faults: FaultWatch::new(),
            read_until: None,
            stored_place: None,
            failures_to_compose: 0,
        }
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
        let Some(news) = self.compose(&logged.record, account.as_ref()).await? else { return Ok(()) };
        for chat in readers {
            let mut message = message(chat.id, &news.text);
            if let Some(proposal) = &news.asks_about {
                message["reply_markup"] = buttons(proposal);
            }
            self.outbox.push(chat.id, message, Some(logged.seq));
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
            Record::Condor { what, .. } => account.and_then(|account| messages::of_condor(account, what)),
            Record::Control(controlled) => messages::of_control(account, &controlled.what),
        };
        Ok(text.map(|text| News { text, asks_about: None }))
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
