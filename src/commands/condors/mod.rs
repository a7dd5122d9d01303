//! `condors`: the options desk's search, its replay, its sweep, and adoption.

mod adopt;
mod replay;
mod scan;
mod search;
mod sweep;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Search every valid iron condor, iron fly or credit spread in a chain, and print the best
    Scan(scan::Args),
    /// Trade a saved strategy, or the scan's filters, over daily chains on a paper account
    Replay(replay::Args),
    /// Replay every combination of some filters and exit rules, and walk forward over them
    Sweep(sweep::Args),
    /// Take over spreads that were opened at the broker, to watch, roll and close them like our own
    Adopt(adopt::Args),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Scan(args) => scan::run(args).await,
        Command::Replay(args) => replay::run(args).await,
        Command::Sweep(args) => sweep::run(args).await,
        Command::Adopt(args) => adopt::run(args).await,
    }
}
