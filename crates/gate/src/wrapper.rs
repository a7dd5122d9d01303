//! Finding the JSON in a model's text. The wrapper is tolerant; what is inside it is never repaired.

use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

/// A whole plan is about 2 kB.
const MAX_ANSWER_BYTES: usize = 64 * 1024;

const THINK_OPEN: &str = "<think>";
const THINK_CLOSE: &str = "</think>";

/// The text without the model's hidden reasoning: the only form of it that may be stored or shown.
pub fn public_text(text: &str) -> &str {
    let text = after_reasoning(text);
    text.split_once(THINK_OPEN).map_or(text, |(before, _)| before).trim()
}

/// What is kept of an answer. Prose around the object may be reasoning in some other markup, so it is dropped too.
pub fn recorded_answer(text: &str) -> String {
    clipped(only_object(text).unwrap_or_else(|_| public_text(text)), MAX_ANSWER_BYTES)
}

/// The first `max_chars` characters, with an ellipsis if any were dropped.
pub fn clipped(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Reads the one JSON object in `text` as a `T`, with every field of `T` present and no other.
pub fn parse_strictly<T: Serialize + DeserializeOwned>(text: &str) -> Result<T, String> {
    let json = only_object(text)?;
    let parsed: T = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| clipped(&error.to_string(), 300))?;
    let sent: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let expected = serde_json::to_value(&parsed).map_err(|error| error.to_string())?;
    same_shape(&sent, &expected).map_err(|fault| format!("answer{fault}"))?;
    Ok(parsed)
}

fn after_reasoning(text: &str) -> &str {
    text.rsplit_once(THINK_CLOSE).map_or(text, |(_, after)| after)
}

/// The part of a reply in which an answer may be looked for.
pub(crate) fn answer_text(text: &str) -> Result<&str, String> {
    let text = after_reasoning(text);
    if text.contains(THINK_OPEN) {
        return Err("the reply was cut off while the model was still reasoning".into());
    }
    if text.len() > MAX_ANSWER_BYTES {
        return Err(format!("the answer is longer than {MAX_ANSWER_BYTES} bytes"));
    }
    Ok(text)
}

/// Prose and code fences around the object are skipped. Two objects are ambiguous.
fn only_object(text: &str) -> Result<&str, String> {
    let text = answer_text(text)?;
    if text.trim_start().starts_with('[') && serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return Err("the answer is a list, not an object".into());
    }
    let (object, rest) = next_object(text)?.ok_or("the reply holds no JSON object")?;
    match next_object(rest)? {
        Some(_) => Err("the reply holds more than one JSON object".into()),
        None => Ok(object),
    }
}

/// The first object in `text`, and the text after it. A brace that no quoted key follows is prose.
fn next_object(text: &str) -> Result<Option<(&str, &str)>, String> {
    let opens_object = |&at: &usize| text[at + 1..].trim_start().starts_with(['"', '}']);
    let Some(start) = text.match_indices('{').map(|(at, _)| at).find(opens_object) else {
        return Ok(None);
    };
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Err(error)) => Err(format!("the JSON is invalid or cut off: {error}")),
        _ => Ok(Some(text[start..].split_at(values.byte_offset()))),
    }
}

/// Serde alone would take an array for an object, an object for an enum's name, and a missing field for null.
fn same_shape(sent: &Value, expected: &Value) -> Result<(), String> {
    match (sent, expected) {
        (Value::Object(sent), Value::Object(expected)) => expected.iter().try_for_each(|(key, expected)| {
            let sent = sent.get(key).ok_or_else(|| format!(": missing field `{key}`"))?;
            same_shape(sent, expected).map_err(|fault| format!(".{key}{fault}"))
        }),
        (Value::Array(sent), Value::Array(expected)) => {
            sent.iter().zip(expected).enumerate().try_for_each(|(index, (sent, expected))| {
                same_shape(sent, expected).map_err(|fault| format!("[{index}]{fault}"))
            })
        }
        (_, Value::Object(_)) => Err(": expected an object".into()),
        (Value::Object(_) | Value::Array(_), _) => Err(": expected a single value".into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_object_in_its_wrapper() {
        for text in [
            r#"{"a": {"b": "}"}}"#,
            "<think>{\"a\": 1}</think>\n```json\n{\"a\": {\"b\": \"}\"}}\n```",
            r#"reasoning {"x": 1}</think>{"a": {"b": "}"}}"#,
            r#"Using {this} level: {"a": {"b": "}"}} as shown."#,
        ] {
            assert_eq!(only_object(text), Ok(r#"{"a": {"b": "}"}}"#), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_cut_off_or_ambiguous() {
        for (text, cause) in [
            (r#"<think>so {"a": 1}"#, "still reasoning"),
            (r#"{"a": {"b": 1}, "c"#, "cut off"),
            (r#"{"a": 1} or {"a": 2}"#, "more than one"),
            (r#"{"a": 1} no, rather {"a":"#, "cut off"),
            ("I would keep it.", "no JSON object"),
        ] {
            assert!(only_object(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn public_text_has_no_reasoning() {
        assert_eq!(public_text("<think>a</think> b <think>c</think> d"), "d");
        assert_eq!(public_text("a <think>never closed"), "a");
        assert_eq!(recorded_answer(r#"<thought>a</thought>{"b": 1}"#), r#"{"b": 1}"#);
    }
}
