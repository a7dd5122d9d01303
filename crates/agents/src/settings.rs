//! Which agent plays a role, and within what bounds.

use std::{fmt, str::FromStr, time::Duration};

use lastword_gate::{
    ids::PlannerName,
    number::Within,
    run::{AgentId, RULES_AGENT, Usage},
    units::{Money, Ratio},
};
use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};

use crate::PromptFile;

lastword_gate::named_by_serde!(Provider);

/// What Anthropic charges to write to its cache, against its price for plain input.
const CACHE_WRITE_MULTIPLE: Decimal = dec!(1.25);

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    pub agent: AgentSpec,
    /// The least score that the `rules` Entry Agent takes. No other role has one.
    pub min_score: Option<Within<0, 100>>,
    /// What one of the `[[planners]]` is called. No role has one.
    pub name: Option<PlannerName>,
    /// The trader's own guidance for a model.
    pub prompt: Option<PromptFile>,
    /// In place of the provider's own address.
    pub model_url: Option<String>,
    /// By default Responses for OpenAI itself, and otherwise the provider's own API or Chat Completions.
    pub api: Option<Api>,
    /// The variable that holds the key, in place of the provider's usual one.
    pub key_env: Option<String>,
    /// For the whole run: every turn, retry and repair.
    pub deadline_seconds: Within<1, 3600>,
    pub max_turns: Within<1, 20>,
    /// Added to every request, for settings that only some models accept.
    pub extra_body: serde_json::Map<String, serde_json::Value>,
    pub input_usd_per_million: Option<Ratio>,
    pub output_usd_per_million: Option<Ratio>,
    /// For input that was read from the provider's cache. By default, the price of any input.
    pub cache_read_usd_per_million: Option<Ratio>,
    /// For input that was written to it. By default, the price of any input and the usual surcharge.
    pub cache_write_usd_per_million: Option<Ratio>,
    /// For a UTC day, in and out together.
    pub daily_budget_tokens: Within<0, { u32::MAX }>,
    pub daily_budget_usd: Option<Ratio>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        AgentSettings {
            agent: AgentSpec::Rules,
            min_score: None,
            name: None,
            prompt: None,
            model_url: None,
            api: None,
            key_env: None,
            deadline_seconds: Within::of::<120>(),
            max_turns: Within::of::<6>(),
            extra_body: serde_json::Map::new(),
            input_usd_per_million: None,
            output_usd_per_million: None,
            cache_read_usd_per_million: None,
            cache_write_usd_per_million: None,
            daily_budget_tokens: Within::of::<5_000_000>(),
            daily_budget_usd: None,
        }
    }
}

impl AgentSettings {
    /// The same bounds and prompt for another agent. An address, key or price that was set for one model is not lent
    /// to another.
    pub fn for_agent(&self, agent: &AgentSpec) -> AgentSettings {
        if self.agent == *agent || !self.agent.is_model() {
            return AgentSettings { agent: agent.clone(), ..self.clone() };
        }
        let AgentSettings { min_score, deadline_seconds, max_turns, daily_budget_tokens, .. } = *self;
        AgentSettings {
            agent: agent.clone(),
            min_score,
            prompt: self.prompt.clone(),
            deadline_seconds,
            max_turns,
            daily_budget_tokens,
            ..AgentSettings::default()
        }
    }

    pub fn id(&self) -> AgentId {
        AgentId {
            name: self.name.clone(),
            agent: self.agent.to_string(),
            prompt_hash: self.prompt_in_use().and_then(PromptFile::hash),
        }
    }

    /// Only a model reads a prompt.
    pub(crate) fn prompt_in_use(&self) -> Option<&PromptFile> {
        self.prompt.as_ref().filter(|_| self.agent.is_model())
    }

    pub fn deadline(&self) -> Duration {
        Duration::from_secs(self.deadline_seconds.get().into())
    }

    /// Says so, if this much use in a day has spent a budget.
    pub fn spent_budget(&self, tokens: u64, cost: Money) -> Option<String> {
        let in_tokens =
            (tokens >= self.daily_budget_tokens.get().into()).then(|| format!("{} tokens", self.daily_budget_tokens));
        let in_usd =
            self.daily_budget_usd.filter(|budget| cost.get() >= budget.get()).map(|budget| format!("{budget} USD"));
        in_usd.or(in_tokens).map(|budget| format!("today's budget of {budget} is spent"))
    }

    pub fn has_prices(&self) -> bool {
        self.cost_of(Usage::default()).is_some()
    }

