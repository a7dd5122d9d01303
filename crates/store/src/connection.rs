//! The pool of connections to each kind of database.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::{AnyPool, Executor, any::AnyPoolOptions};

use crate::{Location, StoreError, outage::LockWait};

/// A node that is paused inside a transaction must not keep its locks from the others.
const POSTGRES_LIMITS: &str = "SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '15s'";
const POSTGRES_ACQUIRE_TIMEOUT: Duration = Duration::from_secs(15);

/// What to do when a SQLite file is not there.
#[derive(Clone, Copy)]
pub(crate) enum IfMissing {
    Create,
    Fail,
}

/// The settings of a SQLite file's connection that can change while it is open.
#[derive(Debug, Default)]
pub(crate) struct SqliteSwitches {
    pub lock_wait: LockWait,
    /// See [`crate::Store::take_turns`].
    pub takes_turns: AtomicBool,
}

pub(crate) async fn connect(
    location: &Location,
    if_missing: IfMissing,
    switches: Arc<SqliteSwitches>,
) -> Result<AnyPool, StoreError> {
    sqlx::any::install_default_drivers();
    let connected = match location {
        Location::Memory => sqlite_pool().connect("sqlite::memory:").await,
        Location::File(path) => file_pool(switches).connect(&file_url(path, if_missing)).await,
        Location::Postgres(url) => postgres_pool().connect(url).await,
    };
    connected.map_err(|error| StoreError::Open(location.clone(), error))
}

/// One connection that is never closed: SQLite has one writer at a time, and an in-memory database lives only as long as
/// its connection.
fn sqlite_pool() -> AnyPoolOptions {
    AnyPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None).test_before_acquire(false)
}

fn file_pool(switches: Arc<SqliteSwitches>) -> AnyPoolOptions {
    sqlite_pool().before_acquire(move |connection, _| {
        let switches = switches.clone();
        Box::pin(async move {
            if switches.takes_turns.load(Relaxed) {
                tokio::task::yield_now().await;
            }
            switches.lock_wait.apply(connection).await?;
            Ok(true)
        })
    })
}

fn file_url(path: &Path, if_missing: IfMissing) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let mode = match if_missing {
        IfMissing::Create => "rwc",
        IfMissing::Fail => "rw",
    };
    format!("sqlite:{path}?mode={mode}")
}

fn postgres_pool() -> AnyPoolOptions {
    AnyPoolOptions::new().acquire_timeout(POSTGRES_ACQUIRE_TIMEOUT).after_connect(|connection, _| {
        Box::pin(async move {
            connection.execute(POSTGRES_LIMITS).await?;
            Ok(())
        })
    })
}
