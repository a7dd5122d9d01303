//! The report of `condors sweep`.

use std::io::{self, Write};

use lastword_gate::options::new_york_date;
use lastword_research::{
    condors::CondorSweepReport,
    sweep::{Fold, OutOfSample, Total, Variant},
};
use lastword_views::{
    numbers::{percent_of, places},
    words::or_dash,
};

use super::{
    condor_replay::fills,
    layout::{heading, table, wrapped},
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

    heading(out, "Out of sample")?;
    let rows = [result("Chosen in each fold", &sweep.out_of_sample), result("Nothing varied", &sweep.default)];
    table(out, ["", ">trades", ">total R", ">mean R", "95% interval"], rows)?;
    wrapped(out, "", sweep.explanation())?;

    heading(out, "Folds")?;
    let header = ["from", "to", ">on all before", ">in the fold", ">nothing varied", "choice"];
    table(out, header, sweep.folds.iter().map(fold))?;
    writeln!(out, "Probability of overfitting: {}", or_dash(sweep.probability_of_overfitting.map(percent_of)))?;

    heading(out, "What one more fold would trade")?;
    let option = |(key, value): (&String, &serde_json::Value)| match value {
        serde_json::Value::Null => format!("(no {})", spelled(key)),
        value => format!("{}={}", spelled(key), Variant::spelling(value)),
    };
    wrapped(out, "  ", &Vec::from_iter(sweep.next_choice.0.iter().map(option)).join(" "))?;
    writeln!(out)?;
    sweep.notes.iter().try_for_each(|note| wrapped(out, "", note))
}

fn result(name: &str, result: &OutOfSample) -> [String; 5] {
    let interval = result.low.zip(result.high).map(|(low, high)| format!("{} to {}", places(low, 3), places(high, 3)));
    [
        name.to_owned(),
        result.total.trades.to_string(),
        places(result.total.total_r, 2),
        or_dash(result.mean_r.map(|mean| places(mean, 3))),
        or_dash(interval),
    ]
}

fn fold(fold: &Fold) -> [String; 6] {
    let total = |total: Total| format!("{} R in {}", places(total.total_r, 2), total.trades);
    [
        new_york_date(fold.from).to_string(),
        new_york_date(fold.to).to_string(),
        total(fold.in_sample),
        total(fold.out_of_sample),
        total(fold.default),
        fold.choice.to_string(),
    ]
}
