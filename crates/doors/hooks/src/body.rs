//! A webhook's body: JSON or a form, whatever its content type says.

use lastword_engine::signals::{RawSignal, SignalFault::Malformed, SignalRefusal};
use lastword_gate::wrapper::clipped;
use lastword_views::input::signal_of_json;

pub fn read(body: &[u8]) -> Result<RawSignal, SignalRefusal> {
    let text = String::from_utf8_lossy(body);
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with(['{', '[']) {
        return from_json(text);
    }
    if !text.contains('=') {
        let start = clipped(text, 60);
        return Err(Malformed.because(format!("the body is neither JSON nor a form: {start:?}")));
    }
    RawSignal::from_fields(form_urlencoded::parse(text.as_bytes()).into_owned())
}

fn from_json(text: &str) -> Result<RawSignal, SignalRefusal> {
    // People leave line breaks inside an alert's strings, where JSON allows none.
    let error = match serde_json::from_str(&text.replace(['\r', '\n', '\t'], " ")) {
        Ok(fields) => return signal_of_json(fields),
        Err(error) => error,
    };
    Err(Malformed.because(match text.find("{{") {
        Some(at) => format!("a placeholder was not filled in: {}", clipped(&text[at..], 40)),
        None if text.contains("NaN") => "a value is NaN, as a plot with no value gives".into(),
        None => format!("the body is not one JSON object: {error}"),
    }))
}
