//! Opening and migrating a database.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use sqlx::{
    AnyPool, Executor, SqlStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use crate::{
    DataKind, Location, Store, StoreError,
    columns::parsed,
    connection::{IfMissing, SqliteSwitches, connect},
    error::has_code,
    format_1,
};

/// SQLite's ERROR and NOTADB, and PostgreSQL's undefined_table.
const NOT_OUR_TABLES: [&str; 3] = ["1", "26", "42P01"];
/// SQLite has no lock for migrations, so a process that starts beside another can lose the race once or twice.
const RETRY_AFTER_MS: [u64; 5] = [20, 50, 130, 300, 500];

/// The version, the description and the SQL of each file in `migrations`. `build.rs` lists them.
const MIGRATION_FILES: &[(i64, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/migrations.rs"));

static MIGRATIONS: LazyLock<Migrator> = LazyLock::new(|| {
    let migrations = MIGRATION_FILES.iter().map(|&(version, description, sql)| {
        Migration::new(version, description.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    Migrator::with_migrations(migrations.collect())
});

impl Store {
    /// Creates the database if it is not there, and migrates it.
    pub async fn open(location: &Location, purpose: DataKind) -> Result<Store, StoreError> {
        for wait_ms in RETRY_AFTER_MS {
            match Store::open_once(location, purpose).await {
                Err(StoreError::Open(Location::File(_), _) | StoreError::Migration(_)) => {
                    tokio::time::sleep(Duration::from_millis(wait_ms)).await;
                }
                opened => return opened,
            }
        }
        Store::open_once(location, purpose).await
    }

    async fn open_once(location: &Location, purpose: DataKind) -> Result<Store, StoreError> {
        let switches = Arc::<SqliteSwitches>::default();
        let pool = connect(location, IfMissing::Create, switches.clone()).await?;
        if matches!(location, Location::File(_)) {
            start_write_ahead_log(&pool, location, purpose).await?;
        }
        migrate(&pool).await?;

        let claim = sqlx::query("INSERT INTO meta (key, value) VALUES ('purpose', $1) ON CONFLICT DO NOTHING");
        claim.bind(purpose.to_string()).execute(&pool).await?;
        let stored = stored_purpose(&pool, location).await?;
        if stored != purpose {
            return Err(StoreError::WrongPurpose(location.clone(), stored, purpose));
        }
        let store = Store::new(pool, purpose, switches);
        store.keep_append_only().await?;
        Ok(store)
    }

    /// Opens a database of any purpose, and leaves a file that is not ours untouched.
    pub async fn open_existing(location: &Location) -> Result<Store, StoreError> {
        if matches!(location, Location::File(path) if !path.is_file()) {
            return Err(StoreError::Missing(location.clone()));
        }
        let switches = Arc::<SqliteSwitches>::default();
        let pool = connect(location, IfMissing::Fail, switches.clone()).await?;
        let purpose = stored_purpose(&pool, location).await?;
        migrate(&pool).await?;
        Ok(Store::new(pool, purpose, switches))
    }
}

async fn start_write_ahead_log(pool: &AnyPool, location: &Location, purpose: DataKind) -> Result<(), StoreError> {
    // Every SQLite connection starts out waiting for the disk at each commit. A replay can be run again.
    let pragmas = match purpose {
        DataKind::Live => "PRAGMA journal_mode = WAL",
        DataKind::Replayed | DataKind::Simulated => "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF",
    };
    pool.execute(pragmas).await.map_err(|error| match error.into() {
        StoreError::Sql(error) => StoreError::Open(location.clone(), error),
        known => known,
    })?;
    Ok(())
}

async fn migrate(pool: &AnyPool) -> Result<(), StoreError> {
    MIGRATIONS.run(pool).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => StoreError::FromNewerVersion,
        other => StoreError::Migration(other),
    })?;
    format_1::convert_orders(pool).await
}

async fn stored_purpose(pool: &AnyPool, location: &Location) -> Result<DataKind, StoreError> {
    match sqlx::query("SELECT value FROM meta WHERE key = 'purpose'").fetch_optional(pool).await {
        Ok(Some(row)) => parsed(&row, "value"),
        Err(error) if !has_code(&error, &NOT_OUR_TABLES) => Err(StoreError::Open(location.clone(), error)),
        _ => Err(StoreError::NotOurs(location.clone())),
    }
}
