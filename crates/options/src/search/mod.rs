//! The exact search over every valid condor.
//!
//! A result is the best pair of wings for one pair of short strikes. Both rankings have an upper bound that is a sum
//! over the two sides, so most pairs of shorts are ruled out unseen; the rest are solved in one sweep over the widths.

mod explain;
mod filters;
mod sides;
mod wings;

use std::{
    collections::HashSet,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use lastword_gate::options::{Commitments, Condor, Right, Spread};
use rayon::prelude::*;

pub use explain::{NoMatch, explain};
pub use filters::{Filter, Filters, RankBy};

use self::{
    sides::Side,
    wings::{Best, Bounds, Score},
};
use crate::{Assumptions, Chain, Expiry};

pub const MAX_RESULTS: usize = 1_000;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Query {
    pub filters: Filters,
    pub rank_by: RankBy,
    pub assumptions: Assumptions,
}

/// The best `top` condors, no two with the same expiry and short strikes.
/// Ties go to the narrower wing, then the earlier expiry, and then the lower strikes.
pub fn search(chain: &Chain, query: &Query, top: usize) -> Vec<Condor> {
    search_beside(chain, query, top, &Commitments::default())
}

/// The same search, among the condors that an account can open beside what it has `held`.
pub fn search_beside(chain: &Chain, query: &Query, top: usize, held: &Commitments) -> Vec<Condor> {
    let top = top.min(MAX_RESULTS);
    // A score that `top` results are known to reach. Sharing it changes how much is skipped, never what is found.
    let floor = AtomicI64::new(Score::MIN);
    let expiries = chain.expiries().par_iter().filter(|expiry| query.filters.allows_dte(expiry.dte));
    let mut found: Vec<_> =
        expiries.flat_map_iter(|expiry| search_expiry(chain, expiry, query, held, top, &floor)).collect();
    keep_best(&mut found, usize::MAX);
    let mut seen = HashSet::new();
    let condors = found.into_iter().map(|(_, condor)| condor);
    condors.filter(|condor| seen.insert((condor.put.expiry, condor.put.short, condor.call.short))).take(top).collect()
}

fn search_expiry(
    chain: &Chain,
    expiry: &Expiry,
    query: &Query,
    held: &Commitments,
    top: usize,
    floor: &AtomicI64,
) -> Vec<(Best, Condor)> {
    let [puts, calls] = Right::BOTH.map(|right| Side::new(chain.spot, expiry, right, query, held));
    let bounds = Bounds::new(query);
    let mut found = Vec::new();
    for put in &puts.shorts {
        for call in &calls.shorts {
            // Shorts are in falling order of their bound, so no later call can do better.
            if put.bound + call.bound < floor.load(Relaxed) {
                break;
            }
            let shorts = [puts.wings(put), calls.wings(call)];
            let Some(best) = wings::best(expiry, &shorts, &bounds, floor.load(Relaxed)) else { continue };
            let spread = |side: usize| Spread {
                expiry: expiry.date,
                short: shorts[side].strike(),
                long: shorts[side].long_strike(best.widths[side]),
            };
            found.push((best, Condor { root: expiry.root.clone(), put: spread(0), call: spread(1) }));
            if found.len() >= 2 * top {
                raise(floor, &mut found, top);
            }
        }
    }
    raise(floor, &mut found, top);
    found
}

fn raise(floor: &AtomicI64, found: &mut Vec<(Best, Condor)>, top: usize) {
    keep_best(found, top);
    if let Some((last, _)) = found.last().filter(|_| found.len() == top) {
        floor.fetch_max(last.score, Relaxed);
    }
}

fn keep_best(found: &mut Vec<(Best, Condor)>, top: usize) {
    let place = |condor: &Condor| (condor.put.expiry, condor.put.short, condor.call.short);
    found.sort_by(|(a, first), (b, second)| {
        let by_place = || {
            place(first).cmp(&place(second)).then(a.widths.cmp(&b.widths)).then_with(|| first.root.cmp(&second.root))
        };
        b.score.cmp(&a.score).then(a.wider().cmp(&b.wider())).then_with(by_place)
    });
    found.truncate(top);
}
