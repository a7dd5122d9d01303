//! The one thing that an agent needs from a model, and the providers that supply it.

mod anthropic;
mod http;
mod openai;

use async_trait::async_trait;
use lastword_gate::{
    plan::Cause,
    run::{Fault, Usage},
};
use serde_json::Value;
use tokio::time::Instant;

pub use http::{HttpModel, ModelSetupError};

#[async_trait]
pub trait Model: Send + Sync {
    /// `deadline` says when waiting to retry is pointless. The caller enforces it.
    async fn reply(&self, request: &Request<'_>, deadline: Instant) -> Result<Reply, Fault>;
}

pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

pub enum Message {
    User(String),
    Assistant(Sealed),
    ToolResults(Vec<ToolOutput>),
}

/// An assistant message exactly as it came, hidden reasoning included, because providers refuse a tool loop that drops
/// it. It has no `Debug` or `Serialize` and only this module can open it, so the provider is the only place it can go.
pub struct Sealed(Value);

pub struct ToolSpec {
    pub name: String,
    pub description: &'static str,
    pub parameters: Value,
}

pub struct ToolRequest {
    pub id: String,
    pub name: String,
    /// JSON text, which may be invalid.
    pub arguments: String,
}

pub struct ToolOutput {
    pub call_id: String,
    pub result: Result<String, String>,
}

pub struct Reply {
    pub message: Sealed,
    pub usage: Usage,
    /// A reply that was cut off or refused was still paid for, but nothing in it may be used.
    pub content: Result<Content, Fault>,
}

pub struct Content {
    pub text: String,
    pub tool_requests: Vec<ToolRequest>,
}

fn model_error(message: impl Into<String>) -> Fault {
    Fault { cause: Cause::ModelError, message: message.into() }
}

fn cut_off() -> Fault {
    Fault { cause: Cause::Malformed, message: "the reply was cut off at the token limit".into() }
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Arguments arrive as JSON text or as an object.
fn arguments_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        object => object.to_string(),
    }
}

/// Content is a string or a list of parts, of which only the text parts are the answer.
fn visible_text(content: &Value) -> String {
    match content.as_array() {
        Some(parts) => parts.iter().filter(|part| part["type"] == "text").map(|part| text_of(&part["text"])).collect(),
        None => text_of(content),
    }
}
