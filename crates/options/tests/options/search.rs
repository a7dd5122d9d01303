use std::{cell::Cell, cmp::Ordering, collections::HashSet};

use lastword_gate::options::{BidAsk, Condor, Contract, Headroom, NetCredit, PerShare, Right, Spread, Structure, Usd};
use lastword_options::{
    Assumptions, Candidate, Chain, Expiry, Listed,
    search::{Filter, Filters, Query, RankBy, explain, search, search_varied},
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

/// The days to July's third Friday.
const MONTHLY: i32 = 46;

/// Two roots that share a date, and a later expiry. Quotes are coarse, so that ties are common, and some are broken.
fn chains() -> impl Strategy<Value = Chain> {
    let strikes = [88.0, 90.0, 92.0, 94.0, 95.0, 97.5, 99.0, 100.0, 101.0, 103.0, 105.0, 106.0, 108.0, 110.0];
    let listed: Vec<_> = [("XYZ", 30), ("XYZW", 30), ("XYZ", MONTHLY)]
        .into_iter()
        .flat_map(|(root, dte)| {
            strikes
                .into_iter()
                .flat_map(move |strike| Right::BOTH.map(|right| (contract(root, dte, right, strike), dte)))
        })
        .collect();
    let draws = prop::collection::vec((0..30_u8, -2..=2_i64, 0..3_i64, weighted(0.9, 0..40_u64)), listed.len());
    (draws, select(vec![100.0, 100.4])).prop_map(move |(draws, spot)| {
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
        chain_at(spot, listed.iter().zip(draws).filter_map(quote).collect())
    })
}

fn queries(structure: Structure) -> impl Strategy<Value = Query> {
    fn sometimes<T: std::fmt::Debug + Clone + 'static>(values: &[T]) -> impl Strategy<Value = Option<T>> + use<T> {
        weighted(0.15, select(values.to_vec()))
    }
    let dates = (
        sometimes(&[30, 31]),
        sometimes(&[30, 46]),
        sometimes(&[expiry(30), expiry(MONTHLY)]),
        sometimes(&[true, false]),
        sometimes(&[expiry(31), expiry(MONTHLY), expiry(47)]),
    );
    let shorts = (
        sometimes(&[0.15, 0.3]),
        sometimes(&[0.3, 0.42]),
        sometimes(&[0.16, -0.3]),
        sometimes(&[0.25, 0.4]),
        sometimes(&[1.0, 5.0]),
        sometimes(&[0, 8]),
    );
    let whole = (
        sometimes(&[2.0, 5.0]),
        sometimes(&[2.0, 5.0, 9.0]),
        sometimes(&[true]),
        sometimes(&[0.5, 2.0]),
        sometimes(&[90.0, 300.0]),
        sometimes(&[0.2, 0.4, 0.55, 0.7]),
        sometimes(&[5.0, 12.5, 20.0]),
        sometimes(&[150.0]),
    );
    let ranking = (select(vec![RankBy::ReturnOnRisk, RankBy::ExpectedValue]), sometimes(&[0.2, 0.4]));
    (dates, shorts, whole, ranking).prop_map(move |(dates, shorts, whole, (rank_by, volatility))| {
        let (min_dte, max_dte, expiry, monthly_only, next_event) = dates;
        let (min_delta, max_delta, put_delta, call_delta, min_otm, min_open_interest) = shorts;
        let (width, max_width, equal_wings, min_credit, max_loss, min_pop, max_spread_percent, account_limit) = whole;
        let filters = Filters {
            structure: Some(structure),
            min_dte,
            max_dte,
            expiry,
            monthly_only,
            avoid_events: Some(next_event.is_some()),
            next_event,
            min_delta,
            max_delta,
            put_delta,
            call_delta,
            min_otm,
            min_open_interest,
            width: width.map(PerShare::estimated),
            max_width: max_width.map(PerShare::estimated),
            equal_wings,
            min_credit: min_credit.map(NetCredit::estimated),
            max_loss: max_loss.map(Usd::estimated),
            min_pop,
            max_spread_percent,
            account_limit: account_limit.map(Usd::estimated),
            ..Filters::default()
        };
        Query { filters, rank_by, assumptions: Assumptions { volatility, ..Assumptions::default() } }
    })
}

