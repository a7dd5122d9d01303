//! After the warm-up, nothing depends on where the history began.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{costs::Costs, names::Venue, units::Price};
use lastword_market::{
    Calendar, Candle, InferredTick, Market, Memory, Timeframe,
    levels::{Detector, LevelSettings},
    setup::{Scanner, SetupSettings},
    signal::Signal,
};

use crate::candles::{Dice, candle, walk};

struct Case {
    market: Market,
    levels: LevelSettings,
    setups: SetupSettings,
    candles: Vec<Candle>,
}

fn memory(days: i64) -> Memory {
    Memory { days: days.try_into().unwrap() }
}

/// Any venue, timeframe and settings, on a walk with holes in it, that is several memories long.
fn case(seed: u64) -> Case {
    let mut dice = Dice(seed);
    let venue = dice.pick([Venue::Bybit, Venue::Bybit, Venue::Alpaca]);
    let (timeframe, days) = dice.pick([
        (Timeframe::M15, 1),
        (Timeframe::M15, 2),
        (Timeframe::M15, 5),
        (Timeframe::M30, 9),
        (Timeframe::H1, 4),
        (Timeframe::H1, 30),
        (Timeframe::H4, 90),
    ]);
    let levels = LevelSettings {
        swing_bars: dice.pick([1, 2, 3]).try_into().unwrap(),
        atr_bars: dice.pick([3, 14, 100]).try_into().unwrap(),
        equal_within_atr: dice.pick(["0.1", "1"]).parse().unwrap(),
        lifetime_bars: dice.pick([30, 500, 5_000]).try_into().unwrap(),
        memory: memory(days),
    };
    let min_zone_atr = dice.pick(["0.1", "0.6"]).parse().unwrap();
    let confirmation_candles = dice.pick([16, 1_000]).try_into().unwrap();
    let mut candles = Vec::new();
    let mut slot = 0;
    for step in walk(seed, 2_400) {
        slot += if dice.below(150) == 0 { dice.pick([2, 7, 60]) } else { 1 };
        let open_time = crate::candles::start() + timeframe.duration() * slot;
        if venue.is_open_during(open_time..open_time + timeframe.duration()) {
            candles.push(Candle::new(open_time, [step.open, step.high, step.low, step.close], None).unwrap());
        }
    }
    let rules = dice.pick([
        "{}",
        "{}",
        r#"{"entry": "retrace", "stop": "zone", "poi_types": "order_block"}"#,
        r#"{"entry": "market", "stop": "origin", "poi_timeframes": "1h", "require": "sweep"}"#,
    ]);
    let setups = SetupSettings { min_zone_atr, confirmation_candles, ..serde_json::from_str(rules).unwrap() };
    let symbol = "WALK".parse().unwrap();
    let market = Market {
        venue,
        symbol,
        timeframe,
        tick: "1".parse().unwrap(),
        costs: Costs::default(),
        funding: Default::default(),
    };
    Case { market, levels, setups, candles }
}

impl Case {
    /// Any moments, whether or not a candle opens on them.
    fn starts(&self, seed: u64, count: usize) -> Vec<Timestamp> {
        let mut dice = Dice(seed);
        let start = |_| {
            let index = dice.below(self.candles.len() * 2 / 3);
            self.candles[index].open_time - SignedDuration::from_mins(dice.pick([0, 1, 600]))
        };
        (0..count).map(start).collect()
    }

    fn since(&self, start: Timestamp) -> &[Candle] {
        &self.candles[self.candles.partition_point(|candle| candle.open_time < start)..]
    }

    fn setups_of(&self, candles: &[Candle]) -> Vec<Signal> {
        let mut scanner = Scanner::new(self.market.clone(), self.levels, self.setups.clone());
        candles.iter().filter_map(|candle| scanner.push(candle).unwrap()).collect()
    }
}

/// `LASTWORD_SEEDS`, such as `0..1000`, widens the search.
fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("LASTWORD_SEEDS") else { return 0..quick };
    let number = |text: &str| text.parse::<u64>().unwrap();
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(first, end)| number(first)..number(end))
}

#[test]
fn after_the_warm_up_the_setups_and_all_that_their_agents_see_are_the_long_runs() {
    let mut compared = 0;
    for seed in seeds(24) {
        let case = case(seed);
        let long = case.setups_of(&case.candles);
        for start in case.starts(seed, 3) {
            let is_warm = |setup: &&Signal| setup.context.terms.as_of >= start + case.levels.memory.duration();
            let short = case.setups_of(case.since(start));
            let expected: Vec<_> = long.iter().filter(is_warm).collect();
            assert!(short.iter().filter(is_warm).eq(expected.iter().copied()), "seed {seed}, from {start}");
            compared += expected.len();
        }
    }
    assert!(compared > 200, "{compared}");
}

/// The first warm candle is where a difference would be, and few setups fall on it, so this looks at each one.
#[test]
fn on_the_first_warm_candle_the_levels_trends_and_pois_are_the_long_runs() {
    for seed in seeds(24) {
        let case = case(seed);
        let fresh = || {
            let detector = Detector::new(case.market.timeframe, Calendar::of(case.market.venue), case.levels);
            (detector, Scanner::new(case.market.clone(), case.levels, case.setups.clone()))
        };
        let push = |(detector, scanner): &mut (Detector, Scanner), candle| {
            detector.push(candle).unwrap();
            scanner.push(candle).unwrap();
        };
        let state = |(detector, scanner): &(Detector, Scanner)| {
            let charts = detector.charts().map(|chart| (chart.bars().clone(), chart.trend(), chart.atr()));
            (Vec::from_iter(detector.levels().copied()), Vec::from_iter(charts), scanner.waiting_pois())
        };
        let mut long = fresh();
        for (index, candle) in case.candles.iter().enumerate() {
            push(&mut long, candle);
            if index % 97 == 0 {
                let horizon = case.levels.memory.horizon(candle.close_time(case.market.timeframe));
                let mut short = fresh();
                for earlier in case.since(horizon).iter().take_while(|it| it.open_time <= candle.open_time) {
                    push(&mut short, earlier);
                }
                assert_eq!(state(&short), state(&long), "seed {seed}, candle {index}");
            }
        }
    }
}

#[test]
fn an_inferred_tick_follows_the_remembered_prices() {
    let mut inferred = InferredTick::new(memory(1));
    let mut tick_after = |hour, price: &str| {
        let open_time = candle(Timeframe::H1, hour, [1; 4]).open_time;
        let candle = Candle::new(open_time, [price.parse::<Price>().unwrap(); 4], None).unwrap();
        inferred.push(&candle, candle.close_time(Timeframe::H1)).to_string()
    };
    assert_eq!(tick_after(0, "100.50"), "0.1");
    assert_eq!(tick_after(1, "100.25"), "0.01");
    assert_eq!(tick_after(24, "100"), "0.01");
    assert_eq!(tick_after(25, "100.10000000000001"), "0.1");
}
