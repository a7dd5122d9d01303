//! Whatever a model says, the levels that apply are the baseline's or ones that a tool returned, and they clear the floor.

#![no_main]

use std::sync::LazyLock;

use lastword_gate::{
    names::Mode,
    plan::{Answer, Evidence, PlanContext, Source, resolve, review},
    wrapper::{public_text, recorded_answer},
};
use rust_decimal::Decimal;
use serde_json::json;

static CONTEXT: LazyLock<PlanContext> = LazyLock::new(|| {
    let context = json!({
        "venue": "bybit", "symbol": "SOLUSDT", "as_of": "2026-03-02T10:00:00Z", "side": "LONG", "entry": "100",
        "last_price": "100.5", "tick_size": "0.01", "baseline": {"stop_loss": "98", "take_profit": "104"},
        "planner_min_rr": "1.5", "min_stop_distance": "0.3", "max_age_seconds": 120, "risk_amount": "50",
    });
    serde_json::from_value(context).unwrap()
});

static EVIDENCE: LazyLock<Vec<Evidence>> = LazyLock::new(|| {
    let level =
        |(id, price)| json!({"id": id, "tool": "get_swings", "type": "swing", "timeframe": "1h", "price": price});
    serde_json::from_value([("a", 97), ("b", 99), ("c", 101), ("d", 106), ("e", 107)].map(level).into()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let verdict = review(&CONTEXT, &EVIDENCE, text, CONTEXT.as_of);
    let resolution = resolve(&CONTEXT, Mode::Active, Some(&verdict));
    assert_eq!(resolution.source == Source::Planner, verdict.is_ok());

    let applied = resolution.bracket(&CONTEXT).unwrap();
    let baseline = CONTEXT.baseline_bracket();
    let was_returned = |price| EVIDENCE.iter().any(|level| level.price == price);
    assert!(verdict.is_ok() || applied == baseline);
    assert_eq!((applied.side, applied.entry), (baseline.side, baseline.entry));
    assert!(applied.stop_loss == baseline.stop_loss || was_returned(applied.stop_loss));
    assert!(applied.take_profit == baseline.take_profit || was_returned(applied.take_profit));
    assert!(resolution.triggers.iter().all(|trigger| was_returned(trigger.price)));
    let [stop, entry, target] = [applied.stop_loss, applied.entry, applied.take_profit].map(|price| price.get());
    assert!(stop < entry && target - entry >= (entry - stop) * Decimal::new(15, 1));

    // What is stored holds no reasoning, and stands for the same answer.
    let recorded = recorded_answer(text);
    assert!([public_text(text), &recorded].iter().all(|kept| !kept.contains("<think>") && !kept.contains("</think>")));
    if let Ok(answer) = Answer::parse(text) {
        assert_eq!(Answer::parse(&recorded).as_ref(), Ok(&answer));
        assert!(Answer::parse(&format!("{recorded}{recorded}")).is_err());
    }
});
