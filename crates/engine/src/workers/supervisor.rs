//! Runs one worker: pass after pass, and afresh with back-off if it panics or hangs.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, error::Elapsed, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Job, Pass, Trouble, Worker};
use crate::readings::{WorkerHealth, WorkerState};

const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A worker that ran for this long before it crashed starts its back-off afresh.
const LONG_RUN: Duration = Duration::from_secs(300);

/// A worker that has been started.
pub(super) struct Running {
    pub health: watch::Receiver<WorkerHealth>,
    /// Tells it to end after the pass in hand.
    pub stop: CancellationToken,
    pub task: JoinHandle<()>,
    stops_last: bool,
}

impl Running {
    /// Tells it to stop: at once, or if it stops last, once the others of these workers have finished.
    pub fn stop_among<'a>(&self, workers: impl Iterator<Item = &'a Running>) {
        let earlier = workers.filter(|other| self.stops_last && !other.stops_last);
        let reports: Vec<_> = earlier.map(|other| other.health.clone()).collect();
        if reports.is_empty() {
            self.stop.cancel();
            return;
        }
        let stop = self.stop.clone();
        tokio::spawn(async move {
            for mut report in reports {
                // Its channel closes when its task ends.
                while report.changed().await.is_ok() {}
            }
            stop.cancel();
        });
    }
}

/// Starts a job's worker on a task of its own. A pass that takes over `longest_pass` counts as a crash.
pub(super) fn supervise(job: Job, longest_pass: Duration) -> Running {
    let stop = CancellationToken::new();
    let stops_last = job.stops_last;
    let (report, health) = watch::channel(job.health(WorkerState::Starting, None));
    let supervisor = Supervisor { job, longest_pass, report, stop: stop.clone() };
    Running { health, stop, task: tokio::spawn(supervisor.keep_running()), stops_last }
}

struct Supervisor {
    job: Job,
    longest_pass: Duration,
    report: watch::Sender<WorkerHealth>,
    stop: CancellationToken,
}

impl Supervisor {
    /// Runs the worker until it is told to stop, and starts a new one whenever it crashes.
    async fn keep_running(self) {
        let mut back_off = FIRST_BACK_OFF;
        loop {
            let started = Instant::now();
            let cause = match AssertUnwindSafe(self.run_worker()).catch_unwind().await {
                Ok(Ok(())) => return,
                Ok(Err(_elapsed)) => format!("a pass took over {} s", self.longest_pass.as_secs()),
                Err(_panic) => "it crashed".into(),
            };
            if started.elapsed() > LONG_RUN {
                back_off = FIRST_BACK_OFF;
            }
            self.report.send_modify(|health| health.restarts = health.restarts.saturating_add(1));
            self.note(WorkerState::Restarting, Some(cause));
            if self.stop.run_until_cancelled(sleep(back_off)).await.is_none() {
                return;
            }
            back_off = LONGEST_BACK_OFF.min(back_off * 2);
        }
    }

    /// Runs a new worker's passes until it is told to stop, or one takes too long.
    async fn run_worker(&self) -> Result<(), Elapsed> {
        let mut worker = (self.job.start)();
        let alarm = worker.alarm().unwrap_or_default();
        while !self.stop.is_cancelled() {
            let interrupt = if worker.is_best_effort() { self.stop.clone() } else { CancellationToken::new() };
            let pass = timeout(self.longest_pass, self.watched_pass(worker.as_mut()));
            let Some(passed) = interrupt.run_until_cancelled(pass).await else { break };
            let rest = match passed? {
                Ok(Pass::Done(rest)) => {
                    self.note(WorkerState::Ok, None);
                    rest
                }
                Ok(Pass::Preparing) => {
                    self.note(WorkerState::Starting, None);
                    Duration::ZERO
                }
                Err(trouble) => {
                    self.note(WorkerState::Failing, Some(trouble.to_string()));
                    worker.retry_after()
                }
            };
            self.stop.run_until_cancelled(timeout(rest, alarm.notified())).await;
        }
        worker.finish().await;
        Ok(())
    }

    /// Runs one pass, which shows as stuck long before it is given up.
    async fn watched_pass(&self, worker: &mut dyn Worker) -> Result<Pass, Trouble> {
        let stuck_after = self.job.stuck_after;
        let mut pass = worker.pass();
        if let Ok(passed) = timeout(stuck_after, &mut pass).await {
            return passed;
        }
        self.note(WorkerState::Stuck, Some(format!("one pass has taken over {} s", stuck_after.as_secs())));
        pass.await
    }

    /// Reports the worker's state. The log hears of a fault when it begins and when it ends.
    fn note(&self, state: WorkerState, error: Option<String>) {
        let Job { name, lease, .. } = &self.job;
        self.report.send_modify(|health| {
            if health.error != error {
                match &error {
                    Some(fault) => tracing::warn!("{name} ({lease}) is {state}: {fault:?}"),
                    None => tracing::info!("{name} ({lease}) has recovered"),
                }
            }
            health.state = state;
            health.error = error;
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    };

    use super::*;
    use crate::leases::Lease;

    /// Its first start panics, its second hangs, and its third fails once and then works.
    struct Unlucky {
        start: u32,
        passes: u32,
    }

    #[async_trait::async_trait]
    impl Worker for Unlucky {
        async fn pass(&mut self) -> Result<Pass, Trouble> {
            self.passes += 1;
            match (self.start, self.passes) {
                (0, _) => panic!("on purpose"),
                (1, _) => std::future::pending().await,
                (_, 1) => Err("the venue is down".into()),
                _ => Ok(Pass::Done(Duration::from_secs(5))),
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_worker_that_crashes_or_hangs_restarts_with_back_off_and_shows_in_health() {
        let starts = Arc::new(AtomicU32::new(0));
        let began = Instant::now();
        let job = Job::new("unlucky", Lease::Chore("test"), move || Unlucky {
            start: starts.fetch_add(1, SeqCst),
            passes: 0,
        });
        let mut running = supervise(job, Duration::from_secs(200));
        let mut seen = Vec::new();
        for _ in 0..5 {
            running.health.changed().await.unwrap();
            let health = running.health.borrow_and_update();
            seen.push((began.elapsed().as_secs(), health.state, health.restarts));
        }
        use WorkerState::*;
        assert_eq!(seen, [(0, Restarting, 1), (121, Stuck, 1), (201, Restarting, 2), (203, Failing, 2), (206, Ok, 2)]);
        running.stop.cancel();
        running.task.await.unwrap();
    }

    /// Each pass takes this many seconds.
    struct Slow(u64);

    #[async_trait::async_trait]
    impl Worker for Slow {
        async fn pass(&mut self) -> Result<Pass, Trouble> {
            sleep(Duration::from_secs(self.0)).await;
            Ok(Pass::Done(Duration::from_secs(1)))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_worker_that_stops_last_goes_on_while_another_finishes_a_long_pass() {
        let job = |seconds| Job::new("slow", Lease::Chore("test"), move || Slow(seconds));
        let workers = [job(30), job(0).stopping_last()].map(|job| supervise(job, Duration::from_secs(200)));
        sleep(Duration::from_secs(1)).await;
        for worker in &workers {
            worker.stop_among(workers.iter());
        }
        sleep(Duration::from_secs(28)).await;
        assert!(!workers[1].task.is_finished());
        sleep(Duration::from_secs(2)).await;
        assert!(workers.iter().all(|worker| worker.task.is_finished()));
    }
}
