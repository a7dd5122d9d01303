//! A signal that came as JSON.

use lastword_engine::signals::{RawSignal, SignalFault::Malformed, SignalRefusal};
use lastword_gate::wrapper::clipped;
use serde_json::{Map, Value};

/// Numbers may be strings. A null price is refused: it is what a chart sends for a plot with no value, and code must
/// not choose a stop for a sender who meant to give one.
pub fn signal_of_json(fields: Map<String, Value>) -> Result<RawSignal, SignalRefusal> {
    let mut texts = Vec::new();
    for (name, value) in fields {
        let is_price = ["entry", "stop_loss", "take_profit"].contains(&name.to_lowercase().as_str());
        let text = match value {
            Value::String(text) => text,
            Value::Null if !is_price => String::new(),
            Value::Null | Value::Number(_) => value.to_string(),
            _ => return Err(Malformed.because(format!("`{}` has to be text or a number", clipped(&name, 40)))),
        };
        texts.push((name, text));
    }
    RawSignal::from_fields(texts)
}
