//! Turns new audit records into messages, and sends them at the pace that Telegram allows.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use lastword_engine::{
    proposals::summary,
    service::Status,
    timeline::timeline,
    workers::{Pass, Trouble, Worker},
};
use lastword_gate::{
    ids::ProposalId,
    proposal::{Autonomy, ProposalStatus},
};
use lastword_market::setup::EndReason;
use lastword_store::{Account, Event, Happened, Logged, Record, StoreError, Trailed, User};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{
    bot::{Bot, BotError},
    messages,
    tail::Tail,
};
use crate::http::App;

const TAIL: Tail = Tail("telegram");
const MAX_QUEUED: usize = 500;
const MAX_TRIES: u32 = 20;
const ONE_CHAT_EVERY: Duration = Duration::from_secs(1);
const ANY_CHAT_EVERY: Duration = Duration::from_millis(50);
const FAULTS_EVERY: Duration = Duration::from_secs(60);

pub struct Sender {
    app: App,
    bot: Arc<Bot>,
    /// Each with how often it has been tried.
    queue: VecDeque<(Value, u32)>,
    /// The chats that have just had a message.
    resting: Vec<(Value, Instant)>,
    faults: Faults,
}

/// A fault is told once, when it has lasted from one check to the next.
struct Faults {
    checked_at: Instant,
    seen: BTreeSet<(i64, String)>,
    told: BTreeSet<(i64, String)>,
}

pub fn message(chat: i64, text: &Markup) -> Value {
    json!({"chat_id": chat, "text": text.0, "parse_mode": "HTML", "link_preview_options": {"is_disabled": true}})
}

impl Sender {
    pub fn new(app: App, bot: Arc<Bot>) -> Sender {
        let faults = Faults { checked_at: Instant::now(), seen: BTreeSet::new(), told: BTreeSet::new() };
        Sender { app, bot, queue: VecDeque::new(), resting: Vec::new(), faults }
    }

    fn push(&mut self, message: Value) {
        if self.queue.len() == MAX_QUEUED {
            tracing::warn!("telegram: the queue is full, so its oldest message is dropped");
            self.queue.pop_front();
        }
        self.queue.push_back((message, 0));
    }

    /// An account's news goes to its owner alone, and the rest to everyone.
    async fn queue_record(&mut self, logged: &Logged, linked: &[(i64, User)]) -> Result<(), Trouble> {
        let account = match &logged.account {
            Some(id) => match self.app.service.store.account(id).await {
                Err(StoreError::NoAccount(_)) => return Ok(()),
                account => Some(account?),
            },
            None => None,
        };
        let is_reader = |user: &User| account.as_ref().is_none_or(|account| account.owner.as_ref() == Some(&user.name));
        let chats: Vec<_> = linked.iter().filter(|(_, user)| is_reader(user)).map(|(chat, _)| *chat).collect();
        if chats.is_empty() {
            return Ok(());
        }
        let Some((text, proposal)) = self.compose(&logged.record, account.as_ref()).await? else { return Ok(()) };
        for chat in chats {
            let mut message = message(chat, &text);
            if let Some(id) = &proposal {
                let buttons = [("Approve", 'a'), ("Reject", 'r')]
                    .map(|(text, key)| json!({"text": text, "callback_data": format!("{key}:{id}")}));
                message["reply_markup"] = json!({"inline_keyboard": [buttons]});
            }
            self.push(message);
        }
        Ok(())
    }

    async fn compose(
        &self,
        record: &Record,
        account: Option<&Account>,
    ) -> Result<Option<(Markup, Option<ProposalId>)>, Trouble> {
        let store = &self.app.service.store;
        let text = match (record, account) {
            (
                Record::Setup(Event {
                    what: Happened::Proposed { proposal, .. } | Happened::AdjustmentProposed { proposal, .. },
                    ..
                }),
                Some(account),
            ) => {
                return self.ask(account, proposal.clone()).await;
            }
            (Record::Condor { link, what: Trailed::Proposed { .. } }, Some(account))
                if account.settings.autonomy == Autonomy::Approval =>
            {
                return self.ask(account, ProposalId::new(link)).await;
            }
            (Record::Setup(Event { evaluation, what: Happened::PlanResolved { .. }, .. }), _) => {
                let timeline = Some(timeline(store, evaluation.as_str()).await?)
                    .filter(|it| it.evaluation.skipped != Some(EndReason::Missed));
                timeline.and_then(|timeline| messages::trade_plan(&timeline, &self.app.address))
            }
            (Record::Setup(Event { evaluation, what, .. }), Some(account)) => {
                let setup = store.evaluations_starting(evaluation.as_str()).await?.pop();
                setup
                    .and_then(|setup| messages::of_position(account, &format!("{} {}", setup.symbol, setup.side), what))
            }
            (Record::Condor { what, .. }, Some(account)) => messages::of_condor(account, what),
            (Record::Control(controlled), account) => messages::of_control(account, &controlled.what),
            (_, None) => None,
        };
        Ok(text.map(|text| (text, None)))
    }

