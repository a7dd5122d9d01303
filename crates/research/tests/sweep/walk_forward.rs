//! The choice, the interval and the probability of overfitting, on trades that are made up.

use jiff::{SignedDuration, Timestamp};
use lastword_research::sweep::{FoldError, Grid, ScoredTrade, SweepReport, SweepVerdict, Total, WalkForward};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_decimal::{Decimal, dec};

const DAYS: i64 = 120;

fn day(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number)
}

fn trade(placed: i64, closed: i64, r: Decimal) -> ScoredTrade {
    ScoredTrade { placed_at: day(placed), closed_at: day(closed), r }
}

fn daily(mut result: impl FnMut(i64) -> Decimal) -> Vec<ScoredTrade> {
    (0..DAYS).map(|number| trade(number, number + 1, result(number))).collect()
}

/// The first variant stands for the default too. They are added last first, as a sweep's may be.
fn walk(variants: &[Vec<ScoredTrade>], folds: usize) -> Result<SweepReport, FoldError> {
    let numbers = Vec::from_iter((0..variants.len()).map(|number| number.to_string()));
    let grid = Grid::new(vec![format!("n={}", numbers.join(",")).parse().unwrap()]).unwrap();
    let mut walk = WalkForward::new(&grid, day(0)..day(DAYS), folds)?;
    for (number, trades) in variants.iter().enumerate().rev() {
        walk.add(number, trades);
    }
    walk.finish(&variants[0])
}

fn choices(report: &SweepReport) -> Vec<String> {
    report.folds.iter().map(|fold| fold.choice.to_string()).collect()
}

/// Wins `win` with this chance, and otherwise loses 1.
fn bet(rng: &mut ChaCha8Rng, chance: f64, win: Decimal) -> Decimal {
    if rng.random_bool(chance) { win } else { dec!(-1) }
}

/// Of `runs` seeded sweeps, how many say that there is an edge.
fn edges_found(runs: u64, variants: impl Fn(&mut ChaCha8Rng) -> Vec<Vec<ScoredTrade>>) -> usize {
    let verdict = |seed| walk(&variants(&mut ChaCha8Rng::seed_from_u64(seed)), 5).unwrap().verdict;
    (0..runs).filter(|seed| verdict(*seed) == SweepVerdict::Edge).count()
}

#[test]
fn each_fold_trades_what_was_best_before_it() {
    let early = daily(|number| if number < 40 { dec!(1) } else { dec!(-1) });
    let late = daily(|number| if number < 40 { dec!(0) } else { dec!(0.5) });
    let report = walk(&[early, late], 2).unwrap();
    assert_eq!(choices(&report), ["n=0", "n=1"]);
    assert_eq!((report.folds[0].from, report.folds[1].from, report.folds[1].to), (day(40), day(80), day(120)));
    assert_eq!(report.folds[0].in_sample, Total { trades: 40, total_r: dec!(40) });
    assert_eq!(report.out_of_sample.total, Total { trades: 80, total_r: dec!(-20) });
    assert_eq!(report.default.total.total_r, dec!(-80));
    assert_eq!(report.out_of_sample.curve.last().unwrap().total_r, dec!(-20));
    assert_eq!(report.next_choice.to_string(), "n=1");
    assert_eq!(report.results[0].total, Total { trades: 120, total_r: dec!(-40) });
}

#[test]
fn a_trade_that_is_open_at_a_boundary_neither_chooses_nor_counts_for_the_next_fold() {
    let with_windfall = |r, placed, closed| [daily(|_| r), vec![trade(placed, closed, dec!(100))]].concat();
    let unknown_yet = walk(&[daily(|_| dec!(0.1)), with_windfall(dec!(0), 39, 41)], 2).unwrap();
    assert_eq!(choices(&unknown_yet), ["n=0", "n=1"]);

    let placed_too_soon = walk(&[with_windfall(dec!(0.1), 39, 41)], 2).unwrap();
    assert_eq!(placed_too_soon.out_of_sample.total.total_r, dec!(8));

    let closed_later = walk(&[with_windfall(dec!(0.1), 79, 81)], 2).unwrap();
    assert_eq!(closed_later.folds[0].out_of_sample.total_r, dec!(104));
    assert_eq!(closed_later.folds[1].in_sample.total_r, dec!(8));
}

