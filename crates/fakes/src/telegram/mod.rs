//! A fake of Telegram's Bot API. It refuses what the real one does: a wrong token, bad markup, a message that is too long,
//! a chat that has not written first or has blocked the bot, and messages that come too fast.

mod chats;
mod markup;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

pub use self::chats::{Chats, Message, Refusal};

pub const TOKEN: &str = "123:secret-bot-token";
pub const BOT_NAME: &str = "fake_lastword_bot";

/// How Telegram as a whole is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Condition {
    #[default]
    Working,
    Hung,
    /// Its errors quote the address, token and all.
    Failing,
}

/// Serves on loopback until it is dropped.
pub struct Telegram {
    server: MockServer,
    chats: Arc<Mutex<Chats>>,
}

impl Telegram {
    pub async fn start() -> Telegram {
        let telegram = Telegram { server: MockServer::builder().start().await, chats: Arc::default() };
        let chats = telegram.chats.clone();
        let respond = move |request: &Request| respond(&mut chats.lock().unwrap(), request);
        Mock::given(matchers::any()).respond_with(respond).mount(&telegram.server).await;
        telegram
    }

    pub fn url(&self) -> String {
        self.server.uri()
    }

    /// The users' side of it.
    pub fn chats(&self) -> MutexGuard<'_, Chats> {
        self.chats.lock().unwrap()
    }

    /// The body of every request so far, taken or not.
    pub async fn everything_sent(&self) -> String {
        let requests = self.server.received_requests().await.unwrap();
        requests.iter().map(|request| String::from_utf8_lossy(&request.body).into_owned()).collect()
    }
}

impl Condition {
    /// What any request gets, unless it is working.
    pub fn reply_to(self, request: &Request) -> Option<ResponseTemplate> {
        match self {
            Condition::Working => None,
            Condition::Hung => Some(ResponseTemplate::new(200).set_delay(Duration::from_secs(3_600))),
            Condition::Failing => {
                Some(ResponseTemplate::new(500).set_body_json(json!({"description": request.url.path()})))
            }
        }
    }
}

fn respond(chats: &mut Chats, request: &Request) -> ResponseTemplate {
    if let Some(reply) = chats.condition.reply_to(request) {
        return reply;
    }
    let answer = match request.url.path().strip_prefix(&format!("/bot{TOKEN}/")) {
        Some(method) => chats.call(method, &request.body_json().unwrap_or(Value::Null)),
        None => Err(Refusal::new(401, "Unauthorized")),
    };
    match answer {
        Ok(result) => ResponseTemplate::new(200).set_body_json(json!({"ok": true, "result": result})),
        Err(refusal) => {
            let mut body = json!({"ok": false, "error_code": refusal.code, "description": refusal.description});
            if let Some(seconds) = refusal.retry_after {
                body["parameters"] = json!({"retry_after": seconds});
            }
            let status = refusal.code;
            chats.refusals.push(refusal);
            ResponseTemplate::new(status).set_body_json(body)
        }
    }
}
