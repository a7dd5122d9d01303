//! Why a database takes no writes, and how reads stay quick meanwhile.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Executor};

use crate::{Reading, Store, StoreError, error::has_code};

lastword_gate::named_by_serde!(Outage);

/// SQLite's BUSY, BUSY_RECOVERY, BUSY_SNAPSHOT and LOCKED, and PostgreSQL's lock_not_available.
const LOCKED: [&str; 5] = ["5", "261", "517", "6", "55P03"];

/// Why a write failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outage {
    /// Another program holds a lock, and does not let go.
    Locked,
    Full,
    /// It does not answer, or not in time.
    Unreachable,
    /// It answers with some other error.
    Failing,
}

impl StoreError {
    /// What this error says about the database.
    pub fn outage(&self) -> Outage {
        match self {
            StoreError::DiskFull => Outage::Full,
            StoreError::Sql(error) if has_code(error, &LOCKED) => Outage::Locked,
            StoreError::Sql(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut) => Outage::Unreachable,
            _ => Outage::Failing,
        }
    }
}

/// How long SQLite's connection waits for another program's lock.
#[derive(Debug, Default)]
pub(crate) struct LockWait {
    should_be_short: AtomicBool,
    is_short: AtomicBool,
}

impl LockWait {
    /// Gives the connection the wait that is now wanted, if it has the other.
    pub(crate) async fn apply(&self, connection: &mut AnyConnection) -> Result<(), sqlx::Error> {
        let should_be_short = self.should_be_short.load(SeqCst);
        if self.is_short.load(SeqCst) != should_be_short {
            let pragma = if should_be_short { "PRAGMA busy_timeout = 20" } else { "PRAGMA busy_timeout = 5000" };
            connection.execute(pragma).await?;
            self.is_short.store(should_be_short, SeqCst);
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Probe(Timestamp);

impl Reading for Probe {
    const KIND: &'static str = "probe";
}

impl Store {
    /// Finds out whether the database takes writes, by making one.
    pub async fn probe_write(&self, now: Timestamp) -> Result<(), StoreError> {
        self.put_reading("", &Probe(now)).await
    }

    /// Makes writes to a locked file fail at once, or wait again. SQLite has one connection here, so a write that waits
    /// holds up every read behind it, and a stop can be put back on reads alone.
    pub fn fail_fast_on_locks(&self, is_on: bool) {
        self.switches.lock_wait.should_be_short.store(is_on, SeqCst);
    }
}
