//! Runs one worker: pass after pass, and afresh with back-off if it panics or hangs.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Job, Pass, Trouble, Worker};
use crate::readings::{WorkerHealth, WorkerState};

const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

pub(super) struct Running {
    pub health: watch::Receiver<WorkerHealth>,
    /// It ends after the pass in hand.
    pub stop: CancellationToken,
    pub task: JoinHandle<()>,
    stops_last: bool,
}

impl Running {
    /// Tells it to stop: at once, or if it stops last, once the others of these workers have finished.
    pub fn stop_among<'a>(&self, workers: impl Iterator<Item = &'a Running>) {
        let earlier = workers.filter(|other| self.stops_last && !other.stops_last);
        let reports = Vec::from_iter(earlier.map(|other| other.health.clone()));
        if reports.is_empty() {
            return self.stop.cancel();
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

/// A pass that takes over `longest_pass` counts as a crash.
pub(super) fn supervise(job: Job, longest_pass: Duration) -> Running {
    let stop = CancellationToken::new();
    let (report, health) = watch::channel(job.health(WorkerState::Starting, None));
    let stopped = stop.clone();
    let stops_last = job.stops_last;
    let task = tokio::spawn(async move {
        let mut back_off = FIRST_BACK_OFF;
        loop {
            let started = Instant::now();
            let cause = match AssertUnwindSafe(work(&job, longest_pass, &report, &stopped)).catch_unwind().await {
                Ok(Ok(())) => return,
                Ok(Err(_)) => format!("a pass took over {} s", longest_pass.as_secs()),
                Err(_) => "it crashed".into(),
            };
            if started.elapsed() > LONGEST_BACK_OFF * 5 {
                back_off = FIRST_BACK_OFF;
            }
            report.send_modify(|health| health.restarts = health.restarts.saturating_add(1));
            note(&job, &report, WorkerState::Restarting, Some(cause));
            if stopped.run_until_cancelled(sleep(back_off)).await.is_none() {
                return;
            }
            back_off = LONGEST_BACK_OFF.min(back_off * 2);
        }
    });
    Running { health, stop, task, stops_last }
}

async fn work(
    job: &Job,
    longest_pass: Duration,
    report: &watch::Sender<WorkerHealth>,
    stop: &CancellationToken,
) -> Result<(), tokio::time::error::Elapsed> {
    let mut worker = (job.start)();
    let alarm = worker.alarm().unwrap_or_default();
    while !stop.is_cancelled() {
        let interrupt = if worker.is_best_effort() { stop.clone() } else { CancellationToken::new() };
        let pass = timeout(longest_pass, watched_pass(job, worker.as_mut(), report));
        let Some(passed) = interrupt.run_until_cancelled(pass).await else { break };
        let (state, error, rest) = match passed? {
            Ok(Pass::Done(rest)) => (WorkerState::Ok, None, rest),
            Ok(Pass::Preparing) => (WorkerState::Starting, None, Duration::ZERO),
            Err(trouble) => (WorkerState::Failing, Some(trouble.to_string()), worker.retry_after()),
        };
        note(job, report, state, error);
        stop.run_until_cancelled(timeout(rest, alarm.notified())).await;
    }
    worker.finish().await;
    Ok(())
}

/// One pass, which shows as stuck long before it is given up.
async fn watched_pass(
    job: &Job,
    worker: &mut dyn Worker,
    report: &watch::Sender<WorkerHealth>,
) -> Result<Pass, Trouble> {
    let mut pass = worker.pass();
    if let Ok(passed) = timeout(job.stuck_after, &mut pass).await {
        return passed;
    }
    let cause = format!("one pass has taken over {} s", job.stuck_after.as_secs());
    note(job, report, WorkerState::Stuck, Some(cause));
    pass.await
}

/// The log hears of a fault when it begins and when it ends.
fn note(job: &Job, report: &watch::Sender<WorkerHealth>, state: WorkerState, error: Option<String>) {
    report.send_modify(|health| {
        match (&health.error, &error) {
            (old, Some(new)) if old.as_ref() != Some(new) => {
                tracing::warn!("{} ({}) is {state}: {new:?}", job.name, job.lease)
            }
            (Some(_), None) => tracing::info!("{} ({}) has recovered", job.name, job.lease),
            _ => {}
        }
        (health.state, health.error) = (state, error);
    });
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
        let (starts, began) = (Arc::new(AtomicU32::new(0)), Instant::now());
        let job = Job::new("unlucky", Lease::Chore("test"), move || Unlucky {
            start: starts.fetch_add(1, SeqCst),
            passes: 0,
        });
        let (mut running, mut seen) = (supervise(job, Duration::from_secs(200)), Vec::new());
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
        workers.iter().for_each(|worker| worker.stop_among(workers.iter()));
        sleep(Duration::from_secs(28)).await;
        assert!(!workers[1].task.is_finished());
        sleep(Duration::from_secs(2)).await;
        assert!(workers.iter().all(|worker| worker.task.is_finished()));
    }
}
