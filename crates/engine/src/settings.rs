//! Everything that `lastword.toml` can set. Each key is optional, and an unknown one is an error.

use lastword_agents::AgentSettings;
use lastword_gate::{account::Limits, costs::Costs, ids::AccountId, names::Mode, units::Money};
use lastword_market::{levels::LevelSettings, setup::SetupSettings};
use rust_decimal::dec;
use serde::{Deserialize, Deserializer, de::IgnoredAny};

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "mode_or_deterministic")]
    pub mode: Mode,
    pub levels: LevelSettings,
    pub setups: SetupSettings,
    pub costs: Costs,
    pub planner: AgentSettings,
    pub entry_agent: AgentSettings,
    pub replay_accounts: Vec<PaperAccount>,
}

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
    if amount > Money::ZERO { Ok(amount) } else { Err(serde::de::Error::custom("the amount must be above zero")) }
}

/// The mode alone fails closed where other settings stop the program.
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
