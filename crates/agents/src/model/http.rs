//! A model over HTTP: the key, the deadline, bounded replies, retries, and errors that are safe to store.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use lastword_gate::{
    plan::Cause,
    run::{Fault, Usage},
};
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Conversation, Exchange, Message, RateLimit, Reply, Sealed, estimate, model_error, ollama, refusal, responses,
    wire::Wire,
};
use crate::{AgentSettings, Provider};

const MAX_REPLY_BYTES: usize = 2 * 1024 * 1024;
/// Anything shorter is a placeholder, such as `x`, and blanking it would garble every message.
const SHORTEST_KEY: usize = 5;
/// The waits before each retry, unless the provider names its own.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(1)];
/// Under a shared rate limit, how often one turn may be refused while other runs get through.
const MOST_PAUSES: usize = 50;

#[derive(Debug, thiserror::Error)]
pub enum ModelSetupError {
    #[error("daily_budget_usd needs input_usd_per_million and output_usd_per_million")]
    BudgetWithoutPrices,
    #[error("prompt: {0}")]
    UnreadablePrompt(String),
    #[error("{model} needs a key: set the environment variable {variable} (to any text, if the server checks none)")]
    MissingKey { model: String, variable: String },
    #[error("the key in {0} has characters that no key has; set it again")]
    InvalidKey(String),
    #[error("the model URL must look like http://127.0.0.1:8080/v1")]
    InvalidUrl,
    #[error("{0} is reached only through its own API; remove `api` from the role's settings")]
    OwnApi(Provider),
    #[error("`{old}` in extra_body belongs to Chat Completions; this model's API calls it `{new}`")]
    RenamedKey { old: &'static str, new: &'static str },
    #[error("cannot set up the HTTP client: {0}")]
    Client(reqwest::Error),
}

/// Stands in for a provider in a simulation: from a request's body to a reply's status and body, or to silence.
pub type Script = fn(&str) -> Option<(u16, String)>;

pub struct Model {
    client: Client,
    /// If set, it answers, and the client is never used.
    pub(crate) script: Option<Script>,
    pub(crate) rate_limit: OnceLock<Arc<RateLimit>>,
    endpoint: Url,
    provider: Provider,
    wire: Wire,
    name: String,
    key: Option<SecretString>,
    extra_body: Map<String, Value>,
    run_time: Duration,
    /// Learnt from a refusal, since a model's name does not say whether it reasons.
    has_no_reasoning: AtomicBool,
}

/// A request that brought no reply to read.
struct Setback {
    fault: Fault,
    retry: Retry,
    /// Whether the model may have worked on it.
    may_be_billed: bool,
    is_rate_limited: bool,
}

/// What all the tries of one turn have taken.
#[derive(Default)]
struct Outlay {
    usage: Usage,
    paused: Duration,
}

enum Retry {
    No,
    Soon,
    After(Duration),
    WithoutReasoning,
}

