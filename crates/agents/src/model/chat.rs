//! The Chat Completions wire format, which Gemini, OpenRouter, DeepSeek and most other servers speak.

use lastword_gate::run::{Fault, Usage};
use serde_json::{Value, json};

use super::{
    Content, Conversation, Message, Reply, Sealed, cut_off, ended_with, function_calls, function_tool, items,
    model_error, text_of, tokens, visible_text,
};
use crate::Provider;

pub(super) fn body(provider: Provider, model: &str, conversation: &Conversation) -> Value {
    let mut messages = vec![json!({"role": "system", "content": conversation.system})];
    for message in &conversation.messages {
        match message {
            Message::User(text) => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(Sealed(raw)) => messages.extend(returned(raw, conversation)),
            Message::ToolResults(outputs) => messages.extend(outputs.iter().map(
                |output| json!({"role": "tool", "tool_call_id": output.call_id, "content": output.result.to_string()}),
            )),
        }
    }
    let mut tools: Value = conversation.tools.iter().map(function_tool).collect();
    let is_gemini = provider == Provider::Gemini || (provider == Provider::OpenRouter && model.contains("google/"));
    if is_gemini {
        fit_for_gemini(&mut tools);
    }
    let mut body = json!({"model": model, "messages": messages, "tools": tools});
    // The others cache unasked.
    if provider == Provider::OpenRouter && model.contains("anthropic/") {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    body
}

/// A message as it goes back. Servers send an empty list of calls, and even an empty message, but refuse to get either.
fn returned(raw: &Value, conversation: &Conversation) -> Option<Value> {
    let mut message = raw.as_object()?.clone();
    if items(&raw["tool_calls"]).is_empty() {
        message.shift_remove("tool_calls");
        return (!visible_text(&raw["content"]).trim().is_empty()).then_some(message.into());
    }
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    for name in calls.filter_map(|call| call.pointer_mut("/function/name")) {
        *name = conversation.acceptable_name(name);
    }
    Some(message.into())
}

/// Gemini has refused `additionalProperties`, and parameters that have no properties.
fn fit_for_gemini(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                fit_for_gemini(item);
            }
        }
        Value::Object(members) => {
            members.shift_remove("additionalProperties");
            members.retain(|key, member| key != "parameters" || member["properties"] != json!({}));
            for member in members.values_mut() {
                fit_for_gemini(member);
            }
        }
        _ => {}
    }
}

pub(super) fn reply(body: &Value) -> Result<Reply, Fault> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let content = match choice["finish_reason"].as_str() {
        Some("length") => Err(cut_off()),
        Some(reason @ ("content_filter" | "error" | "insufficient_system_resource")) => {
            Err(ended_with(reason, &choice["error"]["message"]))
        }
        _ if !message.is_object() => return Err(model_error("the reply has no choices[0].message")),
        _ if !text_of(&message["refusal"]).is_empty() => Err(ended_with("refusal", &message["refusal"])),
        _ => Ok(Content { text: visible_text(&message["content"]), tool_requests: function_calls(message) }),
    };
    Ok(Reply { message: Sealed(message.clone()), usage: usage(&body["usage"]), content })
}

fn usage(counted: &Value) -> Usage {
    let input_tokens = tokens(&counted["prompt_tokens"]);
    // Gemini bills its thinking, and counts it only in the total.
    let beyond_the_prompt = tokens(&counted["total_tokens"]).saturating_sub(input_tokens);
    let details = &counted["prompt_tokens_details"];
    Usage {
        input_tokens,
        output_tokens: tokens(&counted["completion_tokens"]).max(beyond_the_prompt),
        // DeepSeek has a name of its own for these.
        cache_read_tokens: tokens(&details["cached_tokens"]).max(tokens(&counted["prompt_cache_hit_tokens"])),
        cache_write_tokens: tokens(&details["cache_write_tokens"]),
        is_estimate: false,
    }
}
