//! Facts in plain words, for the terminal, the dashboard and messages alike.

mod agents;
mod condors;
pub mod evidence;
pub mod funnel;
pub mod league;
pub mod outcomes;
pub mod story;
pub mod sweep;

use std::fmt::Display;

use jiff::Timestamp;
use lastword_engine::health::Health;
use lastword_gate::run::RULES_AGENT;
use serde_json::Value;

pub use self::{
    agents::{cause_in_words, why_no_proposal},
    condors::{closer, condor_position, no_match, strikes, told},
};

/// Text from a model, a file or a venue, with nothing left in it that could move the cursor, fake a line or reorder
/// one.
pub fn printable(text: &str) -> String {
    let is_direction_mark = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if c.is_control() || is_direction_mark(c) { ' ' } else { c }).collect()
}

/// A code such as `no_stop_level`, as words.
pub fn words(code: impl Display) -> String {
    code.to_string().replace('_', " ")
}

/// A refusal's next step, unless that is written for an agent. Such a step names a tool, and a person has none.
pub fn step_for_a_person(next_step: &str) -> Option<&str> {
    const AGENTS_WORDS: [&str; 6] = ["get_", "find_", "propose_", "_id", "action `", "call again"];
    (!AGENTS_WORDS.iter().any(|word| next_step.contains(word))).then_some(next_step)
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// A time to the second, in UTC.
pub fn time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// How long ago `then` was, in the largest unit that gives at least two.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s ago"),
        seconds @ ..7_200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3_600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// An agent's name, which says so if it is no model.
pub fn agent_name(agent: &str) -> String {
    if agent == RULES_AGENT { format!("{agent} (a built-in heuristic, no model)") } else { printable(agent) }
}

/// The value of an account's limit, as it would be typed.
pub fn limit_text(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => "off".into(),
        Value::Bool(true) => "on".into(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

/// `ok`, or the one word for why the database takes no writes.
pub fn database_state(health: &Health) -> String {
    health.database.as_ref().map_or_else(|| "ok".into(), |fault| fault.outage.to_string())
}
