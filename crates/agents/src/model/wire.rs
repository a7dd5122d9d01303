//! Which wire format a role's settings choose, and what differs between the formats.

use lastword_gate::run::Fault;
use reqwest::Url;
use serde_json::{Map, Value};

use super::{Conversation, ModelSetupError, Reply, anthropic, chat, ollama, responses};
use crate::{Api, Provider};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wire {
    Responses,
    Chat,
    Anthropic,
    Ollama,
}

impl Wire {
    pub fn choose(provider: Provider, api: Option<Api>, base_url: &Url) -> Result<Wire, ModelSetupError> {
        let is_openai_itself = base_url.host_str().is_some_and(|host| host.ends_with(".openai.com"));
        match (provider, api) {
            (Provider::Anthropic, None) => Ok(Wire::Anthropic),
            (Provider::Ollama, None) => Ok(Wire::Ollama),
            (Provider::Anthropic | Provider::Ollama, Some(_)) => Err(ModelSetupError::OwnApi(provider)),
            (_, Some(Api::Responses)) => Ok(Wire::Responses),
            (_, None) if is_openai_itself => Ok(Wire::Responses),
            (_, None | Some(Api::Chat)) => Ok(Wire::Chat),
        }
    }

    pub fn endpoint(self, mut url: Url) -> Option<Url> {
        // People know Ollama by its OpenAI-compatible address, and its own API lies beside that.
        let last_segment = url.path().trim_end_matches('/').rsplit('/').next();
        let is_beside = self == Wire::Ollama && matches!(last_segment, Some("v1" | "api"));
        let path: &[&str] = match self {
            Wire::Responses => &["responses"],
            Wire::Chat => &["chat", "completions"],
            Wire::Anthropic => &["messages"],
            Wire::Ollama => &["api", "chat"],
        };
        let mut segments = url.path_segments_mut().ok()?;
        segments.pop_if_empty();
        if is_beside {
            segments.pop();
        }
        segments.extend(path);
        drop(segments);
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    /// A key of Chat Completions would make every request fail, or be silently ignored, in a format that renamed it.
    pub fn check_extra_body(self, extra_body: &Map<String, Value>) -> Result<(), ModelSetupError> {
        let renamed = match self {
            Wire::Responses => responses::RENAMED,
            Wire::Ollama => ollama::RENAMED,
            Wire::Chat | Wire::Anthropic => &[],
        };
        match renamed.iter().find(|(old, _)| extra_body.contains_key(*old)) {
            Some(&(old, new)) => Err(ModelSetupError::RenamedKey { old, new }),
            None => Ok(()),
        }
    }

    pub fn body(self, provider: Provider, model: &str, conversation: &Conversation) -> Value {
        match self {
            Wire::Responses => responses::body(model, conversation),
            Wire::Chat => chat::body(provider, model, conversation),
            Wire::Anthropic => anthropic::body(model, conversation),
            Wire::Ollama => ollama::body(model, conversation),
        }
    }

    pub fn reply(self, body: &Value) -> Result<Reply, Fault> {
        match self {
            Wire::Responses => responses::reply(body),
            Wire::Chat => chat::reply(body),
            Wire::Anthropic => anthropic::reply(body),
            Wire::Ollama => ollama::reply(body),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(provider: Provider, api: Option<Api>, url: Option<&str>) -> Option<String> {
        let url: Url = url.unwrap_or(provider.base_url()).parse().unwrap();
        Some(Wire::choose(provider, api, &url).ok()?.endpoint(url)?.into())
    }

    #[test]
    fn openai_itself_gets_responses_and_any_other_address_gets_chat() {
        let openai = |api, url| endpoint(Provider::OpenAi, api, url).unwrap();
        assert_eq!(openai(None, None), "https://api.openai.com/v1/responses");
        assert_eq!(openai(None, Some("https://eu.api.openai.com/v1")), "https://eu.api.openai.com/v1/responses");
        assert_eq!(openai(Some(Api::Chat), None), "https://api.openai.com/v1/chat/completions");
        assert_eq!(openai(None, Some("http://127.0.0.1:9/v1")), "http://127.0.0.1:9/v1/chat/completions");
        assert_eq!(openai(Some(Api::Responses), Some("http://127.0.0.1:9/v1/")), "http://127.0.0.1:9/v1/responses");
        assert_eq!(endpoint(Provider::DeepSeek, None, None).unwrap(), "https://api.deepseek.com/chat/completions");
        assert_eq!(endpoint(Provider::OpenAi, None, Some("localhost:8080/v1")), None);
    }

    #[test]
    fn ollama_is_reached_by_its_own_api_whichever_of_its_addresses_is_given() {
        for url in [None, Some("http://localhost:11434/v1/"), Some("http://localhost:11434/api")] {
            assert_eq!(endpoint(Provider::Ollama, None, url).unwrap(), "http://localhost:11434/api/chat");
        }
        assert_eq!(endpoint(Provider::Ollama, Some(Api::Chat), None), None);
    }
}
