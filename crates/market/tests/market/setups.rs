use std::collections::HashSet;

use lastword_gate::{costs::Costs, names::Venue, units::Price};
use lastword_market::{
    Market, Timeframe,
    levels::{Level, LevelSettings, LevelType},
    setup::{PoiState::*, Scanner, SetupSettings},
    signal::Signal,
};
use rust_decimal::{Decimal, dec};

use crate::candles::{candle, walk};

fn scanner(venue: Venue) -> Scanner {
    let (symbol, tick) = ("WALK".parse().unwrap(), "0.5".parse().unwrap());
    let market =
        Market { venue, symbol, timeframe: Timeframe::M15, tick, costs: Costs::default(), funding: Default::default() };
    Scanner::new(market, LevelSettings::default(), SetupSettings::default())
}

fn setups() -> Vec<Signal> {
    let mut scanner = scanner(Venue::Bybit);
    let setups: Vec<_> = walk(1, 6_000).iter().filter_map(|candle| scanner.push(candle).unwrap()).collect();
    assert!(setups.len() > 30);
    setups
}

#[test]
fn a_setup_is_one_poi_that_was_activated_and_then_confirmed_by_one_break() {
    let (mut pois, mut times) = (HashSet::new(), HashSet::new());
    for Signal { context, snapshot, .. } in setups() {
        let states: Vec<_> = context.setup().unwrap().poi.history.iter().map(|transition| transition.state).collect();
        assert_eq!(states, [Identified, PendingActivation, Activated, Confirmed]);
        assert!(context.setup().unwrap().poi.history.is_sorted_by_key(|transition| transition.at));
        assert!(context.setup().unwrap().poi.reached(Identified) < context.setup().unwrap().poi.reached(Activated));
        assert!(pois.insert(context.setup().unwrap().poi.id.clone()) && times.insert(context.terms.as_of));

        let find = |id: &str| snapshot.levels.iter().find(|level| level.id.to_string() == id).unwrap();
        let (choch, zone) =
            (find(&context.setup().unwrap().confirmation.level_id), find(context.setup().unwrap().poi.id.as_str()));
        assert_eq!((choch.id.level_type, choch.near_edge()), (LevelType::Choch, context.terms.entry));
        assert_eq!((choch.id.backs, zone.id.backs), (context.terms.side, context.terms.side));
        assert!(snapshot.levels.iter().all(|level| level.known_at <= context.terms.as_of));
        assert!(snapshot.bars.values().flatten().all(|bar| bar.close_time <= context.terms.as_of));
        assert_eq!(context.setup().unwrap().score.items.iter().map(|item| item.out_of).sum::<u8>(), 100);
    }
}

#[test]
fn the_baseline_is_beyond_the_extreme_that_price_turned_from_and_aims_at_the_nearest_liquidity() {
    let mut origins = 0;
    for Signal { context, snapshot, .. } in setups() {
        let (side, terms) = (context.terms.side, &context.terms);
        let is_stop = |level: &&Level| {
            (level.id.level_type, level.id.timeframe, level.id.backs) == (LevelType::Swing, Timeframe::M15, side)
                && side.is_behind(level.near_edge(), terms.entry)
        };
        let swing = snapshot.levels.iter().filter(is_stop).max_by_key(|level| level.id.formed_at);
        // From the candles alone: the latest extreme since the swing that was broken.
        let bars = snapshot.bars[&Timeframe::M15].iter().rev().map(|bar| bar.candle);
        let leg = bars.enumerate().take_while(|(back, candle)| *back < 3 || candle.best(side) != terms.entry);
        let origin = leg.map(|(_, candle)| candle).min_by_key(|candle| side.signed(candle.worst(side).get())).unwrap();
        let later_swing = swing.filter(|swing| swing.id.formed_at >= origin.open_time);
        origins += usize::from(later_swing.is_none());
        let level = later_swing.map_or(origin.worst(side), Level::near_edge);
        let buffered = level.get() * side.pick(dec!(0.998), dec!(1.002));
        assert_eq!(terms.baseline.stop_loss, terms.round(Price::new(buffered).unwrap()), "{}", terms.as_of);

        let is_target = |level: &&Level| {
            level.id.level_type.is_pool()
                && level.id.timeframe == context.setup().unwrap().poi.timeframe
                && level.id.backs != side
        };
        let pools = snapshot.levels.iter().filter(is_target).map(Level::near_edge);
        let nearest = pools.min_by_key(|price| price.distance_to(terms.entry));
        assert_eq!(context.baseline_target_is_fallback, nearest.is_none());
        assert!(nearest.is_none_or(|price| price == terms.baseline.take_profit));
    }
    assert!(origins > 0);
}

