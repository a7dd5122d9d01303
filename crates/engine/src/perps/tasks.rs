//! Running a desk's work side by side.

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, future::join_all, stream};
use lastword_gate::names::Venue;
use tokio::task::{JoinError, JoinSet};

/// A paper account waits only for the database. With all of them queueing at once, none would finish until the end.
const PAPER_ACCOUNTS_AT_ONCE: usize = 4;

/// Runs each account's step. Those at a venue all go at once, so a slow or failing one holds up no other.
pub(super) async fn across(steps: Vec<(Venue, impl Future<Output = ()>)>) {
    let mut paper = Vec::new();
    let mut real = Vec::new();
    for (venue, step) in steps {
        if venue == Venue::Paper { paper.push(step) } else { real.push(step) }
    }
    let paper = stream::iter(paper).buffered(PAPER_ACCOUNTS_AT_ONCE).collect::<()>();
    tokio::join!(join_all(real), paper);
}

/// Background tasks of one kind. None crashes unseen, and all end with their desk.
pub(super) struct Tasks {
    /// What each does, for the log.
    job: &'static str,
    running: Mutex<JoinSet<()>>,
}

impl Tasks {
    pub fn new(job: &'static str) -> Tasks {
        Tasks { job, running: Mutex::default() }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.running().spawn(task);
    }

    pub fn in_flight(&self) -> usize {
        self.running().len()
    }

    pub async fn finish(&self) {
        let mut running = std::mem::take(&mut *self.running());
        while let Some(ended) = running.join_next().await {
            self.report_crash(ended);
        }
    }

    /// Those that have not ended.
    fn running(&self) -> MutexGuard<'_, JoinSet<()>> {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(ended) = running.try_join_next() {
            self.report_crash(ended);
        }
        running
    }

    fn report_crash(&self, ended: Result<(), JoinError>) {
        if let Err(error) = ended {
            tracing::error!("{} crashed: {error}", self.job);
        }
    }
}
