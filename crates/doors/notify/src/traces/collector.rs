//! Where traces are sent: Langfuse, or any OTLP collector, as JSON over HTTP.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use lastword_engine::settings::{LangfuseSettings, OtlpSettings};
use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::outside::{client, no_reply, secret};

pub struct Collector {
    pub name: &'static str,
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
}

/// Why spans did not get through.
pub enum SendError {
    /// They did not arrive, and may be sent again.
    NotTaken(String),
    /// They were refused for good, or may have arrived, in which case a second try would double them.
    Dropped(String),
}

impl Collector {
    pub fn langfuse(LangfuseSettings { url, public_key_env, secret_key_env }: &LangfuseSettings) -> Result<Collector> {
        let public = secret(public_key_env.as_deref().unwrap_or("LANGFUSE_PUBLIC_KEY"))?;
        let private = secret(secret_key_env.as_deref().unwrap_or("LANGFUSE_SECRET_KEY"))?;
        let keys = format!("{}:{}", public.expose_secret(), private.expose_secret());
        let basic = format!("Basic {}", BASE64_STANDARD.encode(keys));
        let mut collector = Collector::new("langfuse", &format!("{url}/api/public/otel/v1/traces"), Some(&basic))?;
        collector.headers.insert("x-langfuse-ingestion-version", HeaderValue::from_static("4"));
        Ok(collector)
    }

    pub fn otlp(OtlpSettings { url, authorization_env }: &OtlpSettings) -> Result<Collector> {
        let authorization = authorization_env.as_deref().map(secret).transpose()?;
        Collector::new("otlp", url, authorization.as_ref().map(ExposeSecret::expose_secret))
    }

    fn new(name: &'static str, url: &str, authorization: Option<&str>) -> Result<Collector> {
        let mut headers = HeaderMap::new();
        if let Some(authorization) = authorization {
            let mut value = HeaderValue::from_str(authorization)
                .with_context(|| format!("{name}: its key cannot go in a header"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let url = Url::parse(url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .with_context(|| format!("{name}.url: expected an HTTP URL"))?;
        Ok(Collector { name, client: client()?, url, headers })
    }

    /// Sends one batch of encoded spans.
    pub async fn send(&self, spans: Vec<Value>) -> Result<(), SendError> {
        let body = json!({
            "resourceSpans": [{
                "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "lastword"}}]},
                "scopeSpans": [{"scope": {"name": "lastword"}, "spans": spans}],
            }],
        });
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).json(&body);
        let status = match request.send().await {
            Ok(reply) => reply.status().as_u16(),
            Err(error) if error.is_connect() => return Err(SendError::NotTaken(no_reply(error))),
            Err(error) => return Err(SendError::Dropped(no_reply(error))),
        };
        match status {
            200..300 => Ok(()),
            429 | 502..=504 => Err(SendError::NotTaken(format!("HTTP {status}"))),
            _ => Err(SendError::Dropped(format!("HTTP {status}"))),
        }
    }
}
