//! Agents on the scripted model server.

use std::time::Duration;

use lastword_agents::{Agent, AgentSettings, Api};
pub use lastword_fakes::model::*;
use lastword_gate::number::Within;

pub trait Scripted {
    fn agent(&self, deadline_seconds: i64) -> Agent;
}

impl Scripted for Provider {
    fn agent(&self, deadline_seconds: i64) -> Agent {
        agent(self.wire, &self.url(), deadline_seconds)
    }
}

pub fn settings(wire: Wire, url: &str, deadline_seconds: i64) -> AgentSettings {
    AgentSettings {
        agent: wire.agent().parse().unwrap(),
        api: (wire == Wire::Responses).then_some(Api::Responses),
        model_url: Some(url.to_owned()),
        deadline_seconds: Within::try_from(deadline_seconds).unwrap(),
        ..AgentSettings::default()
    }
}

pub fn agent(wire: Wire, url: &str, deadline_seconds: i64) -> Agent {
    with_key(settings(wire, url, deadline_seconds))
}

pub fn with_key(settings: AgentSettings) -> Agent {
    Agent::new(settings, |_| Some(KEY.to_owned())).unwrap()
}

/// Blocks a scripted server, which has a thread of its own. False if it gave up.
pub fn wait_until(is_ready: impl Fn() -> bool) -> bool {
    (0..2_000).any(|_| {
        std::thread::sleep(Duration::from_millis(5));
        is_ready()
    })
}
