//! The agents. They read a frozen market through tools and return an opinion, which the gate has already judged.
//!
//! This crate does not depend on the venues or the store, so no agent can reach either.

mod agent;
mod blind;
mod input;
mod intent;
mod model;
mod prompt;
mod roles;
mod rules;
mod schemas;
mod settings;
mod tool_loop;
mod tools;
mod valid_plans;

pub use agent::{Agent, Rehearsal};
pub use model::{ModelSetupError, RateLimit, Script};
pub use prompt::PromptFile;
pub use settings::{AgentSettings, AgentSpec, Api, Provider};
pub use valid_plans::{StopWithTargets, ValidPlans};
