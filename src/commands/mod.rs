//! One module per command.

mod account;
mod candle_files;
mod chain_file;
mod condors;
mod demo;
mod doctor;
mod fetch;
mod halt;
mod levels;
mod mcp;
mod plan;
mod reconcile;
mod replay;
mod replay_database;
mod timeline;

use std::{fmt, str::FromStr};

use anyhow::Result;
use clap::Subcommand;
use lastword_gate::ids::AccountId;
use lastword_store::{Account, Store};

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
    /// Add and list accounts, and set their limits and autonomy
    Account(account::Args),
    /// Check each account and model, changing nothing
    Doctor(doctor::Args),
    /// Bring our records into line with the venues, and make sure that each position has its stop
    Reconcile(reconcile::Args),
    /// Refuse new entries and rolls until `resume`. Stops stay, and exits still work
    Halt(halt::Args),
    /// Lift a halt
    Resume(halt::Accounts),
    /// Save a venue's candles for replay
    Fetch(fetch::Args),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Command::Condors(command) => condors::run(command).await,
            Command::Mcp(args) => mcp::run(args).await,
            Command::Account(args) => account::run(args).await,
            Command::Doctor(args) => doctor::run(args).await,
            Command::Reconcile(args) => reconcile::run(args).await,
            Command::Halt(args) => halt::halt(args).await,
            Command::Resume(args) => halt::resume(args).await,
            Command::Fetch(args) => fetch::run(args).await,
            Command::Demo(args) => demo::run(args).await,
            Command::Levels(args) => levels::run(args),
            Command::Plan(command) => plan::run(command),
            Command::Replay(args) => replay::run(args).await,
            Command::Timeline(args) => timeline::run(args).await,
        }
    }
}

async fn chosen_accounts(store: &Store, only: Option<&AccountId>) -> Result<Vec<Account>> {
    Ok(match only {
        Some(name) => vec![store.account(name).await?],
        None => store.accounts().await?,
    })
}

fn any_case<T: FromStr<Err: fmt::Display>>(text: &str) -> Result<T, String> {
    text.to_lowercase().parse().map_err(|error: T::Err| error.to_string())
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
