//! The report of `condors sweep`.

use std::io::{self, Write};

use lastword_gate::options::new_york_date;
use lastword_research::{condors::CondorSweepReport, sweep::Variant};

use super::{
    condor_replay::fills,
    layout::{heading, wrapped},
    sweep::walk_forward,
};

/// `spelled` gives a key's name as an option.
pub fn condor_sweep(
    out: &mut impl Write,
    report: &CondorSweepReport,
    spelled: impl Fn(&str) -> String,
) -> io::Result<()> {
    let CondorSweepReport { ticker, from, to, fill, sweep } = report;
    let variants = sweep.results.len();
    writeln!(out, "Sweep of {variants} variants of {ticker} condors, {from} to {to}. Fills are {}.", fills(*fill))?;

    walk_forward(out, sweep, new_york_date)?;

    heading(out, "What one more fold would trade")?;
    let option = |(key, value): (&String, &serde_json::Value)| match value {
        serde_json::Value::Null => format!("(no {})", spelled(key)),
        value => format!("{}={}", spelled(key), Variant::spelling(value)),
    };
    wrapped(out, "  ", &Vec::from_iter(sweep.next_choice.0.iter().map(option)).join(" "))?;
    writeln!(out)?;
    sweep.notes.iter().try_for_each(|note| wrapped(out, "", note))
}
