//! Everything that `lastword.toml` can set. Each key is optional, and an unknown one is an error.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    time::Duration,
};

use lastword_agents::AgentSettings;
use lastword_gate::{
    account::Limits,
    ids::{AccountId, MarketId},
    names::{Mode, Venue},
    number::Within,
    run::Role,
    units::Money,
};
use lastword_market::{Memory, Timeframe, levels::LevelSettings, setup::SetupSettings};
use lastword_venues::BaseUrl;
use rust_decimal::dec;
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny},
};

pub use crate::cost_settings::CostSettings;

/// The planners that play in every league. None of the `[[planners]]` may take their names.
pub const CONTROLS: [&str; 4] = ["baseline", "rules", "random", "hindsight"];
const MOST_RIVALS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "mode_or_deterministic")]
    pub mode: Mode,
    #[serde(deserialize_with = "typed_markets")]
    pub markets: Vec<MarketId>,
    pub service: ServiceSettings,
    pub data_urls: DataUrls,
    /// As written in the file. [`Settings::levels`] completes it.
    #[serde(rename = "levels")]
    pub level_section: LevelSettings,
    pub setups: SetupSettings,
    pub costs: CostSettings,
    #[serde(deserialize_with = "planner")]
    pub planner: AgentSettings,
    #[serde(deserialize_with = "entry_agent")]
    pub entry_agent: AgentSettings,
    #[serde(deserialize_with = "sentinel")]
    pub sentinel: AgentSettings,
    /// Each runs in shadow beside `planner`. All have names.
    #[serde(deserialize_with = "rivals")]
    pub planners: Vec<AgentSettings>,
    /// Each of these three is contacted only if it has a section.
    pub telegram: Option<TelegramSettings>,
    pub langfuse: Option<LangfuseSettings>,
    pub otlp: Option<OtlpSettings>,
    pub replay_accounts: Vec<PaperAccount>,
}

impl Settings {
    /// The settings for finding levels. Every command remembers as much as the service reads at its start, so that all
    /// of them find the same setups.
    pub fn levels(&self) -> LevelSettings {
        LevelSettings { memory: Memory { days: self.service.warm_up_days }, ..self.level_section }
    }

    pub fn agent(&self, role: Role) -> &AgentSettings {
        match role {
            Role::EntryAgent => &self.entry_agent,
            Role::Planner => &self.planner,
            Role::Sentinel => &self.sentinel,
        }
    }

    /// Gives each `prompt` the text that `read` finds at its path.
    pub fn read_prompts(&mut self, read: impl Fn(&Path) -> Result<String, String>) {
        let roles = [&mut self.entry_agent, &mut self.planner, &mut self.sentinel];
        for prompt in roles.into_iter().chain(&mut self.planners).filter_map(|agent| agent.prompt.as_mut()) {
            prompt.read_with(&read);
        }
    }

