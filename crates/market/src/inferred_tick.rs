//! The tick of a market whose candles come from a file, and not from a venue that would name it.

use jiff::Timestamp;
use lastword_gate::units::{Price, Tick};
use rust_decimal::Decimal;

use crate::{Candle, Memory};

/// More digits than this are floating-point noise, not a tick.
const SIGNIFICANT_DIGITS: u32 = 8;
const MOST_PLACES: u32 = 12;

/// The last decimal place that the remembered prices use. It follows a venue that changes its tick, so it depends
/// neither on where the file begins nor on later candles.
#[derive(Debug, Clone)]
pub struct InferredTick {
    memory: Memory,
    /// For each number of decimal places, the open of the last candle that used it.
    last_used: [Timestamp; MOST_PLACES as usize + 1],
}

impl InferredTick {
    pub fn new(memory: Memory) -> InferredTick {
        InferredTick { memory, last_used: [Timestamp::MIN; _] }
    }

    /// Takes the next candle, and returns the tick as of its close.
    pub fn push(&mut self, candle: &Candle, closed_at: Timestamp) -> Tick {
        let prices = [candle.open, candle.high, candle.low, candle.close];
        let used = prices.into_iter().map(decimal_places).max().unwrap_or(0);
        self.last_used[used as usize] = candle.open_time;
        let horizon = self.memory.horizon(closed_at);
        let finest = (used..=MOST_PLACES).rfind(|places| self.last_used[*places as usize] >= horizon);
        Tick::clamped(Decimal::new(1, finest.unwrap_or(used)))
    }
}

fn decimal_places(price: Price) -> u32 {
    let exact = price.get();
    let is_short = exact.mantissa() < 10_i128.pow(SIGNIFICANT_DIGITS);
    let significant = if is_short { exact } else { exact.round_sf(SIGNIFICANT_DIGITS).unwrap_or(exact) };
    significant.normalize().scale().min(MOST_PLACES)
}
