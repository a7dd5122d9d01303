//! Finding JSON in text. An object that repeats a key has two meanings, so it is refused.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use crate::wrapper::clipped;

/// How many times over a value may have been encoded or enclosed.
pub(super) const MAX_LAYERS: usize = 4;

/// An object, with the text between it and the one before.
pub(super) struct Found<'a> {
    pub before: &'a str,
    pub object: Value,
}

/// The whole of `text` as one value.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map(|Unambiguous(value)| value).map_err(invalid)
}

/// What a text says, if it is wholly a JSON string, however many times it was encoded. Otherwise the text itself.
pub(super) fn unquoted(text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..MAX_LAYERS {
        let Ok(inner) = serde_json::from_str(&text) else { break };
        text = inner;
    }
    text
}

/// Every outermost object, and the members of every outermost list of objects. The rest is prose or markup.
pub(super) fn objects_in(mut text: &str) -> Result<Vec<Found<'_>>, String> {
    let mut found = Vec::new();
    while let Some(start) = text.match_indices(['{', '[']).map(|(at, _)| at).find(|at| opens_json(&text[*at..])) {
        let (before, json) = text.split_at(start);
        let mut values = serde_json::Deserializer::from_str(json).into_iter();
        let Some(Unambiguous(value)) = values.next().transpose().map_err(invalid)? else { break };
        text = &json[values.byte_offset()..];
        if continues_json(text) {
            return Err("the JSON is invalid: it goes on after its last bracket".into());
        }
        match value {
            Value::Array(members) => found.extend(members.into_iter().map(|object| Found { before, object })),
            object => found.push(Found { before, object }),
        }
    }
    Ok(found)
}

/// A brace that no quoted key follows is prose, and so is a bracket that no brace follows.
fn opens_json(text: &str) -> bool {
    let inside_list = text.strip_prefix('[').map_or(text, str::trim_start);
    inside_list.strip_prefix('{').is_some_and(|members| members.trim_start().starts_with(['"', '}']))
}

/// An object that was closed too early must not pass for one with fewer members.
fn continues_json(rest: &str) -> bool {
    let rest = rest.trim_start();
    rest.starts_with(['}', ']']) || rest.trim_start_matches(',').trim_start().starts_with('"')
}

fn invalid(error: serde_json::Error) -> String {
    if error.is_data() { error.to_string() } else { format!("the JSON is invalid or cut off: {error}") }
}

/// A value in which no object repeats a key. `Value` itself would silently keep the last.
struct Unambiguous(Value);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UnambiguousVisitor).map(Unambiguous)
    }
}

struct UnambiguousVisitor;

impl<'de> Visitor<'de> for UnambiguousVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Unambiguous(item)) = list.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, Unambiguous(value))) = object.next_entry::<String, _>()? {
            insert_once(&mut members, key, value).map_err(Error::custom)?;
        }
        Ok(members.into())
    }
}

pub(super) fn insert_once(members: &mut Map<String, Value>, key: String, value: Value) -> Result<(), String> {
    if members.contains_key(&key) {
        return Err(format!("`{}` is given twice", clipped(&key, 60)));
    }
    members.insert(key, value);
    Ok(())
}