    /// `None` unless both prices are set: an unknown cost is not zero.
    pub fn cost_of(&self, usage: Usage) -> Option<Money> {
        let input_price = self.input_usd_per_million?.get();
        let output_price = self.output_usd_per_million?.get();
        let read_price = self.cache_read_usd_per_million.map_or(input_price, Ratio::get);
        let write_price = self.cache_write_usd_per_million.map_or(input_price * CACHE_WRITE_MULTIPLE, Ratio::get);
        let cached_tokens = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (input_price, usage.input_tokens.saturating_sub(cached_tokens)),
            (read_price, usage.cache_read_tokens),
            (write_price, usage.cache_write_tokens),
            (output_price, usage.output_tokens),
        ];
        let cost = |(price, tokens): (Decimal, u64)| {
            Money::clamped(price).times(Decimal::from(tokens) / Decimal::from(1_000_000))
        };
        Some(Money::clamped(parts.into_iter().map(cost).sum::<Money>().get()).as_charge())
    }
}

/// Which of OpenAI's two wire formats to speak.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Responses,
    Chat,
}

/// `rules`, `none`, or `PROVIDER::MODEL`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum AgentSpec {
    Rules,
    /// Nobody plays the role: every setup is taken, or every position held.
    Off,
    Model {
        provider: Provider,
        name: String,
    },
}

impl AgentSpec {
    const OFF: &str = "none";

    pub fn is_model(&self) -> bool {
        matches!(self, AgentSpec::Model { .. })
    }

    /// The mode says whether the planner runs, so it cannot also be turned off here.
    pub fn for_planner(self) -> Result<AgentSpec, &'static str> {
        match self {
            AgentSpec::Off => {
                Err("the planner's `agent` cannot be `none`: to do without it, use the deterministic mode")
            }
            agent => Ok(agent),
        }
    }
}

impl FromStr for AgentSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("::") {
            None if text == RULES_AGENT => Ok(AgentSpec::Rules),
            None if text == AgentSpec::OFF => Ok(AgentSpec::Off),
            Some((provider, name)) if !name.trim().is_empty() => {
                let provider = provider.parse().map_err(|error| format!("no such provider: {error}"))?;
                Ok(AgentSpec::Model { provider, name: name.to_owned() })
            }
            _ => Err(format!(
                "`{text}` is not an agent: use `rules`, `none`, or PROVIDER::MODEL such as `ollama::qwen3`"
            )),
        }
    }
}

impl TryFrom<String> for AgentSpec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for AgentSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AgentSpec::Rules => f.write_str(RULES_AGENT),
            AgentSpec::Off => f.write_str(AgentSpec::OFF),
            AgentSpec::Model { provider, name } => write!(f, "{provider}::{name}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
    OpenRouter,
    DeepSeek,
}

impl Provider {
    pub(crate) fn base_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta/openai",
            Self::Ollama => "http://localhost:11434",
            Self::OpenRouter => "https://openrouter.ai/api/v1",
            Self::DeepSeek => "https://api.deepseek.com",
        }
    }

    pub(crate) fn key_env(self) -> Option<&'static str> {
        match self {
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::Ollama => None,
            Self::OpenRouter => Some("OPENROUTER_API_KEY"),
            Self::DeepSeek => Some("DEEPSEEK_API_KEY"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_rules_or_a_known_provider_with_a_model() {
        for text in ["rules", "none", "openrouter::vendor/model:free", "deepseek::a::b"] {
            assert_eq!(text.parse::<AgentSpec>().unwrap().to_string(), text);
        }
        for text in ["", "gpt", "openai::", "acme::model"] {
            assert!(text.parse::<AgentSpec>().is_err(), "{text}");
        }
    }

    #[test]
    fn cost_is_unknown_without_prices() {
        let usage = Usage { input_tokens: 2_000, output_tokens: 100, ..Usage::default() };
        let mut settings = AgentSettings::default();
        assert_eq!(settings.cost_of(usage), None);
        settings.input_usd_per_million = "3".parse().ok();
        settings.output_usd_per_million = "15".parse().ok();
        assert_eq!(settings.cost_of(usage), "0.0075".parse().ok());
    }

    #[test]
    fn cached_input_has_prices_of_its_own_and_is_never_undercharged_without_them() {
        let usage =
            Usage { input_tokens: 10_000, cache_read_tokens: 6_000, cache_write_tokens: 3_000, ..Usage::default() };
        let mut settings = AgentSettings {
            input_usd_per_million: "4".parse().ok(),
            output_usd_per_million: "20".parse().ok(),
            ..AgentSettings::default()
        };
        // 1,000 and 6,000 at 4, and 3,000 at 5.
        assert_eq!(settings.cost_of(usage), "0.043".parse().ok());
        settings.cache_read_usd_per_million = "0.4".parse().ok();
        settings.cache_write_usd_per_million = "8".parse().ok();
        assert_eq!(settings.cost_of(usage), "0.0304".parse().ok());
    }
}
