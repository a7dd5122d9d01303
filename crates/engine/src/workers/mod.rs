//! The loops that a process keeps running. Each holds a lease, and is restarted if it crashes.
//!
//! `jobs` says which should be running, `node` starts and stops them as leases come and go, and `supervisor` runs one.

mod condors;
mod cursor;
mod expirer;
mod funding;
mod jobs;
mod market;
mod node;
mod paper_fills;
mod poller;
mod reconciler;
mod second_reading;
mod supervisor;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::sync::Notify;

pub use self::{jobs::Duties, node::keep};
pub(crate) use self::{jobs::reader_of, market::Published, second_reading::SecondReading};
use crate::{
    leases::Lease,
    readings::{WorkerHealth, WorkerState},
};

const RETRY_AFTER: Duration = Duration::from_secs(3);
/// Room for a few venue calls that each run out of time.
const STUCK_AFTER: Duration = Duration::from_secs(120);

/// Why a pass failed, in words for `status`.
pub type Trouble = Box<dyn std::error::Error + Send + Sync>;

/// How a pass ended, if it did not fail.
pub enum Pass {
    /// It did its work, and rests this long before the next.
    Done(Duration),
    /// It is still getting ready, and goes straight on.
    Preparing,
}

/// A job that is done one pass at a time.
#[async_trait]
pub trait Worker: Send {
    /// Does the work once. It may be dropped at any await, so whatever it leaves half done must be in the store.
    async fn pass(&mut self) -> Result<Pass, Trouble>;

    /// Ends what its passes left running, once it has been told to stop.
    async fn finish(&mut self) {}

    /// How long it rests after a pass that failed.
    fn retry_after(&self) -> Duration {
        RETRY_AFTER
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
    /// A pass that takes longer makes the service unhealthy.
    stuck_after: Duration,
    /// When its lease is handed over, it goes on until the lease's other workers have finished.
    stops_last: bool,
    pub start: Arc<dyn Fn() -> Box<dyn Worker> + Send + Sync>,
}

impl Job {
    pub fn new<W: Worker + 'static>(
        name: &'static str,
        lease: Lease,
        start: impl Fn() -> W + Send + Sync + 'static,
    ) -> Job {
        Job { name, lease, stuck_after: STUCK_AFTER, stops_last: false, start: Arc::new(move || Box::new(start())) }
    }

    /// The same job, for a worker whose passes rightly take this much longer.
    fn allowing(self, extra: Duration) -> Job {
        Job { stuck_after: self.stuck_after + extra, ..self }
    }

    fn stopping_last(self) -> Job {
        Job { stops_last: true, ..self }
    }

    fn health(&self, state: WorkerState, error: Option<String>) -> WorkerHealth {
        health_of(self.name, &self.lease, state, error)
    }
}

fn health_of(worker: &str, lease: &Lease, state: WorkerState, error: Option<String>) -> WorkerHealth {
    let mut health = WorkerHealth { worker: worker.into(), market: None, account: None, state, restarts: 0, error };
    match lease {
        Lease::Market(market) => health.market = Some(market.clone()),
        Lease::Account(account) | Lease::Condors(account) => health.account = Some(account.clone()),
        Lease::Node(_) | Lease::Chore(_) => {}
    }
    health
}
