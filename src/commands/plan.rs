//! `plan check`: the gate, in front of another bot's plans.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use jiff::Timestamp;
use lastword_engine::plan_check::Case;
use lastword_files::FileError;
use lastword_gate::wrapper::clipped;

use crate::render;

const MAX_LINE_BYTES: u64 = 16 << 20;
/// A file's results are held back until all of it has been read.
const MAX_FILE_LINES: u32 = 1_000_000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read plans as JSON Lines, and print the gate's resolution of each
    Check {
        /// A file, or - to answer each line of standard input as it arrives
        file: PathBuf,
        /// The output is JSON Lines with or without this
        #[arg(long)]
        json: bool,
    },
}

pub fn run(Command::Check { file, .. }: Command) -> Result<()> {
    if file == Path::new("-") {
        // Standard output flushes at each line, so a bot can wait for every answer.
        return check_all(Path::new("standard input"), io::stdin(), u32::MAX, &mut io::stdout());
    }
    let mut results = Vec::new();
    check_all(&file, lastword_files::open(&file)?, MAX_FILE_LINES, &mut results)?;
    Ok(io::stdout().write_all(&results)?)
}

/// Answers each line of `input`, and stops at the first that cannot be read.
fn check_all(name: &Path, input: impl Read, max_lines: u32, out: &mut impl Write) -> Result<()> {
    let mut input = BufReader::new(lastword_files::as_text(input));
    let mut line = String::new();
    let mut has_a_plan = false;
    for number in 1..=max_lines {
        let fault = |cause: String| FileError::new(name, Some(number), cause);
        line.clear();
        let length =
            input.by_ref().take(MAX_LINE_BYTES).read_line(&mut line).map_err(|error| fault(error.to_string()))?;
        match length as u64 {
            0 if has_a_plan => return Ok(()),
            0 => return Err(fault("the input is empty".into()).into()),
            MAX_LINE_BYTES => return Err(fault("the line is longer than 16 MiB".into()).into()),
            _ if line.trim().is_empty() => continue,
            _ => has_a_plan = true,
        }
        let case = parse(line.trim()).map_err(fault)?;
        render::json_line(out, &case.check(Timestamp::now()))?;
    }
    Err(FileError::new(name, None, format_args!("there are {max_lines} lines or more; split the file")).into())
}

fn parse(line: &str) -> Result<Case, String> {
    serde_json::from_str::<serde::de::IgnoredAny>(line)
        .map_err(|error| format!("not one whole JSON object; it breaks at column {}", error.column()))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(line)).map_err(|error| {
        let path = error.path().to_string();
        let message = error.inner().to_string();
        let cause = clipped(message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause), 300);
        if path == "." { cause } else { format!("{}: {cause}", clipped(&path, 80)) }
    })
}
