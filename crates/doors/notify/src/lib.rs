//! Telegram and traces. Both read the audit log after the fact, so neither can change or delay a decision.

mod outside;
mod telegram;
mod traces;

use std::sync::Arc;

use anyhow::Result;
use lastword_engine::{service::Service, workers::Job};
use tokio_util::task::TaskTracker;

use self::{
    telegram::{Bot, Telegram},
    traces::Collector,
};

/// A worker for each outside service that the settings name.
///
/// `address` is the dashboard's, for links. An answer to a button runs on `tasks`, so that it finishes at a stop.
pub fn jobs(service: &Arc<Service>, address: &str, tasks: &TaskTracker) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    if let Some(settings) = &service.settings.telegram {
        let telegram = Telegram {
            service: service.clone(),
            bot: Bot::new(settings)?,
            address: address.to_owned(),
            tasks: tasks.clone(),
        };
        jobs.extend(telegram.into_jobs());
    }
    if let Some(settings) = &service.settings.langfuse {
        jobs.push(traces::job(service.clone(), Collector::langfuse(settings)?));
    }
    if let Some(settings) = &service.settings.otlp {
        jobs.push(traces::job(service.clone(), Collector::otlp(settings)?));
    }
    Ok(jobs)
}
