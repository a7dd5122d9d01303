//! Ollama's own wire format. Its OpenAI-compatible one cannot set the context, and silently cuts what does not fit.

use lastword_gate::run::{Fault, Usage};
use serde_json::{Value, json};

use super::{
    Content, Conversation, Message, Reply, Sealed, cut_off, ended_with, estimate, function_calls, function_tool,
    model_error, text_of, tokens,
};

/// Room for a run that calls every tool, and for the model's thinking.
const CONTEXT_TOKENS: u32 = 32_768;

/// Keys of Chat Completions, and what this format calls them.
pub(super) const RENAMED: &[(&str, &str)] = &[
    ("reasoning_effort", "think"),
    ("max_tokens", "options.num_predict"),
    ("temperature", "options.temperature"),
    ("top_p", "options.top_p"),
    ("seed", "options.seed"),
    ("stop", "options.stop"),
    ("frequency_penalty", "options.frequency_penalty"),
    ("presence_penalty", "options.presence_penalty"),
    ("response_format", "format"),
];

pub(super) fn body(model: &str, conversation: &Conversation) -> Value {
    let mut messages = vec![json!({"role": "system", "content": conversation.system})];
    for message in &conversation.messages {
        match message {
            Message::User(text) => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(Sealed(raw)) => messages.push(raw.clone()),
            Message::ToolResults(outputs) => messages.extend(outputs.iter().map(|output| {
                let content = output.result.to_string();
                json!({"role": "tool", "tool_name": output.tool, "tool_call_id": output.call_id, "content": content})
            })),
        }
    }
    json!({
        "model": model,
        "messages": messages,
        "tools": conversation.tools.iter().map(function_tool).collect::<Value>(),
        "stream": false,
        "options": {"num_ctx": CONTEXT_TOKENS},
        // What still does not fit has to be an error. Otherwise the oldest turns, with the setup in them, are dropped.
        "truncate": false,
        "shift": false,
    })
}

/// Older servers ignore `truncate`, so a request that cannot fit is never sent.
pub(super) fn check_fit(body: &Value, request_bytes: usize) -> Result<(), Fault> {
    let needed = estimate::fewest_tokens(request_bytes);
    match body["options"]["num_ctx"].as_u64() {
        Some(context) if context < needed => Err(model_error(format!(
            "this turn needs over {needed} tokens of context and has {context}; raise options.num_ctx in extra_body"
        ))),
        _ => Ok(()),
    }
}

pub(super) fn reply(body: &Value) -> Result<Reply, Fault> {
    let message = &body["message"];
    if !message.is_object() {
        return Err(model_error("the reply has no message"));
    }
    let content = match body["done_reason"].as_str() {
        _ if body["done"] != true => Err(cut_off()),
        Some("length") => Err(cut_off()),
        None | Some("stop") => {
            Ok(Content { text: text_of(&message["content"]), tool_requests: function_calls(message) })
        }
        Some(other) => Err(ended_with(other, &Value::Null)),
    };
    let usage = Usage {
        input_tokens: tokens(&body["prompt_eval_count"]),
        output_tokens: tokens(&body["eval_count"]),
        ..Usage::default()
    };
    Ok(Reply { message: Sealed(message.clone()), usage, content })
}
