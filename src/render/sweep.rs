//! The report of `sweep`, and the part that `condors sweep` shares with it.

use std::{
    io::{self, Write},
    path::Path,
};

use jiff::{Timestamp, civil::Date, tz::Offset};
use lastword_research::sweep::{Fold, OutOfSample, SweepReport, SweepVerdict, SweptMarkets};
use lastword_views::{
    numbers::{percent_of, places},
    words::{
        or_dash, printable,
        sweep::{CHOSEN, OVERFITTING, UNVARIED, interval, total},
    },
};

use super::layout::{heading, table, wrapped};

pub fn sweep(out: &mut impl Write, report: &SweptMarkets, database: Option<&Path>) -> io::Result<()> {
    wrapped(out, "", &format!("Sweep of {}", report.scope()))?;
    report.sweep.notes.iter().try_for_each(|note| wrapped(out, "", note))?;
    walk_forward(out, &report.sweep, |time| Offset::UTC.to_datetime(time).date())?;

    heading(out, "What one more fold would trade")?;
    if report.sweep.verdict == SweepVerdict::NoEdgeShown {
        writeln!(out, "# Choosing in this way has shown no edge.")?;
    }
    report.settings_to_paste.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    match database {
        Some(path) => writeln!(out, "\nTo see the curves: lastword serve --db {}", printable(&path.to_string_lossy())),
        None => writeln!(out, "\nAdd --json for every variant, or --db sweep.db to see the curves in the dashboard."),
    }
}

/// The out-of-sample result, and then each fold. `date_of` gives the desk's own day.
pub(super) fn walk_forward(
    out: &mut impl Write,
    sweep: &SweepReport,
    date_of: fn(Timestamp) -> Date,
) -> io::Result<()> {
    heading(out, "Out of sample")?;
    let rows = [result(CHOSEN, &sweep.out_of_sample), result(UNVARIED, &sweep.default)];
    table(out, ["", ">trades", ">total R", ">mean R", "95% interval"], rows)?;
    wrapped(out, "", sweep.explanation())?;

    heading(out, "Folds")?;
    let row = |fold: &Fold| {
        [
            date_of(fold.from).to_string(),
            date_of(fold.to).to_string(),
            total(fold.in_sample),
            total(fold.out_of_sample),
            total(fold.default),
            fold.choice.to_string(),
        ]
    };
    let header = ["from", "to", ">on all before", ">in the fold", ">nothing varied", "choice"];
    table(out, header, sweep.folds.iter().map(row))?;
    match sweep.probability_of_overfitting.map(percent_of) {
        Some(percent) => wrapped(out, "", &format!("Probability of overfitting: {percent}. {OVERFITTING}")),
        None => writeln!(out, "Probability of overfitting: none to tell, since no two variants differ."),
    }
}

fn result(name: &str, result: &OutOfSample) -> [String; 5] {
    [
        name.to_owned(),
        result.total.trades.to_string(),
        places(result.total.total_r, 2),
        or_dash(result.mean_r.map(|mean| places(mean, 3))),
        or_dash(interval(result)),
    ]
}
