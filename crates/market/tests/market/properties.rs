use std::collections::HashMap;

use lastword_market::{
    Calendar,
    Timeframe::M15,
    levels::{Change, Detector, LevelSettings},
};

use crate::candles::*;

#[test]
fn each_level_forms_once_never_changes_and_ends_at_most_once() {
    for seed in 0..4 {
        let candles: Vec<_> =
            walk(seed, 4_000).into_iter().enumerate().filter(|(i, _)| i % 311 > 8).map(|(_, c)| c).collect();
        let mut seen = HashMap::new();
        for event in detect(M15, &candles) {
            let before = seen.insert(event.level.id.to_string(), event);
            assert_eq!(before.is_none(), event.change == Change::Formed, "{event:?}");
            assert!(before.is_none_or(|before| before.level == event.level));
            assert!(before.is_none_or(|before| matches!(before.change, Change::Formed | Change::Mitigated)));
            assert!(event.level.id.formed_at < event.level.known_at && event.level.known_at <= event.known_at);
        }
        assert!(seen.len() > 1_000);
    }
}

#[test]
fn no_live_high_or_low_has_been_traded_through() {
    let candles = walk(9, 1_500);
    let mut detector = Detector::new(M15, Calendar::Utc, LevelSettings::default());
    for candle in &candles {
        detector.push(candle).unwrap();
        let lines = detector.levels().filter(|level| !level.id.level_type.is_zone() && !level.id.level_type.is_break());
        for level in lines {
            assert!(!level.id.backs.is_behind(candle.worst(level.id.backs), level.near_edge()), "{level:?}");
        }
    }
}

#[test]
fn a_level_has_the_same_id_and_price_wherever_the_history_starts() {
    let candles = walk(3, 4_000);
    let formed = |from: usize| -> HashMap<_, _> {
        let events = detect(M15, &candles[from..]).into_iter();
        let settled = |event: &lastword_market::levels::LevelEvent| event.level.id.formed_at > candles[3_000].open_time;
        events.filter(settled).map(|event| (event.level.id, event.level)).collect()
    };
    assert!(formed(0).len() > 300);
    assert_eq!(formed(0), formed(137));
}

#[test]
fn live_levels_do_not_pile_up_in_an_endless_trend() {
    let closes: Vec<i64> = (0..12_000).map(|step| 1_000 + 3 * step + 5 * (step % 10 - 5_i64).abs()).collect();
    let settings = LevelSettings { lifetime_bars: 20.try_into().unwrap(), ..LevelSettings::default() };
    let mut detector = Detector::new(M15, Calendar::Utc, settings);
    let most = through(M15, &closes).into_iter().map(|candle| {
        detector.push(&candle).unwrap();
        detector.levels().count()
    });
    assert!(most.max().unwrap() < 4 * 20 * 2);
}
