//! Text for a terminal.

mod accounts;
mod condor_replay;
mod condor_sweep;
mod condors;
mod evidence;
mod journal;
mod layout;
mod league;
mod levels;
mod people;
mod replay;
mod status;
mod sweep;
mod timeline;

use std::io::{self, BufWriter, StdoutLock, Write};

use serde::Serialize;

pub use self::{
    accounts::{accounts, findings, limits, proposals, standing},
    condor_replay::condor_replay,
    condor_sweep::condor_sweep,
    condors::{condors, trail},
    evidence::evidence,
    journal::journal,
    layout::heading,
    league::{league, league_next_step},
    levels::levels,
    people::{tokens, users},
    replay::{next_step, replay},
    status::status,
    sweep::sweep,
    timeline::{evaluations, timeline},
};

/// Prints `value` as JSON, or else whatever `text` writes.
pub fn report(
    json: bool,
    value: &impl Serialize,
    text: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = stdout();
    if json {
        json_line(&mut out, value)?;
    } else {
        text(&mut out)?;
    }
    out.flush()
}

pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
