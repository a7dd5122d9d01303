//! The bot's private chats, and the methods that act on them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{BOT_NAME, Condition, markup::plain_text};

/// In UTF-16 units, once its markup is parsed.
const MAX_TEXT: usize = 4_096;
const MAX_ANSWER_CHARS: usize = 200;
const MAX_BUTTON_BYTES: usize = 64;
const MAX_UPDATES: u64 = 100;
/// A chat takes one message a second, after a short burst.
const BURST: usize = 3;
const MOST_IN_A_SECOND: usize = 30;

#[derive(Default)]
pub struct Chats {
    pub condition: Condition,
    /// Those that were delivered, oldest first.
    pub messages: Vec<Message>,
    /// What was shown to whoever pressed a button, by the id of the press.
    pub answers: BTreeMap<String, String>,
    pub refusals: Vec<Refusal>,
    started: BTreeSet<i64>,
    blocked: BTreeSet<i64>,
    flooded_until: Option<Instant>,
    updates: Vec<Value>,
    last_update: i64,
    unanswered_presses: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct Message {
    pub chat: i64,
    /// With its markup.
    pub text: String,
    /// The data of each button that it has now.
    pub buttons: Vec<String>,
    at: Instant,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub code: u16,
    pub description: String,
    pub retry_after: Option<u64>,
}

impl Refusal {
    pub(super) fn new(code: u16, description: &str) -> Refusal {
        Refusal { code, description: description.into(), retry_after: None }
    }

    fn bad_request(why: &str) -> Refusal {
        Refusal::new(400, &format!("Bad Request: {why}"))
    }

    fn too_fast(seconds: u64) -> Refusal {
        Refusal {
            retry_after: Some(seconds),
            ..Refusal::new(429, &format!("Too Many Requests: retry after {seconds}"))
        }
    }
}

impl Chats {
    /// A user writes to the bot, which also unblocks it.
    pub fn say(&mut self, from: i64, text: &str) {
        self.started.insert(from);
        self.blocked.remove(&from);
        self.push("message", json!({"from": {"id": from}, "chat": {"id": from, "type": "private"}, "text": text}));
    }

    /// A user presses a button, whose data need not be that of any message. Returns the id of the press.
    pub fn press(&mut self, from: i64, data: &str) -> String {
        let id = format!("press-{}", self.last_update);
        self.unanswered_presses.insert(id.clone());
        self.push("callback_query", json!({"id": id, "from": {"id": from}, "chat_instance": "1", "data": data}));
        id
    }

    pub fn block(&mut self, chat: i64) {
        self.blocked.insert(chat);
    }

    /// Refuses every message for a time, as flood control does.
    pub fn flood_for(&mut self, time: Duration) {
        self.flooded_until = Some(Instant::now() + time);
    }

    pub(super) fn call(&mut self, method: &str, body: &Value) -> Result<Value, Refusal> {
        match method {
            "getMe" => Ok(json!({"id": 123, "is_bot": true, "first_name": "Fake", "username": BOT_NAME})),
            "getUpdates" => Ok(self.updates(body)),
            "sendMessage" => self.send(body),
            "editMessageReplyMarkup" => self.edit_buttons(body),
            "answerCallbackQuery" => self.answer(body),
            _ => Err(Refusal::new(404, "Not Found")),
        }
    }

    fn push(&mut self, kind: &str, content: Value) {
        self.last_update += 1;
        self.updates.push(json!({"update_id": self.last_update, kind: content}));
    }

    /// An update comes again until a later offset confirms it.
    fn updates(&mut self, body: &Value) -> Value {
        self.updates.retain(|update| update["update_id"].as_i64() >= body["offset"].as_i64());
        let limit = body["limit"].as_u64().unwrap_or(MAX_UPDATES).clamp(1, MAX_UPDATES);
        self.updates.iter().take(limit as usize).cloned().collect()
    }

    fn send(&mut self, body: &Value) -> Result<Value, Refusal> {
        let chat = self.open_chat(body)?;
        let text = body["text"].as_str().unwrap_or_default();
        let plain = match body["parse_mode"].as_str() {
            None => text.to_owned(),
            Some("HTML") => {
                plain_text(text).map_err(|why| Refusal::bad_request(&format!("can't parse entities: {why}")))?
            }
            Some(_) => return Err(Refusal::bad_request("unsupported parse_mode")),
        };
        if plain.trim().is_empty() {
            return Err(Refusal::bad_request("message text is empty"));
        }
        if plain.encode_utf16().count() > MAX_TEXT {
            return Err(Refusal::bad_request("message is too long"));
        }
        let buttons = buttons_of(body)?;
        self.keep_pace(chat)?;
        self.messages.push(Message { chat, text: text.into(), buttons, at: Instant::now() });
        Ok(json!({"message_id": self.messages.len(), "chat": {"id": chat}, "text": plain}))
    }

