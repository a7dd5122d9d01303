//! Telegram's Bot API, as far as it is used.

use std::time::Duration;

use anyhow::Result;
use lastword_engine::settings::TelegramSettings;
use lastword_gate::wrapper::clipped;
use maud::Markup;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::outside::{client, no_reply, secret};

pub const LONG_POLL: Duration = Duration::from_secs(25);
const MAX_REPLY_BYTES: usize = 4 << 20;
const USUAL_PAUSE_SECONDS: u64 = 5;
const LONGEST_PAUSE_SECONDS: u64 = 600;

pub struct Bot {
    client: reqwest::Client,
    url: String,
    token: SecretString,
}

#[derive(Debug, thiserror::Error)]
pub enum BotError {
    #[error("Telegram asks for a pause of {} s", .0.as_secs())]
    Wait(Duration),
    /// Its user has blocked the bot or left Telegram, which is no fault of the service's.
    #[error("{0}")]
    ChatIsShut(String),
    /// Sending the same again would not help.
    #[error("Telegram refused: {0}")]
    Refused(String),
    #[error("no usable reply from Telegram: {0}")]
    Unknown(String),
}

impl Bot {
    pub fn new(TelegramSettings { token_env, url }: &TelegramSettings) -> Result<Bot> {
        let url = url.as_ref().map_or_else(|| "https://api.telegram.org".into(), ToString::to_string);
        let token = secret(token_env.as_deref().unwrap_or("TELEGRAM_BOT_TOKEN"))?;
        Ok(Bot { client: client()?, url, token })
    }

    /// Calls a method of the API, and returns its `result`.
    pub async fn call(&self, method: &str, body: &Value) -> Result<Value, BotError> {
        let token = self.token.expose_secret();
        let mut request = self.client.post(format!("{}/bot{token}/{method}", self.url)).json(body);
        if method == "getUpdates" {
            request = request.timeout(LONG_POLL * 2);
        }
        let response = request.send().await?;
        let status = response.status().as_u16();
        let mut reply = read_json(response).await?;
        if status == 200 && reply["ok"] == true {
            return Ok(reply["result"].take());
        }
        if status == 429 {
            let seconds = reply["parameters"]["retry_after"].as_u64().unwrap_or(USUAL_PAUSE_SECONDS);
            return Err(BotError::Wait(Duration::from_secs(seconds.min(LONGEST_PAUSE_SECONDS))));
        }
        let description = reply["description"].as_str().unwrap_or_default().replace(token, "[token]");
        let cause = format!("HTTP {status} {}", clipped(&description, 200));
        Err(match status {
            403 => BotError::ChatIsShut(clipped(&description, 200)),
            400 if description.contains("chat not found") => BotError::ChatIsShut(clipped(&description, 200)),
            // A wrong token is no fault of the message's, which can wait for the right one.
            401 | 404 => BotError::Unknown(format!("{cause}; check the bot's token")),
            400..500 => BotError::Refused(cause),
            _ => BotError::Unknown(cause),
        })
    }
}

impl From<reqwest::Error> for BotError {
    fn from(error: reqwest::Error) -> BotError {
        BotError::Unknown(no_reply(error))
    }
}

/// The body of a `sendMessage` call.
pub fn message(chat: i64, text: &Markup) -> Value {
    json!({"chat_id": chat, "text": text.0, "parse_mode": "HTML", "link_preview_options": {"is_disabled": true}})
}

/// A reply's body. Null if it is not JSON, or is too long.
async fn read_json(mut response: reqwest::Response) -> reqwest::Result<Value> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_REPLY_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(serde_json::from_slice(&bytes).unwrap_or_default())
}
