//! How the store can fail.

use lastword_gate::proposal::{Refusal, RefusalCode};
use sqlx::migrate::MigrateError;

use crate::{DataKind, Location};

/// SQLite's FULL, IOERR_WRITE and IOERR_SHMSIZE, and PostgreSQL's disk_full.
const CANNOT_WRITE: [&str; 4] = ["13", "778", "4874", "53100"];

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

/// Whether the database refused with one of these error codes.
pub(crate) fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| codes.contains(&code.as_ref()))
}
