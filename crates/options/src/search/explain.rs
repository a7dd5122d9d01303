//! Why a search found nothing.

use lastword_gate::options::{Condor, PerShare, Right, Spread, market_price};
use serde::Serialize;

use super::{Filter, Filters, Query, RankBy, search};
use crate::{Chain, Expiry, Listed};

const SAMPLES_PER_EXPIRY: usize = 400;
/// Irrational steps spread the samples evenly over four strikes, with no randomness.
const STRIDES: [f64; 4] = [0.856_674_883_854_5, 0.733_891_856_627_1, 0.628_706_721_037_8, 0.538_597_257_223_6];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct NoMatch {
    /// `None` if no filter is to blame.
    pub filter: Option<Filter>,
    pub reason: &'static str,
}

/// Names the filter that removed the most, preferring those whose removal alone would give a match. Shares of a billion
/// condors are estimated from a sample; whether a match exists is exact.
pub fn explain(chain: &Chain, query: &Query) -> NoMatch {
    let has_match = |filters: Filters| !search(chain, &Query { filters, ..*query }, 1).is_empty();
    if has_match(query.filters) {
        return NoMatch { filter: None, reason: "every match has a leg that the account holds the other way" };
    }
    if !has_match(Filters::default()) {
        let lacks_model =
            !search(chain, &Query { filters: Filters::default(), rank_by: RankBy::ReturnOnRisk, ..*query }, 1)
                .is_empty();
        let reason = if lacks_model {
            "no expiry has the call and put quotes that expected value needs"
        } else {
            "the chain has no valid condor at all"
        };
        return NoMatch { filter: None, reason };
    }
    let active = Filter::ALL.into_iter().filter(|filter| query.filters.without(*filter) != query.filters);
    let samples: Vec<_> = chain.expiries().iter().flat_map(|expiry| sample(chain, expiry)).collect();
    let blame = |filter: Filter| {
        let others = Filter::ALL.into_iter().filter(|other| *other != filter);
        let alone = others.fold(query.filters, Filters::without);
        let removed = samples.iter().filter(|(expiry, condor)| !passes(chain, expiry, condor, &alone)).count();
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

fn sample<'a>(chain: &'a Chain, expiry: &'a Expiry) -> impl Iterator<Item = (&'a Expiry, Condor)> {
    let strikes = Right::BOTH.map(|right| {
        let is_leg =
            |listed: &&Listed| listed.quote.is_usable() && right.beyond(listed.strike, chain.spot) > PerShare::ZERO;
        expiry.side(right).iter().filter(is_leg).map(|listed| listed.strike).collect::<Vec<_>>()
    });
    (0..SAMPLES_PER_EXPIRY).filter_map(move |number| {
        let pick = |leg: usize| {
            strikes[leg / 2]
                .get(((number as f64 * STRIDES[leg]).fract() * strikes[leg / 2].len() as f64) as usize)
                .copied()
        };
        let a = pick(0)?;
        let b = pick(1)?;
        let c = pick(2)?;
        let d = pick(3)?;
        let put = Spread { expiry: expiry.date, short: a.max(b), long: a.min(b) };
        let condor = Condor { root: expiry.root.clone(), put, call: Spread { short: c.min(d), long: c.max(d), ..put } };
        let (credit, _) = market_price(&condor.opening_legs(None), chain).ok()?;
        (condor.is_in_order() && credit.units() > 0).then_some((expiry, condor))
    })
}

fn passes(chain: &Chain, expiry: &Expiry, condor: &Condor, filters: &Filters) -> bool {
    let legs = condor.opening_legs(None);
    let credit = market_price(&legs, chain).map(|(natural, _)| natural).unwrap_or_default();
    let cushion = PerShare::from_units(credit.units());
    let side_passes = |right: Right| {
        let [short, _] = condor.contracts(right);
        filters.allows_short(right, right.beyond(short.strike, chain.spot), chain.spot, || {
            chain.greeks(&short).map(|greeks| greeks.delta)
        }) && filters.widest(right).is_none_or(|widest| condor.width(right) <= widest)
    };
    filters.allows_dte(expiry.dte)
        && Right::BOTH.into_iter().all(side_passes)
        && (filters.equal_wings != Some(true) || condor.width(Right::Put) == condor.width(Right::Call))
        && filters.min_credit.is_none_or(|least| credit >= least)
        && filters.largest_loss().is_none_or(|most| (condor.worst_case() - cushion).for_contracts(1) <= most)
        && filters.min_pop.is_none_or(|least| {
            expiry.chance_between(condor.put.short - cushion, condor.call.short + cushion) >= Some(least)
        })
        && filters.min_open_interest.is_none_or(|least| {
            legs.iter().all(|leg| chain.listed(&leg.symbol).and_then(|l| l.open_interest) >= Some(least))
        })
}
