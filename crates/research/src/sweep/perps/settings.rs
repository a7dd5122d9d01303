//! From a variant to the settings that its replay would have, and back to text that can be pasted.

use std::collections::BTreeMap;

use lastword_agents::{Agent, AgentSettings, AgentSpec};
use lastword_engine::{perps::Agents, settings::Settings};
use lastword_gate::{ids::Symbol, names::Mode, number::Within};
use lastword_market::setup::Viewpoint;
use serde_json::{Value, json};

use crate::sweep::{Grid, GridError, Variant};

const ACCOUNTS: &str = "replay_accounts";
const KEYS: &str = "a key is mode, setups.NAME, levels.NAME, limits.NAME, costs.NAME, service.warm_up_days, \
    replay_accounts.equity, entry_agent.min_score, entry_agent.agent or sentinel.agent";
/// The rest of `[setups]` finds and filters the built-in setups, which are off beside outside signals.
const SETUP_KEYS_FOR_SIGNALS: [&str; 7] = [
    "entry_candles",
    "stop_buffer_percent",
    "min_stop_atr",
    "min_stop_fee_multiple",
    "max_target_daily_ranges",
    "planner_min_rr",
    "max_age_seconds",
];

/// The settings with nothing varied, as they were written.
pub struct VariantSettings {
    document: Value,
}

/// What `rules` reads of the agents' settings. It stands in for any model.
#[derive(PartialEq, Eq)]
pub(super) struct RuleAgents {
    has_entry_agent: bool,
    min_score: Option<Within<0, 100>>,
    has_sentinel: bool,
}

impl VariantSettings {
    /// `document` is a valid settings file. As in a replay, there is one paper account if it names none.
    pub fn new(mut document: serde_json::Map<String, Value>) -> VariantSettings {
        if document.get(ACCOUNTS).and_then(Value::as_array).is_none_or(Vec::is_empty) {
            document.insert(ACCOUNTS.into(), json!([{"name": "paper"}]));
        }
        VariantSettings { document: document.into() }
    }

    pub fn unvaried(&self) -> Result<Settings, GridError> {
        self.of(&Variant::default())
    }

    pub fn of(&self, variant: &Variant) -> Result<Settings, GridError> {
        let mut document = self.document.clone();
        for (key, value) in &variant.0 {
            let Some(key) = key_in_an_account(key) else {
                variant.put(&mut document, key, value)?;
                continue;
            };
            for account in document[ACCOUNTS].as_array_mut().into_iter().flatten() {
                variant.put(account, key, value)?;
            }
        }
        variant.read_as_it_is(document)
    }

    /// Refuses a key that a replay with `rules` does not read, and a value that the settings file would refuse.
    pub fn check(&self, grid: &Grid, has_signals: bool) -> Result<(), GridError> {
        let mut account_keys = Vec::new();
        for axis in grid.axes() {
            if let Some(key) = key_in_an_account(&axis.key) {
                if account_keys.contains(&key) {
                    return Err(GridError::RepeatedKey(key.into()));
                }
                account_keys.push(key);
            }
            for (variant, value) in axis.alone().zip(&axis.values) {
                if let Some(cause) = fault(&axis.key, value, has_signals) {
                    return Err(variant.refused(cause));
                }
                self.of(&variant)?;
            }
        }
        self.of(&grid.variant(0)).map(drop)
    }

    /// The places of the axes that change the levels, and of those that change a setup's prices.
    pub(super) fn axes_that_cannot_share(
        &self,
        grid: &Grid,
        symbol: &Symbol,
    ) -> Result<(Vec<usize>, Vec<usize>), GridError> {
        let pricing = |settings: &Settings| {
            let viewpoint = Viewpoint::new(settings.setups.clone(), symbol, Default::default());
            (viewpoint.pricing(), settings.costs, settings.mode)
        };
        let unvaried = self.unvaried()?;
        let mut for_levels = Vec::new();
        let mut for_prices = Vec::new();
        for (place, axis) in grid.axes().iter().enumerate() {
            let mut changes_levels = false;
            let mut changes_prices = false;
            for variant in axis.alone() {
                let settings = self.of(&variant)?;
                changes_levels |= settings.levels() != unvaried.levels();
                changes_prices |= pricing(&settings) != pricing(&unvaried);
            }
            for_levels.extend(changes_levels.then_some(place));
            for_prices.extend(changes_prices.then_some(place));
        }
        Ok((for_levels, for_prices))
    }

