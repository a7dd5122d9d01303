//! A fake Telegram and a fake Langfuse.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use lastword_fakes::model;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use super::{Server, eventually, text, until};
use crate::Sandbox;

const BOT_TOKEN: &str = "123:secret-bot-token";
pub const OWNER: i64 = 77;

#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    Working,
    Hung,
    Failing,
}

pub struct Messengers {
    server: MockServer,
    updates: Arc<Mutex<Vec<Value>>>,
    condition: Arc<Mutex<Condition>>,
}

impl Messengers {
    pub async fn start() -> Messengers {
        let messengers = Messengers {
            server: MockServer::builder().start().await,
            updates: Arc::default(),
            condition: Arc::new(Condition::Working.into()),
        };
        let (updates, condition) = (messengers.updates.clone(), messengers.condition.clone());
        let respond = move |request: &Request| {
            let offset = request.body_json::<Value>().unwrap()["offset"].as_i64().unwrap_or(0);
            let mut updates = updates.lock().unwrap();
            updates.retain(|update| update["update_id"].as_i64().unwrap() >= offset);
            match *condition.lock().unwrap() {
                Condition::Working => ResponseTemplate::new(200).set_body_json(json!({"ok": true, "result": *updates})),
                Condition::Hung => ResponseTemplate::new(200).set_delay(Duration::from_secs(3_600)),
                Condition::Failing => {
                    ResponseTemplate::new(500).set_body_json(json!({"description": request.url.path()}))
                }
            }
        };
        Mock::given(matchers::any()).respond_with(respond).mount(&messengers.server).await;
        messengers
    }

    pub fn sandbox() -> Sandbox {
        let keys =
            [("TELEGRAM_BOT_TOKEN", BOT_TOKEN), ("LANGFUSE_PUBLIC_KEY", "pk-lf-1"), ("LANGFUSE_SECRET_KEY", "sk-lf-2")];
        keys.into_iter().fold(Sandbox::new(), |sandbox, (name, value)| sandbox.with_variable(name, value))
    }

    pub fn settings(&self) -> String {
        format!("[telegram]\nurl = '{0}'\n[langfuse]\nurl = '{0}'\n", self.server.uri())
    }

    pub fn set(&self, condition: Condition) {
        *self.condition.lock().unwrap() = condition;
    }

    pub async fn link(&self, server: &Server, session: &str, chat: i64) {
        let page = server.post_form(session, "/telegram", "linked=true").await.text;
        assert!(self.say(chat, &page[page.find("/start lw_").unwrap()..][..58]).await.contains("is linked"));
    }

    /// The bot's reply.
    pub async fn say(&self, from: i64, said: &str) -> String {
        let before = self.messages(from).await.len();
        self.push(json!({"message": {"from": {"id": from}, "chat": {"id": from}, "text": said}}));
        eventually("the bot replies", async || self.messages(from).await.get(before).cloned()).await
    }

    /// What the presser is told.
    pub async fn press(&self, from: i64, data: &str) -> String {
        let before = self.bodies("answerCallbackQuery").await.len();
        self.push(json!({"callback_query": {"id": "q", "from": {"id": from}, "data": data, "message": {"message_id": 1, "chat": {"id": OWNER}}}}));
        text(
            &eventually("the press is answered", async || {
                self.bodies("answerCallbackQuery").await.get(before).cloned()
            })
            .await["text"],
        )
    }

    /// The data of the approve button on the message that says this.
    pub async fn button(&self, saying: &str) -> String {
        let find = async || {
            self.bodies("sendMessage")
                .await
                .into_iter()
                .find(|sent| sent["reply_markup"].is_object() && text(&sent["text"]).contains(saying))
        };
        text(&eventually("a proposal is sent", find).await["reply_markup"]["inline_keyboard"][0][0]["callback_data"])
    }

    pub async fn message_with(&self, part: &str) -> String {
        eventually(&format!("a message says {part}"), async || {
            self.messages(OWNER).await.into_iter().find(|message| message.contains(part))
        })
        .await
    }

    pub async fn messages(&self, chat: i64) -> Vec<String> {
        self.bodies("sendMessage")
            .await
            .iter()
            .filter(|sent| sent["chat_id"] == chat)
            .map(|sent| text(&sent["text"]))
            .collect()
    }

