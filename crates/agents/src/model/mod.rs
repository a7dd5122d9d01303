//! A conversation with a model, and the wire formats that carry it.

mod anthropic;
mod chat;
mod estimate;
mod http;
mod ollama;
mod rate_limit;
mod refusal;
mod responses;
mod wire;

use std::time::Duration;

pub use lastword_gate::unwrapping::ToolSpec;
use lastword_gate::{
    plan::Cause,
    run::{Fault, Usage},
    unwrapping::tool_named,
};
use serde_json::{Value, json};

pub use http::{Model, ModelSetupError, Script};
pub use rate_limit::RateLimit;

/// The longest tool name that OpenAI takes.
const MAX_NAME_CHARS: usize = 64;

/// A conversation only ever grows. Providers bind a model's reasoning to the prompt, the tools and the turns before it,
/// and refuse a request in which any of those has changed.
pub struct Conversation {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
}

impl Conversation {
    pub fn new(system: String, tools: Vec<ToolSpec>, opening: String) -> Conversation {
        Conversation { system, tools, messages: vec![Message::User(opening)] }
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    /// OpenAI refuses to be sent back a name such as `functions.get_swings`, though its own model wrote it.
    fn acceptable_name(&self, called: &Value) -> Value {
        let called = called.as_str().unwrap_or_default();
        let name = tool_named(&self.tools, called).map_or(called, |tool| &tool.name);
        let allowed = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
        let name: String = name.chars().take(MAX_NAME_CHARS).map(allowed).collect();
        if name.is_empty() { "unnamed".into() } else { name.into() }
    }
}

pub enum Message {
    User(String),
    Assistant(Sealed),
    ToolResults(Vec<ToolOutput>),
}

/// An assistant message exactly as it came, hidden reasoning included, because providers refuse a tool loop that drops
/// it. It has no `Debug` or `Serialize` and only this module can open it, so the provider is the only place it can go.
pub struct Sealed(Value);

pub struct ToolRequest {
    pub id: String,
    pub name: String,
    /// JSON text, which may be wrapped or invalid.
    pub arguments: String,
}

pub struct ToolOutput {
    pub call_id: String,
    pub tool: String,
    /// An object. A failed call's has an `error`.
    pub result: Value,
}

/// One turn: what it used, and what came of it.
pub struct Exchange {
    /// A reply that was cut off, refused or lost was still paid for.
    pub usage: Usage,
    /// How long it waited for a shared [`RateLimit`].
    pub paused: Duration,
    pub reply: Result<(Sealed, Content), Fault>,
}

pub struct Content {
    pub text: String,
    pub tool_requests: Vec<ToolRequest>,
}

/// A reply as a wire format reads it.
struct Reply {
    message: Sealed,
    /// All zeros if the server did not count.
    usage: Usage,
    /// Nothing in a reply that was cut off or refused may be used.
    content: Result<Content, Fault>,
}

fn model_error(message: impl Into<String>) -> Fault {
    Fault { cause: Cause::ModelError, message: message.into() }
}

fn cut_off() -> Fault {
    Fault { cause: Cause::Malformed, message: "the reply was cut off at the token limit".into() }
}

/// A reply that ended in some other way than by finishing, with the provider's explanation if it gave one.
fn ended_with(reason: &str, explanation: &Value) -> Fault {
    let explanation = explanation.as_str().map(|text| format!(": {text}")).unwrap_or_default();
    model_error(format!("the reply ended with `{reason}`{explanation}"))
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn tokens(count: &Value) -> u64 {
    count.as_u64().unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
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
    let is_text = |part: &&Value| part["type"] == "text" || part["type"] == "output_text";
    match content.as_array() {
        Some(parts) => parts.iter().filter(is_text).map(|part| text_of(&part["text"])).collect(),
        None => text_of(content),
    }
}

/// A tool as Chat Completions and Ollama declare it.
fn function_tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
    })
}

/// The calls in a message of either.
fn function_calls(message: &Value) -> Vec<ToolRequest> {
    let request = |call: &Value| ToolRequest {
        id: text_of(&call["id"]),
        name: text_of(&call["function"]["name"]),
        arguments: arguments_of(&call["function"]["arguments"]),
    };
    items(&message["tool_calls"]).iter().map(request).collect()
}
