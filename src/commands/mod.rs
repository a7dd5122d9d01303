//! One module per command.

mod candle_files;
mod chain_file;
mod condors;
mod demo;
mod levels;
mod mcp;
mod plan;
mod replay;
mod replay_database;
mod timeline;

use std::fmt;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Watch the whole pipeline on a simulated market. Needs no key, file or network
    Demo(demo::Args),
    /// Detect levels in a candle file
    Levels(levels::Args),
    /// Put the gate in front of another bot
    #[command(subcommand)]
    Plan(plan::Command),
    /// Run the live pipeline over history, on paper accounts
    Replay(replay::Args),
    /// Show everything that happened to one setup, or list the setups
    Timeline(timeline::Args),
    /// Search option chains for iron condors
    #[command(subcommand)]
    Condors(condors::Command),
    /// Serve the options desk to an MCP client, over stdio
    Mcp(mcp::Args),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Command::Condors(command) => condors::run(command).await,
            Command::Mcp(args) => mcp::run(args).await,
            Command::Demo(args) => demo::run(args).await,
            Command::Levels(args) => levels::run(args),
            Command::Plan(command) => plan::run(command),
            Command::Replay(args) => replay::run(args).await,
            Command::Timeline(args) => timeline::run(args).await,
        }
    }
}

/// A mistake in the arguments that clap cannot see. It exits with 2, as clap's own do.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}