/// Every spread of one side that the filters on legs allow, as the manual words them. `[None]` if there is no such side.
fn spreads(chain: &Chain, expiry: &Expiry, right: Right, filters: &Filters) -> Vec<Option<Spread>> {
    let structure = filters.structure.unwrap();
    if structure == right.pick(Structure::CallSpread, Structure::PutSpread) {
        return vec![None];
    }
    let spot = chain.spot.to_f64();
    let distance = |leg: &Listed| right.pick(spot - leg.strike.to_f64(), leg.strike.to_f64() - spot);
    let delta = |leg: &Listed| expiry.greeks(right, leg).map(|greeks| greeks.delta.abs());
    let usable =
        || expiry.side(right).iter().filter(|leg| leg.quote.ask > PerShare::ZERO && leg.quote.bid <= leg.quote.ask);
    let sellable = || usable().filter(|leg| leg.quote.bid > PerShare::ZERO);
    let is_next_to_spot = |short: &Listed| {
        let has_both = |strike| Right::BOTH.iter().all(|right| expiry.listed(*right, strike).is_some());
        let between = short.strike.min(chain.spot)..=short.strike.max(chain.spot);
        let is_nearer =
            |other: &Listed| other.strike != short.strike && between.contains(&other.strike) && has_both(other.strike);
        !expiry.side(right).iter().any(is_nearer)
    };
    let has_its_delta = |short: &Listed| match right.pick(filters.put_delta, filters.call_delta) {
        Some(target) => {
            let miss = |leg: &Listed| delta(leg).map_or(f64::MAX, |delta| (delta - target.abs()).abs());
            delta(short).is_some() && sellable().all(|other| distance(other) <= 0.0 || miss(other) >= miss(short))
        }
        None => {
            filters.min_delta.is_none_or(|least| delta(short) >= Some(least))
                && filters.max_delta.is_none_or(|most| delta(short).is_some_and(|delta| delta <= most))
        }
    };
    let may_be_short = |short: &&Listed| match structure {
        Structure::IronFly => is_next_to_spot(short),
        _ => {
            distance(short) > 0.0
                && filters.min_otm.is_none_or(|least| distance(short) / spot * 100.0 >= least - 1e-9)
                && has_its_delta(short)
        }
    };
    let pairs = sellable().filter(may_be_short).flat_map(|short| usable().map(move |long| (short, long)));
    let allowed = pairs.filter(|(short, long)| {
        distance(long) > distance(short).max(0.0)
            && filters
                .min_open_interest
                .is_none_or(|least| short.open_interest.min(long.open_interest).unwrap_or(0) >= least)
    });
    allowed.map(|(short, long)| Some(Spread { expiry: expiry.date, short: short.strike, long: long.strike })).collect()
}

fn passes(condor: &Condor, figures: &Candidate, Query { filters, rank_by, .. }: &Query) -> bool {
    let widths = Vec::from_iter(condor.verticals().map(|vertical| vertical.width()));
    let gap = (figures.mid_credit - figures.net_credit).to_f64() / figures.mid_credit.to_f64();
    figures.net_credit > NetCredit::ZERO
        && figures.net_credit < condor.wider_wing().received()
        && filters.min_dte.is_none_or(|least| figures.dte >= least.into())
        && filters.max_dte.is_none_or(|most| figures.dte <= most.into())
        && filters.expiry.is_none_or(|date| figures.expiry == date)
        && (filters.monthly_only != Some(true) || figures.dte == MONTHLY)
        && filters.next_event.is_none_or(|event| figures.expiry < event)
        && filters.width.is_none_or(|exactly| widths.iter().all(|width| *width == exactly))
        && filters.max_width.is_none_or(|most| widths.iter().all(|width| *width <= most))
        && (filters.equal_wings != Some(true) || widths.first() == widths.last())
        && filters.min_credit.is_none_or(|least| figures.net_credit >= least)
        && filters.max_loss.into_iter().chain(filters.account_limit).all(|most| figures.max_loss <= most)
        && filters.min_pop.is_none_or(|least| figures.pop >= Some(least))
        && filters.max_spread_percent.is_none_or(|most| gap * 100.0 <= most + 1e-9)
        && (*rank_by == RankBy::ReturnOnRisk || figures.expected_value.is_some())
}

/// Every valid one, one at a time.
fn brute_force(chain: &Chain, query: &Query, top: usize) -> Vec<Condor> {
    let shorts =
        |condor: &Condor| (condor.first_expiry(), condor.put.map(|it| it.short), condor.call.map(|it| it.short));
    let mut all = Vec::new();
    for expiry in chain.expiries() {
        let [puts, calls] = Right::BOTH.map(|right| spreads(chain, expiry, right, &query.filters));
        for (put, call) in puts.into_iter().flat_map(|put| calls.iter().map(move |call| (put, *call))) {
            let shares_a_strike = put.zip(call).is_some_and(|(put, call)| put.short == call.short);
            if query.filters.structure == Some(Structure::IronFly) && !shares_a_strike {
                continue;
            }
            let condor = Condor { root: expiry.root.clone(), put, call };
            let figures = Candidate::of(chain, &condor, None, &query.assumptions, &Headroom::of(Usd::ZERO)).unwrap();
            if passes(&condor, &figures, query) {
                let widths = Vec::from_iter(condor.verticals().map(|vertical| vertical.width()));
                all.push((figures, (condor.wider_wing(), shorts(&condor), widths, condor.root.clone()), condor));
            }
        }
    }
    let merit = |a: &Candidate, b: &Candidate| -> Ordering {
        match query.rank_by {
            RankBy::ReturnOnRisk => {
                (a.net_credit.units() * b.max_loss.units()).cmp(&(b.net_credit.units() * a.max_loss.units()))
            }
            RankBy::ExpectedValue => a.expected_value.cmp(&b.expected_value),
        }
    };
    all.sort_by(|a, b| merit(&b.0, &a.0).then(a.1.cmp(&b.1)));
    let mut seen = HashSet::new();
    all.into_iter().map(|found| found.2).filter(|condor| seen.insert(shorts(condor))).take(top).collect()
}

