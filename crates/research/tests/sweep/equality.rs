//! Each variant's trades are those of its own replay, whatever is varied and whatever the markets do.

use jiff::SignedDuration;
use lastword_agents::Agent;
use lastword_engine::{perps::Agents, settings::Settings};
use lastword_fakes::seeds;
use lastword_files::SignalRow;
use lastword_gate::{costs::Costs, names::Venue, units::Price};
use lastword_market::{
    Candle, FundingRates, Market, Settlement, Timeframe,
    outside::{Direction, SignalRequest},
};
use lastword_research::{
    replay::{FinerCandles, MarketHistory, Replay},
    sweep::{Axis, Grid, Sweep, Total, Variant, VariantSettings},
};
use lastword_store::DataKind;
use lastword_venues::simulated;
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

/// What only the built-in setups read.
const OF_SETUPS: &[&str] = &[
    "setups.sides=both,long",
    "setups.sessions=[],[london,new_york]",
    "setups.require=[],premium_discount,sweep",
    "setups.poi_types=[fvg,order_block],fvg",
    "setups.poi_timeframes=[1h,4h],1h",
    "setups.entry=break,market,retrace",
    "setups.retrace_percent=20,60",
    "setups.stop=swing,origin,zone",
    "setups.by_symbol.ETHUSDT.entry=break,market",
    "setups.approach_percent=0.1,2",
    "setups.min_zone_atr=0,0.3,0.6",
    "setups.confirmation_candles=5,16,60",
    "entry_agent.min_score=0,30",
    "entry_agent.agent=rules,none",
];

/// What outside signals read too.
const OF_BOTH: &[&str] = &[
    "mode=deterministic,shadow,active",
    "sentinel.agent=rules,none",
    "setups.entry_candles=2,24,200",
    "setups.stop_buffer_percent=0,0.2,1",
    "setups.min_stop_atr=0.25,1.5",
    "setups.min_stop_fee_multiple=0,6",
    "setups.max_target_daily_ranges=0.1,3",
    "setups.planner_min_rr=0.5,1.5",
    "levels.swing_bars=2,3",
    "levels.lifetime_bars=30,500",
    "service.warm_up_days=20,90",
    "costs.taker_percent=0,0.055,0.1",
    "costs.funding_percent_per_8h=0.01,0.2",
    "replay_accounts.equity=77,10000",
    "limits.min_rr_ratio=0,0.8",
    "limits.risk_percent=0.5,2",
    "limits.max_open_positions=1,3",
    "limits.max_total_exposure=1,4",
    "limits.max_daily_loss_percent=0.2,0.5,3",
    "limits.break_even_at_r=off,0.1,0.6",
    "limits.trail_atr=off,1,4",
    "limits.take_partial_at_r=off,0.3",
    "limits.max_hold_hours=off,3,30",
    "limits.cooldown_minutes=off,3000",
    "limits.max_losing_streak=off,4",
    "limits.max_drawdown_percent=off,2.5",
];

pub fn market(symbol: &str, venue: Venue, timeframe: Timeframe) -> Market {
    Market {
        venue,
        symbol: symbol.parse().unwrap(),
        timeframe,
        tick: "0.01".parse().unwrap(),
        costs: Costs::default(),
        funding: FundingRates::default(),
    }
}

pub fn written(document: Value) -> VariantSettings {
    VariantSettings::new(serde_json::from_value(document).unwrap())
}

/// Bitcoin, with gaps and a tick that changes. It has enough days for its bias to flip.
fn bitcoin(seed: u64) -> MarketHistory {
    let coarse = |(number, candle): (usize, Candle)| {
        let places = if (300..1_000).contains(&number) { 0 } else { 2 };
        let prices = [candle.open, candle.high, candle.low, candle.close];
        Candle::new(candle.open_time, prices.map(|price| Price::clamped(price.get().round_dp(places))), None).unwrap()
    };
    let candles = simulated::candles(seed, Timeframe::H1, 2_000).into_iter().enumerate();
    let candles = candles.filter(|(number, _)| number % 150 < 143).map(coarse).collect();
    MarketHistory { infers_tick: true, ..MarketHistory::new(market("BTCUSDT", Venue::Bybit, Timeframe::H1), candles) }
}

/// It has a warm-up, real funding at odd hours, and fills on finer candles.
fn ether(seed: u64) -> MarketHistory {
    let finer = simulated::candles(seed, Timeframe::M15, 8_000);
    let joined = |parts: &[Candle]| {
        let mut whole = parts[0];
        parts[1..].iter().for_each(|part| whole.extend(part));
        whole
    };
    let mut history =
        MarketHistory::new(market("ETHUSDT", Venue::Okx, Timeframe::H1), finer.chunks(4).map(joined).collect());
    let rate = |number: usize| Decimal::new(number as i64 % 7 - 3, 3);
    let settlements = finer.iter().enumerate().skip(3_001).step_by(14);
    let settlements = settlements.map(|(number, candle)| Settlement::new(candle.open_time, rate(number)).unwrap());
    history.market.funding = FundingRates::new(settlements.collect());
    let traded = finer[800].open_time..finer[7_996].open_time;
    history.finer = Some(FinerCandles { timeframe: Timeframe::M15, candles: finer });
    history.within(traded)
}