    /// A variant as the lines of a settings file.
    pub fn as_toml(&self, variant: &Variant) -> String {
        let mut general = Sections::default();
        let mut of_accounts = Sections::default();
        for (key, value) in &variant.0 {
            match key_in_an_account(key) {
                Some(key) => of_accounts.add(key, value),
                None => general.add(key, value),
            }
        }
        let mut text = general.text("");
        if !of_accounts.0.is_empty() {
            for account in self.document[ACCOUNTS].as_array().into_iter().flatten() {
                text += &format!("\n[[{ACCOUNTS}]]\nname = {}\n", account["name"]);
                text += &of_accounts.text(&format!("{ACCOUNTS}."));
            }
        }
        text.trim_start().to_owned()
    }
}

/// For a key that is set on every account, its place within one.
fn key_in_an_account(key: &str) -> Option<&str> {
    key.strip_prefix("replay_accounts.").or(key.starts_with("limits.").then_some(key))
}

/// Why a value cannot be swept, as far as reading the settings would not say.
fn fault(key: &str, value: &Value, has_signals: bool) -> Option<String> {
    let is_one_of = |words: &[&str]| value.as_str().is_some_and(|word| words.contains(&word));
    let names = Vec::from_iter(key.split('.'));
    let cause = match names[..] {
        ["limits", _] | [ACCOUNTS, "limits", _] => return None,
        ["mode"] if serde_json::from_value::<Mode>(value.clone()).is_err() => {
            "the mode is deterministic, shadow or active"
        }
        ["entry_agent", "agent" | "min_score"] if has_signals => "the `rules` Entry Agent takes every one of --signals",
        ["entry_agent" | "sentinel", "agent"] if !is_one_of(&["rules", "none"]) => {
            "a sweep asks no model, so an agent is rules or none; `lastword league` compares models"
        }
        ["setups", name, ..] if has_signals && !SETUP_KEYS_FOR_SIGNALS.contains(&name) => {
            return Some(format!("with --signals, a replay reads only {} there", SETUP_KEYS_FOR_SIGNALS.join(", ")));
        }
        ["mode"]
        | ["setups" | "levels" | "costs", _, ..]
        | ["service", "warm_up_days"]
        | [ACCOUNTS, "equity"]
        | ["entry_agent", "agent" | "min_score"]
        | ["sentinel", "agent"] => return value.is_null().then(|| "only a limit can be `off`".into()),
        _ => return Some(format!("a replay with `rules` reads no such setting; {KEYS}")),
    };
    Some(cause.into())
}

/// Lines of TOML, by the name of their section.
#[derive(Default)]
struct Sections<'a>(BTreeMap<&'a str, String>);

impl<'a> Sections<'a> {
    fn add(&mut self, key: &'a str, value: &Value) {
        let (section, name) = key.rsplit_once('.').unwrap_or(("", key));
        let line = if value.is_null() { format!("# leave {name} out\n") } else { format!("{name} = {value}\n") };
        self.0.entry(section).or_default().push_str(&line);
    }

    fn text(&self, prefix: &str) -> String {
        let quoted_if_need_be = |name: &str| {
            let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            if is_bare { name.to_owned() } else { Value::from(name).to_string() }
        };
        let mut text = String::new();
        for (section, lines) in &self.0 {
            if !section.is_empty() {
                text +=
                    &format!("\n[{prefix}{}]\n", Vec::from_iter(section.split('.').map(quoted_if_need_be)).join("."));
            }
            text += lines;
        }
        text
    }
}

impl RuleAgents {
    pub fn of(settings: &Settings) -> RuleAgents {
        RuleAgents {
            has_entry_agent: settings.entry_agent.agent != AgentSpec::Off,
            min_score: settings.entry_agent.min_score,
            has_sentinel: settings.sentinel.agent != AgentSpec::Off,
        }
    }

    pub fn build(&self) -> Agents {
        let rules = |is_on: bool, min_score| {
            let agent = if is_on { AgentSpec::Rules } else { AgentSpec::Off };
            // Only a model can fail to be set up.
            Agent::new(AgentSettings { agent, min_score, ..AgentSettings::default() }, |_| None).unwrap_or_default()
        };
        Agents {
            entry: rules(self.has_entry_agent, self.min_score),
            sentinel: rules(self.has_sentinel, None),
            ..Agents::default()
        }
    }
}
