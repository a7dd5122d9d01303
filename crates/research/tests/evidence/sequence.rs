//! The interval and the verdict, on made-up results.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::plan::Cause;
use lastword_research::evidence::{DailyResults, Edge, EdgeVerdict, Family, Judgement, Reliability};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_decimal::{Decimal, dec};

fn day(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number)
}

/// One setup a day, of which every other one gains 1 R.
fn wins_every_other_day(days: i64) -> impl Iterator<Item = (Timestamp, Decimal)> {
    (0..days).map(|number| (day(number), Decimal::from(number % 2)))
}

fn judge(results: impl Iterator<Item = (Timestamp, Decimal)>) -> (EdgeVerdict, Option<u64>) {
    let judgement = Judgement::of(Edge::of(results, Family::ONE).as_ref(), Reliability::default(), Family::ONE);
    (judgement.verdict, judgement.more_setups)
}

#[test]
fn the_interval_is_the_papers() {
    // With t = 400, ρ² = 0.007936 and σ² = (400 × 0.25 + 9.758) / 400, the paper's formula gives 0.08182.
    let edge = Edge::of(wins_every_other_day(400), Family::ONE).unwrap();
    assert_eq!((edge.mean_r, edge.low, edge.high), (dec!(0.5), dec!(0.4181), dec!(0.5819)));
}

#[test]
fn copies_of_a_setup_on_the_same_day_are_one_observation() {
    let once = Edge::of(wins_every_other_day(1_000), Family::ONE).unwrap();
    let tenfold = Edge::of(wins_every_other_day(1_000).flat_map(|setup| [setup; 10]), Family::ONE).unwrap();
    assert_eq!((tenfold.days, tenfold.pairs), (1_000, 10_000));
    assert!(tenfold.low - once.low < dec!(0.001), "{once:?} {tenfold:?}");
    assert_eq!(judge([(day(0), Decimal::ONE); 500].into_iter()).0, EdgeVerdict::NotEnoughEvidence);
}

#[test]
fn looked_at_daily_a_table_of_planners_with_no_edge_seldom_shows_one() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    // Many small gains and a rare large loss look like an edge for longest.
    let mut is_ever_better = |family| {
        let mut result = || if rng.random_ratio(1, 5) { dec!(-2) } else { dec!(0.5) };
        let results = DailyResults::from_iter((0..400).map(|number| (day(number), result())));
        results.day_by_day(family).iter().any(|(_, edge)| edge.verdict() == EdgeVerdict::Better)
    };
    let mut misleading_tables = |family| (0..60).filter(|_| (0..10).any(|_| is_ever_better(family))).count();
    let widened = misleading_tables(Family::of(10));
    let unwidened = misleading_tables(Family::ONE);
    assert!(widened <= 3 && unwidened > widened, "{widened} and {unwidened} of 60");
}

#[test]
fn a_verdict_needs_thirty_differences_and_says_how_far_off_it_is() {
    let more = judge(wins_every_other_day(20)).1.unwrap().cast_signed();
    assert_eq!(judge(wins_every_other_day(20 + more - 4)).0, EdgeVerdict::NotEnoughEvidence);
    assert_eq!(judge(wins_every_other_day(20 + more + 2)), (EdgeVerdict::Better, None));
    assert_eq!(judge((0..500).map(|number| (day(number), dec!(0.09)))).0, EdgeVerdict::NotEnoughEvidence);
    assert_eq!(judge(wins_every_other_day(0)), (EdgeVerdict::NotEnoughEvidence, None));
    assert_eq!(judge((0..50).map(|number| (day(number), Decimal::ZERO))), (EdgeVerdict::NotEnoughEvidence, None));
}

#[test]
fn a_planner_that_mostly_fails_is_failing_and_one_that_mostly_declines_is_not() {
    let edge = Edge::of(wins_every_other_day(100), Family::ONE);
    let verdict = |cause| Reliability::of([Some(cause), Some(cause), None]).verdict(edge.as_ref());
    assert_eq!(verdict(Cause::Timeout), EdgeVerdict::Failing);
    assert_eq!(verdict(Cause::ValidationFailed), EdgeVerdict::Failing);
    assert_eq!(verdict(Cause::NoValidPlan), EdgeVerdict::Better);
}
