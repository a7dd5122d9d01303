//! A database, and a transaction on it.

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use serde::{Deserialize, Serialize};
use sqlx::{Any, AnyPool, Executor, Transaction};

use crate::{
    StoreError,
    audit::{KnownHead, Unsealed},
    connection::SqliteSwitches,
};

lastword_gate::named_by_serde!(DataKind);

/// Where a database is.
#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    Memory,
    File(PathBuf),
    Postgres(String),
}

/// Never shows a URL, which may hold a password.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Memory => f.write_str("the in-memory database"),
            Location::File(path) => path.display().fmt(f),
            Location::Postgres(_) => f.write_str("the PostgreSQL database"),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a database holds. It is fixed at creation, so a replay's records are never taken for real ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataKind {
    Live,
    Replayed,
    Simulated,
}

/// An open database. Clones share its connections.
#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    purpose: DataKind,
    head: Arc<KnownHead>,
    waits_for_disk: bool,
    pub(crate) switches: Arc<SqliteSwitches>,
}

/// Something that has a database. A crate can reach the store through this only if it depends on this crate, which keeps
/// the doors out.
pub trait HasStore: Sync {
    fn store(&self) -> &Store;
}

impl HasStore for Store {
    fn store(&self) -> &Store {
        self
    }
}

/// A transaction. It rolls back if it is dropped before [`Tx::commit`].
pub struct Tx {
    pub(crate) sql: Transaction<'static, Any>,
    /// Its audit records. They are written at the commit, so that the log's lock is always the last one taken.
    pub(crate) unsealed: Vec<Unsealed>,
    pub(crate) head: Arc<KnownHead>,
    pub(crate) has_changed_trials: bool,
}

impl Store {
    pub(crate) fn new(pool: AnyPool, purpose: DataKind, switches: Arc<SqliteSwitches>) -> Store {
        Store { pool, purpose, head: Arc::default(), waits_for_disk: true, switches }
    }

    pub fn purpose(&self) -> DataKind {
        self.purpose
    }

    /// The same database, with commits that do not wait for the disk. It is for work whose effects never leave this
    /// database. A power cut can lose its last commits, but only in order, and the next commit that does wait makes
    /// them safe too.
    pub fn without_waiting_for_disk(&self) -> Store {
        Store { waits_for_disk: false, ..self.clone() }
    }

    /// Gives a task a SQLite file's connection only once the others have had their turn. In a simulation, how fast
    /// SQLite's own thread answers then has no say in what happens first.
    pub fn take_turns(&self) {
        self.switches.takes_turns.store(true, Relaxed);
    }

    /// Whether no query or transaction is under way.
    pub fn is_idle(&self) -> bool {
        self.pool.num_idle() >= self.pool.size() as usize
    }

    pub(crate) fn is_postgres(&self) -> bool {
        self.pool.connect_options().database_url.scheme().starts_with("postgres")
    }

    /// Starts a transaction. To read and then write an account, start with [`Store::lock_account`] instead.
    pub async fn begin(&self) -> Result<Tx, StoreError> {
        let is_live_sqlite = self.purpose == DataKind::Live && !self.is_postgres();
        let begin = if !is_live_sqlite {
            "BEGIN"
        } else if self.waits_for_disk {
            "PRAGMA synchronous = FULL; BEGIN"
        } else {
            "PRAGMA synchronous = NORMAL; BEGIN"
        };
        let sql = self.pool.begin_with(begin).await?;
        Ok(Tx { sql, unsealed: Vec::new(), head: self.head.clone(), has_changed_trials: false })
    }

    /// Turns off SQLite's write-ahead log, for a file that will be moved. Each commit is then whole in the one file, or
    /// fails.
    pub async fn keep_in_one_file(&self) -> Result<(), StoreError> {
        self.pool.execute("PRAGMA journal_mode = DELETE").await?;
        Ok(())
    }

    /// Closes the database. That folds SQLite's write-ahead log back in, which leaves a single file.
    pub async fn close(self) {
        self.pool.close().await;
    }
}

impl Tx {
    pub async fn commit(mut self) -> Result<(), StoreError> {
        self.seal().await?;
        if self.has_changed_trials {
            self.count_change_of_trials().await?;
        }
        Ok(self.sql.commit().await?)
    }
}

/// Runs long work on what was read, so that it holds up no order.
pub async fn on_another_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Corrupt(error.to_string()))?
}

#[cfg(test)]
mod tests {
    use sqlx::Row;

    use super::*;

    #[tokio::test]
    async fn live_data_waits_for_the_disk_on_every_connection() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::File(folder.path().join("live.db"));
        let first = Store::open(&location, DataKind::Live).await.unwrap();
        for store in [first, Store::open_existing(&location).await.unwrap()] {
            let pragma = async |sql| sqlx::query(sql).fetch_one(&store.pool).await.unwrap();
            assert_eq!(pragma("PRAGMA synchronous").await.get::<i64, _>(0), 2, "FULL");
            assert_eq!(pragma("PRAGMA journal_mode").await.get::<String, _>(0), "wal");
            for (store, level) in [(store.without_waiting_for_disk(), 1), (store.clone(), 2)] {
                let mut tx = store.begin().await.unwrap();
                assert_eq!(
                    sqlx::query("PRAGMA synchronous").fetch_one(&mut *tx.sql).await.unwrap().get::<i64, _>(0),
                    level
                );
            }
        }
    }
}
