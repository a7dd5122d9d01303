//! The real binary, run as a user would. Tests that read reference data are ignored unless asked for.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod coil;
mod commands;
mod condor_replay;
mod condor_sweep;
mod fetch;
mod halts;
mod inputs;
mod league;
mod limits;
mod mcp;
mod mcp_candles;
mod mcp_chains;
mod mcp_client;
mod models;
mod reference;
mod rules;
mod saved_files;
mod service;
mod setups;
mod signal_files;
mod sweep;
mod venues;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use lastword_fakes::{KEY, PASSPHRASE, SECRET, database::Backdoor};
use lastword_gate::options::Right;
use lastword_market::Timeframe;
use serde_json::Value;
use tempfile::TempDir;

/// A working folder with a home folder of its own, and no keys but the fake venues'.
pub struct Sandbox(TempDir, Vec<(&'static str, String)>);

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap(), Vec::new())
    }

    pub fn with_variable(mut self, name: &'static str, value: impl Into<String>) -> Sandbox {
        self.1.push((name, value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_candles(&self, name: &str, count: usize) {
        let row = |c: lastword_market::Candle| format!("{},{},{},{},{}\n", c.open_time, c.open, c.high, c.low, c.close);
        let rows: String = lastword_venues::simulated::candles(5, Timeframe::M15, count).into_iter().map(row).collect();
        self.write(name, format!("timestamp,open,high,low,close\n{rows}"));
    }

    pub fn write_chain(&self, name: &str) {
        let chain = lastword_venues::simulated::chain(&"SIM".parse().unwrap(), "2025-04-01T20:00:00Z".parse().unwrap())
            .unwrap();
        let mut text = "ticker,date,spot,type,expiry,strike,bid,ask\n".to_owned();
        for (expiry, right) in chain.expiries()[3..9].iter().flat_map(|expiry| Right::BOTH.map(|right| (expiry, right)))
        {
            for listed in expiry.side(right) {
                text += &format!(
                    "SIM,2025-04-01,500,{right},{},{},{},{}\n",
                    expiry.date, listed.strike, listed.quote.bid, listed.quote.ask
                );
            }
        }
        self.write(name, text);
    }

    pub async fn backdoor(&self) -> Backdoor {
        Backdoor::to_file(&self.path("home/lastword.db")).await
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lastword"));
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .env_clear()
            .env("LASTWORD_HOME", self.path("home"))
            .envs(self.1.clone())
            .envs([("FAKE_KEY", KEY), ("FAKE_SECRET", SECRET), ("FAKE_PASSPHRASE", PASSPHRASE)]);
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(code), ""), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "expected `{cause}` in: {}", self.stderr);
    }
}

/// A file of the reference data, which is not part of this repository.
pub fn reference(name: &str) -> PathBuf {
    let folder = std::env::var_os("LASTWORD_REFERENCE").expect("LASTWORD_REFERENCE names the reference folder");
    Path::new(&folder).join(name)
}
