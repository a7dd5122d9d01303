//! A database as a door holds it: something to open, back up, check and close, and to start a [`Service`] on.

use std::sync::Arc;

use lastword_store::{Actor, DataKind, HasStore, Location, Store, StoreError, Verified};

use crate::{
    clock::Clock,
    service::{ReadEnv, Service},
    settings::Settings,
};

const RESTORED: &str = "restored from a backup; compare the positions with the venues, and then resume";

/// An open database, whether live or a replay's. Whatever needs only a database takes this or a [`Service`] alike.
#[derive(Debug, Clone)]
pub struct Database {
    store: Store,
}

/// What a restore changed, beyond copying.
pub struct Restored {
    /// Management targets that may have fired since the backup.
    pub disarmed_targets: usize,
}

impl HasStore for Database {
    fn store(&self) -> &Store {
        &self.store
    }
}

impl Database {
    /// Opens a database of this kind, and creates it if it is not there.
    pub async fn open(location: &Location, kind: DataKind) -> Result<Database, StoreError> {
        Ok(Database { store: Store::open(location, kind).await? })
    }

    /// Opens a database of any kind, and leaves a file that is not ours untouched.
    pub async fn open_existing(location: &Location) -> Result<Database, StoreError> {
        Ok(Database { store: Store::open_existing(location).await? })
    }

    pub fn kind(&self) -> DataKind {
        self.store.purpose()
    }

    /// A service on this database. It contacts nobody until it is asked to.
    pub fn service(&self, settings: Settings, clock: Arc<dyn Clock>, read_env: ReadEnv) -> Service {
        Service::new(self.store.clone(), settings, clock, read_env)
    }

    /// Checks the audit log's hash chain, up to its first fault. `anchor` is the hash that an earlier check gave.
    pub async fn verify_audit(
        &self,
        anchor: Option<&str>,
        on_progress: impl Fn(usize),
    ) -> Result<Verified, StoreError> {
        self.store.verify_audit(anchor, on_progress).await
    }

    /// Copies everything into `backup`, which is a new SQLite file.
    pub async fn back_up_into(&self, backup: &Database, on_progress: impl Fn(usize)) -> Result<(), StoreError> {
        backup.store.keep_in_one_file().await?;
        let copied = self.store.copy_into(&backup.store, on_progress).await?;
        copied.commit().await
    }

    /// Fills this unused database from `backup`.
    ///
    /// A backup knows nothing of what came after it. So the same transaction halts, and ends what may have ended since.
    pub async fn restore_from(
        &self,
        backup: &Database,
        by: &Actor,
        on_progress: impl Fn(usize),
    ) -> Result<Restored, StoreError> {
        let mut copied = backup.store.copy_into(&self.store, on_progress).await?;
        copied.set_halt(None, Some(RESTORED), by).await?;
        copied.end_all_credentials(by).await?;
        let disarmed_targets = copied.disarm_targets(by).await?;
        copied.commit().await?;
        Ok(Restored { disarmed_targets })
    }

    pub async fn close(self) {
        self.store.close().await;
    }
}
