use std::{cell::Cell, cmp::Ordering, collections::HashSet};

use lastword_gate::options::{BidAsk, Condor, Contract, Funds, NetCredit, PerShare, Right, RiskProfile, Spread, Usd};
use lastword_options::{
    Assumptions, Candidate, Chain,
    search::{Filter, Filters, Query, RankBy, explain, search},
    strategy::optimise,
};
use proptest::{
    option::weighted,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::chains::*;

/// A fault, noise in the price, the spread and the open interest.
type Draw = (u8, i64, i64, Option<u64>);

/// Two roots that share a date, and a later expiry. Quotes are coarse, so that ties are common, and some are broken.
fn chains() -> impl Strategy<Value = Chain> {
    let strikes = [88.0, 90.0, 92.0, 94.0, 95.0, 97.5, 99.0, 100.0, 101.0, 103.0, 105.0, 106.0, 108.0, 110.0];
    let listed: Vec<_> = [("XYZ", 30), ("XYZW", 30), ("XYZ", 60)]
        .into_iter()
        .flat_map(|(root, dte)| {
            strikes
                .into_iter()
                .flat_map(move |strike| Right::BOTH.map(|right| (contract(root, dte, right, strike), dte)))
        })
        .collect();
    prop::collection::vec((0..30_u8, -2..=2_i64, 0..3_i64, weighted(0.9, 0..40_u64)), listed.len()).prop_map(
        move |draws| {
            let quote = |((contract, dte), (fault, noise, spread, open_interest)): (&(Contract, i32), Draw)| {
                let tenths = ((model(*dte).price(contract.right, contract.strike, 0.3) * 10.0) as i64 + noise).max(0);
                let (bid, ask) = match fault {
                    0..=2 => return None,
                    3 => (0, 0),
                    4 => (tenths + 1, tenths),
                    5 => (0, tenths + 1),
                    6 => (tenths + 40, tenths + 41),
                    _ => (tenths, tenths + spread),
                };
                Some((
                    contract.clone(),
                    BidAsk { bid: PerShare::from_units(bid * 1_000), ask: PerShare::from_units(ask * 1_000) },
                    open_interest,
                ))
            };
            chain(listed.iter().zip(draws).filter_map(quote).collect())
        },
    )
}

fn queries() -> impl Strategy<Value = Query> {
    fn sometimes<T: std::fmt::Debug + Clone + 'static>(values: &[T]) -> impl Strategy<Value = Option<T>> + use<T> {
        weighted(0.25, select(values.to_vec()))
    }
    let legs = (
        sometimes(&[30, 31]),
        sometimes(&[30, 60]),
        sometimes(&[0.15, 0.3]),
        sometimes(&[0.3, 0.42]),
        sometimes(&[1.0, 5.0]),
        sometimes(&[0, 8]),
    );
    let whole = (
        sometimes(&[2.0, 5.0]),
        sometimes(&[true]),
        sometimes(&[0.5, 2.0]),
        sometimes(&[90.0, 300.0]),
        sometimes(&[0.4, 0.55]),
    );
    let ranking = (select(vec![RankBy::ReturnOnRisk, RankBy::ExpectedValue]), sometimes(&[0.2, 0.4]));
    (legs, whole, ranking).prop_map(
        |((min_dte, max_dte, min_delta, max_delta, min_otm, min_open_interest), whole, (rank_by, volatility))| {
            let filters = Filters {
                max_width: whole.0.map(PerShare::estimated),
                equal_wings: whole.1,
                min_credit: whole.2.map(NetCredit::estimated),
                max_loss: whole.3.map(Usd::estimated),
                min_pop: whole.4,
                ..Filters { min_dte, max_dte, min_delta, max_delta, min_otm, min_open_interest, ..Filters::default() }
            };
            Query { filters, rank_by, assumptions: Assumptions { volatility, ..Assumptions::default() } }
        },
    )
}

