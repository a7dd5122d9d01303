//! The exact search over every valid condor.
//!
//! A result is the best pair of wings for one pair of short strikes. Both rankings have an upper bound that is a sum
//! over the two sides, so most pairs of shorts are ruled out unseen; the rest are solved in one sweep over the widths.
//! A lone spread has one short, and each of its wings is simply tried.

mod allowed;
mod explain;
mod filters;
mod sides;
mod varied;
mod wings;

use std::{
    cmp::Ordering,
    collections::HashSet,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use lastword_gate::options::{Commitments, Condor, Right, Structure};
use rayon::prelude::*;

pub use explain::{NoMatch, explain};
pub use filters::{Filter, Filters, RankBy};
pub use varied::search_varied;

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
    ranked(chain, query, top, held).into_iter().map(|found| found.condor).collect()
}

/// A condor, with what it is ranked by.
struct Scored {
    best: Best,
    condor: Condor,
}

impl Scored {
    fn place(&self) -> impl Ord + std::hash::Hash + use<> {
        let Condor { put, call, .. } = self.condor;
        (put.or(call).map(|spread| spread.expiry), put.map(|put| put.short), call.map(|call| call.short))
    }

    /// The better comes first.
    fn order(&self, other: &Scored) -> Ordering {
        (other.best.score.cmp(&self.best.score))
            .then(self.best.wider().cmp(&other.best.wider()))
            .then_with(|| self.place().cmp(&other.place()))
            .then(self.best.widths.cmp(&other.best.widths))
            .then_with(|| self.condor.root.cmp(&other.condor.root))
    }
}

fn ranked(chain: &Chain, query: &Query, top: usize, held: &Commitments) -> Vec<Scored> {
    let query = Query { filters: query.filters.fitted_to(chain), ..*query };
    let top = top.min(MAX_RESULTS);
    let search = Search { chain, query, held, top, floor: AtomicI64::new(Score::MIN) };
    let expiries = chain.expiries().par_iter().filter(|expiry| query.filters.allows_expiry(expiry));
    let mut found: Vec<_> = expiries.flat_map_iter(|expiry| search.best_of(expiry)).collect();
    keep_best(&mut found, usize::MAX);
    let mut seen = HashSet::new();
    found.into_iter().filter(|found| seen.insert(found.place())).take(top).collect()
}

/// What the threads of one search share.
struct Search<'a> {
    chain: &'a Chain,
    query: Query,
    held: &'a Commitments,
    top: usize,
    /// A score that `top` results are known to reach. Sharing it changes how much is skipped, never what is found.
    floor: AtomicI64,
}

impl Search<'_> {
    fn best_of(&self, expiry: &Expiry) -> Vec<Scored> {
        let mut found = match self.query.filters.structure() {
            Structure::PutSpread => self.spreads(expiry, Right::Put),
            Structure::CallSpread => self.spreads(expiry, Right::Call),
            Structure::IronCondor | Structure::IronFly => self.pairs(expiry),
        };
        self.raise_floor(&mut found);
        found
    }

    fn spreads(&self, expiry: &Expiry, right: Right) -> Vec<Scored> {
        let side = Side::new(self.chain.spot, expiry, right, &self.query, self.held);
        let bounds = Bounds::new(&self.query, expiry);
        let best_of = |short| {
            let wings = side.wings(short);
            let best = wings::best_alone(expiry, &wings, &bounds)?;
            let condor = Condor::of_one_side(expiry.root.clone(), right, wings.spread(expiry.date, best.wider()));
            Some(Scored { best, condor })
        };
        side.shorts.iter().filter_map(best_of).collect()
    }

    fn pairs(&self, expiry: &Expiry) -> Vec<Scored> {
        let [puts, calls] = Right::BOTH.map(|right| Side::new(self.chain.spot, expiry, right, &self.query, self.held));
        let bounds = Bounds::new(&self.query, expiry);
        let is_fly = self.query.filters.structure() == Structure::IronFly;
        let mut found = Vec::new();
        for put in &puts.shorts {
            for call in &calls.shorts {
                let floor = self.floor.load(Relaxed);
                // Shorts are in falling order of their bound, so no later call can do better.
                if put.bound + call.bound < floor {
                    break;
                }
                let shorts = [puts.wings(put), calls.wings(call)];
                if is_fly && shorts[0].strike() != shorts[1].strike() {
                    continue;
                }
                let Some(best) = wings::best(expiry, &shorts, &bounds, floor) else { continue };
                let [put, call] = [0, 1].map(|side| Some(shorts[side].spread(expiry.date, best.widths[side])));
                found.push(Scored { best, condor: Condor { root: expiry.root.clone(), put, call } });
                if found.len() >= 2 * self.top {
                    self.raise_floor(&mut found);
                }
            }
        }
        found
    }

    fn raise_floor(&self, found: &mut Vec<Scored>) {
        keep_best(found, self.top);
        if let Some(last) = found.last().filter(|_| found.len() == self.top) {
            self.floor.fetch_max(last.best.score, Relaxed);
        }
    }
}

fn keep_best(found: &mut Vec<Scored>, top: usize) {
    found.sort_by(Scored::order);
    found.truncate(top);
}
