//! Telegram and traces. Both read the audit log after the fact, so neither can change or delay a decision.

mod bot;
mod commands;
mod messages;
mod sender;
mod spans;
mod tail;
mod traces;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use lastword_engine::{tenure::Lease, workers::Job};
use secrecy::SecretString;

use self::{
    bot::Bot,
    commands::Listener,
    sender::Sender,
    traces::{Collector, Exporter},
};
use crate::{home, http::App};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// A worker for each service that the settings name.
pub fn jobs(app: &App) -> Result<Vec<Job>> {
    let (settings, mut jobs) = (&app.service.settings, Vec::new());
    if let Some(telegram) = &settings.telegram {
        let (bot, lease) = (Arc::new(Bot::new(telegram)?), Lease::Chore("telegram"));
        let (sending, listening) = ((app.clone(), bot.clone()), (app.clone(), bot));
        jobs.push(Job::new("telegram_messages", lease.clone(), move || {
            Sender::new(sending.0.clone(), sending.1.clone())
        }));
        jobs.push(Job::new("telegram_commands", lease, move || {
            Listener::new(listening.0.clone(), listening.1.clone())
        }));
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
