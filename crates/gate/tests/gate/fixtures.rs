use lastword_gate::plan::{Evidence, PlanContext};
use serde_json::{Value, json};

/// A long at 100 with a 2R baseline.
pub fn context() -> PlanContext {
    serde_json::from_value(json!({
        "venue": "bybit", "symbol": "SOLUSDT", "as_of": "2026-03-02T10:00:00Z", "side": "LONG", "entry": "100.00",
        "last_price": "100.50", "tick_size": "0.01", "baseline": {"stop_loss": "98.00", "take_profit": "104.00"},
        "planner_min_rr": "1.5", "min_stop_distance": "0.30", "max_age_seconds": 120,
    }))
    .unwrap()
}

pub const LEVELS: [(&str, &str); 7] = [
    ("wide", "97.00"),
    ("near", "99.00"),
    ("tight", "99.90"),
    ("low", "101.00"),
    ("same", "104.00"),
    ("far", "106.00"),
    ("tie", "108.005"),
];

pub fn evidence() -> Vec<Evidence> {
    let level =
        |(id, price)| json!({"id": id, "tool": "get_swings", "type": "swing", "timeframe": "1h", "price": price});
    serde_json::from_value(LEVELS.map(level).into()).unwrap()
}

pub fn price_of(id: &str) -> &'static str {
    LEVELS.iter().find(|level| level.0 == id).map_or("107.00", |level| level.1)
}

pub fn leg(id: &str) -> Value {
    json!({
        "price": price_of(id), "level_id": id, "source_level": price_of(id), "source_type": "swing", "timeframe": "1h",
        "source_tool": "get_swings", "relation_to_baseline": "farther", "reason": "r", "confidence": 0.5,
    })
}

pub fn trigger(id: &str) -> Value {
    json!({
        "price": price_of(id), "level_id": id, "source_type": "swing", "timeframe": "1h", "source_tool": "get_swings",
        "priority": "low", "rationale": "r", "expected_reaction": "e", "action_hint": "REASSESS_POSITION",
    })
}

/// A valid answer that moves the target to 106.
pub fn answer() -> Value {
    json!({
        "decision": "ADJUST", "side": "LONG", "entry": "100.00",
        "baseline": {"stop_loss": "98.00", "take_profit": "104.00"},
        "stop_loss": null, "take_profit": leg("far"), "rr": "3.00",
        "management_triggers": [trigger("low")], "summary": "s",
    })
}

/// Stands in for a signal.
pub struct Frozen<'a>(pub &'a PlanContext);

impl lastword_gate::plan::FrozenTerms for Frozen<'_> {
    fn terms(&self) -> &PlanContext {
        self.0
    }
}
