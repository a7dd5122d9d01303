//! The production engine on a seeded clock, venue and model, with two nodes and every fault that we can think of.
//!
//! A node runs only up to its next call to the venue, and the seed chooses what happens then. `LASTWORD_SEEDS=17` replays
//! one seed and prints its story, and `LASTWORD_SEEDS=0..10000` runs many.

mod cast;
mod condors;
mod exchange;
mod nodes;
mod options_broker;
mod perpetuals;
mod storm;

use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;

use self::{cast::Cast, storm::Storm};
use crate::harness::seeds;

const SEEDS_PER_CAST: u64 = 200;

/// Returns how often each thing happened, over all the seeds.
async fn run_seeds(quick: u64, run: impl AsyncFn(&Arc<Storm>, &Cast)) -> BTreeMap<String, usize> {
    let (mut cast, mut totals, mut failed) = (Cast::new().await, BTreeMap::new(), Vec::new());
    for seed in seeds(quick) {
        // The scripted model keeps every request that it has had.
        if seed % SEEDS_PER_CAST == SEEDS_PER_CAST - 1 {
            cast = Cast::new().await;
        }
        let storm = Storm::new(seed);
        if AssertUnwindSafe(run(&storm, &cast)).catch_unwind().await.is_err() {
            println!("replay it with LASTWORD_SEEDS={seed}");
            failed.push(seed);
        }
        if seeds(quick).count() == 1 {
            println!("{}", storm.log().join("\n"));
        }
        storm.counts().into_iter().for_each(|(name, count)| *totals.entry(name).or_default() += count);
    }
    println!("{totals:?}");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    totals
}

/// A batch that never reached these would pass without showing anything.
fn assert_reached(totals: &BTreeMap<String, usize>, names: &[&str]) {
    let missed = Vec::from_iter(names.iter().filter(|name| !totals.contains_key(**name)));
    assert!(missed.is_empty() || seeds(50).count() < 50, "it never happened: {missed:?}");
}

#[tokio::test]
async fn perpetuals_keep_their_invariants() {
    let totals = run_seeds(100, perpetuals::run).await;
    assert_reached(
        &totals,
        &[
            "crash",
            "failed writes",
            "lost reply",
            "late request",
            "partial fill",
            "lost stop",
            "refused stop",
            "target_fired",
            "proposed",
            "closed",
        ],
    );
}

#[tokio::test]
async fn condors_keep_their_invariants() {
    let totals = run_seeds(30, condors::run).await;
    assert_reached(
        &totals,
        &[
            "crash",
            "failed writes",
            "lost reply",
            "late request",
            "partial fill",
            "position_opened",
            "rolled",
            "position_closed",
        ],
    );
}

#[tokio::test]
async fn a_seed_replays_exactly() {
    let cast = Cast::new().await;
    for seed in 0..4 {
        let storms = [seed; 2].map(Storm::new);
        for storm in &storms {
            perpetuals::run(storm, &cast).await;
            condors::run(storm, &cast).await;
        }
        assert_eq!(storms[0].log(), storms[1].log());
    }
}
