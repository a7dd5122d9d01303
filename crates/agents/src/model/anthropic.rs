//! Anthropic's Messages wire format.

use lastword_gate::run::{Fault, Usage};
use serde_json::{Value, json};

use super::{
    Content, Conversation, Message, Reply, Sealed, ToolOutput, ToolRequest, ToolSpec, arguments_of, cut_off,
    ended_with, items, model_error, text_of, tokens, visible_text,
};

/// The API requires a limit, and thinking counts toward it.
const MAX_TOKENS: u32 = 8192;

pub(super) fn body(model: &str, conversation: &Conversation) -> Value {
    let messages = conversation.messages.iter().filter_map(|message| match message {
        Message::User(text) => Some(json!({"role": "user", "content": text})),
        Message::Assistant(Sealed(blocks)) => returned(items(blocks)),
        Message::ToolResults(outputs) => {
            Some(json!({"role": "user", "content": outputs.iter().map(tool_result).collect::<Value>()}))
        }
    });
    let tool =
        |tool: &ToolSpec| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
    json!({
        "model": model,
        "max_tokens": MAX_TOKENS,
        "system": conversation.system,
        "messages": messages.collect::<Value>(),
        "tools": conversation.tools.iter().map(tool).collect::<Value>(),
        // Anthropic caches only when asked. Each turn then reads the ones before it from the cache.
        "cache_control": {"type": "ephemeral"},
    })
}

/// A turn as it goes back. The API can reply with blank text or with nothing, but refuses to get either.
fn returned(blocks: &[Value]) -> Option<Value> {
    let is_blank = |block: &Value| block["type"] == "text" && text_of(&block["text"]).trim().is_empty();
    let kept: Vec<_> = blocks.iter().filter(|block| !is_blank(block)).collect();
    let says_something = kept.iter().any(|block| block["type"] == "text" || block["type"] == "tool_use");
    says_something.then(|| json!({"role": "assistant", "content": kept}))
}

fn tool_result(output: &ToolOutput) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": output.call_id,
        "content": output.result.to_string(),
        "is_error": output.result.get("error").is_some(),
    })
}

pub(super) fn reply(body: &Value) -> Result<Reply, Fault> {
    let blocks = body["content"].as_array().ok_or_else(|| model_error("the reply has no content list"))?;
    let tool_requests = blocks.iter().filter(|block| block["type"] == "tool_use").map(|block| ToolRequest {
        id: text_of(&block["id"]),
        name: text_of(&block["name"]),
        arguments: arguments_of(&block["input"]),
    });
    let content = match body["stop_reason"].as_str().unwrap_or_default() {
        "end_turn" | "tool_use" => {
            Ok(Content { text: visible_text(&body["content"]), tool_requests: tool_requests.collect() })
        }
        "max_tokens" | "model_context_window_exceeded" => Err(cut_off()),
        other => Err(ended_with(other, &body["stop_details"]["explanation"])),
    };
    Ok(Reply { message: Sealed(body["content"].clone()), usage: usage(&body["usage"]), content })
}

fn usage(counted: &Value) -> Usage {
    let cache_read_tokens = tokens(&counted["cache_read_input_tokens"]);
    let cache_write_tokens = tokens(&counted["cache_creation_input_tokens"]);
    // Unlike OpenAI's, this input count leaves out what was cached.
    let uncached = tokens(&counted["input_tokens"]);
    Usage {
        input_tokens: uncached.saturating_add(cache_read_tokens).saturating_add(cache_write_tokens),
        output_tokens: tokens(&counted["output_tokens"]),
        cache_read_tokens,
        cache_write_tokens,
        is_estimate: false,
    }
}