#[test]
fn of_equals_the_first_is_chosen_and_never_one_that_has_not_traded() {
    let report = walk(&[Vec::new(), daily(|_| dec!(-1)), daily(|_| dec!(-1))], 1).unwrap();
    assert_eq!(choices(&report), ["n=1"]);
}

#[test]
fn too_few_trades_for_the_folds_are_refused() {
    let first = |count: usize| [daily(|_| dec!(1))[..count].to_vec()];
    assert_eq!(walk(&first(29), 5), Err(FoldError::TooFewTrades { folds: 5, most: 29, needed: 30 }));
    assert!(walk(&first(30), 5).is_ok());
    let only_late = daily(|_| dec!(1))[60..].to_vec();
    assert_eq!(walk(&[only_late], 5), Err(FoldError::NothingToChooseBy { folds: 5, first: day(20) }));
    assert_eq!(walk(&first(30), 0), Err(FoldError::Count));
}

#[test]
fn fair_bets_rarely_show_an_edge_whichever_way_they_are_skewed() {
    for (chance, win) in [(0.2, dec!(4)), (0.5, dec!(1)), (1.0 / 1.1, dec!(0.1))] {
        let found = edges_found(300, |rng| vec![daily(|_| bet(rng, chance, win))]);
        assert!(found <= 9, "{found} at {win}");
    }
}

#[test]
fn the_best_of_many_fair_bets_rarely_shows_an_edge() {
    let found = edges_found(100, |rng| Vec::from_iter((0..10).map(|_| daily(|_| bet(rng, 0.5, dec!(1))))));
    assert!(found <= 5, "{found}");
}

#[test]
fn trades_that_move_together_count_as_one() {
    let same_day = edges_found(200, |rng| vec![daily(|_| bet(rng, 0.5, dec!(1))).repeat(5)]);
    let overlapping = edges_found(200, |rng| {
        let moves = Vec::from_iter((0..DAYS + 3).map(|_| bet(rng, 0.5, dec!(1))));
        let held = |number: i64| trade(number, number + 3, moves[number as usize..][..3].iter().sum());
        vec![(0..DAYS).map(held).collect()]
    });
    assert!(same_day <= 10 && overlapping <= 10, "{same_day} {overlapping}");
}

#[test]
fn a_real_edge_is_found_and_is_not_called_overfitting() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut variants = Vec::from_iter((0..20).map(|_| daily(|_| bet(&mut rng, 0.5, dec!(1)))));
    let by_luck = walk(&variants, 5).unwrap().probability_of_overfitting.unwrap();
    variants.push(daily(|_| bet(&mut rng, 0.8, dec!(1))));
    let report = walk(&variants, 5).unwrap();
    assert_eq!((report.verdict, report.next_choice.to_string()), (SweepVerdict::Edge, "n=20".into()));
    assert!(report.probability_of_overfitting.unwrap() < dec!(0.05) && by_luck > dec!(0.2), "{by_luck}");
}

#[test]
fn variants_that_take_turns_are_overfitted_and_equal_ones_cannot_be_told() {
    let good_in = |block: i64| daily(|number| if number / 10 == block { dec!(11) } else { dec!(-1) });
    let taking_turns = Vec::from_iter((0..12).map(good_in));
    assert_eq!(walk(&taking_turns, 5).unwrap().probability_of_overfitting, Some(dec!(1)));
    assert_eq!(walk(&[good_in(0), good_in(0)], 5).unwrap().probability_of_overfitting, None);
}
