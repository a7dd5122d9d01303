//! What a call to a venue is for and how long it has. Both travel with the task, so no adapter passes them on.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, timeout_at};

use super::locked;

/// Decides who waits when not everything can be sent. The most urgent comes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Closes, cancels and stops.
    Exit,
    /// A new order, and the reads that size it.
    Entry,
    /// Polls of live orders and positions.
    Watch,
    #[default]
    Routine,
}

tokio::task_local! {
    static LANE: Lane;
    static SEND_BY: Instant;
    static QUEUED: Arc<Mutex<QueueTime>>;
}

/// Every request of `call` travels in `lane`.
pub async fn in_lane<T>(lane: Lane, call: impl Future<Output = T>) -> T {
    LANE.scope(lane, call).await
}

pub(super) fn current_lane() -> Lane {
    LANE.try_with(|lane| *lane).unwrap_or_default()
}

/// No request of `call` leaves after `deadline`, however long the process was paused. It is checked after signing, so a
/// request that a pause holds back any later than that has a signature which the venue finds too old.
pub async fn send_by<T>(deadline: Instant, call: impl Future<Output = T>) -> T {
    SEND_BY.scope(deadline, call).await
}

pub(super) fn is_too_late() -> bool {
    SEND_BY.try_with(|deadline| Instant::now() > *deadline).unwrap_or(false)
}

/// `None` if the venue takes longer than `limit` over `call`. Time in our own queues is not the venue's doing, and is
/// not counted.
pub async fn within<T>(limit: Duration, call: impl Future<Output = T>) -> Option<T> {
    const RECHECK: Duration = Duration::from_secs(1);
    let started = Instant::now();
    let queued = Arc::new(Mutex::new(QueueTime::default()));
    let mut call = std::pin::pin!(QUEUED.scope(queued.clone(), call));
    let mut deadline = started + limit;
    loop {
        if let Ok(result) = timeout_at(deadline, &mut call).await {
            return Some(result);
        }
        let allowed_until = started + limit + locked(&queued).total();
        if allowed_until <= Instant::now() {
            return None;
        }
        deadline = allowed_until.max(Instant::now() + RECHECK);
    }
}

/// Runs `wait` without counting it toward [`within`].
pub(super) async fn queueing<T>(wait: impl Future<Output = T>) -> T {
    let _queued = QUEUED.try_with(|time| Queued::begin(time.clone()));
    wait.await
}

/// How long a call has had at least one request in a queue.
#[derive(Default)]
struct QueueTime {
    requests: usize,
    since: Option<Instant>,
    earlier: Duration,
}

impl QueueTime {
    fn total(&self) -> Duration {
        self.earlier + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

struct Queued(Arc<Mutex<QueueTime>>);

impl Queued {
    fn begin(shared: Arc<Mutex<QueueTime>>) -> Queued {
        {
            let mut time = locked(&shared);
            time.requests += 1;
            time.since.get_or_insert_with(Instant::now);
        }
        Queued(shared)
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        let mut time = locked(&self.0);
        time.requests -= 1;
        if time.requests == 0 {
            time.earlier = time.total();
            time.since = None;
        }
    }
}
