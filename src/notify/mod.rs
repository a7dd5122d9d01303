//! Telegram and traces. Both read the audit log after the fact, so neither can change or delay a decision.

mod bot;
mod commands;
mod faults;
mod messages;
mod outages;
mod outbox;
mod sender;
mod spans;
mod tail;
mod traces;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use lastword_engine::{
    leases::Lease,
    workers::{Job, Worker},
};
use secrecy::SecretString;

use self::{
    bot::Bot,
    commands::Listener,
    outages::OutageAlarm,
    sender::Sender,
    traces::{Collector, Exporter},
};
use crate::{home, http::App};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// A worker for each service that the settings name.
pub fn jobs(app: &App) -> Result<Vec<Job>> {
    let (settings, mut jobs) = (&app.service.settings, Vec::new());
    if let Some(telegram) = &settings.telegram {
        let bot = Arc::new(Bot::new(telegram)?);
        jobs.push(telegram_job("telegram_messages", app, &bot, Sender::new));
        jobs.push(telegram_job("telegram_commands", app, &bot, Listener::new));
        jobs.push(telegram_job("telegram_outages", app, &bot, OutageAlarm::new));
    }
    for collector in settings.langfuse.iter().map(Collector::langfuse).chain(settings.otlp.iter().map(Collector::otlp))
    {
        let (collector, service) = (Arc::new(collector?), app.service.clone());
        jobs.push(Job::new(collector.name, Lease::Chore(collector.name), move || {
            Exporter::new(service.clone(), collector.clone())
        }));
    }
    Ok(jobs)
}

fn telegram_job<W: Worker + 'static>(
    name: &'static str,
    app: &App,
    bot: &Arc<Bot>,
    new: fn(App, Arc<Bot>) -> W,
) -> Job {
    let app = app.clone();
    let bot = bot.clone();
    Job::new(name, Lease::Chore("telegram"), move || new(app.clone(), bot.clone()))
}

/// A redirect would carry the key to another host.
fn client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().timeout(REQUEST_TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?)
}

fn secret(variable: &str) -> Result<SecretString> {
    let value = home::variable(variable).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.map(Into::into).with_context(|| format!("the environment variable {variable} is not set"))
}

/// Without the URL, which can hold a token.
fn no_reply(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}
