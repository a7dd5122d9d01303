//! Nodes in one process, each with a clock of its own and one chore that counts its passes.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    clock::Clock,
    leases::Lease,
    service::{Service, Status},
    settings::Settings,
    workers::{Duties, Job, Pass, Trouble, Worker, keep},
};
use lastword_fakes::database::Backdoor;
use lastword_store::{Account, DataKind, Location, Store};
use tempfile::TempDir;
use tokio::{task::JoinHandle, time::Instant};
use tokio_util::sync::CancellationToken;

pub const LEASE_SECONDS: u32 = 15;
pub const CHORE: &Lease = &Lease::Chore("counting");
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
/// More than any task asks of the database between two rests.
const QUERIES_TO_SETTLE: usize = 16;

pub struct Cluster {
    store: Store,
    backdoor: Backdoor,
    began: Instant,
    _time_stands_still: mpsc::Sender<()>,
    _folder: TempDir,
}

pub struct Node {
    pub service: Arc<Service>,
    pub clock: Arc<SteppedClock>,
    /// Each pass of the chore goes through this.
    pub turnstile: Arc<tokio::sync::Mutex<()>>,
    passes: Arc<AtomicU32>,
    keeper: JoinHandle<()>,
}

/// Runs with tokio's time, but for its steps.
pub struct SteppedClock {
    began: Instant,
    began_at: Mutex<Timestamp>,
}

impl SteppedClock {
    pub fn showing(now: Timestamp) -> Arc<SteppedClock> {
        Arc::new(SteppedClock { began: Instant::now(), began_at: now.into() })
    }

    pub fn step(&self, by: SignedDuration) {
        *self.began_at.lock().unwrap() += by;
    }
}

impl Clock for SteppedClock {
    fn now(&self) -> Timestamp {
        *self.began_at.lock().unwrap() + self.began.elapsed()
    }
}

impl Cluster {
    pub async fn new() -> Cluster {
        // Paused time leaps ahead whenever every task waits, even for SQLite's thread, unless a blocking task is running.
        let (still, released) = mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || released.recv());

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("live.db");
        let store = Store::open(&Location::File(path.clone()), DataKind::Live).await.unwrap();
        Cluster {
            store: store.without_waiting_for_disk(),
            backdoor: Backdoor::to_file(&path).await,
            began: Instant::now(),
            _time_stands_still: still,
            _folder: folder,
        }
    }

    /// The one connection serves its callers in turn, so each query here lets every other task make one.
    pub async fn run_for(&self, seconds: u32) {
        for _ in 0..seconds {
            self.settle().await;
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        self.settle().await;
    }

    async fn settle(&self) {
        for _ in 0..QUERIES_TO_SETTLE {
            self.store.service_halt().await.unwrap();
        }
    }

    pub fn start(&self) -> Node {
        self.start_with_clock_off_by(SignedDuration::ZERO)
    }

    pub fn start_with_clock_off_by(&self, error: SignedDuration) -> Node {
        let clock = self.clock_off_by(error);
        let service = Arc::new(self.service(clock.clone()));
        let chore = Chore::default();
        let Chore { passes, turnstile } = chore.clone();
        let job = Job::new("counting", CHORE.clone(), move || chore.clone());
        let keeper = tokio::spawn(keep(service.clone(), Duties::Serve(vec![job]), CancellationToken::new()));
        Node { service, clock, turnstile, passes, keeper }
    }

    /// A process that runs no workers.
    pub fn command(&self) -> Service {
        self.command_with_clock_off_by(SignedDuration::ZERO)
    }

    pub fn command_with_clock_off_by(&self, error: SignedDuration) -> Service {
        self.service(self.clock_off_by(error))
    }

    pub async fn add_paper_account(&self) -> Account {
        let account = Account::paper("paper".parse().unwrap(), Default::default());
        self.store.add_account(&account).await.unwrap();
        account
    }

    pub async fn refuse_writes(&mut self, is_refusing: bool) {
        for (name, write) in [("renewal", "UPDATE ON leases"), ("reading", "INSERT ON readings")] {
            let sql = if is_refusing {
                format!("CREATE TRIGGER no_{name} BEFORE {write} BEGIN SELECT RAISE(ABORT, 'no room'); END")
            } else {
                format!("DROP TRIGGER no_{name}")
            };
            self.backdoor.run(&sql).await.unwrap();
        }
    }

    fn clock_off_by(&self, error: SignedDuration) -> Arc<SteppedClock> {
        SteppedClock::showing(START + self.began.elapsed() + error)
    }

    fn service(&self, clock: Arc<SteppedClock>) -> Service {
        Service::new(self.store.clone(), Settings::default(), clock, |_| None)
    }
}

impl Node {
    /// Its keeper stops at once, and frees nothing.
    pub fn kill(&self) {
        self.keeper.abort();
    }

    pub fn passes(&self) -> u32 {
        self.passes.load(SeqCst)
    }

    pub fn holds(&self, lease: &Lease) -> bool {
        self.service.leases.holds(lease)
    }

    pub async fn status(&self) -> Status {
        self.service.status(Vec::new()).await.unwrap()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Clone, Default)]
struct Chore {
    passes: Arc<AtomicU32>,
    turnstile: Arc<tokio::sync::Mutex<()>>,
}

#[async_trait]
impl Worker for Chore {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let _turn = self.turnstile.lock().await;
        self.passes.fetch_add(1, SeqCst);
        Ok(Pass::Done(Duration::from_secs(1)))
    }
}
