//! The SQLite file that the processes share, which can be made to refuse writes.

use std::{path::PathBuf, sync::Arc};

use jiff::Timestamp;
use lastword_engine::clock::ManualClock;
use lastword_fakes::database::Backdoor;
use lastword_store::{DataKind, Location, Store};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::process::{Process, plain_runtime};

/// Every transaction that changes anything makes at least one of these.
const WRITES: [&str; 11] = [
    "UPDATE ON audit_head",
    "UPDATE ON accounts",
    "UPDATE ON orders",
    "UPDATE ON targets",
    "UPDATE ON proposals",
    "INSERT ON spread_orders",
    "INSERT ON leases",
    "UPDATE ON leases",
    "INSERT ON readings",
    "INSERT ON paper_ledgers",
    "UPDATE ON paper_ledgers",
];

pub struct Database {
    pub store: Store,
    /// Where the simulator's own queries run.
    pub onlooker: Process,
    /// Set while it refuses writes, or is about to.
    pub refusal: Option<Refusal>,
    pub last_refused_at: Timestamp,
    backdoor: Option<Backdoor>,
    /// For work on other connections, which `onlooker` cannot tell from rest.
    plain: Runtime,
    path: PathBuf,
    _folder: TempDir,
}

#[derive(Clone, Copy)]
pub struct Refusal {
    pub since: Timestamp,
    pub until: Timestamp,
}

/// A migrated database in which any write can be made to fail.
pub fn template() -> Vec<u8> {
    let folder = new_folder();
    let path = folder.path().join("template.db");
    plain_runtime().block_on(async {
        Store::open(&Location::File(path.clone()), DataKind::Live).await.unwrap().close().await;
        let mut backdoor = Backdoor::to_file(&path).await;
        backdoor.run("CREATE TABLE writes (allowed BIGINT); INSERT INTO writes VALUES (-1)").await.unwrap();
        for (number, write) in WRITES.iter().enumerate() {
            let trigger = format!(
                "CREATE TRIGGER failing{number} BEFORE {write} WHEN (SELECT allowed FROM writes) >= 0 BEGIN
                     SELECT RAISE(ABORT, 'failed write') FROM writes WHERE allowed = 0;
                     UPDATE writes SET allowed = allowed - 1;
                 END"
            );
            backdoor.run(&trigger).await.unwrap();
        }
        backdoor.close().await;
    });
    std::fs::read(path).unwrap()
}

/// In memory where the system has that, since a live database waits for the disk at each commit.
fn new_folder() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

impl Database {
    pub fn new(template: &[u8], true_time: &Arc<ManualClock>) -> Database {
        let folder = new_folder();
        let path = folder.path().join("live.db");
        std::fs::write(&path, template).unwrap();
        let plain = plain_runtime();
        let store = plain.block_on(async {
            let store = Store::open_existing(&Location::File(path.clone())).await.unwrap();
            while !store.is_idle() {
                tokio::task::yield_now().await;
            }
            store
        });
        store.take_turns();
        Database {
            onlooker: Process::new(0, true_time, &store),
            store,
            refusal: None,
            last_refused_at: Timestamp::UNIX_EPOCH,
            backdoor: None,
            plain,
            path,
            _folder: folder,
        }
    }

    pub fn ask<T, E: std::fmt::Debug>(&self, query: impl AsyncFnOnce(&Store) -> Result<T, E>) -> T {
        self.onlooker.at_once(query(&self.store)).unwrap().unwrap()
    }

    /// After `allowed` more writes, the rest fail. With a crash afterwards, that is a crash between any two writes.
    pub fn refuse_writes(&mut self, allowed: i64, refusal: Refusal) {
        self.set_allowed(allowed);
        self.refusal = Some(refusal);
    }

    pub fn take_writes_again(&mut self, now: Timestamp) {
        if self.refusal.take().is_some() {
            self.set_allowed(-1);
            self.last_refused_at = now;
        }
    }

    fn set_allowed(&mut self, allowed: i64) {
        let backdoor = self.backdoor.get_or_insert_with(|| self.plain.block_on(Backdoor::to_file(&self.path)));
        self.plain.block_on(backdoor.run(&format!("UPDATE writes SET allowed = {allowed}"))).unwrap();
    }
}