    /// Each span as its path from the root, for the trace of this role.
    pub async fn tree(&self, role: &str) -> Vec<(String, Value)> {
        let spans = async || {
            let batches = self.bodies("/api/public/otel/v1/traces").await;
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
        Value::from(self.bodies("/api/public/otel/v1/traces").await).to_string()
    }

    pub async fn assert_nothing_secret(&self, log: &str) {
        let requests = self.server.received_requests().await.unwrap();
        let sent: String = requests.iter().map(|request| String::from_utf8_lossy(&request.body).into_owned()).collect();
        for secret in [model::REASONING, model::KEY, lastword_fakes::SECRET, BOT_TOKEN, "sk-lf-2"] {
            assert!(!sent.contains(secret) && !log.contains(secret), "{secret}");
        }
        for request in requests.iter().filter(|request| request.url.path().ends_with("traces")) {
            assert_eq!(
                [&request.headers["authorization"], &request.headers["x-langfuse-ingestion-version"]],
                ["Basic cGstbGYtMTpzay1sZi0y", "4"]
            );
        }
    }

    async fn bodies(&self, path_end: &str) -> Vec<Value> {
        let requests = self.server.received_requests().await.unwrap();
        requests
            .iter()
            .filter(|request| request.url.path().ends_with(path_end))
            .map(|request| request.body_json().unwrap())
            .collect()
    }

    fn push(&self, mut update: Value) {
        update["update_id"] = (jiff::Timestamp::now().as_microsecond()).into();
        self.updates.lock().unwrap().push(update);
    }
}

pub fn attribute(span: &Value, key: &str) -> String {
    text(
        &span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key).unwrap()["value"]["stringValue"],
    )
}

#[tokio::test]
async fn a_button_pressed_by_someone_else_twice_or_late_does_nothing() {
    let (messengers, sandbox) = (Messengers::start().await, Messengers::sandbox());
    sandbox.write("home/lastword.toml", messengers.settings());
    sandbox.run("account add paper --venue paper").ok();
    sandbox.run("account autonomy paper approval").ok();
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    messengers.link(&server, &admin, OWNER).await;
    messengers.link(&server, &server.invite(&admin, "bob").await, 88).await;
    let orders = async || server.get(&admin, "/v1/orders").await["condor_orders"].as_array().unwrap().len();

    let mut client = crate::mcp_client::Client::start(&sandbox, "--proposal-ttl 1h");
    let confirm = client.propose_entry();
    assert!(client.try_call("trade", confirm.clone()).unwrap_err().contains(&format!("{}/proposals/", server.url)));
    let button = messengers.button(&text(&confirm["proposal_id"])).await;
    assert!(messengers.press(99, &button).await.contains("linked owner"));
    assert!(messengers.press(88, &button).await.starts_with("PROPOSAL_NOT_FOUND"));
    assert_eq!(orders().await, 0);
    assert!(messengers.press(OWNER, &button).await.starts_with("Approved"));
    assert!(messengers.press(OWNER, &button).await.starts_with("PROPOSAL_ALREADY_CONSUMED"));
    messengers.message_with("Filled: condor").await;

    let late = crate::mcp_client::Client::start(&sandbox, "--proposal-ttl 1ms").propose_entry();
    assert!(
        messengers.press(OWNER, &format!("a:{}", text(&late["proposal_id"]))).await.starts_with("PROPOSAL_EXPIRED")
    );
    assert_eq!((orders().await, messengers.messages(88).await.len()), (1, 1));

    assert!(
        messengers.say(99, "/halt").await.contains("not linked")
            && server.get(&admin, "/v1/halts").await["accounts"] == json!({})
    );
    assert!(
        messengers.say(OWNER, "/status").await.contains("puts")
            && !messengers.say(88, "/status").await.contains("puts")
    );
    messengers.say(OWNER, "/halt").await;
    assert_eq!(server.get(&admin, "/v1/halts").await["accounts"]["paper"], "by admin on Telegram");
    let condors = async || server.get(&admin, "/v1/positions").await["condors"].as_array().unwrap().len();
    messengers.say(OWNER, "/flatten").await;
    messengers.message_with("/flatten all").await;
    assert_eq!(condors().await, 1);
    messengers.say(OWNER, "/flatten ALL").await;
    messengers.message_with("nothing of ours is open").await;
    assert_eq!(condors().await, 0);
    sandbox.run_with_input("user password admin", "another password").ok();
    messengers.say(OWNER, "/status").await;
    let is_told = async || messengers.messages(OWNER).await.iter().any(|message| message.contains("not linked"));
    until("the chat is told that it is not linked", is_told).await;
}

#[tokio::test]
async fn messages_that_are_still_queued_at_a_restart_are_sent_after_it() {
    let messengers = Messengers::start().await;
    let sandbox = Messengers::sandbox();
    sandbox.write("home/lastword.toml", messengers.settings());
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    messengers.link(&server, &admin, OWNER).await;

    // A chat gets one message a second, so most of these are still queued when the first arrives.
    for number in 1..=5 {
        server.ok(&admin, "PUT /v1/service/halt", json!({"reason": format!("reason {number}")})).await;
    }
    messengers.message_with("reason 2").await;
    server.stop().await;
    let server = Server::start(&sandbox, "");
    server.ok(&admin, "PUT /v1/service/halt", json!({"reason": "reason 6"})).await;
    messengers.message_with("reason 6").await;

    let messages = messengers.messages(OWNER).await;
    let times_sent = |number: u32| messages.iter().filter(|text| text.contains(&format!("reason {number}"))).count();
    assert_eq!(times_sent(1), 1, "{messages:?}");
    assert!((2..=5).all(|number| times_sent(number) > 0), "{messages:?}");
}
