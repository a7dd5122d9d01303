//! The trader's rules for the built-in setups.

use jiff::Timestamp;
use lastword_gate::{
    costs::Costs,
    names::{Side, Venue},
    units::Price,
};
use lastword_market::{
    Market, Timeframe,
    levels::{LevelSettings, LevelType},
    setup::{EndReason, Factor, PoiCounts, PoiState, Scanner, SetupSettings, TradingHours, beyond},
    signal::Signal,
};
use rust_decimal::dec;
use serde_json::{Value, json};

use crate::candles::walk;

fn scan(rules: Value) -> (Vec<Signal>, PoiCounts) {
    let market = Market {
        venue: Venue::Okx,
        symbol: "ETH-USDT-SWAP".parse().unwrap(),
        timeframe: Timeframe::M15,
        tick: "0.5".parse().unwrap(),
        costs: Costs::default(),
        funding: Default::default(),
    };
    let mut scanner = Scanner::new(market, LevelSettings::default(), serde_json::from_value(rules).unwrap());
    let signals = walk(1, 6_000).iter().filter_map(|candle| scanner.push(candle).unwrap()).collect();
    (signals, scanner.take_counts())
}

fn origin(signal: &Signal) -> Price {
    let levels = signal.snapshot.levels.iter().filter(|level| level.id.timeframe == Timeframe::M15);
    let mut origins = levels.filter(|level| level.id.level_type == LevelType::ChochOrigin);
    origins.find(|level| level.known_at == signal.context.terms.as_of).unwrap().near_edge()
}

#[test]
fn a_filter_leaves_the_other_setups_as_they_were_and_counts_what_it_removes() {
    type Keeps = fn(&Signal) -> bool;
    let has_swept: Keeps = |signal| {
        signal.context.setup().unwrap().score.items.iter().any(|item| item.factor == Factor::Sweep && item.points > 0)
    };
    let is_at_night: Keeps = |signal| !(3..22).contains(&(signal.context.terms.as_of.as_second() / 3600 % 24));
    let cases: [(&str, Value, Keeps); 4] = [
        ("enabled", json!(false), |_| false),
        ("sides", json!("Short"), |signal| signal.context.terms.side == Side::Short),
        ("sessions", json!(["22:00-03:00 UTC"]), is_at_night),
        ("require", json!(["sweep"]), has_swept),
    ];
    let (all, _) = scan(json!({}));
    for (rule, value, keeps) in cases {
        let (kept, counts) = scan(json!({rule: value}));
        assert!(kept.iter().eq(all.iter().filter(|signal| keeps(signal))), "{rule}");
        assert!(kept.len() < all.len() && (rule == "enabled" || !kept.is_empty()), "{rule}");
        assert!(counts.ended.contains_key(&rule.parse().unwrap()), "{rule}");
        let after_confirming = counts.ended.iter().filter(|(reason, _)| **reason > EndReason::Superseded);
        let removed: u64 = after_confirming.map(|(_, count)| count).sum();
        assert_eq!(counts.reaching(PoiState::Confirmed), kept.len() as u64 + removed, "{rule}");
    }
}

#[test]
fn a_break_confirms_a_poi_of_an_allowed_kind_before_any_other() {
    let (all, _) = scan(json!({}));
    for (rule, field, kind) in [("poi_types", "type", "order_block"), ("poi_timeframes", "timeframe", "1h")] {
        let is_allowed = |signal: &&Signal| json!(signal.context.setup().unwrap().poi)[field] == kind;
        let (kept, counts) = scan(json!({rule: [kind]}));
        assert!(kept.iter().all(|signal| is_allowed(&signal)));
        assert!(kept.len() > all.iter().filter(is_allowed).count(), "{rule}");
        assert!(counts.ended.contains_key(&rule.parse().unwrap()), "{rule}");
    }
}

