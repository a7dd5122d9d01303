//! A fake Telegram and a fake Langfuse.

use std::sync::{Arc, Mutex};

pub use lastword_fakes::telegram::Condition;
use lastword_fakes::{
    model,
    telegram::{self, Message, Telegram},
};
use serde_json::Value;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use super::{Server, eventually, text, until};
use crate::Sandbox;

pub const OWNER: i64 = 77;

pub struct Messengers {
    pub telegram: Telegram,
    langfuse: MockServer,
    langfuse_condition: Arc<Mutex<Condition>>,
}

impl Messengers {
    pub async fn start() -> Messengers {
        let langfuse = MockServer::builder().start().await;
        let langfuse_condition = Arc::new(Mutex::new(Condition::Working));
        let condition = langfuse_condition.clone();
        let respond =
            move |request: &Request| condition.lock().unwrap().reply_to(request).unwrap_or(ResponseTemplate::new(200));
        Mock::given(matchers::any()).respond_with(respond).mount(&langfuse).await;
        Messengers { telegram: Telegram::start().await, langfuse, langfuse_condition }
    }

    pub fn sandbox() -> Sandbox {
        let keys = [
            ("TELEGRAM_BOT_TOKEN", telegram::TOKEN),
            ("LANGFUSE_PUBLIC_KEY", "pk-lf-1"),
            ("LANGFUSE_SECRET_KEY", "sk-lf-2"),
        ];
        keys.into_iter().fold(Sandbox::new(), |sandbox, (name, value)| sandbox.with_variable(name, value))
    }

    pub fn settings(&self) -> String {
        format!("[telegram]\nurl = '{}'\n[langfuse]\nurl = '{}'\n", self.telegram.url(), self.langfuse.uri())
    }

    pub fn set(&self, condition: Condition) {
        self.telegram.chats().condition = condition;
        *self.langfuse_condition.lock().unwrap() = condition;
    }

    /// The command that links a chat to this session's user.
    pub async fn link_command(server: &Server, session: &str) -> String {
        let page = server.post_form(session, "/telegram", "action=link").await.text;
        page[page.find("/start lw_").unwrap()..][..58].to_owned()
    }

    pub async fn link(&self, server: &Server, session: &str, chat: i64) {
        self.reply_with(chat, &Messengers::link_command(server, session).await, "is linked").await;
    }

    /// The next message to that chat.
    pub async fn say(&self, from: i64, said: &str) -> String {
        self.reply_with(from, said, "").await
    }

    /// The next message to that chat that has `part` in it. News can come between a command and its reply.
    pub async fn reply_with(&self, from: i64, said: &str, part: &str) -> String {
        let before = self.messages(from).len();
        self.telegram.chats().say(from, said);
        let reply = async || self.messages(from).into_iter().skip(before).find(|message| message.contains(part));
        eventually(&format!("the bot answers {said:.12} with {part}"), reply).await
    }

    /// What the presser is told.
    pub async fn press(&self, from: i64, data: &str) -> String {
        let press = self.telegram.chats().press(from, data);
        eventually("the press is answered", async || self.telegram.chats().answers.get(&press).cloned()).await
    }

    /// The data of the buttons that the message which says this has now, once it has come.
    pub async fn buttons(&self, saying: &str) -> Vec<String> {
        let is_it = |sent: &&Message| sent.text.contains(saying);
        let find = async || self.telegram.chats().messages.iter().find(is_it).map(|sent| sent.buttons.clone());
        eventually("a proposal is sent", find).await
    }

    pub async fn message_with(&self, part: &str) -> String {
        let find = async || self.messages(OWNER).into_iter().find(|message| message.contains(part));
        eventually(&format!("a message says {part}"), find).await
    }

    /// Those that Telegram has delivered.
    pub fn messages(&self, chat: i64) -> Vec<String> {
        self.telegram.chats().messages.iter().filter(|sent| sent.chat == chat).map(|sent| sent.text.clone()).collect()
    }

    /// Being asked to wait is the only refusal that a sound message to an open chat can get.
    pub fn assert_nothing_was_malformed(&self) {
        let refusals = self.telegram.chats().refusals.clone();
        assert!(refusals.iter().all(|refusal| [403, 429].contains(&refusal.code)), "{refusals:?}");
    }

    /// Each span as its path from the root, for the trace of this role.
    pub async fn tree(&self, role: &str) -> Vec<(String, Value)> {
        let spans = async || {
            let batches = self.batches().await;
            Vec::from_iter(
                batches
                    .iter()
                    .flat_map(|batch| batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()),
            )
        };
        until(&format!("the {role}'s trace is sent"), async || spans().await.iter().any(|span| span["name"] == role))
            .await;
        let spans = spans().await;
        let trace = &spans.iter().find(|span| span["name"] == role).unwrap()["traceId"];
        let path = |span| {
            let parent = |child: &&Value| spans.iter().find(|other| other["spanId"] == child["parentSpanId"]);
            let names: Vec<_> = std::iter::successors(Some(span), parent).map(|span| text(&span["name"])).collect();
            Vec::from_iter(names.into_iter().rev().skip(1)).join(" / ")
        };
        spans.iter().filter(|span| span["traceId"] == *trace).map(|span| (path(span), span.clone())).collect()
    }

    pub async fn traces(&self) -> String {
        Value::from(self.batches().await).to_string()
    }

    pub async fn assert_nothing_secret(&self, log: &str) {
        let sent = self.telegram.everything_sent().await + &self.traces().await;
        for secret in [model::REASONING, model::KEY, lastword_fakes::SECRET, telegram::TOKEN, "sk-lf-2"] {
            assert!(!sent.contains(secret) && !log.contains(secret), "{secret}");
        }
        for request in self.langfuse.received_requests().await.unwrap() {
            assert_eq!(
                [&request.headers["authorization"], &request.headers["x-langfuse-ingestion-version"]],
                ["Basic cGstbGYtMTpzay1sZi0y", "4"]
            );
        }
        self.assert_nothing_was_malformed();
    }

    async fn batches(&self) -> Vec<Value> {
        let requests = self.langfuse.received_requests().await.unwrap();
        let traces = requests.iter().filter(|request| request.url.path() == "/api/public/otel/v1/traces");
        traces.map(|request| request.body_json().unwrap()).collect()
    }
}

pub fn attribute(span: &Value, key: &str) -> String {
    text(
        &span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key).unwrap()["value"]["stringValue"],
    )
}
