//! Calls that a model wrote into its text.

use serde_json::{Map, Value};

use super::{
    ToolSpec,
    envelope::{held_calls, named_call},
    json::{self, Found},
    only, tags, tool_named, words,
};
use crate::wrapper::answer_text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WrittenCall {
    /// As the model wrote it. `None` for a bare object.
    pub name: Option<String>,
    /// Still wrapped.
    pub arguments: Value,
}

/// Every call and bare object in a reply's text, in order. Hidden reasoning is not searched.
pub fn calls_in(text: &str, tools: &[ToolSpec]) -> Result<Vec<WrittenCall>, String> {
    let text = json::unquoted(answer_text(text)?);
    let mut rest = text.as_str();
    let mut calls = Vec::new();
    while let Some(tagged) = tags::next_call(rest)? {
        calls.extend(json_calls(tagged.before, tools)?);
        calls.push(WrittenCall { name: Some(tagged.name.to_owned()), arguments: tagged.arguments });
        rest = tagged.after;
    }
    calls.extend(json_calls(rest, tools)?);
    Ok(calls)
}

fn json_calls(text: &str, tools: &[ToolSpec]) -> Result<Vec<WrittenCall>, String> {
    let mut calls = Vec::new();
    for Found { before, object } in json::objects_in(text)? {
        let objects = held_calls(&object).unwrap_or(std::slice::from_ref(&object));
        calls.extend(objects.iter().map(|object| as_call(object, before, tools)));
    }
    Ok(calls)
}

fn as_call(object: &Value, before: &str, tools: &[ToolSpec]) -> WrittenCall {
    if let Some(call) = named_call(object) {
        let arguments = call.arguments.filter(|arguments| !arguments.is_null()).cloned();
        return WrittenCall { name: Some(call.name.to_owned()), arguments: arguments.unwrap_or(Map::new().into()) };
    }
    let keys = || object.as_object().into_iter().flat_map(Map::keys);
    let keyed_by_name = only(keys()).and_then(|key| tool_named(tools, key));
    // Templates differ in what they put between a name and its arguments, and prose can mention a tool in passing. So
    // the last tool that was named counts, and only if it takes these arguments.
    let last_named = words(before).rev().find_map(|word| tool_named(tools, word));
    let tool = keyed_by_name.or(last_named.filter(|tool| keys().all(|key| tool.takes(key))));
    WrittenCall { name: tool.map(|tool| tool.name.clone()), arguments: object.clone() }
}
