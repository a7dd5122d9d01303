//! Objects that only hold a call's arguments, such as `{"name": …, "arguments": …}` and `{"input": …}`.

use serde_json::{Map, Value};

use super::{ToolSpec, json::MAX_LAYERS, only, values::decoded};

/// Keys that say nothing about what they hold. Any other, such as `dry_run` or `rejected`, may change its meaning.
const HOLDERS: [&str; 8] = ["arguments", "args", "input", "parameters", "params", "properties", "kwargs", "json"];
/// Keys that hold a whole call, or a list of calls.
const CALL_HOLDERS: [&str; 5] = ["function", "function_call", "functionCall", "tool_call", "tool_calls"];
const NAMES: [&str; 5] = ["name", "tool", "tool_name", "function", "recipient_name"];
/// What a wire format puts beside a call.
const LABELS: [&str; 4] = ["id", "call_id", "index", "type"];

pub(super) struct NamedCall<'a> {
    pub name: &'a str,
    pub arguments: Option<&'a Value>,
}

/// The arguments for `tool`, out of any envelopes.
pub(super) fn opened(mut sent: Value, tool: &ToolSpec) -> Result<Value, String> {
    for _ in 0..MAX_LAYERS {
        sent = decoded(sent)?;
        let Some(contents) = contents(&sent, tool) else { break };
        sent = contents.clone();
    }
    Ok(sent)
}

fn contents<'a>(sent: &'a Value, tool: &ToolSpec) -> Option<&'a Value> {
    if let Some(call) = named_call(sent) {
        return call.arguments.filter(|_| tool.is_called(call.name));
    }
    let (key, contents) = only(unlabelled(sent.as_object()?))?;
    // A plan may come as `{"plan": …}` or as `{"submit_plan": …}`.
    let is_its_subject = tool.name.strip_prefix("submit_") == Some(key);
    let only_holds = HOLDERS.contains(&key) || is_its_subject || tool.is_called(key);
    (only_holds && !tool.takes(key)).then_some(contents)
}

/// Reads an object that has a tool's name, perhaps its arguments, and nothing else.
pub(super) fn named_call(value: &Value) -> Option<NamedCall<'_>> {
    let members = value.as_object()?;
    if let Some(calls) = held_calls(value) {
        return named_call(only(calls)?);
    }
    let (names, others): (Vec<_>, Vec<_>) = unlabelled(members).partition(|(key, _)| NAMES.contains(key));
    let (_, name) = only(names)?;
    let arguments = match others[..] {
        [] => None,
        [(key, arguments)] if HOLDERS.contains(&key) => Some(arguments),
        _ => return None,
    };
    Some(NamedCall { name: name.as_str()?, arguments })
}

/// The calls in an object such as `{"tool_calls": […]}`.
pub(super) fn held_calls(value: &Value) -> Option<&[Value]> {
    let (_, held) = only(unlabelled(value.as_object()?)).filter(|(key, _)| CALL_HOLDERS.contains(key))?;
    match held {
        Value::Array(calls) => Some(calls),
        Value::Object(_) => Some(std::slice::from_ref(held)),
        _ => None,
    }
}

fn unlabelled(members: &Map<String, Value>) -> impl Iterator<Item = (&str, &Value)> {
    members.iter().map(|(key, value)| (key.as_str(), value)).filter(|(key, _)| !LABELS.contains(key))
}
