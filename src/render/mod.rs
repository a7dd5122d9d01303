//! Text for a terminal.

mod accounts;
mod condor_replay;
mod condors;
pub mod evidence;
mod levels;
mod people;
mod plan;
mod replay;
mod status;
pub mod story;
mod timeline;

use std::{
    fmt::Display,
    io::{self, BufWriter, StdoutLock, Write},
};

use comfy_table::{CellAlignment, Table, presets::NOTHING};
use jiff::Timestamp;
use lastword_gate::run::RULES_AGENT;
use serde::Serialize;

pub use self::{
    accounts::{accounts, condor_position, findings, limit_text, limits, proposals, standing},
    condor_replay::condor_replay,
    condors::{condors, told, trail},
    evidence::evidence,
    levels::levels,
    people::{tokens, users},
    replay::{next_step, places, replay},
    status::{age, status},
    timeline::{evaluations, timeline},
};

const WIDTH: usize = 110;

/// Prints `value` as JSON, or else whatever `text` writes.
pub fn report(
    json: bool,
    value: &impl Serialize,
    text: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = stdout();
    if json { json_line(&mut out, value) } else { text(&mut out) }?;
    out.flush()
}

pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Text from a model, a file or a venue, with nothing left in it that could move the cursor, fake a line or reorder one.
pub fn printable(text: &str) -> String {
    let is_direction_mark = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if c.is_control() || is_direction_mark(c) { ' ' } else { c }).collect()
}

pub fn heading(out: &mut impl Write, title: &str) -> io::Result<()> {
    writeln!(out, "\n{title}\n{}", "-".repeat(title.chars().count()))
}

fn wrapped(out: &mut impl Write, prefix: &str, text: &str) -> io::Result<()> {
    let hanging = " ".repeat(prefix.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(prefix).subsequent_indent(&hanging);
    writeln!(out, "{}", textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)))
}

/// A header that starts with `>` aligns its column to the right.
fn table<const N: usize>(
    out: &mut impl Write,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    wide_table(out, &header, rows.into_iter().map(Vec::from))
}

fn wide_table(out: &mut impl Write, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header.iter().map(|name| name.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    for (column, name) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if name.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
    }
    writeln!(out, "{}", table.trim_fmt())
}

fn time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// A code such as `no_stop_level`, as words.
pub fn words(code: impl Display) -> String {
    code.to_string().replace('_', " ")
}

pub fn agent_name(agent: &str) -> String {
    if agent == RULES_AGENT { format!("{agent} (a built-in heuristic, no model)") } else { printable(agent) }
}
