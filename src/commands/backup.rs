//! `backup` and `restore`. A backup is a SQLite file, whichever kind the live database is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use lastword_store::{DataKind, Location, Store};

use crate::{home, progress::Progress, render::printable};

const RESTORED: &str = "restored from a backup; compare the positions with the venues, and then resume";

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
    home::with_existing(None, async |live| {
        let (copy, progress) = (
            Store::open(&Location::File(partial.to_path_buf()), live.purpose()).await?,
            Progress::new("Copying rows", None),
        );
        home::closing(copy, async |copy| {
            copy.keep_in_one_file().await?;
            Ok(live.copy_into(copy, |rows| progress.set(rows)).await?.commit().await?)
        })
        .await
    })
    .await?;
    partial.persist_noclobber(&file).with_context(|| format!("cannot write {name}"))?;
    eprintln!("Saved {name}. The settings file and the keys are not in it.");
    Ok(())
}

/// Whatever happened after the backup is unknown to it. So the same transaction halts, and ends what may have ended since.
pub async fn restore(Args { file }: Args) -> Result<()> {
    let disarmed = home::closing(Store::open_existing(&Location::File(file)).await?, async |backup| {
        if backup.purpose() != DataKind::Live {
            bail!("that is a replay's database, and not a backup");
        }
        home::with_live(async |live| {
            let progress = Progress::new("Copying rows", None);
            let mut copied = backup.copy_into(live, |rows| progress.set(rows)).await?;
            let owner = home::owner();
            copied.set_halt(None, Some(RESTORED), &owner).await?;
            copied.end_all_credentials(&owner).await?;
            let disarmed = copied.disarm_targets(&owner).await?;
            copied.commit().await?;
            Ok(disarmed)
        })
        .await
    })
    .await?;
    eprintln!("Restored, with trading halted. Users and passwords are as they were at the backup.");
    eprintln!("Every session, token and Telegram link has ended: sign in, issue tokens and link Telegram again.");
    if disarmed > 0 {
        eprintln!("Management targets that were disarmed, since they may have fired already: {disarmed}.");
    }
    eprintln!("Next: `lastword reconcile`, `lastword status` and `lastword resume`.");
    Ok(())
}
