//! A provider's error in its own words, up to the point where it starts to quote the model's hidden reasoning.

use std::collections::HashSet;

use lastword_gate::wrapper::{clipped, public_text};
use serde_json::Value;

use super::Sealed;

const MAX_CHARS: usize = 500;
/// Gateways put the error that they got inside their own.
const MAX_NESTING: usize = 3;

/// This many letters and digits in a row, in common with a hidden text, are a quotation and no coincidence.
const QUOTATION: usize = 20;
/// After a quotation mark, this many are enough: servers shorten what they quote.
const OPENING: usize = 6;
/// What follows these is the model's raw output, which we never saw and so could not recognise.
const RAW_OUTPUT: [&str; 3] = ["<think>", "raw='", "Failed to parse input"];
/// What follows these is part of our request, or is escaped beyond recognition.
const ECHO: [&str; 4] = ["{\"", "{'", "{\\\"", "\\u"];
/// The parts of an assistant's message that hold no reasoning, and that an error has good cause to name.
const PUBLIC_KEYS: [&str; 10] =
    ["type", "role", "id", "call_id", "name", "status", "phase", "arguments", "input", "refusal"];

/// The error in a reply. Gemini wraps its own in a list, and OpenRouter reports some inside a 200.
pub(super) fn error_in(body: &Value) -> Option<&Value> {
    body.get(0).unwrap_or(body).get("error").filter(|error| !error.is_null())
}

/// What an error's body says: its kind, its message, and the same of any error inside it.
pub(super) fn words(body: &str) -> String {
    let mut words = Vec::new();
    collect_words(body, MAX_NESTING, &mut words);
    words.dedup();
    words.join(": ")
}

fn collect_words(text: &str, depth: usize, words: &mut Vec<String>) {
    let body = serde_json::from_str::<Value>(text).ok().filter(|body| body.is_object() || body.is_array());
    let Some(body) = body else {
        words.extend(Some(text.trim().to_owned()).filter(|text| !text.is_empty()));
        return;
    };
    let error = error_in(&body).unwrap_or(&body);
    let upstream = &error["metadata"]["raw"];
    let parts =
        [error, &error["type"], &error["code"], &error["status"], &error["message"], &error["detail"], upstream];
    for part in parts.into_iter().filter_map(Value::as_str).filter(|_| depth > 0) {
        collect_words(part, depth - 1, words);
    }
}

/// As much of `message` as may be stored and shown, on one line.
pub(super) fn without_reasoning<'a>(message: &str, sealed: impl Iterator<Item = &'a Sealed>) -> String {
    let mut hidden = Vec::new();
    for Sealed(message) in sealed {
        collect_hidden(message, &mut hidden);
    }
    // A little more than is shown, so that a quotation which begins near the end is still recognised.
    let message = clipped(message, 2 * MAX_CHARS);
    let echoes = if hidden.is_empty() { &[][..] } else { &ECHO };
    let markers = RAW_OUTPUT.iter().chain(echoes).filter_map(|marker| message.find(marker));
    let kept = match markers.chain(first_quotation(&message, &hidden)).min() {
        Some(end) => format!("{}[quotation left out]", &message[..end]),
        None => message,
    };
    clipped(&Vec::from_iter(public_text(&kept).split_whitespace()).join(" "), MAX_CHARS)
}

/// Only letters and digits are compared, so that escaping and re-spacing hide nothing.
fn collect_hidden(value: &Value, hidden: &mut Vec<Vec<char>>) {
    match value {
        Value::String(text) => hidden.push(letters(text).map(|(_, letter)| letter).collect()),
        Value::Array(items) => {
            for item in items {
                collect_hidden(item, hidden);
            }
        }
        Value::Object(members) => {
            let private = members.iter().filter(|(key, _)| !PUBLIC_KEYS.contains(&key.as_str()));
            for (_, member) in private {
                collect_hidden(member, hidden);
            }
        }
        _ => {}
    }
}

/// Each letter and digit with its place, but for the `n` of an escaped line break and the like.
fn letters(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|(at, letter)| letter.is_alphanumeric() && !text[..*at].ends_with('\\'))
}

/// Where `message` first quotes any of the hidden texts.
fn first_quotation(message: &str, hidden: &[Vec<char>]) -> Option<usize> {
    let (places, said): (Vec<usize>, Vec<char>) = letters(message).unzip();
    let runs_said: HashSet<&[char]> = said.windows(QUOTATION).collect();
    let runs_hidden = hidden.iter().flat_map(|text| text.windows(QUOTATION));
    let shared: HashSet<&[char]> = runs_hidden.filter(|run| runs_said.contains(run)).collect();
    let quotes_from = |index: usize| {
        let rest = &said[index..];
        let before = message[..places[index]].trim_end_matches(|mark: char| !mark.is_alphanumeric());
        let follows_a_mark = message[before.len()..places[index]].contains(['"', '\'']);
        let opens = |text: &Vec<char>| {
            let needed = if follows_a_mark { OPENING } else { QUOTATION };
            text.len() >= OPENING && rest.starts_with(&text[..needed.min(text.len())])
        };
        rest.get(..QUOTATION).is_some_and(|run| shared.contains(run)) || hidden.iter().any(opens)
    };
    (0..said.len()).find(|index| quotes_from(*index)).map(|index| places[index])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const THOUGHT: &str =
        "Privately, the context length matters.\nI doubt this \"swing\" at 1826.55 will hold for long.";

    fn shown(message: &str) -> String {
        let sealed = Sealed(json!({"role": "assistant", "reasoning_content": THOUGHT, "id": "call_0123456789"}));
        without_reasoning(message, [&sealed].into_iter())
    }

    #[test]
    fn an_error_that_quotes_no_reasoning_is_whole() {
        for message in [
            "messages.1.content.0: Invalid `signature` in `thinking` block.",
            "No tool output found for function call 'call_0123456789'.",
            "the input length exceeds the context length",
        ] {
            assert_eq!(shown(message), message);
        }
    }

    #[test]
    fn an_error_is_kept_up_to_where_it_quotes_reasoning_however_that_is_written() {
        for quotation in [
            THOUGHT.to_owned(),
            THOUGHT[30..].to_owned(),
            THOUGHT[30..].escape_default().to_string(),
            json!({"reasoning_content": THOUGHT}).to_string(),
            "'Privately, t...for long.'".to_owned(),
            "\\u79c1\\u306f".to_owned(),
            "raw='never sent to us'".to_owned(),
            "<think>never sent to us</think>".to_owned(),
        ] {
            let shown = shown(&format!("Bad value: {quotation}"));
            assert_eq!(shown.replace('\'', ""), "Bad value: [quotation left out]", "{quotation}");
        }
    }

    #[test]
    fn the_words_are_found_in_every_shape_of_error() {
        let upstream = json!({"error": {"message": "No."}}).to_string();
        for (body, said) in [
            (json!({"error": {"type": "invalid_request_error", "message": "No."}}), "invalid_request_error: No."),
            (
                json!([{"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": "No."}}]),
                "INVALID_ARGUMENT: No.",
            ),
            (json!({"error": {"message": "Upstream", "metadata": {"raw": upstream}}}), "Upstream: No."),
            (json!({"error": upstream}), "No."),
            (json!({"detail": "No."}), "No."),
        ] {
            assert_eq!(words(&body.to_string()), said);
        }
        assert_eq!(words("404 page not found\n"), "404 page not found");
    }
}
