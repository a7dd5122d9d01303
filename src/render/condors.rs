//! A scan's candidates, and a condor's audit trail.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use lastword_engine::{options::Scan, records::TrailEntry};
use lastword_gate::options::Right;
use lastword_options::{Candidate, Feed};
use lastword_views::{
    numbers::percent,
    words::{or_dash, strikes, time, told, words},
};

use super::layout::{table, wrapped};

pub fn condors(out: &mut impl Write, scan: &Scan<Candidate>) -> io::Result<()> {
    let ranking = words(scan.query.rank_by);
    let mut tickers = BTreeSet::new();
    for Candidate { ticker, spot, quote_time, feed, .. } in &scan.results {
        if tickers.insert(ticker) {
            let source = if *feed == Feed::Simulated { "SIMULATED".to_owned() } else { feed.to_string() };
            writeln!(out, "{ticker} at {spot}, {source} quotes of {}, ranked by {ranking}", time(*quote_time))?;
        }
    }
    writeln!(out)?;

    let row = |(candidate, rank): (&Candidate, usize)| {
        let condor = candidate.condor();
        let deltas = [candidate.short_put_delta, candidate.short_call_delta].into_iter().flatten();
        let deltas = deltas.map(|delta| format!("{:.2}", delta.abs())).reduce(|put, call| format!("{put}/{call}"));
        [
            rank.to_string(),
            format!("{} {}", candidate.root, candidate.expiry),
            candidate.dte.to_string(),
            or_dash(strikes(&condor, Right::Put)),
            or_dash(strikes(&condor, Right::Call)),
            format!("{:.2}", candidate.net_credit.to_f64()),
            format!("{:.2}", candidate.mid_credit.to_f64()),
            candidate.max_loss.to_string(),
            percent(candidate.return_on_risk),
            or_dash(candidate.pop.map(percent)),
            or_dash(candidate.expected_value.map(|value| format!("{:.2}", value.to_f64()))),
            or_dash(deltas),
            Vec::from_iter(candidate.break_evens.iter().map(ToString::to_string)).join(" to "),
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
    events(out, &scan.results)?;
    let too_large = scan.results.iter().zip(1_usize..).filter(|(candidate, _)| candidate.max_qty == 0);
    let too_large = Vec::from_iter(too_large.map(|(_, rank)| format!("#{rank}")));
    if !too_large.is_empty() {
        wrapped(
            out,
            "Over the account's limits, or with none a new paper one's: ",
            &format!("{}.", too_large.join(", ")),
        )?;
    }
    let assumptions = scan.query.assumptions;
    let volatility = assumptions.volatility.map_or("each expiry's at-the-money volatility".into(), |volatility| {
        format!("a volatility of {}", percent(volatility))
    });
    writeln!(out, "The credit is a share, at the natural price. Max loss and EV are USD for one.")?;
    writeln!(
        out,
        "POP and EV are estimates. EV assumes {volatility}, and fees of {} a contract.",
        assumptions.fee_per_contract
    )
}

/// The events inside the candidates' lives, with the ranks of those that have them.
fn events(out: &mut impl Write, candidates: &[Candidate]) -> io::Result<()> {
    let mut ranks = BTreeMap::<String, Vec<String>>::new();
    for (candidate, rank) in candidates.iter().zip(1_usize..) {
        ranks.entry(candidate.events.to_string()).or_default().push(format!("#{rank}"));
    }
    writeln!(out)?;
    for (events, those) in &ranks {
        let which = if ranks.len() == 1 { String::new() } else { format!(" ({})", those.join(", ")) };
        wrapped(out, "Events before expiry: ", &format!("{events}{which}."))?;
    }
    Ok(())
}

pub fn trail(out: &mut impl Write, entries: &[TrailEntry]) -> io::Result<()> {
    entries.iter().try_for_each(|entry| wrapped(out, &format!("{:<10}", entry.kind.to_string()), &told(&entry.what)))
}