fn stock(seed: u64) -> MarketHistory {
    let mut candles = simulated::candles(seed, Timeframe::M15, 8_000);
    candles.retain(|candle| Venue::Alpaca.is_open_during(candle.open_time..candle.close_time(Timeframe::M15)));
    MarketHistory::new(market("SPY", Venue::Alpaca, Timeframe::M15), candles)
}

fn solana(seed: u64) -> MarketHistory {
    let candles = simulated::candles(seed, Timeframe::M15, 4_000);
    MarketHistory::new(market("SOLUSDT", Venue::Bybit, Timeframe::M15), candles)
}

/// Market and limit entries, with and without their own levels, reversals and flats, from two sources.
fn signals(histories: &[MarketHistory], rng: &mut ChaCha8Rng) -> Vec<SignalRow> {
    let row = |line| {
        let history = &histories[rng.random_range(0..histories.len())];
        let candle = history.candles[rng.random_range(0..history.candles.len())];
        let side = [Direction::Long, Direction::Short, Direction::Long, Direction::Flat][rng.random_range(0..4)];
        let mut perhaps_at = |share: Decimal| {
            let price = candle.close.shifted(side.side()?.signed(candle.close.get() * share));
            rng.random_bool(0.6).then_some(price)
        };
        let time = candle.open_time + SignedDuration::from_mins(7);
        let request = SignalRequest {
            symbol: history.market.symbol.to_string(),
            side,
            entry: perhaps_at(dec!(-0.002)),
            stop_loss: perhaps_at(dec!(-0.012)),
            take_profit: perhaps_at(dec!(0.02)),
            id: None,
            source: ["one", "other"][rng.random_range(0..2)].parse().unwrap(),
            time: Some(time),
            note: None,
        };
        SignalRow { line, time, request }
    };
    (1..=250).map(row).collect()
}

/// A few keys are varied, and about a third of the others have one of their values throughout.
fn random_sweep(seed: u64, has_signals: bool) -> Sweep {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let histories = vec![bitcoin(4 * seed), ether(4 * seed + 1), stock(4 * seed + 2), solana(4 * seed + 3)];
    let signals = has_signals.then(|| signals(&histories, &mut rng));

    let keys = if has_signals { OF_BOTH.to_vec() } else { [OF_SETUPS, OF_BOTH].concat() };
    let mut axes: Vec<Axis> = keys.iter().map(|axis| axis.parse().unwrap()).collect();
    axes.shuffle(&mut rng);
    let grid = Grid::new(axes.split_off(axes.len() - 4)).unwrap();

    let limits = json!({"min_rr_ratio": 0.3});
    let accounts = [json!({"name": "a", "limits": limits}), json!({"name": "b", "equity": 555, "limits": limits})];
    let accounts = &accounts[..rng.random_range(1..=2)];
    let mut document = json!({"entry_agent": {"min_score": 0}, "replay_accounts": accounts});
    for Axis { key, values } in &axes[..axes.len() / 3] {
        let value = &values[rng.random_range(0..values.len())];
        let in_an_account = key.strip_prefix("replay_accounts.").or(key.starts_with("limits.").then_some(key));
        let place = if in_an_account.is_some() { &mut document["replay_accounts"][0] } else { &mut document };
        Variant::default().put(place, in_an_account.unwrap_or(key), value).unwrap();
    }
    Sweep { histories, data: DataKind::Simulated, signals, settings: written(document), grid, folds: 1 }
}

async fn replayed(sweep: &Sweep, settings: Settings) -> Total {
    let mut histories = sweep.histories.clone();
    for MarketHistory { market, .. } in &mut histories {
        market.costs = settings.costs.on(market.venue);
    }
    let agent = |settings: &lastword_agents::AgentSettings| Agent::new(settings.clone(), |_| None).unwrap();
    let agents =
        Agents { entry: agent(&settings.entry_agent), sentinel: agent(&settings.sentinel), ..Agents::default() };
    let replay = Replay { agents, signals: sweep.signals.clone(), ..Replay::new(histories, settings) };
    let results = replay.run(None, |_| {}).await.unwrap().summary.results;
    Total { trades: results.trades, total_r: results.total_r }
}

/// `LASTWORD_SEEDS` sets which random sweeps are tried.
async fn compare(has_signals: bool) {
    let mut compared = 0;
    let mut trades = 0;
    for seed in seeds(3) {
        let sweep = random_sweep(seed, has_signals);
        // Some settings leave too few trades to sweep.
        let Ok(report) = sweep.run(|_| {}) else { continue };
        let results = &report.sweep.results;
        for result in [0, results.len() / 3 + 1, results.len() - 1].map(|number| &results[number]) {
            let settings = sweep.settings.of(&result.settings).unwrap();
            assert_eq!(result.total, replayed(&sweep, settings).await, "seed {seed}: {}", result.settings);
            compared += 1;
            trades += result.total.trades;
        }
    }
    println!("{compared} variants, with {trades} trades");
    assert!(compared >= 2 * seeds(3).count() && trades >= 10 * compared, "{compared} variants, with {trades} trades");
}

#[tokio::test]
async fn variants_of_the_built_in_setups_equal_their_own_replays() {
    compare(false).await;
}

#[tokio::test]
async fn variants_of_outside_signals_equal_their_own_replays() {
    compare(true).await;
}
