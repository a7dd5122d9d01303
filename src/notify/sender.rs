//! Turns new audit records into messages. Its place in the log moves only past what has been sent, so a restart loses none.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_engine::{
    proposals::summary,
    timeline::timeline,
    workers::{Pass, Trouble, Worker},
};
use lastword_gate::{
    ids::ProposalId,
    proposal::{Autonomy, ProposalStatus},
};
use lastword_market::setup::EndReason;
use lastword_perps::{Event, Happened};
use lastword_store::{Account, Logged, Record, StoreError, Trailed, User};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{bot::Bot, faults::FaultWatch, messages, outbox::Outbox, tail::Tail};
use crate::http::App;

const TAIL: Tail = Tail("telegram");
/// A record that cannot be put into words must not hold up the rest for ever.
const TRIES_TO_COMPOSE: u32 = 5;

pub struct Sender {
    app: App,
    bot: Arc<Bot>,
    outbox: Outbox,
    faults: FaultWatch,
    /// Every audit record up to here has been queued.
    read_until: Option<i64>,
    stored_place: Option<i64>,
    failures_to_compose: u32,
}

pub fn message(chat: i64, text: &Markup) -> Value {
    json!({"chat_id": chat, "text": text.0, "parse_mode": "HTML", "link_preview_options": {"is_disabled": true}})
}

impl Sender {
    pub fn new(app: App, bot: Arc<Bot>) -> Sender {
        Sender {
            app,
            bot,
            outbox: Outbox::default(),
            faults: FaultWatch::new(),
            read_until: None,
            stored_place: None,
            failures_to_compose: 0,
        }
    }

    /// Queues the next batch of the audit log. False if there was none.
    async fn queue_records(&mut self, linked: &[(i64, User)]) -> Result<bool, Trouble> {
        let service = self.app.service.clone();
        let place = match self.read_until {
            Some(place) => place,
            None => *self.read_until.insert(TAIL.place(&service).await?),
        };
        let batch = TAIL.read_after(&service, place).await?;
        for logged in batch.records.iter().filter(|_| !linked.is_empty()) {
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
        if let Some(place) = told_until.filter(|_| told_until != self.stored_place) {
            TAIL.move_to(&self.app.service, place).await?;
            self.stored_place = told_until;
        }
        Ok(())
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
            self.outbox.push(chat, message, Some(logged.seq));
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
}

#[async_trait]
impl Worker for Sender {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let linked = self.app.users().on_telegram().await?;
        // A chat that has been unlinked hears nothing more.
        self.outbox.keep_only(|chat| linked.iter().any(|(linked, _)| *linked == chat));
        let mut may_be_behind = false;
        if self.outbox.has_room() {
            may_be_behind = self.queue_records(&linked).await?;
            for (chat, text) in self.faults.news(&self.app.service, &linked).await? {
                self.outbox.push(chat, message(chat, &text), None);
            }
        }
        let sent = self.outbox.send_next(&self.bot).await;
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
