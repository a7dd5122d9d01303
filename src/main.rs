//! The command line, and the place where `serve` puts the other doors together.
//!
//! A command parses its arguments, calls the engine and renders the answer. No trading rule lives here.

mod commands;
mod home;
mod input;
mod interrupt;
mod progress;
mod render;

use std::{io, process::ExitCode};

use clap::Parser;
use lastword_views::words::printable;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{
    commands::{Cli, Command},
    input::Usage,
};

fn main() -> ExitCode {
    let command = Cli::parse().command;
    start_logging(matches!(command, Command::Serve(_)));
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wanted.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(command.run())
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Logs to stderr. A service's log is read later, so it has times, and says what was decided as well as what went
/// wrong.
fn start_logging(is_service: bool) {
    let log = fmt::layer().with_writer(io::stderr).with_target(false);
    let warnings = Targets::new().with_default(Level::WARN);
    if is_service {
        tracing_subscriber::registry().with(log).with(warnings.with_target("lastword", Level::INFO)).init();
    } else {
        tracing_subscriber::registry().with(log.without_time()).with(warnings).init();
    }
}
