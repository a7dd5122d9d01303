//! Opening and migrating a database.

use std::{
    fmt,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use lastword_gate::proposal::{Refusal, RefusalCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde::{Deserialize, Serialize};
use sqlx::{
    Any, AnyPool, Executor, Transaction,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migrator},
};

use crate::{
    audit::{KnownHead, Unsealed},
    columns::parsed,
    outage::LockWait,
};

lastword_gate::named_by_serde!(DataKind);

/// SQLite's FULL, IOERR_WRITE and IOERR_SHMSIZE, and PostgreSQL's disk_full.
const CANNOT_WRITE: [&str; 4] = ["13", "778", "4874", "53100"];
/// SQLite's ERROR and NOTADB, and PostgreSQL's undefined_table.
const NOT_OUR_TABLES: [&str; 3] = ["1", "26", "42P01"];

static MIGRATIONS: Migrator = sqlx::migrate!();

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no database at {0}")]
    Missing(Location),
    #[error("{0} is not a lastword database")]
    NotOurs(Location),
    #[error("{0} holds {1} data, and cannot be used for {2} data")]
    WrongPurpose(Location, DataKind, DataKind),
    #[error("the database was written by a newer lastword; upgrade to open it")]
    FromNewerVersion,
    #[error("cannot open {0}: {1}")]
    Open(Location, sqlx::Error),
    #[error("cannot migrate the database: {0}")]
    Migration(MigrateError),
    #[error("{0}")]
    Sql(sqlx::Error),
    #[error("a stored record cannot be read: {0}")]
    Corrupt(String),
    #[error(
        "cannot write to the database, because its disk is full or failing; nothing is sent until it can be stored"
    )]
    DiskFull,
    #[error("the database is already in use; restore into a new home folder, or a new PostgreSQL database")]
    NotEmpty,
    /// A conditional write found that someone else had been there first.
    #[error("{0} was changed by another process")]
    Conflict(String),
    #[error("this node no longer holds the lease on {0}")]
    LostLease(String),
    #[error("there is no account named {0}; `lastword account list` shows them")]
    NoAccount(String),
    #[error("account {0} has a history, so it cannot be removed")]
    AccountInUse(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if has_code(&error, &CANNOT_WRITE) { StoreError::DiskFull } else { StoreError::Sql(error) }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        RefusalCode::Unavailable.because(format!("the database failed: {error}"), "Try again shortly.")
    }
}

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

#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    purpose: DataKind,
    head: Arc<KnownHead>,
    waits_for_disk: bool,
    pub(crate) lock_wait: Arc<LockWait>,
    takes_turns: Arc<AtomicBool>,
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

/// Rolls back if it is dropped before [`Tx::commit`].
pub struct Tx {
    pub(crate) sql: Transaction<'static, Any>,
    /// Written at the commit, so that the log's lock is always the last one taken.
    pub(crate) unsealed: Vec<Unsealed>,
    pub(crate) head: Arc<KnownHead>,
}

impl Store {
    /// Creates the database if it is not there, and migrates it.
    pub async fn open(location: &Location, purpose: DataKind) -> Result<Store, StoreError> {
        // SQLite has no lock for migrations, so a process that starts beside another can lose the race once or twice.
        for wait_ms in [20, 50, 130, 300, 500] {
            match Store::open_once(location, purpose).await {
                Err(StoreError::Open(Location::File(_), _) | StoreError::Migration(_)) => {
                    tokio::time::sleep(std::time::Duration::from_millis(wait_ms)).await;
                }
                opened => return opened,
            }
        }
        Store::open_once(location, purpose).await
    }

    async fn open_once(location: &Location, purpose: DataKind) -> Result<Store, StoreError> {
        let lock_wait = Arc::<LockWait>::default();
        let takes_turns = Arc::<AtomicBool>::default();
        let pool = connect(location, "rwc", lock_wait.clone(), takes_turns.clone()).await?;
        if matches!(location, Location::File(_)) {
            // Every SQLite connection starts out waiting for the disk at each commit. A replay can be run again.
            let pragmas = match purpose {
                DataKind::Live => "PRAGMA journal_mode = WAL",
                _ => "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF",
            };
            pool.execute(pragmas).await.map_err(|error| match error.into() {
                StoreError::Sql(error) => StoreError::Open(location.clone(), error),
                known => known,
            })?;
        }
        migrate(&pool).await?;
        let claim = sqlx::query("INSERT INTO meta (key, value) VALUES ('purpose', $1) ON CONFLICT DO NOTHING");
        claim.bind(purpose.to_string()).execute(&pool).await?;
        let store = Store {
            purpose: stored_purpose(&pool, location).await?,
            pool,
            head: Arc::default(),
            waits_for_disk: true,
            lock_wait,
            takes_turns,
        };
        match store.purpose {
            stored if stored == purpose => store.keep_append_only().await.map(|()| store),
            stored => Err(StoreError::WrongPurpose(location.clone(), stored, purpose)),
        }
    }

