use std::collections::BTreeMap;

use lastword_gate::options::{Contract, PerShare, Right};
use lastword_options::grouping::Outside;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::chains::*;

/// From such as `P90:2 P95:-2`.
fn holdings(legs: &str) -> BTreeMap<Contract, i64> {
    let leg = |text: &str| {
        let (strike, held) = text[1..].split_once(':').unwrap();
        let right = if text.starts_with('P') { Right::Put } else { Right::Call };
        (contract("XYZ", 30, right, strike.parse().unwrap()), held.parse().unwrap())
    };
    legs.split(' ').map(leg).collect()
}

#[test]
fn legs_group_as_a_seller_would_read_them() {
    for (legs, groups, loose) in [
        ("P90:2 P95:-2 C105:-2 C110:2", "2 iron_condor", 0),
        ("P95:1 P100:-1 C100:-1 C105:1", "1 iron_fly", 0),
        ("P90:3 P95:-3 C105:-2 C110:2", "2 iron_condor, 1 put_spread", 0),
        ("P80:1 P85:-1 P90:2 P95:-2 C105:-2 C110:2", "2 iron_condor, 1 put_spread", 0),
        ("P100:1 P105:-1 C95:-1 C100:1", "1 put_spread, 1 call_spread", 0),
        ("P90:3 P95:-2", "2 put_spread", 1),
        ("P90:2 P95:-3 C105:-2 C110:2", "2 call_spread", 2),
        ("P90:-1 P95:1", "", 2),
    ] {
        let outside = Outside::of(holdings(legs), BTreeMap::new());
        let found = Vec::from_iter(outside.groups.iter().map(|it| format!("{} {}", it.qty, it.condor.structure())));
        assert_eq!((found.join(", ").as_str(), outside.loose.len()), (groups, loose), "{legs}");
    }
}

#[test]
fn a_credit_comes_from_entry_prices_only_if_they_could_have_made_it() {
    for (prices, credit) in [([0.5, 1.75], Some("1.25")), ([1.75, 0.5], None), ([0.5, 6.0], None)] {
        let legs = holdings("P90:1 P95:-1");
        let prices = legs.keys().cloned().zip(prices.map(PerShare::estimated)).collect();
        assert_eq!(Outside::of(legs, prices).groups[0].credit, credit.map(|credit| credit.parse().unwrap()));
    }
}

#[test]
fn groups_and_loose_legs_add_up_to_what_is_held_and_every_group_has_its_wings() {
    let config = Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() };
    let legs = prop::collection::btree_map((30..32, any::<bool>(), 18..23), -3..=3_i64, 0..12);
    let property = |legs: BTreeMap<(i32, bool, i32), i64>| {
        let leg = |((dte, is_put, step), held): ((i32, bool, i32), i64)| {
            (contract("XYZ", dte, if is_put { Right::Put } else { Right::Call }, f64::from(5 * step)), held)
        };
        let held: BTreeMap<_, _> = legs.into_iter().filter(|(_, held)| *held != 0).map(leg).collect();
        let Outside { groups, mut loose, .. } = Outside::of(held.clone(), BTreeMap::new());
        prop_assert!(
            loose.iter().all(|(contract, left)| (1..=held[contract].abs()).contains(&(left * held[contract].signum())))
        );
        for group in groups {
            prop_assert!(group.condor.is_in_order());
            for leg in group.condor.opening_legs(None) {
                *loose.entry(leg.symbol).or_default() +=
                    i64::from(group.qty) * if leg.action.is_buy() { 1 } else { -1 };
            }
        }
        prop_assert_eq!(loose, held);
        Ok(())
    };
    TestRunner::new(config).run(&legs, property).unwrap();
}
