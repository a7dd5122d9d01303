//! The options that `replay` and `league` share: where their models are, and what those are told.

use anyhow::{Result, bail};
use lastword_agents::{Agent, AgentSettings, AgentSpec};

use crate::{home, input::Usage};

#[derive(clap::Args)]
pub struct ModelOptions {
    /// In place of the provider's address, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    model_url: Option<String>,
    /// Tell the models the real symbol, dates and prices. They may remember that history, so the result is no evidence
    #[arg(long)]
    no_blind: bool,
}

impl ModelOptions {
    pub fn agent(&self, mut settings: AgentSettings) -> Result<Agent> {
        settings.model_url = self.model_url.clone().or(settings.model_url);
        let agent = Agent::new(settings, home::variable)?;
        Ok(if self.no_blind { agent } else { agent.blind() })
    }

    /// One address must not be sent the keys of several providers.
    pub fn refuse_shared_url<'a>(&self, agents: impl IntoIterator<Item = &'a Agent>) -> Result<()> {
        let mut providers = agents.into_iter().filter_map(|agent| match agent.spec() {
            AgentSpec::Model { provider, .. } => Some(provider),
            AgentSpec::Rules | AgentSpec::Off => None,
        });
        if self.model_url.is_some()
            && let Some(one) = providers.next()
            && let Some(other) = providers.find(|other| *other != one)
        {
            bail!(Usage(format!(
                "--model-url would get the keys of both {one} and {other}; set each one's model_url in the settings"
            )));
        }
        Ok(())
    }
}

/// Reads `--planner`.
pub fn planner(text: &str) -> Result<AgentSpec, String> {
    Ok(text.parse::<AgentSpec>()?.for_planner()?)
}
