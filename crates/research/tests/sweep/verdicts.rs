//! A whole sweep finds no edge in a random walk, and finds one that was planted. `LASTWORD_SEEDS` tries more walks.

use lastword_fakes::seeds;
use lastword_gate::{names::Venue, units::Price};
use lastword_market::{Candle, Timeframe};
use lastword_research::{
    replay::MarketHistory,
    sweep::{Grid, Sweep, SweepReport, SweepVerdict},
};
use lastword_store::DataKind;
use lastword_venues::simulated;
use rust_decimal::{Decimal, dec};
use serde_json::json;

use crate::equality::{market, written};

/// With no costs, which would hide a false edge. Each candle's prices rise by `drift` of themselves.
fn sweep_of_a_walk(seed: u64, candles: usize, drift: Decimal) -> SweepReport {
    let mut growth = Decimal::ONE;
    let drifted = |candle: Candle| {
        growth = (growth * (Decimal::ONE + drift)).round_dp(8);
        let prices = [candle.open, candle.high, candle.low, candle.close];
        let prices = prices.map(|price| Price::clamped((price.get() * growth).round_dp(2)));
        Candle::new(candle.open_time, prices, None).unwrap()
    };
    let candles = simulated::candles(seed, Timeframe::M15, candles).into_iter().map(drifted).collect();
    let settings = written(json!({
        "setups": {"entry": "market", "confirmation_candles": 100},
        "entry_agent": {"agent": "none"},
        "costs": {"maker_percent": 0, "taker_percent": 0, "stop_slippage_percent": 0, "funding_percent_per_8h": 0},
        "replay_accounts": [{"name": "paper", "limits": {"min_rr_ratio": 0}}],
    }));
    let axes = ["setups.sides=both,long,short", "setups.stop_buffer_percent=0.1,0.5"];
    let grid = Grid::new(axes.map(|axis| axis.parse().unwrap()).into()).unwrap();
    let histories = vec![MarketHistory::new(market("SIMUSDT", Venue::Bybit, Timeframe::M15), candles)];
    Sweep { histories, data: DataKind::Simulated, signals: None, settings, grid, folds: 3 }.run(|_| {}).unwrap().sweep
}

#[test]
fn at_most_one_driftless_walk_in_twenty_shows_an_edge() {
    let reports = Vec::from_iter(seeds(20).map(|seed| sweep_of_a_walk(seed, 5_000, Decimal::ZERO)));
    let with_an_interval = reports.iter().filter(|report| report.out_of_sample.low.is_some()).count();
    let edges = reports.iter().filter(|report| report.verdict == SweepVerdict::Edge).count();
    println!("of {} walks, {with_an_interval} had an interval and {edges} showed an edge", reports.len());
    assert!(with_an_interval * 2 >= reports.len() && edges * 20 <= reports.len());
}

#[test]
fn a_rising_walk_shows_an_edge_for_longs() {
    let report = sweep_of_a_walk(1, 20_000, dec!(0.0004));
    assert_eq!(report.verdict, SweepVerdict::Edge, "{:?}", report.folds);
    assert_eq!(report.next_choice.0["setups.sides"], "long");
}