#[test]
fn every_structures_search_equals_a_brute_force_for_both_rankings_and_every_filter() {
    for structure in Structure::ALL {
        let config = Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(11),
            failure_persistence: None,
            max_shrink_iters: 0,
            ..Config::default()
        };
        let with_results = Cell::new(0);
        let property = |(chain, query, top): (Chain, Query, usize)| {
            let expected = brute_force(&chain, &query, top);
            with_results.set(with_results.get() + usize::from(!expected.is_empty()));
            let varied = search_varied(&chain, &query, top.min(5), &Default::default());
            prop_assert_eq!(varied.first(), expected.first());
            for condor in &varied {
                let figures = Candidate::of(&chain, condor, None, &query.assumptions, &Headroom::of(Usd::ZERO));
                prop_assert!(passes(condor, &figures.unwrap(), &query));
            }
            prop_assert_eq!(search(&chain, &query, top), expected);
            Ok(())
        };
        let inputs = (chains(), queries(structure), select(vec![1, 3, 10, 200]));
        TestRunner::new(config).run(&inputs, property).unwrap();
        assert!(with_results.get() > 200, "{structure}: {}", with_results.get());
    }
}

fn query(filters: Filters) -> Query {
    let base = Filters { min_dte: None, max_dte: None, min_open_interest: None, ..Filters::standard() };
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
        (Filters { width: Some(PerShare::estimated(2.5)), ..none }, Filter::Width),
        (Filters { expiry: Some(expiry(74)), ..none }, Filter::Expiry),
        (Filters { monthly_only: Some(true), ..none }, Filter::MonthlyOnly),
        (Filters { structure: Some(Structure::PutSpread), min_pop: Some(0.99), ..none }, Filter::MinPop),
        (Filters { structure: Some(Structure::IronFly), min_pop: Some(0.97), ..none }, Filter::MinPop),
        (Filters { account_limit: Some(Usd::estimated(1.0)), ..none }, Filter::AccountLimits),
        // Without the width there would be matches too, but the trade that was asked for exists.
        (
            Filters { width: Some(PerShare::estimated(10.0)), account_limit: Some(Usd::estimated(500.0)), ..none },
            Filter::AccountLimits,
        ),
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
fn no_default_rules_out_a_trade_whose_strikes_are_all_named() {
    let width = Some(PerShare::estimated(1.0));
    let named = Filters {
        put_delta: Some(0.05),
        call_delta: Some(0.05),
        width,
        expiry: Some(expiry(73)),
        ..Filters::default()
    };
    assert_eq!(named.with_defaults(), Filters { equal_wings: Some(true), ..named });
    assert_eq!(Filters { call_delta: None, ..named }.with_defaults().max_delta, Some(0.25));
}

#[test]
fn the_default_open_interest_applies_only_to_a_chain_that_has_some() {
    let defaults = Filters { expiry: Some(expiry(73)), ..Filters::default() }.with_defaults();
    let found = |chain: &Chain, filters| search(chain, &Query { filters, ..query(defaults) }, 1).len();
    let thin = priced(|_| 0.25);
    let [expiry] = thin.expiries() else { panic!("one expiry") };
    let quotes = |right| expiry.side(right).iter().map(move |it| (expiry.contract(right, it.strike), it.quote, None));
    let unknown = chain(Right::BOTH.into_iter().flat_map(quotes).collect());
    assert_eq!([found(&thin, defaults), found(&unknown, defaults)], [0, 1]);
    assert_eq!(found(&unknown, Filters { min_open_interest: Some(10), ..Filters::default() }.over(defaults)), 0);
}

#[test]
fn varied_results_differ_in_delta_or_width() {
    let chain = priced(|_| 0.25);
    let found = search_varied(&chain, &query(Filters::default()), 6, &Default::default());
    let highest_delta =
        |condor: &Condor| condor.verticals().map(|it| chain.greeks(&it.short).unwrap().delta.abs()).fold(0.0, f64::max);
    assert_eq!(found.len(), 6);
    assert!(found.iter().any(|condor| highest_delta(condor) < 0.15));
    for (index, one) in found.iter().enumerate() {
        for other in &found[..index] {
            assert!(one.wider_wing() != other.wider_wing() || (highest_delta(one) - highest_delta(other)).abs() > 0.03);
        }
    }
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
