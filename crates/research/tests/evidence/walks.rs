//! The verdict on `rules`, from the real scanner, planner and fills, in markets where nothing can be predicted.
//!
//! `LASTWORD_SEEDS=0..1000` gives the figures in the manual.

use jiff::Timestamp;
use lastword_agents::Agent;
use lastword_fakes::seeds;
use lastword_gate::{costs::Costs, plan::baseline_errors, units::Price};
use lastword_market::{Candle, Market, Timeframe, setup::Scanner};
use lastword_perps::{Planned, trial::Trial};
use lastword_research::evidence::{DailyResults, EdgeVerdict, Family, Pair};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_decimal::{Decimal, dec};

use crate::market;

const MARKETS: u64 = 3;
const CANDLES_A_DAY: usize = 96;
const STEPS_A_CANDLE: usize = 12;

/// One of a seed's markets. Four fifths of each step's variance are common to them all.
fn correlated_walk(seed: u64, number: u64, days: usize) -> Vec<Candle> {
    let mut common = ChaCha8Rng::seed_from_u64(seed);
    let mut own = common.clone();
    own.set_stream(number + 1);
    let mut cents: i64 = 2_000_000;
    let mut volatility: i64 = 75;
    let candle = |count: usize| {
        volatility = (volatility + common.random_range(-6..=6)).clamp(30, 150);
        let open = cents;
        let mut high = cents;
        let mut low = cents;
        for _ in 0..STEPS_A_CANDLE {
            let step = 2 * common.random_range(-volatility..=volatility) + own.random_range(-volatility..=volatility);
            cents += cents * step / 100_000;
            high = high.max(cents);
            low = low.min(cents);
        }
        let time = Timestamp::constant(1_735_689_600, 0) + Timeframe::M15.duration() * count as i32;
        Candle::new(time, [open, high, low, cents].map(|cents| Price::clamped(Decimal::new(cents, 2))), None).unwrap()
    };
    (0..days * CANDLES_A_DAY).map(candle).collect()
}

/// With no costs, since to trade less would otherwise be a real edge.
async fn pairs_of_rules(seed: u64, days: usize) -> Vec<Pair> {
    let free = "0".parse().unwrap();
    let costs =
        Costs { maker_percent: free, taker_percent: free, stop_slippage_percent: free, funding_percent_per_8h: free };
    let rules = Agent::default();
    let mut pairs = Vec::new();
    for number in 0..MARKETS {
        let mut scanner = Scanner::new(Market { costs, ..market("SIM") }, Default::default(), Default::default());
        let mut trials = Vec::<Trial>::new();
        for candle in correlated_walk(seed, number, days) {
            let setup = scanner.push(&candle).unwrap();
            trials.iter_mut().for_each(|trial| trial.follow(&scanner));
            pairs.extend(trials.extract_if(.., |trial| !trial.is_open()).filter_map(|trial| trial.pair()));
            if let Some(setup) = setup.filter(|setup| baseline_errors(&setup.context.terms).is_empty()) {
                let now = setup.context.terms.as_of;
                let entry = rules.decide_entry(&setup, now).await;
                let (verdict, run) = rules.plan(&setup, now).await;
                trials.push(Trial::new(&setup, &entry, &Planned { verdict, run }));
                scanner.conclude(&setup, None, now);
            }
        }
        pairs.extend(trials.iter().filter_map(Trial::pair));
    }
    pairs.sort_by_key(|pair| pair.at);
    pairs
}

/// The verdict after each day, on a planner that makes `planted` more than `rules` on every setup.
fn daily_verdicts(pairs: &[Pair], planted: Decimal) -> Vec<EdgeVerdict> {
    let own_edges = pairs.iter().map(|pair| (pair.at, pair.planner_r - pair.floor_only_r + planted));
    DailyResults::from_iter(own_edges).day_by_day(Family::ONE).iter().map(|(_, edge)| edge.verdict()).collect()
}

#[tokio::test]
async fn looked_at_after_every_day_of_a_year_it_is_seldom_better_or_worse() {
    let mut walks = Vec::new();
    let mut setups = 0;
    for seed in seeds(4) {
        let pairs = pairs_of_rules(seed, 365).await;
        setups += pairs.len();
        walks.push(daily_verdicts(&pairs, Decimal::ZERO));
    }
    let ever = |verdict| walks.iter().filter(|verdicts| verdicts.contains(&verdict)).count();
    let [better, worse] = [EdgeVerdict::Better, EdgeVerdict::Worse].map(ever);
    println!("of {} walks, with {setups} setups in all, {better} were ever better and {worse} worse", walks.len());
    assert!(setups > 300 * walks.len() && better.max(worse) * 40 <= walks.len());
}

#[tokio::test]
async fn a_planted_edge_is_found_in_most_runs_of_three_thousand_setups() {
    let mut found = 0;
    for seed in seeds(1) {
        let pairs = pairs_of_rules(seed, 6 * 365).await;
        found += usize::from(daily_verdicts(&pairs[..3_000], dec!(0.05)).contains(&EdgeVerdict::Better));
    }
    println!("found in {found} of {} runs", seeds(1).count());
    assert!(found * 2 > seeds(1).count());
}