#[test]
fn each_entry_and_stop_model_uses_its_own_level() {
    let (at_market, _) = scan(json!({"entry": "market", "stop": "origin"}));
    let (retraced, _) = scan(json!({"entry": "retrace", "retrace_percent": 75, "stop": "zone"}));
    assert!(at_market.len() > 20 && retraced.len() > 20);
    let stop_beyond = |signal: &Signal, level| {
        signal.context.terms.round(beyond(level, signal.context.terms.side, signal.context.stop_buffer_percent))
    };
    for signal in &at_market {
        let terms = &signal.context.terms;
        assert!(terms.entry_kind.is_market() && terms.entry == terms.last_price);
        assert_eq!(terms.baseline.stop_loss, stop_beyond(signal, origin(signal)));
    }
    for signal in &retraced {
        let terms = &signal.context.terms;
        let end = signal.snapshot.bars[&Timeframe::M15].last().unwrap().candle.best(terms.side);
        let entry = Price::clamped(end.get() * dec!(0.25) + origin(signal).get() * dec!(0.75));
        assert!(terms.entry_kind.is_limit() && terms.entry == terms.round_entry(entry));
        let poi = &signal.context.setup().unwrap().poi;
        assert_eq!(terms.baseline.stop_loss, stop_beyond(signal, terms.side.pick(poi.bottom, poi.top)));
        assert!(terms.side.is_behind(terms.baseline.stop_loss, terms.entry));
    }
}

#[test]
fn a_markets_own_rules_replace_the_general_ones_however_its_symbol_is_written() {
    let (expected, _) = scan(json!({"sides": "short", "stop": "origin"}));
    for symbol in ["ethusdt", "BYBIT:ETHUSDT.P", "ETH/USDT:USDT", "ETH-USDT-SWAP"] {
        let by_symbol = json!({symbol: {"sides": "short"}, "BTCUSDT": {"enabled": false}});
        let (found, _) = scan(json!({"sides": "long", "stop": "origin", "by_symbol": by_symbol}));
        assert!(found == expected, "{symbol}");
    }
}

#[test]
fn hours_follow_their_zones_clock_and_include_their_start_but_not_their_end() {
    for (hours, time, is_included) in [
        ("02:00-05:00 America/New_York", "2025-01-15T07:00Z", true),
        ("02:00-05:00 America/New_York", "2025-01-15T10:00Z", false),
        ("02:00-05:00 America/New_York", "2025-07-15T06:00Z", true),
        ("02:00-05:00 America/New_York", "2025-07-15T09:30Z", false),
        ("20:00 - 24:00 utc", "2025-07-15T23:59Z", true),
        ("20:00 - 24:00 utc", "2025-07-15T00:00Z", false),
        ("9:30-16:00 America/New_York", "2025-07-15T13:30Z", true),
        ("tokyo", "2025-07-15T08:45Z", true),
        ("New York", "2025-07-15T08:45Z", false),
    ] {
        let time: Timestamp = time.parse().unwrap();
        assert_eq!(hours.parse::<TradingHours>().unwrap().include(time), is_included, "{hours} at {time}");
    }
}

#[test]
fn a_rule_that_cannot_be_meant_is_refused_with_its_cause() {
    for (rules, cause) in [
        (json!({"sides": []}), "enabled = false"),
        (json!({"sides": "buy"}), "long, short or both"),
        (json!({"sessions": "02:00-05:00"}), "with its zone"),
        (json!({"sessions": "02:00-25:00 UTC"}), "with its zone"),
        (json!({"sessions": "02:00-05:00 Mars"}), "not a time zone"),
        (json!({"sessions": "02:00-02:00 UTC"}), "ends when it starts"),
        (json!({"require": ["luck"]}), "sweep"),
        (json!({"poi_types": ["swing"]}), "order_block or fvg"),
        (json!({"poi_timeframes": ["1d"]}), "1h or 4h"),
        (json!({"retrace_percent": 100}), "99"),
        (json!({"by_symbol": {"ETHUSDT": {}, "eth/usdt": {}}}), "two sections"),
        (json!({"by_symbol": {"ETHUSDT": {"side": "long"}}}), "unknown field"),
    ] {
        let error = serde_json::from_value::<SetupSettings>(rules).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
