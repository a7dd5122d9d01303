//! Why a search found nothing.

use lastword_gate::options::{Condor, PerShare, Right, Spread, Structure, market_price};
use serde::Serialize;

use super::{Filter, Filters, Query, RankBy, search};
use crate::{Chain, Expiry, Listed, candidate::chance_of_profit};

/// About a quarter of them have each wing beyond its short.
const SAMPLES_PER_EXPIRY: usize = 1_200;
/// Irrational steps spread the samples evenly over four strikes, with no randomness.
const STRIDES: [f64; 4] = [0.856_674_883_854_5, 0.733_891_856_627_1, 0.628_706_721_037_8, 0.538_597_257_223_6];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct NoMatch {
    /// `None` if no filter is to blame.
    pub filter: Option<Filter>,
    pub reason: &'static str,
}

impl std::fmt::Display for NoMatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.filter {
            Some(filter) => write!(f, "{filter} {}", self.reason),
            None => f.write_str(self.reason),
        }
    }
}

/// Names the filter that removed the most, preferring those whose removal alone would give a match. Shares of a billion
/// condors are estimated from a sample; whether a match exists is exact.
pub fn explain(chain: &Chain, query: &Query) -> NoMatch {
    let query = &Query { filters: query.filters.fitted_to(chain), ..*query };
    let unfiltered = Filters { structure: query.filters.structure, ..Filters::default() };
    let has_match = |filters: Filters| !search(chain, &Query { filters, ..*query }, 1).is_empty();
    if has_match(query.filters) {
        return NoMatch { filter: None, reason: "every match has a leg that the account holds the other way" };
    }
    if !has_match(unfiltered) {
        let lacks_model =
            !search(chain, &Query { filters: unfiltered, rank_by: RankBy::ReturnOnRisk, ..*query }, 1).is_empty();
        let reason = if lacks_model {
            "no expiry has the call and put quotes that expected value needs"
        } else {
            "the chain has no valid condor at all"
        };
        return NoMatch { filter: None, reason };
    }
    if query.filters.account_limit.is_some() && has_match(query.filters.without(Filter::AccountLimits)) {
        let reason = "leave no room for the maximum loss of any match";
        return NoMatch { filter: Some(Filter::AccountLimits), reason };
    }
    let active = Filter::ALL.into_iter().filter(|filter| query.filters.without(*filter) != query.filters);
    let samples: Vec<_> = chain.expiries().iter().map(|expiry| (expiry, sample(chain, expiry, &unfiltered))).collect();
    let blame = |filter: Filter| {
        let others = Filter::ALL.into_iter().filter(|other| *other != filter);
        let alone = others.fold(query.filters, Filters::without);
        let removed: usize = samples.iter().map(|(expiry, condors)| removed(chain, expiry, condors, &alone)).sum();
        (has_match(query.filters.without(filter)), !has_match(alone), removed)
    };
    match active.map(|filter| (blame(filter), filter)).max_by_key(|(blame, _)| *blame) {
        Some(((true, ..), filter)) => {
            NoMatch { filter: Some(filter), reason: "removed the most, and without it there are matches" }
        }
        most => NoMatch {
            filter: most.map(|(_, filter)| filter),
            reason: "removed the most, but others must be loosened too",
        },
    }
}

fn sample(chain: &Chain, expiry: &Expiry, unfiltered: &Filters) -> Vec<Condor> {
    let structure = unfiltered.structure();
    let shorts = Right::BOTH.map(|right| unfiltered.shorts(expiry, right, chain.spot));
    let longs = Right::BOTH.map(|right| {
        let is_wing =
            |listed: &&Listed| listed.quote.is_usable() && right.beyond(listed.strike, chain.spot) > PerShare::ZERO;
        expiry.side(right).iter().filter(is_wing).collect::<Vec<_>>()
    });
    let numbered = |number: usize| {
        let pick = |legs: &[&Listed], stride: f64| {
            legs.get(((number as f64 * stride).fract() * legs.len() as f64) as usize).map(|listed| listed.strike)
        };
        let spread = |right: Right| {
            let side = right.pick(0, 1);
            // A fly's two shorts go together.
            let short = pick(&shorts[side], STRIDES[if structure == Structure::IronFly { 0 } else { side }])?;
            let long = pick(&longs[side], STRIDES[2 + side])?;
            structure.has(right).then_some(Spread { expiry: expiry.date, short, long })
        };
        let condor = Condor { root: expiry.root.clone(), put: spread(Right::Put), call: spread(Right::Call) };
        if !condor.is_in_order() || condor.structure() != structure {
            return None;
        }
        let (credit, _) = market_price(&condor.opening_legs(None), chain).ok()?;
        (credit.units() > 0).then_some(condor)
    };
    (0..SAMPLES_PER_EXPIRY).filter_map(numbered).collect()
}

/// How many of one expiry's `condors` the filters remove.
fn removed(chain: &Chain, expiry: &Expiry, condors: &[Condor], filters: &Filters) -> usize {
    if !filters.allows_expiry(expiry) {
        return condors.len();
    }
    let shorts = Right::BOTH.map(|right| filters.shorts(expiry, right, chain.spot));
    let has_allowed_shorts = |condor: &Condor| {
        condor.verticals().all(|it| shorts[it.right.pick(0, 1)].iter().any(|short| short.strike == it.short.strike))
    };
    condors.iter().filter(|condor| !(has_allowed_shorts(condor) && passes(chain, condor, filters))).count()
}

fn passes(chain: &Chain, condor: &Condor, filters: &Filters) -> bool {
    let legs = condor.opening_legs(None);
    let (credit, mid) = market_price(&legs, chain).unwrap_or_default();
    let cushion = credit.cushion();
    condor.verticals().all(|it| filters.widths(it.right).contains(&it.width().units()))
        && (filters.equal_wings != Some(true) || condor.verticals().all(|it| it.width() == condor.wider_wing()))
        && filters.min_credit.is_none_or(|least| credit >= least)
        && filters.largest_loss().is_none_or(|most| (condor.worst_case() - cushion).for_contracts(1) <= most)
        && filters.min_pop.is_none_or(|least| chance_of_profit(chain, condor, cushion) >= Some(least))
        && filters.spread_limit().allows(credit.units(), 2 * (mid - credit).units())
        && legs.iter().all(|leg| chain.listed(&leg.symbol).is_some_and(|listed| filters.allows_leg(listed)))
}
