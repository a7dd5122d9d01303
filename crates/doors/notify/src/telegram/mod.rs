//! Telegram, as three workers: one sends the news, one answers buttons and commands, and one tells of outages.

mod bot;
mod commands;
mod faults;
mod messages;
mod outages;
mod outbox;
mod pois;
mod sender;

use std::sync::Arc;

use lastword_engine::{
    leases::Lease,
    service::Service,
    workers::{Job, Worker},
};
use tokio_util::task::TaskTracker;

use self::{commands::Listener, outages::OutageAlarm, sender::Sender};

pub use self::bot::Bot;

/// What the three workers share.
pub struct Telegram {
    pub service: Arc<Service>,
    pub bot: Bot,
    /// The dashboard's, for links.
    pub address: String,
    pub tasks: TaskTracker,
}

impl Telegram {
    pub fn into_jobs(self) -> [Job; 3] {
        let telegram = Arc::new(self);
        [
            job("telegram_messages", telegram.clone(), Sender::new),
            job("telegram_commands", telegram.clone(), Listener::new),
            job("telegram_outages", telegram, OutageAlarm::new),
        ]
    }
}

/// All three run under one lease, and so on one node.
fn job<W: Worker + 'static>(name: &'static str, telegram: Arc<Telegram>, new: fn(Arc<Telegram>) -> W) -> Job {
    Job::new(name, Lease::Chore("telegram"), move || new(telegram.clone()))
}
