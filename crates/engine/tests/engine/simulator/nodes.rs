//! The database that the nodes share, and the turns that they take on it.

use std::{
    future::poll_fn,
    sync::{Arc, atomic::Ordering::SeqCst},
    task::Poll,
};

use futures::future::LocalBoxFuture;
use lastword_fakes::database::Backdoor;
use lastword_store::{Location, Purpose, Record, Store};
use serde_json::json;
use tempfile::TempDir;

use super::{Cast, Storm};

/// No task has this many calls to the venue, so one that does is looping.
const MOST_TURNS: usize = 500;

/// What a node is in the middle of. Dropping it is a crash.
pub type Task = Option<LocalBoxFuture<'static, ()>>;

pub struct Shared {
    pub store: Store,
    pub backdoor: Backdoor,
    pub storm: Arc<Storm>,
    read_until: i64,
    _folder: TempDir,
}

/// A migrated database in which any write can be made to fail.
pub async fn template() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("template.db");
    Store::open(&Location::File(path.clone()), Purpose::Simulated).await.unwrap().close().await;
    let mut backdoor = Backdoor::to_file(&path).await;
    backdoor.run("CREATE TABLE writes (allowed BIGINT); INSERT INTO writes VALUES (-1)").await.unwrap();
    for (number, write) in
        ["UPDATE ON audit_head", "UPDATE ON orders", "UPDATE ON targets", "UPDATE ON spread_orders"].iter().enumerate()
    {
        let trigger = format!(
            "CREATE TRIGGER failing{number} BEFORE {write} WHEN (SELECT allowed FROM writes) >= 0 BEGIN
                 SELECT RAISE(ABORT, 'failed write') FROM writes WHERE allowed = 0;
                 UPDATE writes SET allowed = allowed - 1; END"
        );
        backdoor.run(&trigger).await.unwrap();
    }
    backdoor.close().await;
    std::fs::read(path).unwrap()
}

impl Shared {
    pub async fn new(storm: &Arc<Storm>, cast: &Cast) -> Shared {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shared.db");
        std::fs::write(&path, &cast.database).unwrap();
        let (store, mut backdoor) = (
            Store::open(&Location::File(path.clone()), Purpose::Simulated).await.unwrap(),
            Backdoor::to_file(&path).await,
        );
        backdoor.run("PRAGMA synchronous = OFF").await.unwrap();
        Shared { store, backdoor, storm: storm.clone(), read_until: 0, _folder: folder }
    }

    /// Runs a task up to its next call to the venue, or to its end.
    pub async fn turn(&self, task: &mut Task) {
        let Some(running) = task else { return };
        let has_ended = poll_fn(|context| match running.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(true),
            Poll::Pending if self.storm.has_paused.swap(false, SeqCst) => Poll::Ready(false),
            Poll::Pending => Poll::Pending,
        });
        if has_ended.await {
            *task = None;
        }
    }

    /// The same, but after a few writes the rest fail. With a crash afterwards, that is a crash between any two writes.
    pub async fn turn_with_failing_writes(&mut self, task: &mut Task) {
        self.storm.count("failed writes");
        self.backdoor.run(&format!("UPDATE writes SET allowed = {}", self.storm.roll(0..3))).await.unwrap();
        self.turn(task).await;
        self.backdoor.run("UPDATE writes SET allowed = -1").await.unwrap();
    }

    pub async fn finish(&self, task: &mut Task) {
        for _ in 0..MOST_TURNS {
            self.turn(task).await;
        }
        assert!(task.is_none(), "a task never ends");
    }

    /// Those added since the last call.
    pub async fn new_records(&mut self) -> Vec<Record> {
        let logged = self.store.log_after(self.read_until, 1_000).await.unwrap();
        self.read_until = logged.last().map_or(self.read_until, |last| last.seq);
        let records = Vec::from_iter(logged.into_iter().map(|logged| logged.record));
        for record in &records {
            let what = match record {
                Record::Setup(event) => json!(event.what),
                Record::Condor { what, .. } => json!(what),
                Record::Control(controlled) => json!(controlled),
            };
            self.storm.count(what["event"].as_str().unwrap());
        }
        records
    }

    pub async fn close(mut self) {
        self.new_records().await;
        assert_eq!(self.store.verify_audit(None, |_| {}).await.unwrap().fault, None);
        self.backdoor.close().await;
        self.store.close().await;
    }
}
