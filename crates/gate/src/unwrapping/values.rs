//! Gives each value the type that its schema asks for, where that changes nothing about what it says.

use rust_decimal::prelude::ToPrimitive;
use serde_json::{Map, Number, Value};

use super::{json, only};
use crate::number::parse_decimal;

/// How null is spelt by a server that turns every value into text.
const NOTHING: [&str; 3] = ["", "null", "none"];

pub(super) fn conformed(value: Value, schema: &Value) -> Result<Value, String> {
    let schema = without_null(schema);
    Ok(match schema["type"].as_str() {
        Some("object") => object(value, schema)?,
        Some("array") => list(value, &schema["items"])?,
        Some("string") => text(&value, schema).unwrap_or(value),
        Some("integer") => whole_number(&value).unwrap_or(value),
        Some("number") => number(&value).unwrap_or(value),
        Some("boolean") => boolean(&value).unwrap_or(value),
        _ => value,
    })
}

/// The object or list that a string encodes. Anything else is returned as it is.
pub(super) fn decoded(value: Value) -> Result<Value, String> {
    let Some(text) = value.as_str().map(json::unquoted) else { return Ok(value) };
    if text.trim_start().starts_with(['{', '[']) { json::parse(&text) } else { Ok(value) }
}

fn object(value: Value, schema: &Value) -> Result<Value, String> {
    let mut value = decoded(value)?;
    if let Some([alone]) = value.as_array_mut().map(Vec::as_mut_slice) {
        value = decoded(alone.take())?;
    }
    let Value::Object(mut members) = value else { return Ok(value) };
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
        match members.get_mut(name).filter(|value| !means_nothing(value, property)) {
            Some(value) => {
                let in_this = |why| format!("`{name}`: {why}");
                *value = conformed(value.take(), property).map_err(in_this)?;
            }
            None if is_required => fill_in(&mut members, name, property),
            None => {
                members.shift_remove(name);
            }
        }
    }
    Ok(members.into())
}

/// Servers drop nulls and empty lists, so those two are put back. Nothing else is.
fn fill_in(members: &mut Map<String, Value>, name: &str, schema: &Value) {
    if choices(schema).any(|choice| choice["type"] == "null") {
        members.insert(name.to_owned(), Value::Null);
    } else if schema["type"] == "array" {
        members.insert(name.to_owned(), Value::Array(Vec::new()));
    }
}

fn means_nothing(value: &Value, schema: &Value) -> bool {
    let schema = without_null(schema);
    let Some(text) = value.as_str().map(str::trim) else { return value.is_null() };
    let is_free_text = schema["type"] == "string" && schema["enum"].is_null();
    let is_a_name = names(schema).any(|name| name.eq_ignore_ascii_case(text));
    !is_free_text && !is_a_name && NOTHING.iter().any(|nothing| nothing.eq_ignore_ascii_case(text))
}

fn list(value: Value, item_schema: &Value) -> Result<Value, String> {
    let mut value = decoded(value)?;
    // A list that passed through XML comes as `{"item": …}`.
    if value.as_object().and_then(|members| only(members.keys())).is_some_and(|key| key == "item") {
        value = value["item"].take();
    }
    let items = match value {
        Value::Array(items) => items,
        alone => vec![alone],
    };
    items.into_iter().map(|item| conformed(item, item_schema)).collect()
}

fn text(value: &Value, schema: &Value) -> Option<Value> {
    // A fraction is left alone, because the digits that were written are no longer known.
    if value.is_i64() || value.is_u64() {
        return Some(value.to_string().into());
    }
    let sent = json::unquoted(value.as_str()?);
    // Beside a digit, case has a meaning: 1m is a minute and 1M a month.
    let has_digit = sent.contains(|letter: char| letter.is_ascii_digit());
    let is_meant = |name: &&str| if has_digit { *name == sent.trim() } else { name.eq_ignore_ascii_case(sent.trim()) };
    only(names(schema).filter(is_meant)).map(Value::from)
}

fn whole_number(value: &Value) -> Option<Value> {
    let written = value.as_str().map_or_else(|| value.to_string(), json::unquoted);
    let number = parse_decimal(&written).ok().filter(|number| number.is_integer())?;
    number.to_i64().map(Value::from)
}

fn number(value: &Value) -> Option<Value> {
    let written = json::unquoted(value.as_str()?);
    let number: Number = written.trim().parse().ok()?;
    let is_exact = parse_decimal(&number.to_string()).ok()? == parse_decimal(&written).ok()?;
    is_exact.then_some(number.into())
}

fn boolean(value: &Value) -> Option<Value> {
    value.as_str()?.trim().to_ascii_lowercase().parse::<bool>().ok().map(Value::from)
}

/// The one thing other than null that a schema allows. With several, the schema itself, which names no type.
fn without_null(schema: &Value) -> &Value {
    only(choices(schema).filter(|choice| choice["type"] != "null")).unwrap_or(schema)
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    schema["anyOf"].as_array().into_iter().flatten()
}

fn names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str)
}
