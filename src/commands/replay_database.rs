//! Where a replay is recorded. It is never the live database, and never replaces anything unasked.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use lastword_store::{DataKind, Location, Store};

use crate::home;

#[derive(clap::Args)]
pub struct ReplayDatabase {
    /// Keep the audit timeline in this new SQLite file, for `lastword timeline`
    #[arg(long, value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// Replace the --db file, if it holds an earlier replay
    #[arg(long, requires = "db")]
    overwrite: bool,
}

impl ReplayDatabase {
    pub fn is(&self, other: &Path) -> bool {
        self.db.as_ref().is_some_and(|path| resolved(path) == resolved(other))
    }

    pub async fn create(&self, purpose: DataKind) -> Result<Store> {
        let Some(path) = &self.db else { return Ok(Store::open(&Location::Memory, purpose).await?) };
        let (location, name) = (Location::File(path.clone()), path.display());
        if home::database_file().is_some_and(|live| self.is(&live)) {
            bail!("{name} is the live database; give the replay a file of its own");
        }
        if fs::metadata(path).is_ok_and(|file| file.len() > 0) {
            if !self.overwrite {
                bail!("{name} already exists; choose another --db, or pass --overwrite to replace an earlier replay");
            }
            let earlier = Store::open_existing(&location).await?;
            let is_live = earlier.purpose() == DataKind::Live;
            earlier.close().await;
            if is_live {
                bail!("{name} holds live data, and will not be replaced; choose another --db");
            }
            fs::remove_file(path).with_context(|| format!("cannot replace {name}"))?;
        }
        Ok(Store::open(&location, purpose).await?)
    }
}

/// The file itself need not exist yet.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.canonicalize()
        .ok()
        .or_else(|| Some(path.parent()?.canonicalize().unwrap_or_else(|_| path.clone()).join(path.file_name()?)))
}
