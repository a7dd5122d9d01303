//! `condors`: the options desk's search and its replay.

mod replay;
mod scan;
mod search;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Search every valid iron condor in a chain, and print the best
    Scan(scan::Args),
    /// Trade a saved strategy, or the scan's filters, over daily chains on a paper account
    Replay(replay::Args),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Scan(args) => scan::run(args).await,
        Command::Replay(args) => replay::run(args).await,
    }
}
