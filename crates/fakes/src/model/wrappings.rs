//! The ways in which real servers and models wrap a call, none of which changes what it means.

use serde_json::{Map, Value, json};

use super::Say;

/// Turns a tool's name and arguments into a reply.
pub type Wrapping = fn(&str, Value) -> Say;

pub const WRAPPINGS: [(&str, Wrapping); 23] = [
    ("none", call),
    ("nested values as JSON text", |tool, arguments| call(tool, each_member(arguments, as_text))),
    ("JSON text at every depth", |tool, arguments| call(tool, each_member(arguments, as_text_throughout))),
    ("arguments encoded twice", |tool, arguments| call(tool, arguments.to_string().into())),
    ("nulls and empty lists left out", |tool, arguments| call(tool, without_empties(arguments))),
    ("null for an empty list", |tool, arguments| {
        call(tool, each_member(arguments, |value| if value == json!([]) { Value::Null } else { value }))
    }),
    ("a list of one as its item", |tool, arguments| call(tool, each_member(arguments, item_if_alone))),
    ("numbers for decimal text", |tool, arguments| call(tool, each_member(arguments, number_if_decimal))),
    ("names in another case", |tool, arguments| call(&tool.to_uppercase(), each_member(arguments, lower_case))),
    ("a namespace", |tool, arguments| call(&format!("functions.{tool}"), arguments)),
    ("a template's marker", |tool, arguments| call(&format!("{tool}<|channel|>commentary"), arguments)),
    ("an envelope", |tool, arguments| call(tool, json!({"input": arguments}))),
    ("a call inside the call", |tool, arguments| call(tool, json!({"name": tool, "arguments": arguments.to_string()}))),
    ("the answer twice", |tool, arguments| {
        let times = if tool.starts_with("submit") { 2 } else { 1 };
        Say::Calls(vec![(tool.to_owned(), arguments); times], String::new())
    }),
    ("Hermes text", |tool, arguments| {
        Say::Text(format!("<tool_call>\n{}\n</tool_call>", json!({"name": tool, "arguments": arguments})))
    }),
    ("Llama text", |tool, arguments| {
        Say::Text(format!("<|python_tag|>{}", json!({"type": "function", "name": tool, "parameters": arguments})))
    }),
    ("Mistral text", |tool, arguments| Say::Text(format!("[TOOL_CALLS]{tool}[ARGS]{arguments}"))),
    ("Harmony text", |tool, arguments| {
        Say::Text(format!("<|channel|>commentary to=functions.{tool} <|constrain|>json<|message|>{arguments}<|call|>"))
    }),
    ("a fenced list of calls", |tool, arguments| {
        let calls = json!([{"id": "1", "function": {"name": tool, "arguments": arguments.to_string()}}]);
        Say::Text(format!("Here it is:\n```json\n{calls:#}\n```"))
    }),
    ("JSON in a function tag", |tool, arguments| Say::Text(format!("<function={tool}>{arguments}</function>"))),
    ("Qwen tags", |tool, arguments| {
        let tags = tagged(&arguments, |key, value| format!("<parameter={key}>\n{value}\n</parameter>\n"));
        Say::Text(format!(
            "<tool_call>\n<function={tool}>\n{}</function>\n</tool_call>",
            tags.replace("\nnull\n", "\nNone\n")
        ))
    }),
    ("DeepSeek tags", |tool, arguments| {
        let tag =
            |key: &str, value| format!("<｜DSML｜parameter name=\"{key}\" string=\"true\">{value}</｜DSML｜parameter>");
        Say::Text(format!("<｜DSML｜invoke name=\"{tool}\">{}</｜DSML｜invoke>", tagged(&arguments, tag)))
    }),
    ("GLM tags", |tool, arguments| {
        let tags =
            tagged(&arguments, |key, value| format!("<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n"));
        Say::Text(format!("<tool_call>{tool}\n{tags}</tool_call>"))
    }),
];

fn call(tool: &str, arguments: Value) -> Say {
    Say::Calls(vec![(tool.to_owned(), arguments)], String::new())
}

fn members(object: &Value) -> &Map<String, Value> {
    object.as_object().unwrap()
}

fn each_member(object: Value, change: fn(Value) -> Value) -> Value {
    members(&object).iter().map(|(key, value)| (key, change(value.clone()))).collect()
}

fn without_empties(object: Value) -> Value {
    let kept = members(&object).iter().filter(|(_, value)| !value.is_null() && **value != json!([]));
    kept.map(|(key, value)| (key, value.clone())).collect()
}

fn as_text(value: Value) -> Value {
    if value.is_string() { value } else { value.to_string().into() }
}

fn as_text_throughout(value: Value) -> Value {
    as_text(match value {
        Value::Object(_) => each_member(value, as_text_throughout),
        Value::Array(items) => items.into_iter().map(as_text_throughout).collect(),
        other => other,
    })
}

fn item_if_alone(value: Value) -> Value {
    match value.as_array().map(Vec::as_slice) {
        Some([item]) => item.clone(),
        _ => value,
    }
}

fn number_if_decimal(value: Value) -> Value {
    value.as_str().and_then(|text| text.parse().ok()).map_or(value, Value::Number)
}

fn lower_case(value: Value) -> Value {
    value.as_str().map(str::to_lowercase).map_or(value, Value::from)
}

fn tagged(arguments: &Value, tag: impl Fn(&str, String) -> String) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    members(arguments).iter().map(|(key, value)| tag(key, text(value))).collect()
}
