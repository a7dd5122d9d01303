//! A league: its table, and its planners head to head.

use std::{
    io::{self, Write},
    path::Path,
};

use lastword_research::league::{HeadToHead, LeagueReport, Standing};
use lastword_views::words::{
    evidence::interval,
    league::{OWN_EDGE, cost, latency, scope, valid},
    or_dash, printable, words,
};

use super::layout::{heading, table, wrapped};

pub fn league(out: &mut impl Write, league: &LeagueReport) -> io::Result<()> {
    wrapped(out, "", &format!("A league of {} planners: {}", league.planners.len(), scope(league)))?;
    for note in &league.notes {
        wrapped(out, "", note)?;
    }
    writeln!(out)?;
    let header = ["planner", ">setups", ">valid", ">mean R", ">own edge", "verdict"];
    table(out, header, league.planners.iter().map(standing))?;
    writeln!(out)?;
    let header = ["planner", ">mean R before fees and funding", ">USD", ">latency"];
    table(out, header, league.planners.iter().map(costs))?;
    for planner in league.planners.iter().filter(|planner| planner.name != planner.record) {
        wrapped(out, "", &format!("{} is {}.", planner.name, planner.record))?;
    }
    wrapped(out, "", OWN_EDGE)?;

    let pairs = Vec::from_iter(league.matches_worth_showing().map(pair));
    if pairs.is_empty() {
        return Ok(());
    }
    heading(out, "Head to head")?;
    table(out, ["planner", "against", ">setups", ">difference", "verdict"], pairs)
}

pub fn league_next_step(out: &mut impl Write, database: Option<&Path>) -> io::Result<()> {
    match database {
        Some(path) => writeln!(out, "\nTo see the curves: lastword serve --db {}", printable(&path.to_string_lossy())),
        None => writeln!(out, "\nAdd --planner PROVIDER::MODEL to enter a model, or --db league.db to see the curves."),
    }
}

fn standing(planner: &Standing) -> [String; 6] {
    [
        planner.name.clone(),
        planner.setups.to_string(),
        valid(planner),
        or_dash(planner.result.as_ref().map(interval)),
        or_dash(planner.own_edge.as_ref().map(interval)),
        words(planner.verdict),
    ]
}

fn costs(planner: &Standing) -> [String; 4] {
    [planner.name.clone(), or_dash(planner.gross.as_ref().map(interval)), cost(planner), latency(planner)]
}

fn pair(HeadToHead { planner, against, difference, verdict }: &HeadToHead) -> [String; 5] {
    [planner.clone(), against.clone(), difference.pairs.to_string(), interval(difference), words(verdict)]
}
