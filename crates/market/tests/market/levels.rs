use lastword_market::{
    Calendar, Candle, CandleError, Rollup,
    Timeframe::{self, D1, H1, M15},
    levels::{Detector, LevelEvent, LevelSettings, LevelType, LevelType::*, Shape},
};

use crate::candles::*;

/// Each event of one type on one timeframe, with the number of the base candle that revealed it.
fn story(base: Timeframe, candles: &[Candle], level_type: LevelType, timeframe: Timeframe) -> Vec<String> {
    let tell = |event: &LevelEvent| {
        let number = event.known_at.duration_since(start()).as_secs() / base.duration().as_secs() - 1;
        let prices = match event.level.shape {
            Shape::Line { price } => price.to_string(),
            Shape::Zone { bottom, top } => format!("{bottom}-{top}"),
        };
        format!("{number}: {} {} {prices}", event.change, event.level.id.facing())
    };
    let events = detect(base, candles);
    events
        .iter()
        .filter(|event| (event.level.id.level_type, event.level.id.timeframe) == (level_type, timeframe))
        .map(tell)
        .collect()
}

#[test]
fn a_swing_is_known_three_candles_later_and_swept_only_by_a_trade_through_it() {
    let candles = through(M15, &[100, 102, 104, 106, 110, 106, 105, 104, 110, 111]);
    assert_eq!(story(M15, &candles, Swing, M15), ["6: formed high 111", "8: swept high 111"]);
    assert!(story(M15, &candles[..6], Swing, M15).is_empty());
    assert!(story(M15, &candles, LiquidityPool, M15).is_empty());
}

#[test]
fn a_swing_on_a_higher_timeframe_is_a_liquidity_pool() {
    let candles = through(H1, &[100, 102, 104, 106, 110, 106, 105, 104]);
    assert_eq!(story(H1, &candles, LiquidityPool, H1), ["6: formed high 111"]);
}

/// A swing low and high, a break that sets the trend, a pullback, up through that high, then down through that low.
const REVERSAL: [i64; 30] = [
    95, 93, 91, 89, 86, 90, 93, 90, 89, 88, 100, 102, 104, 106, 110, 106, 104, 102, 105, 108, 114, 118, 122, 118, 114,
    110, 106, 103, 98, 104,
];

#[test]
fn a_close_through_a_swing_is_a_bos_with_the_trend_and_a_choch_against_it() {
    let candles = through(M15, &REVERSAL);
    assert_eq!(story(M15, &candles, Bos, M15), ["19: formed bullish 111", "24: invalidated bullish 111"]);
    assert_eq!(story(M15, &candles, Choch, M15), ["27: formed bearish 101", "28: invalidated bearish 101"]);
    assert_eq!(story(M15, &candles, ChochOrigin, M15), ["27: formed high 123"]);
}

#[test]
fn a_break_with_no_known_trend_is_neither() {
    let candles = &through(M15, &REVERSAL)[10..22];
    assert!(story(M15, candles, Bos, M15).is_empty() && story(M15, candles, Choch, M15).is_empty());
}

#[test]
fn an_order_block_is_the_last_opposite_candle_before_the_breaking_leg() {
    assert_eq!(
        story(M15, &through(M15, &REVERSAL), OrderBlock, M15),
        [
            "19: formed bullish 101-104",
            "26: mitigated bullish 101-104",
            "27: invalidated bullish 101-104",
            "27: formed bearish 118-123"
        ]
    );
}

#[test]
fn swings_within_a_tenth_of_the_atr_are_equal() {
    let highs = |second| through(M15, &[100, 120, 140, 160, 200, 160, 140, 120, 140, 160, second, 160, 140, 120]);
    assert_eq!(story(M15, &highs(198), Eqh, M15), ["12: formed high 201"]);
    assert!(story(M15, &highs(196), Eqh, M15).is_empty());
    assert!(story(M15, &highs(201), Eqh, M15).is_empty(), "the first swing was swept");
}

#[test]
fn an_fvg_needs_three_adjacent_candles() {
    let at = |indices: [usize; 3]| {
        let shapes = [[100, 102, 99, 101], [101, 110, 101, 109], [109, 112, 106, 111]];
        let candles: Vec<_> = indices.into_iter().zip(shapes).map(|(index, ohlc)| candle(M15, index, ohlc)).collect();
        story(M15, &candles, Fvg, M15)
    };
    assert_eq!(at([0, 1, 2]), ["2: formed bullish 102-106"]);
    assert!(at([0, 2, 3]).is_empty() && at([0, 1, 3]).is_empty());
}

#[test]
fn an_hour_with_a_missing_candle_makes_no_fvg() {
    let mut candles = through(M15, &(0..=12).map(|step| 100 + 10 * step).collect::<Vec<_>>());
    assert_eq!(story(M15, &candles, Fvg, H1), ["11: formed bullish 141-180"]);
    candles.remove(1);
    assert!(story(M15, &candles, Fvg, H1).is_empty());
}

#[test]
fn days_and_sessions_are_known_at_their_close_and_replace_the_one_before() {
    let range = |hour: usize| match hour {
        3 => [100, 130, 100, 100],
        20 => [100, 150, 100, 100],
        _ => [100, 101, 100, 100],
    };
    let candles: Vec<_> = (0..48).map(|hour| candle(H1, hour, range(hour))).collect();
    assert_eq!(story(H1, &candles, Pdh, D1), ["23: formed high 150", "47: expired high 150", "47: formed high 101"]);
    assert_eq!(
        story(H1, &candles[..24], SessionHigh, H1),
        [
            "8: formed high 130",
            "16: formed high 101",
            "20: swept high 101",
            "20: swept high 130",
            "21: formed high 150"
        ]
    );
}

#[test]
fn a_day_that_the_data_starts_inside_has_no_high() {
    let candles: Vec<_> = (1..48).map(|hour| candle(H1, hour, [100, 101, 100, 100])).collect();
    assert_eq!(story(H1, &candles, Pdh, D1), ["47: formed high 101"]);
}

#[test]
fn a_gap_yields_no_bar_and_marks_the_bar_that_it_cuts() {
    let mut rollup = Rollup::new(H1, Calendar::Utc);
    let mut bars = Vec::new();
    for index in [0, 1, 2, 3, 4, 5, 16, 17, 18, 19] {
        let candle = candle(M15, index, [100, 101, 99, 100]);
        bars.extend(rollup.close_before(&candle));
        bars.extend(rollup.add(&candle, candle.close_time(M15)));
    }
    let seen: Vec<_> =
        bars.iter().map(|bar| (bar.candle.open_time.duration_since(start()).as_hours(), bar.partial)).collect();
    assert_eq!(seen, [(0, false), (1, true), (4, false)]);
}

#[test]
fn a_repeated_candle_is_refused() {
    let mut detector = Detector::new(M15, Calendar::Utc, LevelSettings::default());
    let candle = candle(M15, 0, [100, 101, 99, 100]);
    detector.push(&candle).unwrap();
    assert_eq!(detector.push(&candle), Err(CandleError::OutOfOrder(start())));
}