/// Every valid condor, one at a time, with the filters as the manual words them.
fn brute_force(chain: &Chain, Query { filters, rank_by, assumptions }: &Query, top: usize) -> Vec<Condor> {
    let headroom = RiskProfile::default().headroom(&Funds::paper(Usd::ZERO), &[], None);
    let mut all = Vec::new();
    for expiry in chain.expiries() {
        let spreads = |right: Right| {
            let usable = || {
                expiry.side(right).iter().filter(|leg| leg.quote.ask > PerShare::ZERO && leg.quote.bid <= leg.quote.ask)
            };
            let pairs = usable().flat_map(|short| usable().map(move |long| (short, long)));
            let valid = pairs.filter(|(short, long)| {
                short.quote.bid > PerShare::ZERO
                    && right
                        .pick([long.strike, short.strike, chain.spot], [chain.spot, short.strike, long.strike])
                        .is_sorted_by(|a, b| a < b)
            });
            let allowed = valid.filter(|(short, long)| {
                let delta = expiry.greeks(right, short).map(|greeks| greeks.delta.abs());
                filters.min_delta.is_none_or(|least| delta >= Some(least))
                    && filters.max_delta.is_none_or(|most| delta.is_some_and(|delta| delta <= most))
                    && filters.min_otm.is_none_or(|least| (short.strike.to_f64() - 100.0).abs() >= least)
                    && filters
                        .min_open_interest
                        .is_none_or(|least| short.open_interest.min(long.open_interest).unwrap_or(0) >= least)
            });
            allowed
                .map(|(short, long)| Spread { expiry: expiry.date, short: short.strike, long: long.strike })
                .collect::<Vec<_>>()
        };
        let calls = spreads(Right::Call);
        for (put, call) in spreads(Right::Put).into_iter().flat_map(|put| calls.iter().map(move |call| (put, *call))) {
            let condor = Condor { root: expiry.root.clone(), put, call };
            let figures = Candidate::of(chain, &condor, None, assumptions, &headroom).unwrap();
            let widths = [put.short - put.long, call.long - call.short];
            let wider = widths[0].max(widths[1]);
            let passes = figures.net_credit > NetCredit::ZERO
                && figures.net_credit < wider.received()
                && filters.min_dte.is_none_or(|least| figures.dte >= least.into())
                && filters.max_dte.is_none_or(|most| figures.dte <= most.into())
                && filters.max_width.is_none_or(|most| wider <= most)
                && (filters.equal_wings != Some(true) || widths[0] == widths[1])
                && filters.min_credit.is_none_or(|least| figures.net_credit >= least)
                && filters.max_loss.is_none_or(|most| figures.max_loss <= most)
                && filters.min_pop.is_none_or(|least| {
                    expiry.chance_between(figures.break_evens[0], figures.break_evens[1]) >= Some(least)
                })
                && (*rank_by == RankBy::ReturnOnRisk || figures.expected_value.is_some());
            all.extend(
                passes.then(|| {
                    (figures, (wider, put.expiry, put.short, call.short, widths, condor.root.clone()), condor)
                }),
            );
        }
    }
    let merit = |a: &Candidate, b: &Candidate| -> Ordering {
        match rank_by {
            RankBy::ReturnOnRisk => {
                (a.net_credit.units() * b.max_loss.units()).cmp(&(b.net_credit.units() * a.max_loss.units()))
            }
            RankBy::ExpectedValue => a.expected_value.cmp(&b.expected_value),
        }
    };
    all.sort_by(|a, b| merit(&b.0, &a.0).then(a.1.cmp(&b.1)));
    let mut seen = HashSet::new();
    all.into_iter()
        .map(|found| found.2)
        .filter(|c| seen.insert((c.put.expiry, c.put.short, c.call.short)))
        .take(top)
        .collect()
}

#[test]
fn the_search_equals_a_brute_force_for_both_rankings_and_every_filter() {
    let config = Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let with_results = Cell::new(0);
    let property = |(chain, query, top): (Chain, Query, usize)| {
        let expected = brute_force(&chain, &query, top);
        with_results.set(with_results.get() + usize::from(!expected.is_empty()));
        prop_assert_eq!(search(&chain, &query, top), expected);
        Ok(())
    };
    TestRunner::new(config).run(&(chains(), queries(), select(vec![1, 3, 10, 200])), property).unwrap();
    assert!(with_results.get() > 250, "{}", with_results.get());
}

fn query(filters: Filters) -> Query {
    let base = Filters { min_dte: None, max_dte: None, ..Filters::standard() };
    Query { filters: filters.over(base), rank_by: RankBy::ReturnOnRisk, assumptions: Assumptions::default() }
}

#[test]
fn an_empty_search_names_the_filter_to_blame() {
    let (chain, none) = (priced(|_| 0.25), Filters::default());
    for (filters, blamed) in [
        (Filters { min_credit: Some(NetCredit::estimated(50.0)), ..none }, Filter::MinCredit),
        (Filters { max_dte: Some(5), ..none }, Filter::MaxDte),
        (Filters { min_pop: Some(0.97), ..none }, Filter::MinPop),
        (Filters { min_open_interest: Some(6), ..none }, Filter::MinOpenInterest),
        (Filters { account_limit: Some(Usd::estimated(1.0)), ..none }, Filter::AccountLimits),
    ] {
        assert!(search(&chain, &query(filters), 1).is_empty());
        assert_eq!(explain(&chain, &query(filters)).filter, Some(blamed));
    }
}

#[test]
fn a_default_gives_way_to_a_named_bound_that_contradicts_it() {
    let filters = Filters { min_dte: Some(60), max_delta: Some(0.05), ..Filters::default() }.over(Filters::standard());
    assert_eq!((filters.max_dte, filters.min_delta, filters.equal_wings), (None, None, Some(true)));
}

#[test]
fn each_strategys_shape_finds_its_own_best_candidate_again() {
    let (chain, base) = (priced(|_| 0.25), query(Filters::default()));
    let strategies = optimise(&chain, &base, 5, &Default::default());
    assert_eq!((strategies.len(), &strategies[0].1), (5, &search(&chain, &base, 1)[0]));
    for (shape, condor) in strategies {
        assert_eq!(search(&chain, &query(Filters { shape: Some(shape), ..Filters::default() }), 1), [condor]);
    }
}
