//! A provider over HTTP: the key, bounded replies, retries, and errors that are safe to store.

use std::time::Duration;

use async_trait::async_trait;
use lastword_gate::{plan::Cause, run::Fault, wrapper::clipped};
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{HeaderMap, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::{Model, Reply, Request, anthropic, model_error, openai};
use crate::{AgentSettings, Provider};

const MAX_REPLY_BYTES: usize = 2 * 1024 * 1024;
/// The waits before each retry, unless the provider names its own.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(1)];

#[derive(Debug, thiserror::Error)]
pub enum ModelSetupError {
    #[error("daily_budget_usd needs input_usd_per_million and output_usd_per_million")]
    BudgetWithoutPrices,
    #[error("{model} needs a key: set the environment variable {variable} (to any text, if the server checks none)")]
    MissingKey { model: String, variable: String },
    #[error("the key in {0} has characters that no key has; set it again")]
    InvalidKey(String),
    #[error("the model URL must look like http://127.0.0.1:8080/v1")]
    InvalidUrl,
    #[error("cannot set up the HTTP client: {0}")]
    Client(reqwest::Error),
}

pub struct HttpModel {
    client: Client,
    endpoint: Url,
    provider: Provider,
    name: String,
    key: Option<SecretString>,
    extra_body: Map<String, Value>,
}

struct Setback {
    fault: Fault,
    retry: Retry,
}

enum Retry {
    No,
    Soon,
    After(Duration),
}

impl HttpModel {
    pub fn new(
        provider: Provider,
        name: &str,
        settings: &AgentSettings,
        read_env: impl Fn(&str) -> Option<String>,
    ) -> Result<HttpModel, ModelSetupError> {
        let mut headers = HeaderMap::new();
        let mut key = None;
        if let Some(variable) = settings.key_env.as_deref().or(provider.key_env()) {
            let missing =
                || ModelSetupError::MissingKey { model: settings.agent.to_string(), variable: variable.into() };
            let secret = read_env(variable)
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
                .ok_or_else(missing)?;
            let (header, text) = match provider {
                Provider::Anthropic => ("x-api-key", secret.clone()),
                _ => ("authorization", format!("Bearer {secret}")),
            };
            let mut value = HeaderValue::from_str(&text).map_err(|_| ModelSetupError::InvalidKey(variable.into()))?;
            value.set_sensitive(true);
            headers.insert(header, value);
            key = Some(secret.into());
        }
        if provider == Provider::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        // A redirect would carry the key to whatever host it names.
        let client = Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        Ok(HttpModel {
            client: client.build().map_err(ModelSetupError::Client)?,
            endpoint: endpoint(provider, settings.model_url.as_deref()).ok_or(ModelSetupError::InvalidUrl)?,
            provider,
            name: name.to_owned(),
            key,
            extra_body: settings.extra_body.clone(),
        })
    }

    async fn post(&self, body: &Value, quote_errors: bool) -> Result<Value, Setback> {
        let response =
            self.client.post(self.endpoint.clone()).json(body).send().await.map_err(|error| self.transport(error))?;
        let (status, retry) = (response.status(), retry_advice(response.status(), response.headers()));
        let parsed = serde_json::from_slice::<Value>(&self.read_bounded(response).await?);
        // Gemini wraps its error in a list, and OpenRouter reports some inside a 200.
        let error = parsed.as_ref().map_or(&Value::Null, |body| &body.get(0).unwrap_or(body)["error"]);
        if status.is_success() && error.is_null() {
            return parsed.map_err(|_| Setback {
                fault: model_error("the reply is not JSON, or was cut off"),
                retry: Retry::No,
            });
        }
        let mut message = format!("{} answered HTTP {}", self.provider, status.as_u16());
        let said = error["message"].as_str().or(error.as_str()).unwrap_or_default();
        let is_too_long =
            ["context length", "context size", "context window", "too long"].iter().any(|phrase| said.contains(phrase));
        let said = if quote_errors {
            Some(said)
        } else {
            is_too_long.then_some("the model's context is too small for this run")
        };
        for detail in
            [error["type"].as_str(), error["code"].as_str(), said].into_iter().flatten().filter(|text| !text.is_empty())
        {
            message = format!("{message}: {detail}");
        }
        let retry = if error["code"] == "insufficient_quota" { Retry::No } else { retry };
        Err(Setback { fault: model_error(clipped(&self.without_key(&message), 400)), retry })
    }

    async fn read_bounded(&self, mut response: Response) -> Result<Vec<u8>, Setback> {
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.transport(error))? {
            if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
                let fault = model_error(format!("the reply is larger than {MAX_REPLY_BYTES} bytes"));
                return Err(Setback { fault, retry: Retry::No });
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// Names only the origin, because the rest of a URL can hold a credential.
    fn transport(&self, error: reqwest::Error) -> Setback {
        let cause = if error.is_connect() { Cause::Unavailable } else { Cause::ModelError };
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        let origin = self.endpoint.origin().ascii_serialization();
        let message = format!("no reply from {origin}: {}", root.unwrap_or(&error));
        Setback { fault: Fault { cause, message }, retry: Retry::Soon }
    }

    fn without_key(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.to_owned(), |key| text.replace(key.expose_secret(), "[key]"))
    }
}

#[async_trait]
impl Model for HttpModel {
    async fn reply(&self, request: &Request<'_>, deadline: Instant) -> Result<Reply, Fault> {
        let is_anthropic = self.provider == Provider::Anthropic;
        let mut body =
            if is_anthropic { anthropic::body(&self.name, request) } else { openai::body(&self.name, request) };
        self.extra_body.iter().for_each(|(key, value)| body[key] = value.clone());
        // An error can quote the request, and after the first turn the request holds hidden reasoning.
        let quote_errors = request.messages.len() == 1;
        let mut backoff = BACKOFF.into_iter();
        loop {
            let Setback { fault, retry } = match self.post(&body, quote_errors).await {
                Ok(reply) => return if is_anthropic { anthropic::reply(&reply) } else { openai::reply(&reply) },
                Err(setback) => setback,
            };
            let wait = match (retry, backoff.next()) {
                (Retry::No, _) | (_, None) => return Err(fault),
                (Retry::After(wait), _) | (Retry::Soon, Some(wait)) => wait,
            };
            if wait >= deadline.saturating_duration_since(Instant::now()) {
                return Err(fault);
            }
            tokio::time::sleep(wait).await;
        }
    }
}

fn endpoint(provider: Provider, base_url: Option<&str>) -> Option<Url> {
    let mut url = Url::parse(base_url.unwrap_or(provider.base_url())).ok()?;
    let path: &[&str] = if provider == Provider::Anthropic { &["messages"] } else { &["chat", "completions"] };
    url.path_segments_mut().ok()?.pop_if_empty().extend(path);
    matches!(url.scheme(), "http" | "https").then_some(url)
}

fn retry_advice(status: StatusCode, headers: &HeaderMap) -> Retry {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let by_status = matches!(status.as_u16(), 408 | 409 | 429) || status.is_server_error();
    if !header("x-should-retry").and_then(|text| text.parse().ok()).unwrap_or(by_status) {
        return Retry::No;
    }
    let number = |name| header(name).and_then(|text| text.trim().parse::<f64>().ok());
    match number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")) {
        Some(seconds) => Duration::try_from_secs_f64(seconds).map_or(Retry::No, Retry::After),
        None => Retry::Soon,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_works_with_or_without_its_slash() {
        for base in ["http://127.0.0.1:9/v1", "http://127.0.0.1:9/v1/"] {
            assert_eq!(
                endpoint(Provider::OpenAi, Some(base)).unwrap().as_str(),
                "http://127.0.0.1:9/v1/chat/completions"
            );
        }
        assert_eq!(endpoint(Provider::DeepSeek, None).unwrap().as_str(), "https://api.deepseek.com/chat/completions");
        assert_eq!(endpoint(Provider::OpenAi, Some("localhost:8080/v1")), None);
    }
}
