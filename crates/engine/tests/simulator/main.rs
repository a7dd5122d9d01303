//! The whole service under faults: real workers and adapters, on simulated time, against the fake venues.
//!
//! A seed chooses the accounts, the markets and everything that goes wrong. `LASTWORD_SEEDS=17` replays one seed and
//! prints its story, and `LASTWORD_SEEDS=0..10000` runs many.

#![allow(clippy::unwrap_used, clippy::panic)]

mod brokerage;
mod cast;
mod checks;
mod database;
mod dice;
mod exit_rules;
mod line;
mod market;
mod models;
mod nodes;
mod owner;
mod process;
mod requests;
mod sender;
mod story;
mod venues;
mod weather;
mod world;

use std::{
    collections::BTreeMap,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::LazyLock,
};

use self::{cast::Cast, story::Story, world::World};

/// The quick batch runs this many, and then goes on until it has reached everything.
const FEWEST_QUICK_SEEDS: u64 = 32;
const MOST_QUICK_SEEDS: u64 = 200;

/// A batch that never reached one of these would pass without showing anything.
const MUST_BE_REACHED: &[&str] = &[
    // The line.
    "hung request",
    "HTTP 403",
    "HTTP 429",
    "HTTP 502",
    "lost request",
    "lost reply",
    "late request",
    "late reply",
    "lagging report",
    // The venue.
    "NoLiquidity",
    "RefusedCloses",
    "RefusedStops",
    "LostStops",
    "instrument change",
    "partial fill",
    "partial fill of a condor",
    "fill races cancel",
    "price gap",
    "whole assignment",
    "partial assignment",
    // The nodes.
    "crash",
    "pause",
    "clean stop",
    "clock step",
    "refused writes",
    // The owner.
    "halt",
    "flatten",
    "resume",
    "approval",
    "owner tightens",
    "owner moves the target",
    "owner reduces",
    "owner closes",
    "owner cancels",
    "stop cancelled by hand",
    "target cancelled by hand",
    "closed by hand",
    // A sender of signals.
    "signal sent again",
    "signal entered",
    "logged signal_refused",
    // What came of it.
    "market entry sent",
    "cancelled not_filled_at_once",
    "cancelled rest_not_filled_at_once",
    "plan ADJUSTED",
    "plan FALLBACK",
    "logged target_fired",
    "logged reduced",
    "logged closed",
    "opened a condor",
    "opened a fly",
    "opened a lone spread",
    "logged condor reduced",
    "left a lone spread",
    "priced exit gave way",
    "logged order_withdrawn",
    "logged rolled",
    "logged position_closed",
    "shown confirmed",
    "shown bare",
    "shown healthy",
    "loss rule fired",
    "rule break_even_at_r",
    "rule trail_atr",
    "rule take_partial_at_r",
    "rule max_hold_hours",
    "halted for losses",
];

static CAST: LazyLock<Cast> = LazyLock::new(Cast::new);

/// `LASTWORD_SEEDS`, such as `0..10000` or `17`.
fn chosen_seeds() -> Option<Range<u64>> {
    Some(lastword_fakes::seeds(0)).filter(|seeds| !seeds.is_empty())
}

#[test]
fn every_seed_keeps_the_invariants() {
    let is_quick = chosen_seeds().is_none();
    let seeds = chosen_seeds().unwrap_or(0..MOST_QUICK_SEEDS);
    let cast = &*CAST;
    let is_replay = seeds.end == seeds.start + 1;
    let mut totals = BTreeMap::<String, usize>::new();
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        let story = if is_replay { Story::told() } else { Story::counted() };
        let outcome = catch_unwind(AssertUnwindSafe(|| World::new(seed, cast, &story).run()));
        story.lines().iter().for_each(|line| println!("{line}"));
        if outcome.is_err() {
            println!("replay it with LASTWORD_SEEDS={seed}");
            failed.push(seed);
        }
        for (what, count) in story.counts() {
            *totals.entry(what).or_default() += count;
        }
        *totals.entry("seed".into()).or_default() += 1;
        if is_quick && seed + 1 >= FEWEST_QUICK_SEEDS && missed_in(&totals).is_empty() {
            break;
        }
        if seed % 500 == 499 {
            println!("seeds {} to {seed} have run, and {} failed", seeds.start, failed.len());
        }
    }
    println!("{totals:#?}");
    assert!(failed.is_empty(), "{} seeds failed: {failed:?}", failed.len());
    assert!(!is_quick || missed_in(&totals).is_empty(), "it never happened: {:?}", missed_in(&totals));
}

fn missed_in(totals: &BTreeMap<String, usize>) -> Vec<&'static str> {
    MUST_BE_REACHED.iter().copied().filter(|what| !totals.contains_key(*what)).collect()
}

#[test]
fn a_seed_replays_exactly() {
    for seed in chosen_seeds().unwrap_or(0..4) {
        let [first, second] = [Story::told(), Story::told()].map(|story| {
            World::new(seed, &CAST, &story).run();
            story.lines()
        });
        let difference = first.iter().zip(&second).find(|(one, other)| one != other);
        assert_eq!(difference, None, "seed {seed}");
        assert_eq!(first.len(), second.len(), "seed {seed}");
    }
}
