use std::collections::HashSet;

use lastword_gate::{costs::Costs, names::Venue, units::Price};
use lastword_market::{
    Timeframe,
    levels::{Level, LevelSettings, LevelType},
    setup::{Market, PoiState::*, Scanner, Setup, SetupSettings},
};
use rust_decimal::dec;

use crate::candles::walk;

fn scanner(venue: Venue) -> Scanner {
    let (symbol, tick) = ("WALK".parse().unwrap(), "0.5".parse().unwrap());
    let market = Market { venue, symbol, timeframe: Timeframe::M15, tick, costs: Costs::default() };
    Scanner::new(market, LevelSettings::default(), SetupSettings::default())
}

fn setups() -> Vec<Setup> {
    let mut scanner = scanner(Venue::Bybit);
    let setups: Vec<_> = walk(1, 6_000).iter().filter_map(|candle| scanner.push(candle).unwrap()).collect();
    assert!(setups.len() > 30);
    setups
}

#[test]
fn a_setup_is_one_poi_that_was_activated_and_then_confirmed_by_one_break() {
    let (mut pois, mut times) = (HashSet::new(), HashSet::new());
    for Setup { context, snapshot } in setups() {
        let states: Vec<_> = context.poi.history.iter().map(|transition| transition.state).collect();
        assert_eq!(states, [Identified, PendingActivation, Activated, Confirmed]);
        assert!(context.poi.history.is_sorted_by_key(|transition| transition.at));
        assert!(context.poi.reached(Identified) < context.poi.reached(Activated));
        assert!(pois.insert(context.poi.id.clone()) && times.insert(context.terms.as_of));

        let find = |id: &str| snapshot.levels.iter().find(|level| level.id.to_string() == id).unwrap();
        let (choch, zone) = (find(&context.confirmation.level_id), find(context.poi.id.as_str()));
        assert_eq!((choch.id.level_type, choch.near_edge()), (LevelType::Choch, context.terms.entry));
        assert_eq!((choch.id.backs, zone.id.backs), (context.terms.side, context.terms.side));
        assert!(snapshot.levels.iter().all(|level| level.known_at <= context.terms.as_of));
        assert!(snapshot.bars.values().flatten().all(|bar| bar.close_time <= context.terms.as_of));
        assert_eq!(context.score.items.iter().map(|item| item.out_of).sum::<u8>(), 100);
    }
}

#[test]
fn the_baseline_is_the_last_swing_with_its_buffer_and_the_nearest_liquidity() {
    for Setup { context, snapshot } in setups() {
        let (side, terms) = (context.terms.side, &context.terms);
        let is_stop = |level: &&Level| {
            (level.id.level_type, level.id.timeframe, level.id.backs) == (LevelType::Swing, Timeframe::M15, side)
                && side.is_behind(level.near_edge(), terms.entry)
        };
        let swing = snapshot.levels.iter().filter(is_stop).max_by_key(|level| level.id.formed_at).unwrap();
        let buffered = swing.near_edge().get() * side.pick(dec!(0.998), dec!(1.002));
        assert_eq!(terms.baseline.stop_loss, terms.round(Price::new(buffered).unwrap()));

        let is_target = |level: &&Level| {
            level.id.level_type.is_pool() && level.id.timeframe == context.poi.timeframe && level.id.backs != side
        };
        let pools = snapshot.levels.iter().filter(is_target).map(Level::near_edge);
        let nearest = pools.min_by_key(|price| price.distance_to(terms.entry));
        assert_eq!(context.baseline_target_is_fallback, nearest.is_none());
        assert!(nearest.is_none_or(|price| price == terms.baseline.take_profit));
    }
}

#[test]
fn the_hints_for_the_floor_are_exact_to_the_tick() {
    for Setup { context, .. } in setups() {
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
    assert_eq!(serde_json::from_str::<lastword_market::setup::FrozenContext>(&stored).unwrap(), context);
}
