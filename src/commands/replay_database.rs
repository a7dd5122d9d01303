//! Where a replay is recorded. It is never the live database, and never replaces anything unasked.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use lastword_engine::{
    database::Database,
    records::{DataKind, Location},
};
use lastword_research::league::LeagueReport;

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
    /// Whether `--db` names this file, by whatever path.
    pub fn is(&self, other: &Path) -> bool {
        self.db.as_ref().is_some_and(|path| resolved(path) == resolved(other))
    }

    /// A new database: the `--db` file, or else one in memory.
    pub async fn create(&self, kind: DataKind) -> Result<Database> {
        let Some(path) = &self.db else { return Ok(Database::open(&Location::Memory, kind).await?) };
        if self.check().await? {
            fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
        }
        Ok(Database::open(&Location::File(path.clone()), kind).await?)
    }

    /// Refuses a `--db` that may not be written, and changes nothing. True if it holds a replay that is to be replaced.
    pub async fn check(&self) -> Result<bool> {
        let Some(path) = &self.db else { return Ok(false) };
        refuse_the_live_file(path)?;
        if !fs::metadata(path).is_ok_and(|file| file.len() > 0) {
            return Ok(false);
        }
        let name = path.display();
        if !self.overwrite {
            bail!("{name} already exists; choose another --db, or pass --overwrite to replace an earlier replay");
        }
        let earlier = Database::open_existing(&Location::File(path.into())).await?;
        let is_live = earlier.kind() == DataKind::Live;
        let has_paid_answers = LeagueReport::has_paid_answers(&earlier).await;
        earlier.close().await;
        if has_paid_answers? {
            bail!("{name} holds a league's paid answers, and will not be replaced; choose another --db");
        }
        if is_live {
            bail!("{name} holds live data, and will not be replaced; choose another --db");
        }
        Ok(true)
    }
}

pub fn refuse_the_live_file(path: &Path) -> Result<()> {
    if home::database_file().is_some_and(|live| resolved(path) == resolved(&live)) {
        bail!("{} is the live database; give the replay a file of its own", path.display());
    }
    Ok(())
}

/// A path with its links followed. The file itself need not exist yet.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    if let Ok(existing) = path.canonicalize() {
        return Some(existing);
    }
    let folder = path.parent()?.canonicalize().unwrap_or_else(|_| path.clone());
    Some(folder.join(path.file_name()?))
}
