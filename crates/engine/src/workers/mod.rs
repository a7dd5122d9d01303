//! The loops that a process keeps running. Each holds a lease, and is restarted if it crashes.

mod accounts;
mod cursor;
mod expirer;
mod jobs;
mod keeper;
mod market;
mod paper_fills;
mod poller;
mod sharing;
mod supervisor;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_gate::ids::{AccountId, MarketId};
use tokio::sync::Notify;

pub use self::{jobs::Duties, keeper::keep};
use crate::tenure::Lease;

/// Why a pass failed, in words for `status`.
pub type Trouble = Box<dyn std::error::Error + Send + Sync>;

pub enum Pass {
    /// How long to rest before the next.
    Done(Duration),
    /// It is still getting ready, and goes straight on.
    Preparing,
}

#[async_trait]
pub trait Worker: Send {
    /// It may be dropped at any await, so whatever it leaves half done must be in the store.
    async fn pass(&mut self) -> Result<Pass, Trouble>;

    /// Called once it has been told to stop, for what its passes left running.
    async fn finish(&mut self) {}

    fn retry_after(&self) -> Duration {
        Duration::from_secs(3)
    }

    /// What cuts its rest short.
    fn alarm(&self) -> Option<Arc<Notify>> {
        None
    }

    /// True if nothing is lost by dropping its pass, so that stopping need not wait for it.
    fn is_best_effort(&self) -> bool {
        false
    }
}

/// A worker that should be running on some node.
#[derive(Clone)]
pub struct Job {
    pub name: &'static str,
    pub lease: Lease,
    pub start: Arc<dyn Fn() -> Box<dyn Worker> + Send + Sync>,
}

impl Job {
    pub fn new<W: Worker + 'static>(
        name: &'static str,
        lease: Lease,
        start: impl Fn() -> W + Send + Sync + 'static,
    ) -> Job {
        Job { name, lease, start: Arc::new(move || Box::new(start())) }
    }

    fn subject(&self) -> (Option<MarketId>, Option<AccountId>) {
        match &self.lease {
            Lease::Market(market) => (Some(market.clone()), None),
            Lease::Account(account) | Lease::Condors(account) => (None, Some(account.clone())),
            Lease::Node(_) | Lease::Chore(_) => (None, None),
        }
    }
}