    /// The longest deadline of any role that a model plays. `rules` answers at once.
    pub fn longest_model_run(&self) -> Duration {
        let roles = Role::ALL.map(|role| self.agent(role));
        let models = roles.into_iter().filter(|settings| settings.agent.is_model());
        models.map(AgentSettings::deadline).max().unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceSettings {
    pub listen: SocketAddr,
    /// What people type to reach it, if that is not `listen`.
    pub public_url: Option<BaseUrl>,
    #[serde(deserialize_with = "base_timeframe")]
    pub timeframe: Timeframe,
    pub warm_up_days: Within<1, 1000>,
    pub poll_seconds: Within<1, 60>,
    pub lease_seconds: Within<3, 300>,
    #[serde(deserialize_with = "positive")]
    pub paper_equity: Money,
}

impl Default for ServiceSettings {
    fn default() -> Self {
        ServiceSettings {
            listen: (Ipv4Addr::LOCALHOST, 8484).into(),
            public_url: None,
            timeframe: Timeframe::M15,
            warm_up_days: Memory::default().days,
            poll_seconds: Within::of::<5>(),
            lease_seconds: Within::of::<15>(),
            paper_equity: default_equity(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelegramSettings {
    pub token_env: Option<String>,
    pub url: Option<BaseUrl>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LangfuseSettings {
    pub url: BaseUrl,
    pub public_key_env: Option<String>,
    pub secret_key_env: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OtlpSettings {
    /// The whole address that takes traces as JSON.
    pub url: String,
    pub authorization_env: Option<String>,
}

/// Where to read market data, in place of each venue's own hosts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataUrls {
    pub bybit: Option<BaseUrl>,
    pub okx: Option<BaseUrl>,
}

impl DataUrls {
    pub fn of(&self, venue: Venue) -> Option<BaseUrl> {
        match venue {
            Venue::Bybit => self.bybit.clone(),
            Venue::Okx => self.okx.clone(),
            Venue::Alpaca | Venue::Paper => None,
        }
    }
}

/// An account that a replay trades.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaperAccount {
    pub name: AccountId,
    #[serde(default = "default_equity", deserialize_with = "positive")]
    pub equity: Money,
    #[serde(default)]
    pub limits: Limits,
}

impl PaperAccount {
    pub fn named(name: AccountId) -> PaperAccount {
        PaperAccount { name, equity: default_equity(), limits: Limits::default() }
    }
}

fn default_equity() -> Money {
    Money::clamped(dec!(10_000))
}

fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Money, D::Error> {
    let amount = Money::deserialize(deserializer)?;
    if amount > Money::ZERO { Ok(amount) } else { Err(Error::custom("the amount must be above zero")) }
}

fn entry_agent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AgentSettings, D::Error> {
    unnamed(AgentSettings::deserialize(deserializer)?).map_err(Error::custom)
}

fn sentinel<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AgentSettings, D::Error> {
    unnamed(AgentSettings::deserialize(deserializer)?).and_then(without_min_score).map_err(Error::custom)
}

fn planner<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AgentSettings, D::Error> {
    unnamed(AgentSettings::deserialize(deserializer)?).and_then(fit_to_plan).map_err(Error::custom)
}

fn rivals<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<AgentSettings>, D::Error> {
    let rivals = Vec::<AgentSettings>::deserialize(deserializer)?;
    if rivals.len() > MOST_RIVALS {
        return Err(Error::custom(format!("there can be at most {MOST_RIVALS}")));
    }
    let mut names = BTreeSet::new();
    for rival in &rivals {
        let name = rival.name.as_ref().ok_or_else(|| Error::custom("each needs a `name`"))?;
        if CONTROLS.contains(&name.as_str()) || name.as_str().contains("::") {
            return Err(Error::custom(format!("`{name}` would pass for an agent or a control; choose another name")));
        }
        if !names.insert(name) {
            return Err(Error::custom(format!("two are named `{name}`")));
        }
    }
    rivals.into_iter().map(fit_to_plan).collect::<Result<_, _>>().map_err(Error::custom)
}

fn fit_to_plan(settings: AgentSettings) -> Result<AgentSettings, &'static str> {
    let settings = without_min_score(settings)?;
    Ok(AgentSettings { agent: settings.agent.for_planner()?, ..settings })
}

fn without_min_score(settings: AgentSettings) -> Result<AgentSettings, &'static str> {
    if settings.min_score.is_some() { Err("`min_score` belongs under [entry_agent]") } else { Ok(settings) }
}

fn unnamed(settings: AgentSettings) -> Result<AgentSettings, &'static str> {
    if settings.name.is_some() { Err("`name` belongs under [[planners]]") } else { Ok(settings) }
}

fn typed_markets<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<MarketId>, D::Error> {
    Vec::<String>::deserialize(deserializer)?.iter().map(|text| MarketId::typed(text).map_err(Error::custom)).collect()
}

fn base_timeframe<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timeframe, D::Error> {
    let timeframe = Timeframe::deserialize(deserializer)?;
    if timeframe <= Timeframe::H4 { Ok(timeframe) } else { Err(Error::custom("a setup needs 4h candles or shorter")) }
}

/// Reads a mode, and takes an invalid one as deterministic. The mode alone fails closed, where other settings stop the
/// program.
pub fn mode_or_deterministic<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mode, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Setting {
        Valid(Mode),
        Invalid(IgnoredAny),
    }
    Ok(match Setting::deserialize(deserializer)? {
        Setting::Valid(mode) => mode,
        Setting::Invalid(_) => {
            tracing::warn!("`mode` is not deterministic, shadow or active, so it counts as deterministic");
            Mode::Deterministic
        }
    })
}
