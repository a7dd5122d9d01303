//! Checks of the model that plays each role.

use lastword_agents::{Agent, AgentSettings};
use lastword_gate::run::Role;
use lastword_venues::Check;

use super::Findings;
use crate::settings::Settings;

pub async fn agents(settings: &Settings, read_env: impl Fn(&str) -> Option<String>) -> Vec<Findings> {
    let check = async |settings: &AgentSettings| match Agent::new(settings.clone(), &read_env) {
        Err(error) => Check::fault("key", error, "Correct it in the environment or the settings."),
        Ok(agent) if !agent.uses_model() => Check::ok("model", "none: this is a built-in heuristic"),
        Ok(agent) => match agent.check().await {
            Ok(()) => Check::ok("model", "it answered a short request that offered it a tool"),
            Err(fault) => Check::fault("model", fault.message, "Check the model's name, its key and its URL."),
        },
    };
    let mut findings = Vec::new();
    for (role, settings) in Role::ALL.map(|role| (role.title(), settings.agent(role))) {
        findings
            .push(Findings { subject: format!("{role} ({})", settings.agent), checks: vec![check(settings).await] });
    }
    findings
}
