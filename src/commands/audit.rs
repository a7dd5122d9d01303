//! `audit verify`: checking the audit log's hash chain.

use std::{io::Write, path::PathBuf};

use anyhow::Result;

use crate::{home, progress::Progress, render};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the hash chain, and name the first record that is altered or missing
    Verify {
        /// A backup, or a replay's database [default: the live one]
        #[arg(long, value_name = "PATH")]
        db: Option<PathBuf>,
        /// A hash that an earlier check printed. It shows a log that was rewritten with all its hashes
        #[arg(long, value_name = "HASH")]
        anchor: Option<String>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(Command::Verify { db, anchor, json }: Command) -> Result<()> {
    let verified = home::with_existing(db.as_deref(), async |database| {
        let progress = Progress::new("Checking records", None);
        Ok(database.verify_audit(anchor.as_deref().map(str::trim), |records| progress.set(records)).await?)
    });
    let verified = verified.await?;
    render::report(json, &verified, |out| match verified.records {
        _ if verified.fault.is_some() => Ok(()),
        0 => writeln!(out, "The audit log is empty."),
        records => writeln!(out, "All {records} records are sound. The last one's hash is {}", verified.hash),
    })?;
    verified.fault.map_or(Ok(()), |fault| Err(fault.into()))
}