#[test]
fn a_zone_under_a_tenth_of_its_timeframes_atr_is_no_poi() {
    // Fourteen hours with a true range of 100, then a gap of `height` between bars that also range 100.
    let pois = |height: i64| {
        let quiet = [[1_000, 1_050, 950, 1_000]; 15];
        let gap = [[1_000, 1_100, 1_000, 1_100], [1_100, 1_150 + height, 1_050 + height, 1_100]];
        let market = Market { timeframe: Timeframe::H1, ..scanner(Venue::Bybit).market().clone() };
        let mut scanner = Scanner::new(market, LevelSettings::default(), SetupSettings::default());
        for (hour, prices) in quiet.into_iter().chain(gap).enumerate() {
            scanner.push(&candle(Timeframe::H1, hour, prices)).unwrap();
        }
        scanner.waiting_pois().0
    };
    assert_eq!([pois(1), pois(9), pois(10)], [0, 0, 1]);
}

#[test]
fn a_target_may_be_three_mean_daily_ranges_away_or_as_far_as_the_baselines() {
    for Signal { context, snapshot, .. } in setups() {
        let days: Vec<_> = snapshot.bars[&Timeframe::D1].iter().rev().take(14).collect();
        let total: Decimal = days.iter().map(|day| day.candle.high.get() - day.candle.low.get()).sum();
        let three_days = (total * dec!(3)).checked_div(days.len().into()).unwrap_or_default();
        let expected = three_days.max(context.terms.baseline_bracket().reward().get());
        let excess = context.terms.max_target_distance.unwrap().get() - expected;
        assert!((dec!(0)..=dec!(0.5)).contains(&excess), "{excess} over {expected}");
    }
}

#[test]
fn the_hints_for_the_floor_are_exact_to_the_tick() {
    for Signal { context, .. } in setups() {
        let (terms, floor) = (&context.terms, context.terms.planner_min_rr);
        let one_tick_back = |price: Price| price.shifted(terms.side.signed(dec!(-0.5)));
        let (target, stop) = (context.nearest_target_for_floor, context.widest_stop_for_floor);
        assert!(terms.bracket(terms.baseline.stop_loss, target).clears(floor));
        assert!(!terms.bracket(terms.baseline.stop_loss, one_tick_back(target)).clears(floor));
        assert!(terms.bracket(stop, terms.baseline.take_profit).clears(floor));
        assert!(!terms.bracket(one_tick_back(stop), terms.baseline.take_profit).clears(floor));
        assert!(terms.min_stop_distance.get() >= terms.entry.get() * dec!(0.0015));
    }
}

#[test]
fn a_gap_counts_toward_an_entrys_24_candles_except_for_stocks() {
    let candles = walk(1, 200);
    let placed_at = candles[9].close_time(Timeframe::M15);
    for (venue, times_out_at) in [(Venue::Bybit, 100), (Venue::Alpaca, 123)] {
        let mut scanner = scanner(venue);
        for index in (0..10).chain(100..=times_out_at) {
            scanner.push(&candles[index]).unwrap();
            assert_eq!(scanner.entry_has_timed_out(placed_at, scanner.last_close().unwrap()), index == times_out_at);
        }
    }
}

#[test]
fn a_frozen_context_survives_storage() {
    let context = setups().remove(0).context;
    let stored = serde_json::to_string(&context).unwrap();
    assert_eq!(serde_json::from_str::<lastword_market::signal::FrozenContext>(&stored).unwrap(), context);
}