    fn edit_buttons(&mut self, body: &Value) -> Result<Value, Refusal> {
        let chat = self.open_chat(body)?;
        let buttons = buttons_of(body)?;
        let place = body["message_id"].as_u64().and_then(|id| id.checked_sub(1));
        let message = place.and_then(|place| self.messages.get_mut(place as usize)).filter(|sent| sent.chat == chat);
        let message = message.ok_or_else(|| Refusal::bad_request("message to edit not found"))?;
        if message.buttons == buttons {
            return Err(Refusal::bad_request("message is not modified"));
        }
        message.buttons = buttons;
        Ok(json!({"message_id": body["message_id"], "chat": {"id": chat}}))
    }

    fn answer(&mut self, body: &Value) -> Result<Value, Refusal> {
        let id = body["callback_query_id"].as_str().unwrap_or_default();
        let text = body["text"].as_str().unwrap_or_default();
        if text.chars().count() > MAX_ANSWER_CHARS {
            return Err(Refusal::bad_request("MESSAGE_TOO_LONG"));
        }
        if !self.unanswered_presses.remove(id) {
            return Err(Refusal::bad_request("query is too old and response timeout expired or query ID is invalid"));
        }
        self.answers.insert(id.into(), text.into());
        Ok(true.into())
    }

    fn open_chat(&self, body: &Value) -> Result<i64, Refusal> {
        let chat = body["chat_id"].as_i64().filter(|chat| self.started.contains(chat));
        let chat = chat.ok_or_else(|| Refusal::bad_request("chat not found"))?;
        if self.blocked.contains(&chat) {
            return Err(Refusal::new(403, "Forbidden: bot was blocked by the user"));
        }
        Ok(chat)
    }

    fn keep_pace(&self, chat: i64) -> Result<(), Refusal> {
        if let Some(left) = self.flooded_until.and_then(|until| until.checked_duration_since(Instant::now())) {
            return Err(Refusal::too_fast(left.as_secs() + 1));
        }
        let within = |seconds: usize| {
            self.messages.iter().filter(move |sent| sent.at.elapsed() < Duration::from_secs(seconds as u64))
        };
        let to_this_chat = within(BURST).filter(|sent| sent.chat == chat).count();
        if to_this_chat > BURST || within(1).count() >= MOST_IN_A_SECOND {
            return Err(Refusal::too_fast(1));
        }
        Ok(())
    }
}

fn buttons_of(body: &Value) -> Result<Vec<String>, Refusal> {
    let rows = body["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let data = |button: &Value| {
        let data = button["callback_data"].as_str().filter(|data| (1..=MAX_BUTTON_BYTES).contains(&data.len()));
        data.map(str::to_owned).ok_or_else(|| Refusal::bad_request("BUTTON_DATA_INVALID"))
    };
    rows.flat_map(|row| row.as_array().into_iter().flatten()).map(data).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_refuses_what_telegram_refuses() {
        let mut chats = Chats::default();
        chats.say(1, "/start");
        let long_data = json!({"inline_keyboard": [[{"text": "x", "callback_data": "x".repeat(65)}]]});
        for (body, expected) in [
            (json!({"chat_id": 2, "text": "x"}), "chat not found"),
            (json!({"chat_id": 1, "text": "<b></b>", "parse_mode": "HTML"}), "text is empty"),
            (json!({"chat_id": 1, "text": "1 < 2", "parse_mode": "HTML"}), "can't parse entities"),
            (json!({"chat_id": 1, "text": "<p>x</p>", "parse_mode": "HTML"}), "can't parse entities"),
            (json!({"chat_id": 1, "text": "<b>x", "parse_mode": "HTML"}), "can't parse entities"),
            (json!({"chat_id": 1, "text": "🔴".repeat(2_049)}), "too long"),
            (json!({"chat_id": 1, "text": "x", "reply_markup": long_data}), "BUTTON_DATA_INVALID"),
        ] {
            assert!(chats.call("sendMessage", &body).unwrap_err().description.contains(expected), "{expected}");
        }
        let longest =
            json!({"chat_id": 1, "text": format!("<b>{}</b>", "&lt;".repeat(MAX_TEXT)), "parse_mode": "HTML"});
        assert!(chats.call("sendMessage", &longest).is_ok());
        let short = json!({"chat_id": 1, "text": "x"});
        assert_eq!((0..1_000).find_map(|_| chats.call("sendMessage", &short).err()), Some(Refusal::too_fast(1)));
    }
}
