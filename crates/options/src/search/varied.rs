//! The true best, and then results that differ from it and from each other in expiry, delta or width.

use jiff::civil::Date;
use lastword_gate::options::{Commitments, Condor};
use rayon::prelude::*;

use super::{Filters, Query, Scored, keep_best, ranked};
use crate::Chain;

/// Each rung's shorts are at least this much further out than those of the rung before.
const DELTA_STEP: f64 = 0.05;
const MAX_RUNGS: usize = 10;
/// Each has wings at least twice as wide as the one before.
const WIDTHS: usize = 3;

/// The best of one kind.
struct Choice {
    found: Scored,
    expiry: Date,
    rung: usize,
    doublings: usize,
}

/// Up to `top` condors, best first. There are fewer if the filters leave fewer kinds.
pub fn search_varied(chain: &Chain, query: &Query, top: usize, held: &Commitments) -> Vec<Condor> {
    let best = |filters: Filters| ranked(chain, &Query { filters, ..*query }, 1, held).pop();
    if top <= 1 {
        return ranked(chain, query, top, held).into_iter().map(|found| found.condor).collect();
    }
    let allowed = chain.expiries().iter().filter(|expiry| query.filters.allows_expiry(expiry));
    let mut dates: Vec<_> = allowed.map(|expiry| expiry.date).collect();
    dates.dedup();
    let on = |date: Date| Filters { expiry: Some(date), ..query.filters };
    let mut leaders: Vec<_> = dates.into_par_iter().filter_map(|date| best(on(date))).collect();
    keep_best(&mut leaders, top);
    let kinds_of = |leader: Scored| kinds_after(chain, on(leader.condor.first_expiry()), leader, &best);
    let mut pool: Vec<_> = leaders.into_par_iter().flat_map_iter(kinds_of).collect();
    pool.sort_by(|a, b| a.found.order(&b.found));

    let mut chosen: Vec<Choice> = Vec::new();
    while chosen.len() < top {
        let likeness = |choice: &Choice| chosen.iter().map(|other| choice.likeness_to(other)).sum::<usize>();
        // Of those that are as novel, this is the first, and so the best.
        let Some(index) = (0..pool.len()).min_by_key(|index| likeness(&pool[*index])) else { break };
        let choice = pool.remove(index);
        pool.retain(|other| other.found.condor != choice.found.condor);
        chosen.push(choice);
    }
    chosen.sort_by(|a, b| a.found.order(&b.found));
    chosen.into_iter().map(|choice| choice.found.condor).collect()
}

/// One expiry's `leader`, the best at each lower delta, and each of those with wider wings.
fn kinds_after(
    chain: &Chain,
    mut filters: Filters,
    leader: Scored,
    best: &impl Fn(Filters) -> Option<Scored>,
) -> Vec<Choice> {
    let expiry = leader.condor.first_expiry();
    let mut kinds = Vec::new();
    let mut next = Some(leader);
    for rung in 0..MAX_RUNGS {
        let Some(narrowest) = next else { break };
        let lower = highest_delta(chain, &narrowest.condor, &filters).map(|delta| delta - DELTA_STEP);
        let wider = |found: &Scored| {
            let wing = found.condor.wider_wing();
            best(Filters { min_width: Some(wing + wing), ..filters })
        };
        let widths = std::iter::successors(Some(narrowest), wider).take(WIDTHS);
        kinds.extend(widths.enumerate().map(|(doublings, found)| Choice { found, expiry, rung, doublings }));
        filters.max_delta = lower;
        next = lower.and_then(|_| best(filters));
    }
    kinds
}

/// Of the shorts that were picked from a band. `None` if there is none.
fn highest_delta(chain: &Chain, condor: &Condor, filters: &Filters) -> Option<f64> {
    let free = condor.verticals().filter(|vertical| !filters.has_named_short(vertical.right));
    free.filter_map(|vertical| chain.greeks(&vertical.short)).map(|greeks| greeks.delta.abs()).reduce(f64::max)
}

impl Choice {
    /// In how many ways the two are alike.
    fn likeness_to(&self, other: &Choice) -> usize {
        let ways = [self.expiry == other.expiry, self.rung == other.rung, self.doublings == other.doublings];
        ways.into_iter().filter(|is_alike| *is_alike).count()
    }
}
