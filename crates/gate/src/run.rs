//! The record of an agent's run: what it asked, what it answered and what that cost. Never its hidden reasoning.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{EvidenceId, PlannerName},
    manage::Advice,
    plan::{Answer, Cause, Evidence, Failure},
    units::Money,
};

crate::named_by_serde!(EntryDecision, Role);

/// The name of the built-in agents, which use no model.
pub const RULES_AGENT: &str = "rules";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    EntryAgent,
    Planner,
    Sentinel,
}

impl Role {
    pub const ALL: [Role; 3] = [Role::EntryAgent, Role::Planner, Role::Sentinel];

    pub fn title(self) -> &'static str {
        match self {
            Role::EntryAgent => "Entry Agent",
            Role::Planner => "Trade Planner",
            Role::Sentinel => "Global Sentinel",
        }
    }
}

/// Whose record a run belongs to. Another name, model or prompt is another record.
///
/// It is written `NAME=AGENT#PROMPT_HASH`, without the parts that it lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentId {
    /// Only one of the `[[planners]]` has one.
    pub name: Option<PlannerName>,
    /// `rules`, or `PROVIDER::MODEL`.
    pub agent: String,
    pub prompt_hash: Option<String>,
}

impl AgentId {
    /// The reverse of writing it.
    pub fn read(text: &str) -> AgentId {
        let named = text.split_once('=').and_then(|(name, rest)| Some((Some(name.parse().ok()?), rest)));
        let (name, rest) = named.unwrap_or((None, text));
        match rest.rsplit_once('#') {
            Some((agent, hash)) => AgentId { name, agent: agent.into(), prompt_hash: Some(hash.into()) },
            None => AgentId { name, agent: rest.into(), prompt_hash: None },
        }
    }

    /// What people call it: its name, or else its agent.
    pub fn label(&self) -> &str {
        self.name.as_ref().map_or(&self.agent, PlannerName::as_str)
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{name}=")?;
        }
        f.write_str(&self.agent)?;
        if let Some(hash) = &self.prompt_hash {
            write!(f, "#{hash}")?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    /// `rules`, or `PROVIDER::MODEL`.
    pub agent: String,
    /// Set for one of the `[[planners]]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<PlannerName>,
    /// Of the trader's own prompt, if the model was given one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt_hash: Option<String>,
    pub started_at: Timestamp,
    pub latency_ms: u64,
    pub turns: Vec<Turn>,
    pub tool_calls: Vec<ToolCall>,
    pub usage: Usage,
    /// `None` when the model's price is not known.
    pub cost_usd: Option<Money>,
    /// Why the run ended without an answer.
    pub fault: Option<Fault>,
    /// The model was shown a disguise of the market. The record is in real terms all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blind: bool,
}

impl Trace {
    pub fn agent_id(&self) -> AgentId {
        AgentId { name: self.name.clone(), agent: self.agent.clone(), prompt_hash: self.prompt_hash.clone() }
    }

    /// Why the run gave no answer that could be read. An answer that only broke the gate's rules is no breakdown.
    pub fn breakdown(&self, attempts: &[Attempt]) -> Option<Fault> {
        if self.fault.is_some() {
            return self.fault.clone();
        }
        let failure = attempts.last()?.failure.as_ref().filter(|failure| failure.cause == Cause::Malformed)?;
        Some(Fault { cause: failure.cause, message: failure.errors.first()?.message.clone() })
    }
}

/// One request to the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    /// Since the run began.
    pub started_ms: u64,
    pub duration_ms: u64,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Counted from 1. `rules` has no turns, and gives 0.
    pub turn: usize,
    pub tool: String,
    pub arguments: String,
    pub duration_us: u64,
    pub result: ToolResult,
}

/// Enough to rebuild the reply from the run's evidence and the frozen context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolResult {
    Levels(Vec<EvidenceId>),
    Candles(usize),
    Context,
    Error(String),
}

/// Cached input counts as input, and reasoning as output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The parts of the input that were read from the provider's cache, and written to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_read_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    /// Set if any of it was counted by us, because the provider gave no reply or no count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_estimate: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = if self.is_estimate { "about " } else { "" };
        write!(f, "{about}{} in", self.input_tokens)?;
        if self.cache_read_tokens > 0 {
            write!(f, " ({} cached)", self.cache_read_tokens)?;
        }
        write!(f, " and {} out", self.output_tokens)
    }
}

impl Usage {
    pub fn plus(self, other: Usage) -> Usage {
        Usage {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_add(other.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
            is_estimate: self.is_estimate || other.is_estimate,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub cause: Cause,
    pub message: String,
}

/// One answer, and what the gate found wrong with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub answer: String,
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannerRun {
    pub trace: Trace,
    pub attempts: Vec<Attempt>,
    pub evidence: Vec<Evidence>,
}

impl PlannerRun {
    /// The last answer that fitted the schema.
    pub fn proposal(&self) -> Option<Answer> {
        self.attempts.iter().rev().find_map(|attempt| Answer::parse(&attempt.answer).ok())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EntryDecision {
    Take,
    Reject,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryRun {
    pub decision: EntryDecision,
    pub reasons: Vec<String>,
    /// Set when the rejection is a failure to answer, and not the agent's opinion.
    pub failure: Option<Cause>,
    /// `None` when no agent was asked.
    pub trace: Option<Trace>,
    pub attempts: Vec<Attempt>,
    pub evidence: Vec<Evidence>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentinelRun {
    pub advice: Advice,
    pub reason: String,
    /// Set when the `HOLD` is a failure to answer, and not the agent's opinion.
    pub failure: Option<Failure>,
    pub trace: Trace,
    pub attempts: Vec<Attempt>,
    pub evidence: Vec<Evidence>,
}
