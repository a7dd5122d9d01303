//! One module per command.

mod account;
mod approve;
mod audit;
mod backup;
mod candle_files;
mod chain_file;
mod condors;
mod demo;
mod doctor;
mod fetch;
mod halt;
mod init;
mod journal;
mod league;
mod levels;
mod market_files;
mod mcp;
mod mode;
mod model_options;
mod plan;
mod position;
mod reconcile;
mod replay;
mod replay_database;
mod report;
mod serve;
mod signal;
mod status;
mod sweep;
mod timeline;
mod token;
mod user;
mod write_off;

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// AI agents propose trades; code has the last word.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch the whole pipeline on a simulated market. Needs no key, file or network
    Demo(demo::Args),
    /// Run the service: watch markets, look after positions, and serve the dashboard, the API and MCP
    Serve(serve::Args),
    /// Show the workers, the feeds, the positions with their stops, and why nothing traded today
    Status(status::Args),
    /// List the pending proposals, or answer one as its account's owner
    Approve(approve::Args),
    /// Send a signal of your own through the gate of the running service
    Signal(signal::Args),
    /// Show or set the planner mode
    Mode(mode::Args),
    /// Write a commented lastword.toml in the home folder
    Init,
    /// Add, list and disable users
    User(user::Args),
    /// Make, list and revoke tokens for agents and scripts
    Token(token::Args),
    /// Detect levels in a candle file
    Levels(levels::Args),
    /// Put the gate in front of another bot
    #[command(subcommand)]
    Plan(plan::Command),
    /// Run the live pipeline over history, on paper accounts
    Replay(replay::Args),
    /// Put the same setups from history to several planners, and say whether any is better
    League(league::Args),
    /// Try every combination of some settings on history, and say what choosing among them would have made
    Sweep(sweep::Args),
    /// Score the planner against the baseline on the same setups, and give a verdict
    Report(report::Args),
    /// Sum up an account's closed trades on both desks, and list them
    Journal(journal::Args),
    /// Show everything that happened to one setup, or list the setups
    Timeline(timeline::Args),
    /// Search, replay and adopt iron condors and credit spreads
    #[command(subcommand)]
    Condors(condors::Command),
    /// Serve one account to an MCP client, over stdio
    Mcp(mcp::Args),
    /// Add and list accounts, and set their limits and autonomy
    Account(account::Args),
    /// Check each account, market and model, changing nothing
    Doctor(doctor::Args),
    /// Bring our records into line with the venues, and make sure that each position has its stop
    Reconcile(reconcile::Args),
    /// Close or reduce one position, move its stop or target, or cancel one entry
    #[command(subcommand)]
    Position(position::Command),
    /// Refuse new entries and rolls until `resume`. Stops stay, and exits still work
    Halt(halt::Args),
    /// Lift a halt
    Resume(halt::Accounts),
    /// Halt, cancel the entries, and close every position of ours at market
    Flatten(halt::Pursuit),
    /// End an order in our books, when its venue will never say how it ended
    WriteOff(write_off::Args),
    /// Save a venue's candles for replay
    Fetch(fetch::Args),
    /// Copy the live database to a new file. It is safe while the service runs
    Backup(backup::Args),
    /// Fill an unused live database from a backup, with trading halted
    Restore(backup::Args),
    /// Check the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Command::Condors(command) => condors::run(command).await,
            Command::Mcp(args) => mcp::run(args).await,
            Command::Account(args) => account::run(args).await,
            Command::Doctor(args) => doctor::run(args).await,
            Command::Reconcile(args) => reconcile::run(args).await,
            Command::Position(command) => position::run(command).await,
            Command::Halt(args) => halt::halt(args).await,
            Command::Resume(args) => halt::resume(args).await,
            Command::Flatten(args) => halt::flatten(args).await,
            Command::WriteOff(args) => write_off::run(args).await,
            Command::Serve(args) => serve::run(args).await,
            Command::Status(args) => status::run(args).await,
            Command::Approve(args) => approve::run(args).await,
            Command::Signal(args) => signal::run(args).await,
            Command::Mode(args) => mode::run(args).await,
            Command::Init => init::run(),
            Command::User(args) => user::run(args).await,
            Command::Token(args) => token::run(args).await,
            Command::Fetch(args) => fetch::run(args).await,
            Command::Backup(args) => backup::backup(args).await,
            Command::Restore(args) => backup::restore(args).await,
            Command::Audit(command) => audit::run(command).await,
            Command::Completions { shell } => completions(shell),
            Command::Demo(args) => demo::run(args).await,
            Command::Levels(args) => levels::run(args),
            Command::Plan(command) => plan::run(command),
            Command::Replay(args) => replay::run(args).await,
            Command::League(args) => league::run(args).await,
            Command::Sweep(args) => sweep::run(args).await,
            Command::Report(args) => report::run(args).await,
            Command::Journal(args) => journal::run(args).await,
            Command::Timeline(args) => timeline::run(args).await,
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "lastword", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
