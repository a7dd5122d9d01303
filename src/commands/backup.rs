//! `backup` and `restore`. A backup is a SQLite file, whichever kind the live database is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use lastword_engine::{
    database::{Database, Restored},
    records::{DataKind, Location},
};
use lastword_views::words::printable;

use crate::{home, progress::Progress};

#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
}

pub async fn backup(Args { file }: Args) -> Result<()> {
    let name = printable(&file.display().to_string());
    if file.exists() {
        bail!("{name} already exists, and a backup replaces nothing");
    }
    // Only its owner can read it, and it takes its name only once it is whole.
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let partial =
        tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write {name}"))?.into_temp_path();
    home::with_existing(None, async |live| copy_to(&partial, live).await).await?;
    partial.persist_noclobber(&file).with_context(|| format!("cannot write {name}"))?;
    eprintln!("Saved {name}. The settings file and the keys are not in it.");
    Ok(())
}

pub async fn restore(Args { file }: Args) -> Result<()> {
    let backup = Database::open_existing(&Location::File(file)).await?;
    let Restored { disarmed_targets } = home::closing(backup, fill_live_from).await?;
    eprintln!("Restored, with trading halted. Users and passwords are as they were at the backup.");
    eprintln!("Every session, token and Telegram link has ended: sign in, issue tokens and link Telegram again.");
    if disarmed_targets > 0 {
        eprintln!("Management targets that were disarmed, since they may have fired already: {disarmed_targets}.");
    }
    eprintln!("Next: `lastword reconcile`, `lastword status` and `lastword resume`.");
    Ok(())
}

async fn copy_to(file: &Path, live: &Database) -> Result<()> {
    let backup = Database::open(&Location::File(file.into()), live.kind()).await?;
    let progress = Progress::new("Copying rows", None);
    home::closing(backup, async |backup| Ok(live.back_up_into(backup, |rows| progress.set(rows)).await?)).await
}

async fn fill_live_from(backup: &Database) -> Result<Restored> {
    if backup.kind() != DataKind::Live {
        bail!("that is a replay's database, and not a backup");
    }
    let progress = Progress::new("Copying rows", None);
    home::with_live(async |live| Ok(live.restore_from(backup, &home::owner(), |rows| progress.set(rows)).await?)).await
}