    /// Opens a database of any purpose, and leaves a file that is not ours untouched.
    pub async fn open_existing(location: &Location) -> Result<Store, StoreError> {
        if matches!(location, Location::File(path) if !path.is_file()) {
            return Err(StoreError::Missing(location.clone()));
        }
        let lock_wait = Arc::<LockWait>::default();
        let takes_turns = Arc::<AtomicBool>::default();
        let pool = connect(location, "rw", lock_wait.clone(), takes_turns.clone()).await?;
        let purpose = stored_purpose(&pool, location).await?;
        migrate(&pool).await?;
        Ok(Store { pool, purpose, head: Arc::default(), waits_for_disk: true, lock_wait, takes_turns })
    }

    pub fn purpose(&self) -> DataKind {
        self.purpose
    }

    /// For work whose effects never leave this database. A power cut can lose its last commits, but only in order, and
    /// the next commit that does wait makes them safe too.
    pub fn without_waiting_for_disk(&self) -> Store {
        Store { waits_for_disk: false, ..self.clone() }
    }

    /// For a simulation on a SQLite file: a task gets the connection only once the others have had their turn. How fast
    /// SQLite's own thread answers then has no say in what happens first.
    pub fn take_turns(&self) {
        self.takes_turns.store(true, Relaxed);
    }

    /// Whether no query or transaction is under way.
    pub fn is_idle(&self) -> bool {
        self.pool.num_idle() >= self.pool.size() as usize
    }

    pub(crate) fn is_postgres(&self) -> bool {
        self.pool.connect_options().database_url.scheme().starts_with("postgres")
    }

    /// To read and then write, start with [`Store::lock_account`] instead.
    pub async fn begin(&self) -> Result<Tx, StoreError> {
        let begin = match self.waits_for_disk {
            _ if self.purpose != DataKind::Live || self.is_postgres() => "BEGIN",
            true => "PRAGMA synchronous = FULL; BEGIN",
            false => "PRAGMA synchronous = NORMAL; BEGIN",
        };
        Ok(Tx { sql: self.pool.begin_with(begin).await?, unsealed: Vec::new(), head: self.head.clone() })
    }

    /// For a SQLite file that will be moved: each commit is then whole in the one file, or fails.
    pub async fn keep_in_one_file(&self) -> Result<(), StoreError> {
        Ok(self.pool.execute("PRAGMA journal_mode = DELETE").await.map(drop)?)
    }

    /// Folds SQLite's write-ahead log back in, which leaves a single file.
    pub async fn close(self) {
        self.pool.close().await;
    }
}

impl Tx {
    pub async fn commit(mut self) -> Result<(), StoreError> {
        self.seal().await?;
        Ok(self.sql.commit().await?)
    }
}

async fn connect(
    location: &Location,
    file_mode: &str,
    lock_wait: Arc<LockWait>,
    takes_turns: Arc<AtomicBool>,
) -> Result<AnyPool, StoreError> {
    sqlx::any::install_default_drivers();
    // SQLite has one writer at a time, and an in-memory database lives only as long as its connection.
    let sqlite =
        AnyPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None).test_before_acquire(false);
    let connected = match location {
        Location::Memory => sqlite.connect("sqlite::memory:").await,
        Location::File(path) => {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
            let sqlite = sqlite.before_acquire(move |connection, _| {
                let lock_wait = lock_wait.clone();
                let takes_turns = takes_turns.load(Relaxed);
                Box::pin(async move {
                    if takes_turns {
                        tokio::task::yield_now().await;
                    }
                    lock_wait.apply(connection).await.map(|()| true)
                })
            });
            sqlite.connect(&format!("sqlite:{path}?mode={file_mode}")).await
        }
        Location::Postgres(url) => {
            // A node that is paused inside a transaction must not keep its locks from the others.
            let limits = "SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '15s'";
            let options = AnyPoolOptions::new().acquire_timeout(std::time::Duration::from_secs(15));
            options
                .after_connect(move |sql, _| Box::pin(async move { sql.execute(limits).await.map(drop) }))
                .connect(url)
                .await
        }
    };
    connected.map_err(|error| StoreError::Open(location.clone(), error))
}

async fn migrate(pool: &AnyPool) -> Result<(), StoreError> {
    MIGRATIONS.run(pool).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => StoreError::FromNewerVersion,
        other => StoreError::Migration(other),
    })?;
    crate::format_1::convert_orders(pool).await
}

async fn stored_purpose(pool: &AnyPool, location: &Location) -> Result<DataKind, StoreError> {
    match sqlx::query("SELECT value FROM meta WHERE key = 'purpose'").fetch_optional(pool).await {
        Ok(Some(row)) => parsed(&row, "value"),
        Err(error) if !has_code(&error, &NOT_OUR_TABLES) => Err(StoreError::Open(location.clone(), error)),
        _ => Err(StoreError::NotOurs(location.clone())),
    }
}

pub(crate) fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| codes.contains(&code.as_ref()))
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
