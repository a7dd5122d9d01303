use jiff::Timestamp;
use lastword_gate::units::Price;
use lastword_market::{
    Calendar, Candle, Timeframe,
    levels::{Detector, LevelEvent, LevelSettings},
};

pub fn start() -> Timestamp {
    "2025-01-06T00:00:00Z".parse().unwrap()
}

pub fn candle(timeframe: Timeframe, index: usize, ohlc: [i64; 4]) -> Candle {
    let time = start() + timeframe.duration() * i32::try_from(index).unwrap();
    Candle::new(time, ohlc.map(|price| Price::new(price.into()).unwrap()), None).unwrap()
}

/// Candles that open at the previous close, with a wick of 1 beyond the close only.
pub fn through(timeframe: Timeframe, closes: &[i64]) -> Vec<Candle> {
    let bar = |(index, pair): (usize, &[i64])| {
        let (open, close) = (pair[0], pair[1]);
        candle(timeframe, index, [open, open.max(close + 1), open.min(close - 1), close])
    };
    closes.windows(2).enumerate().map(bar).collect()
}

pub fn detect(timeframe: Timeframe, candles: &[Candle]) -> Vec<LevelEvent> {
    let mut detector = Detector::new(timeframe, Calendar::Utc, LevelSettings::default());
    candles.iter().flat_map(|candle| detector.push(candle).unwrap().to_vec()).collect()
}

/// Repeatable random numbers, from a seed.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        usize::try_from(self.0 >> 33).unwrap() % limit
    }

    pub fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }
}

/// A repeatable random walk of 15m candles.
pub fn walk(seed: u64, count: usize) -> Vec<Candle> {
    let mut dice = Dice(seed);
    let mut draw = move |below| i64::try_from(dice.below(below)).unwrap();
    let mut close = 50_000;
    let bar = |index| {
        let open = close;
        close += draw(241) - 120;
        candle(Timeframe::M15, index, [open, open.max(close) + draw(50), open.min(close) - draw(50), close])
    };
    (0..count).map(bar).collect()
}