    async fn ask(&self, account: &Account, id: ProposalId) -> Result<Option<(Markup, Option<ProposalId>)>, Trouble> {
        let service = &self.app.service;
        let found = service.store.proposal(&account.id, &id).await?;
        Ok(found.filter(|proposal| service.status_of(proposal, account) == ProposalStatus::Pending).map(|proposal| {
            let asked = messages::about(account, "Approve?", &summary(&proposal, &account.settings.connection));
            (html! { (asked) "\n" (self.app.address) "/proposals/" (id) }, Some(id))
        }))
    }

    async fn queue_faults(&mut self, linked: &[(i64, User)]) -> Result<(), Trouble> {
        let (service, mut seen) = (self.app.service.clone(), BTreeSet::new());
        for (chat, user) in linked {
            let Status { faults, notes, .. } = service.status(service.store.accounts_of(&user.name).await?).await?;
            // A fault's cause can be worded anew each time.
            let faults = faults.iter().map(|fault| (fault.split(": ").next().unwrap_or_default(), fault));
            for (key, fault) in faults.chain(notes.iter().map(|note| (note.as_str(), note))) {
                let key = (*chat, key.to_owned());
                if self.faults.seen.contains(&key) && self.faults.told.insert(key.clone()) {
                    self.push(message(*chat, &html! { b { "Alert" } "\n" (messages::quoted(fault)) }));
                }
                seen.insert(key);
            }
        }
        self.faults = Faults { checked_at: Instant::now(), told: &self.faults.told & &seen, seen };
        Ok(())
    }

    async fn send_next(&mut self) -> Result<Duration, Trouble> {
        self.resting.retain(|(_, sent_at)| sent_at.elapsed() < ONE_CHAT_EVERY);
        let next =
            self.queue.iter().position(|(message, _)| self.resting.iter().all(|(chat, _)| *chat != message["chat_id"]));
        let Some((message, tries)) = next.and_then(|next| self.queue.remove(next)) else { return Ok(ONE_CHAT_EVERY) };
        match self.bot.call("sendMessage", &message).await {
            Ok(_) => {
                self.resting.push((message["chat_id"].clone(), Instant::now()));
                Ok(ANY_CHAT_EVERY)
            }
            Err(error) => {
                if !matches!(error, BotError::Refused(_)) && tries < MAX_TRIES {
                    self.queue.push_front((message, tries + 1));
                }
                if let BotError::Wait(wait) = error { Ok(wait) } else { Err(error.into()) }
            }
        }
    }
}

#[async_trait]
impl Worker for Sender {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let service = self.app.service.clone();
        let (batch, linked) = (TAIL.read(&service).await?, self.app.users().on_telegram().await?);
        // Passed first: a record that cannot be told must not be tried for ever.
        TAIL.pass(&service, &batch).await?;
        for logged in batch.records.iter().filter(|_| !linked.is_empty()) {
            if let Err(trouble) = self.queue_record(logged, &linked).await {
                tracing::warn!("telegram: cannot tell audit record {}: {trouble}", logged.seq);
            }
        }
        if self.faults.checked_at.elapsed() >= FAULTS_EVERY {
            self.queue_faults(&linked).await?;
        }
        // A chat that has been unlinked hears nothing more.
        self.queue.retain(|(message, _)| linked.iter().any(|(chat, _)| message["chat_id"] == *chat));
        let is_behind = self.queue.is_empty() && batch.last.is_some();
        Ok(Pass::Done(if is_behind { Duration::ZERO } else { self.send_next().await? }))
    }

    fn is_best_effort(&self) -> bool {
        true
    }
}
