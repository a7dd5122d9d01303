//! A scan's candidates, and a condor's audit trail.

use std::io::{self, Write};

use lastword_engine::{options::Scan, records::TrailEntry};
use lastword_options::{Candidate, Feed};
use lastword_views::{
    numbers::percent,
    words::{or_dash, time, told, words},
};

use super::layout::{table, wrapped};

pub fn condors(out: &mut impl Write, scan: &Scan<Candidate>) -> io::Result<()> {
    let Some(Candidate { ticker, spot, quote_time, feed, .. }) = scan.results.first() else { return Ok(()) };
    let source = if *feed == Feed::Simulated { "SIMULATED".to_owned() } else { feed.to_string() };
    writeln!(
        out,
        "{ticker} at {spot}, {source} quotes of {}, ranked by {}\n",
        time(*quote_time),
        words(scan.query.rank_by)
    )?;

    let row = |(candidate, rank): (&Candidate, usize)| {
        let Candidate { long_put, short_put, short_call, long_call, break_evens: [low, high], .. } = candidate;
        let deltas = candidate.short_put_delta.zip(candidate.short_call_delta);
        [
            rank.to_string(),
            format!("{} {}", candidate.root, candidate.expiry),
            candidate.dte.to_string(),
            format!("{long_put}/{short_put}"),
            format!("{short_call}/{long_call}"),
            format!("{:.2}", candidate.net_credit.to_f64()),
            format!("{:.2}", candidate.mid_credit.to_f64()),
            candidate.max_loss.to_string(),
            percent(candidate.return_on_risk),
            or_dash(candidate.pop.map(percent)),
            or_dash(candidate.expected_value.map(|value| format!("{:.2}", value.to_f64()))),
            or_dash(deltas.map(|(put, call)| format!("{:.2}/{call:.2}", put.abs()))),
            format!("{low} to {high}"),
            or_dash(candidate.min_open_interest),
        ]
    };
    let header = [
        ">#",
        "expiry",
        ">DTE",
        "puts",
        "calls",
        ">credit",
        ">mid",
        ">max loss",
        ">return",
        ">POP",
        ">EV",
        "deltas",
        "break-evens",
        ">OI",
    ];
    table(out, header, scan.results.iter().zip(1..).map(row))?;
    let assumptions = scan.query.assumptions;
    let volatility = assumptions.volatility.map_or("each expiry's at-the-money volatility".into(), |volatility| {
        format!("a volatility of {}", percent(volatility))
    });
    writeln!(out, "\nThe credit is a share, at the natural price. Max loss and EV are USD a condor.")?;
    writeln!(
        out,
        "POP and EV are estimates. EV assumes {volatility}, and fees of {} a contract.",
        assumptions.fee_per_contract
    )
}

pub fn trail(out: &mut impl Write, entries: &[TrailEntry]) -> io::Result<()> {
    entries.iter().try_for_each(|entry| wrapped(out, &format!("{:<10}", entry.kind.to_string()), &told(&entry.what)))
}
