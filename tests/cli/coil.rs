//! A market that coils in toward 100, so that it leaves unswept swings at every distance on both sides.

use jiff::{SignedDuration, Timestamp};
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

pub const SYMBOL: &str = "SIMUSDT";
const CANDLES: i64 = 400;

/// Each candle's open time, with its open, high, low and close. The last closes at `end`, at 100.
pub fn candles(end: Timestamp, length: SignedDuration) -> Vec<(Timestamp, [Decimal; 4])> {
    let price = |left: i64| {
        let wave = [0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0, -1, -2, -3, -4, -5, -4, -3, -2, -1][left as usize % 20];
        (dec!(100) + Decimal::from(wave * (left + 20)) * dec!(0.004)).round_dp(2)
    };
    let candle = |left: i64| {
        let open = price(left);
        let close = price(left - 1);
        let wick = if close > open { dec!(0.02) } else { dec!(0.01) };
        (end - length * left as i32, [open, open.max(close) + wick, open.min(close) - wick, close])
    };
    (1..=CANDLES).rev().map(candle).collect()
}

/// The id of the swing nearest to `price`, in a reply of `get_levels`.
pub fn swing_near(levels: &Value, price: f64) -> Value {
    let distance = |level: &&Value| (level["price"].as_f64().unwrap() - price).abs();
    let levels = levels["levels"].as_array().unwrap().iter();
    levels.min_by(|one, other| distance(one).total_cmp(&distance(other))).unwrap()["id"].clone()
}

/// The arguments of `get_levels` that give every swing.
pub fn all_swings() -> Value {
    json!({"symbol": SYMBOL, "type": "swing", "limit": 200})
}

/// The arguments of a long at market, with its stop and target at the swings nearest to these prices.
pub fn long(levels: &Value, stop: f64, target: f64) -> Value {
    json!({
        "symbol": SYMBOL,
        "side": "long",
        "stop_level_id": swing_near(levels, stop),
        "target_level_id": swing_near(levels, target),
        "reason": "the coil should break upward",
    })
}

pub fn confirm(proposal: &Value) -> Value {
    json!({"action": "confirm", "proposal_id": proposal["id"]})
}

/// The arguments with one more, or one changed.
pub fn with(arguments: &Value, name: &str, value: impl Into<Value>) -> Value {
    let mut arguments = arguments.clone();
    arguments[name] = value.into();
    arguments
}