impl Model {
    pub fn new(
        provider: Provider,
        name: &str,
        settings: &AgentSettings,
        read_env: impl Fn(&str) -> Option<String>,
    ) -> Result<Model, ModelSetupError> {
        let base_url = settings.model_url.as_deref().unwrap_or(provider.base_url());
        let base_url = Url::parse(base_url).map_err(|_| ModelSetupError::InvalidUrl)?;
        let wire = Wire::choose(provider, settings.api, &base_url)?;
        wire.check_extra_body(&settings.extra_body)?;

        let mut headers = HeaderMap::new();
        let mut key = None;
        if let Some(variable) = settings.key_env.as_deref().or(provider.key_env()) {
            let missing =
                || ModelSetupError::MissingKey { model: settings.agent.to_string(), variable: variable.into() };
            let secret = read_env(variable)
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
                .ok_or_else(missing)?;
            let (header, text) = match wire {
                Wire::Anthropic => ("x-api-key", secret.clone()),
                _ => ("authorization", format!("Bearer {secret}")),
            };
            let mut value = HeaderValue::from_str(&text).map_err(|_| ModelSetupError::InvalidKey(variable.into()))?;
            value.set_sensitive(true);
            headers.insert(header, value);
            key = Some(secret.into());
        }
        if wire == Wire::Anthropic {
            // What we send is valid in the later version too, but that refuses a `temperature` in `extra_body`.
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // A redirect would carry the key to whatever host it names.
        let client = Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        Ok(Model {
            client: client.build().map_err(ModelSetupError::Client)?,
            script: None,
            rate_limit: OnceLock::new(),
            endpoint: wire.endpoint(base_url).ok_or(ModelSetupError::InvalidUrl)?,
            provider,
            wire,
            name: name.to_owned(),
            key,
            extra_body: settings.extra_body.clone(),
            run_time: settings.deadline(),
            has_no_reasoning: AtomicBool::new(false),
        })
    }

    /// One turn of a run that began at `run_started`, retries included. It ends by the run's deadline.
    pub async fn ask(&self, conversation: &Conversation, run_started: Instant) -> Exchange {
        let mut outlay = Outlay::default();
        let reply = match self.send_with_retries(conversation, run_started + self.run_time, &mut outlay).await {
            Ok(Reply { message, content: Ok(content), .. }) => Ok((message, content)),
            Ok(Reply { message, content: Err(fault), .. }) => Err(self.showable(fault, conversation, Some(&message))),
            Err(fault) => Err(self.showable(fault, conversation, None)),
        };
        Exchange { usage: outlay.usage, paused: outlay.paused, reply }
    }

    /// Adds to `outlay` what every try took.
    async fn send_with_retries(
        &self,
        conversation: &Conversation,
        deadline: Instant,
        outlay: &mut Outlay,
    ) -> Result<Reply, Fault> {
        let mut backoff = BACKOFF.into_iter();
        let mut pauses = 0;
        let Outlay { usage, paused } = outlay;
        loop {
            if let Some(limit) = self.rate_limit.get() {
                *paused += limit.wait().await;
            }
            let deadline = deadline + *paused;
            let request = self.request(conversation)?;
            let request_bytes = request.len();
            let sent_at = Instant::now();
            let outcome = timeout_at(deadline, self.post(request)).await.unwrap_or_else(|_| Err(self.too_late()));
            let setback = match outcome {
                Ok(reply) => {
                    if let Some(limit) = self.rate_limit.get() {
                        limit.note_success();
                    }
                    let is_counted = reply.usage != Usage::default();
                    let estimated = || estimate::uncounted(request_bytes, reply.message.0.to_string().len());
                    *usage = usage.plus(if is_counted { reply.usage } else { estimated() });
                    return Ok(reply);
                }
                Err(setback) => setback,
            };
            if setback.may_be_billed {
                *usage = usage.plus(estimate::unanswered(request_bytes, sent_at.elapsed()));
            }
            if let Some(limit) = self.rate_limit.get().filter(|_| setback.is_rate_limited) {
                let is_worth_waiting = match setback.retry {
                    Retry::Soon => limit.pause(sent_at, None),
                    Retry::After(wait) => limit.pause(sent_at, Some(wait)),
                    Retry::No | Retry::WithoutReasoning => false,
                };
                pauses += 1;
                if is_worth_waiting && pauses <= MOST_PAUSES {
                    continue;
                }
                return Err(setback.fault);
            }
            let wait = match (setback.retry, backoff.next()) {
                (Retry::No, _) | (_, None) => return Err(setback.fault),
                (Retry::After(wait), _) | (Retry::Soon, Some(wait)) => wait,
                (Retry::WithoutReasoning, _) => {
                    self.has_no_reasoning.store(true, Ordering::Relaxed);
                    Duration::ZERO
                }
            };
            if wait >= deadline.saturating_duration_since(Instant::now()) {
                return Err(setback.fault);
            }
            sleep(wait).await;
        }
    }

    fn request(&self, conversation: &Conversation) -> Result<String, Fault> {
        let mut body = self.wire.body(self.provider, &self.name, conversation);
        if let Value::Object(members) = &mut body {
            if self.has_no_reasoning.load(Ordering::Relaxed) {
                members.shift_remove(responses::INCLUDE);
            }
            merge(members, &self.extra_body);
        }
        let request = body.to_string();
        if self.wire == Wire::Ollama {
            ollama::check_fit(&body, request.len())?;
        }
        Ok(request)
    }

    async fn post(&self, request: String) -> Result<Reply, Setback> {
        let (status, retry, bytes) = self.exchange(request).await?;
        let body = serde_json::from_slice::<Value>(&bytes).ok();
        let error = body.as_ref().and_then(refusal::error_in);
        if status.is_success() && error.is_none() {
            let body = body.ok_or_else(|| unreadable(model_error("the reply is not JSON, or was cut off")))?;
            return self.wire.reply(&body).map_err(unreadable);
        }
        let mut message = format!("{} answered HTTP {}", self.provider, status.as_u16());
        let words = refusal::words(&String::from_utf8_lossy(&bytes));
        if !words.is_empty() {
            message = format!("{message}: {words}");
        }
        let retry = match error {
            Some(error) if error["code"] == "insufficient_quota" => Retry::No,
            Some(error) if self.wire == Wire::Responses && error["param"] == responses::INCLUDE => {
                Retry::WithoutReasoning
            }
            _ => retry,
        };
        let is_rate_limited = status == StatusCode::TOO_MANY_REQUESTS;
        // An error inside a 200 came after the model had started.
        Err(Setback { fault: model_error(message), retry, may_be_billed: status.is_success(), is_rate_limited })
    }

    async fn exchange(&self, request: String) -> Result<(StatusCode, Retry, Vec<u8>), Setback> {
        if let Some(script) = self.script {
            let Some((status, body)) = script(&request) else { return std::future::pending().await };
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
            return Ok((status, retry_advice(status, &HeaderMap::new()), body.into_bytes()));
        }
        let sent = self.client.post(self.endpoint.clone()).body(request).send().await;
        let response = sent.map_err(|error| self.transport(error))?;
        let status = response.status();
        let retry = retry_advice(status, response.headers());
        Ok((status, retry, self.read_bounded(response).await?))
    }

    async fn read_bounded(&self, mut response: Response) -> Result<Vec<u8>, Setback> {
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.transport(error))? {
            if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(unreadable(model_error(format!("the reply is larger than {MAX_REPLY_BYTES} bytes"))));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    fn too_late(&self) -> Setback {
        let message = format!("no answer within {} s", self.run_time.as_secs());
        unreadable(Fault { cause: Cause::Timeout, message })
    }

    /// Names only the origin, because the rest of a URL can hold a credential.
    fn transport(&self, error: reqwest::Error) -> Setback {
        let was_sent = !error.is_connect();
        let cause = if was_sent { Cause::ModelError } else { Cause::Unavailable };
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        let origin = self.endpoint.origin().ascii_serialization();
        let message = format!("no reply from {origin}: {}", root.unwrap_or(&error));
        Setback { fault: Fault { cause, message }, retry: Retry::Soon, may_be_billed: was_sent, is_rate_limited: false }
    }

    /// Every fault leaves through here, because a provider's words can quote the key or the model's reasoning.
    fn showable(&self, fault: Fault, conversation: &Conversation, latest: Option<&Sealed>) -> Fault {
        let message = match &self.key {
            Some(key) if key.expose_secret().len() >= SHORTEST_KEY => {
                fault.message.replace(key.expose_secret(), "[key]")
            }
            _ => fault.message,
        };
        let earlier = conversation.messages.iter().filter_map(|message| match message {
            Message::Assistant(sealed) => Some(sealed),
            Message::User(_) | Message::ToolResults(_) => None,
        });
        Fault { cause: fault.cause, message: refusal::without_reasoning(&message, earlier.chain(latest)) }
    }
}

/// The model worked, and asking again would cost as much.
fn unreadable(fault: Fault) -> Setback {
    Setback { fault, retry: Retry::No, may_be_billed: true, is_rate_limited: false }
}

/// A table adds to the table of the same name, so that setting one of Ollama's `options` keeps the others.
fn merge(body: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (key, value) in extra {
        match (body.get_mut(key), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            _ => {
                body.insert(key.clone(), value.clone());
            }
        }
    }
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
