//! The front doors. They parse, authorise, call the engine and render; no trading rule lives here.

mod api;
mod commands;
mod home;
mod http;
mod mcp;
mod notify;
mod pages;
mod progress;
mod render;
mod typed;
mod views;

use std::{io, process::ExitCode};

use clap::Parser;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// AI agents propose trades; code has the last word.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(matches!(cli.command, commands::Command::Serve(_)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(cli.command.run())) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wanted.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", render::printable(&format!("{error:#}")));
            if error.is::<commands::Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

/// A service's log is read later, so it has times, and says what was decided as well as what went wrong.
fn start_logging(is_service: bool) {
    let (log, others) =
        (fmt::layer().with_writer(io::stderr).with_target(false), Targets::new().with_default(Level::WARN));
    if is_service {
        tracing_subscriber::registry().with(log).with(others.with_target("lastword", Level::INFO)).init();
    } else {
        tracing_subscriber::registry().with(log.without_time()).with(others).init();
    }
}
