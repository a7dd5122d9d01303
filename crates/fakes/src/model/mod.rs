//! A scripted model on loopback, behind a server that refuses what the real provider refuses.

mod asked;
mod refusals;
mod replies;
mod scripts;
mod wrappings;

use std::time::Duration;

use serde_json::Value;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

pub use asked::Asked;
pub use refusals::Refusal;
pub use scripts::*;
pub use wrappings::{WRAPPINGS, Wrapping};

pub const KEY: &str = "sk-test-0123456789";
pub const REASONING: &str = "private-chain-of-thought";

/// Whose server it is, and so which format it speaks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wire {
    /// OpenAI's Responses API.
    Responses,
    /// OpenAI's Chat Completions, with reasoning in every field that a compatible server uses for it.
    OpenAi,
    Anthropic,
    Gemini,
    OpenRouter,
    DeepSeek,
    Ollama,
}

/// One server for each format.
pub const WIRES: [Wire; 4] = [Wire::Responses, Wire::OpenAi, Wire::Anthropic, Wire::Ollama];
/// One server for each provider.
pub const PROVIDERS: [Wire; 6] =
    [Wire::Responses, Wire::Anthropic, Wire::Gemini, Wire::OpenRouter, Wire::DeepSeek, Wire::Ollama];

pub enum Say {
    Call(&'static str, Value),
    /// Any number of calls, with text beside them.
    Calls(Vec<(String, Value)>, String),
    Text(String),
    /// A complete call, in a reply that says it hit the token limit.
    CutOff(&'static str, Value),
    /// The model declines, with this explanation.
    Decline(&'static str),
    /// A finished reply with no text and no call.
    Nothing,
    Http(ResponseTemplate),
    After(Duration, Box<Say>),
}

pub struct Provider {
    pub server: MockServer,
    pub wire: Wire,
}

impl Provider {
    pub async fn start(wire: Wire, script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Provider {
        let server = MockServer::builder().start().await;
        let respond = move |request: &Request| {
            let asked = Asked(request.body_json().unwrap());
            match wire.check_headers(request).and_then(|()| wire.check(&asked)) {
                Ok(()) => wire.reply(&asked, script(&asked)),
                Err(refusal) => wire.refuse(&refusal),
            }
        };
        let (base, endpoint) = wire.path();
        Mock::given(matchers::path(format!("{base}{endpoint}"))).respond_with(respond).mount(&server).await;
        Provider { server, wire }
    }

    pub fn url(&self) -> String {
        format!("{}{}", self.server.uri(), self.wire.path().0)
    }

    pub async fn requests(&self) -> Vec<Asked> {
        let requests = self.server.received_requests().await.unwrap();
        requests.iter().map(|request| Asked(request.body_json().unwrap())).collect()
    }
}

impl Wire {
    /// `PROVIDER::MODEL`, for a model that this server has.
    pub fn agent(self) -> &'static str {
        match self {
            Wire::Responses => "openai::reasoner",
            Wire::OpenAi => "openai::scripted",
            Wire::Anthropic => "anthropic::scripted",
            Wire::Gemini => "gemini::scripted",
            Wire::OpenRouter => "openrouter::anthropic/scripted",
            Wire::DeepSeek => "deepseek::scripted",
            Wire::Ollama => "ollama::scripted",
        }
    }

    /// The path of the address that users are given, and the endpoint under it.
    fn path(self) -> (&'static str, &'static str) {
        match self {
            Wire::Responses => ("/v1", "/responses"),
            Wire::OpenAi => ("/v1", "/chat/completions"),
            Wire::Anthropic => ("/v1", "/messages"),
            Wire::Gemini => ("/v1beta/openai", "/chat/completions"),
            Wire::OpenRouter => ("/api/v1", "/chat/completions"),
            Wire::DeepSeek => ("", "/chat/completions"),
            Wire::Ollama => ("", "/api/chat"),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
