//! A seeded random walk, which has no edge to find.

use jiff::Timestamp;
use lastword_gate::units::Price;
use lastword_market::{Candle, Timeframe};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_decimal::Decimal;

const START: Timestamp = Timestamp::constant(1_735_689_600, 0);
const START_CENTS: i64 = 200_000;
const STEPS_PER_CANDLE: usize = 12;

/// Candles on a 0.01 tick, from 2025-01-01. Whole-number arithmetic makes them the same on every machine.
pub fn candles(seed: u64, timeframe: Timeframe, count: usize) -> Vec<Candle> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut cents = START_CENTS;
    // The largest single step, in parts per 100,000. It wanders, which gives calm and busy spells.
    let mut volatility: i64 = 150;
    let times = std::iter::successors(Some(START), |time| time.checked_add(timeframe.duration()).ok());
    let candle = |time| {
        volatility = (volatility + rng.random_range(-12..=12)).clamp(60, 300);
        let open = cents;
        let mut high = cents;
        let mut low = cents;
        for _ in 0..STEPS_PER_CANDLE {
            cents += cents * rng.random_range(-volatility..=volatility) / 100_000;
            high = high.max(cents);
            low = low.min(cents);
        }
        Candle::new(time, [open, high, low, cents].map(|cents| Price::clamped(Decimal::new(cents, 2))), None).ok()
    };
    times.take(count).map_while(candle).collect()
}
