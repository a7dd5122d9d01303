//! One lastword process. It has a runtime of its own, which runs only when it is told to, and only until every task waits.
//!
//! So a crash is dropping it, which ends every task that it ever spawned, and a pause is not running it.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use lastword_engine::clock::{Clock, ManualClock};
use lastword_fakes::{Reply, Request};
use lastword_store::Store;
use lastword_venues::{Network, Wire, WireReply, WireRequest};
use tokio::{
    runtime::{Builder, Runtime},
    sync::{Notify, oneshot},
    task::JoinHandle,
};
use uuid::Uuid;

/// In real time. A process that keeps the database's connection while it waits for a venue would never come to rest.
const LONGEST_LIFE: Duration = Duration::from_secs(600);

pub struct Process {
    pub clock: Arc<OwnClock>,
    outbox: Arc<Outbox>,
    at_rest: Arc<Notify>,
    /// The true time when it last ran.
    pub ran_at: Timestamp,
    /// Dropped before the runtime, which waits for the blocking task that listens to this.
    _holds_time_still: mpsc::Sender<()>,
    runtime: Runtime,
}

/// The true time, and whatever this machine's clock is off by.
pub struct OwnClock {
    true_time: Arc<ManualClock>,
    error: Mutex<SignedDuration>,
    process_number: u64,
    ids_made: AtomicU64,
}

/// A request that has left the process. If `reply_to` is dropped, no reply ever comes.
pub struct Sent {
    pub base: String,
    pub request: Request,
    pub reply_to: oneshot::Sender<Result<Reply, &'static str>>,
}

#[derive(Default)]
struct Outbox(Mutex<Vec<Sent>>);

/// On real time, for work that is no part of a run.
pub fn plain_runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

impl Process {
    pub fn new(number: u64, true_time: &Arc<ManualClock>, store: &Store) -> Process {
        let at_rest = Arc::new(Notify::new());
        let on_idle = {
            let at_rest = at_rest.clone();
            let store = store.clone();
            move || {
                if store.is_idle() {
                    at_rest.notify_waiters();
                }
            }
        };
        // With these intervals, a task that has yielded or waits for SQLite runs only when no other can.
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .event_interval(u32::MAX)
            .global_queue_interval(u32::MAX)
            .on_thread_park(on_idle)
            .build()
            .unwrap();
        // Paused time leaps ahead whenever every task waits, even for SQLite's thread, unless a blocking task is running.
        let (holds_time_still, released) = mpsc::channel();
        runtime.spawn_blocking(move || {
            if released.recv_timeout(LONGEST_LIFE) == Err(mpsc::RecvTimeoutError::Timeout) {
                eprintln!("a simulated process has deadlocked");
                std::process::abort();
            }
        });
        let clock = OwnClock {
            true_time: true_time.clone(),
            error: Mutex::default(),
            process_number: number,
            ids_made: AtomicU64::new(0),
        };
        Process {
            clock: clock.into(),
            outbox: Arc::default(),
            at_rest,
            ran_at: true_time.now(),
            _holds_time_still: holds_time_still,
            runtime,
        }
    }

    pub fn network(&self) -> Network {
        let clock = self.clock.clone();
        Network::new(self.outbox.clone(), move || clock.now())
    }

    /// It starts at the next run.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        self.runtime.spawn(task)
    }

    /// Catches up with the true time, and runs until every task waits for a timer or a reply.
    pub fn run(&mut self) {
        let now = self.clock.true_time.now();
        let behind = now.duration_since(self.ran_at).unsigned_abs();
        self.ran_at = now;
        self.runtime.block_on(async {
            if !behind.is_zero() {
                tokio::time::advance(behind).await;
            }
            self.at_rest.notified().await;
        });
    }

    /// Does `work` in no time. `None` if it would have to wait for a timer or a reply.
    pub fn at_once<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async {
            let outcome = tokio::select! {
                biased;
                outcome = work => Some(outcome),
                () = self.at_rest.notified() => None,
            };
            // The connection goes back to its pool on a task of its own.
            self.at_rest.notified().await;
            outcome
        })
    }

    /// For a command that may wait a few seconds. They pass for it alone, as if it had started that much earlier.
    pub fn however_long<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            if let Some(outcome) = self.at_once(&mut work) {
                return outcome;
            }
            self.runtime.block_on(tokio::time::advance(Duration::from_secs(3)));
        }
    }

    /// In an order that does not depend on which task sent first.
    pub fn take_sent(&self) -> Vec<Sent> {
        let mut sent = std::mem::take(&mut *self.outbox.0.lock().unwrap());
        sent.sort_by(|one, other| one.content().cmp(&other.content()));
        sent
    }
}

impl Sent {
    fn content(&self) -> [&str; 6] {
        let Request { method, path, query, body, .. } = &self.request;
        [&self.base, self.request.key(), method, path, query, body]
    }
}

impl OwnClock {
    pub fn set_error(&self, error: SignedDuration) {
        *self.error.lock().unwrap() = error;
    }

    pub fn error(&self) -> SignedDuration {
        *self.error.lock().unwrap()
    }
}

impl Clock for OwnClock {
    fn now(&self) -> Timestamp {
        self.true_time.now() + self.error()
    }

    fn new_id(&self) -> Uuid {
        let milliseconds = self.now().as_millisecond().unsigned_abs();
        Uuid::from_u64_pair(milliseconds, self.process_number << 32 | self.ids_made.fetch_add(1, Relaxed))
    }
}

#[async_trait]
impl Wire for Outbox {
    async fn send(&self, request: WireRequest) -> Result<WireReply, String> {
        let WireRequest { method, base, path, query, headers, body } = request;
        let headers = headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let request = Request { method: method.to_string(), path, query, headers, body };
        let (reply_to, reply) = oneshot::channel();
        self.0.lock().unwrap().push(Sent { base, request, reply_to });
        match reply.await {
            Ok(Ok(Reply { status, headers, body })) => Ok(WireReply { status, headers, body: body.into() }),
            Ok(Err(cause)) => Err(cause.into()),
            Err(_) => std::future::pending().await,
        }
    }
}
