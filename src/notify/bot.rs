//! Telegram's Bot API, as far as it is used.

use std::time::Duration;

use anyhow::Result;
use lastword_engine::settings::TelegramSettings;
use lastword_gate::wrapper::clipped;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{client, no_reply, secret};

pub const LONG_POLL: Duration = Duration::from_secs(25);
const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct Bot {
    client: reqwest::Client,
    url: String,
    token: SecretString,
}

#[derive(Debug, thiserror::Error)]
pub enum BotError {
    #[error("Telegram asks for a pause of {} s", .0.as_secs())]
    Wait(Duration),
    /// Sending the same again would not help.
    #[error("Telegram refused: {0}")]
    Refused(String),
    #[error("no usable reply from Telegram: {0}")]
    Unknown(String),
}

impl Bot {
    pub fn new(TelegramSettings { token_env, url }: &TelegramSettings) -> Result<Bot> {
        let url = url.as_ref().map_or_else(|| "https://api.telegram.org".into(), ToString::to_string);
        Ok(Bot { client: client()?, url, token: secret(token_env.as_deref().unwrap_or("TELEGRAM_BOT_TOKEN"))? })
    }

    pub async fn call(&self, method: &str, body: &Value) -> Result<Value, BotError> {
        let (token, lost) = (self.token.expose_secret(), |error| BotError::Unknown(no_reply(error)));
        let request = self.client.post(format!("{}/bot{token}/{method}", self.url)).json(body);
        let request = if method == "getUpdates" { request.timeout(LONG_POLL * 2) } else { request };
        let (mut response, mut bytes) = (request.send().await.map_err(lost)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(lost)?.filter(|_| bytes.len() < MAX_REPLY_BYTES) {
            bytes.extend_from_slice(&chunk);
        }
        let (status, mut reply) =
            (response.status().as_u16(), serde_json::from_slice::<Value>(&bytes).unwrap_or_default());
        let told = format!(
            "HTTP {status} {}",
            clipped(&reply["description"].as_str().unwrap_or_default().replace(token, "[token]"), 200)
        );
        match status {
            200 if reply["ok"] == true => Ok(reply["result"].take()),
            429 => Err(BotError::Wait(Duration::from_secs(
                reply["parameters"]["retry_after"].as_u64().unwrap_or(5).min(600),
            ))),
            400..500 => Err(BotError::Refused(told)),
            _ => Err(BotError::Unknown(told)),
        }
    }
}
