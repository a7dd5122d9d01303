//! Anthropic's Messages wire format.

use lastword_gate::{
    run::{Fault, Usage},
    wrapper::clipped,
};
use serde_json::{Value, json};

use super::{
    Content, Message, Reply, Request, Sealed, ToolRequest, arguments_of, cut_off, model_error, text_of, visible_text,
};

/// The API requires a limit, and thinking counts toward it.
const MAX_TOKENS: u32 = 8192;

pub(super) fn body(model: &str, request: &Request) -> Value {
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant(Sealed(blocks)) => json!({"role": "assistant", "content": blocks}),
        Message::ToolResults(outputs) => {
            let results = outputs.iter().map(|output| {
                let (Ok(content) | Err(content)) = &output.result;
                json!({
                    "type": "tool_result",
                    "tool_use_id": output.call_id,
                    "content": content,
                    "is_error": output.result.is_err(),
                })
            });
            json!({"role": "user", "content": results.collect::<Value>()})
        }
    });
    let tools = request
        .tools
        .iter()
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    json!({
        "model": model,
        "max_tokens": MAX_TOKENS,
        "system": request.system,
        "messages": messages.collect::<Value>(),
        "tools": tools.collect::<Value>(),
    })
}

pub(super) fn reply(body: &Value) -> Result<Reply, Fault> {
    let blocks = body["content"].as_array().ok_or_else(|| model_error("the reply has no content list"))?;
    let tokens = |name: &str| body["usage"][name].as_u64().unwrap_or_default();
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
        other => Err(model_error(format!("the reply ended with `{}`", clipped(other, 40)))),
    };
    // Unlike OpenAI's, this input count leaves out what was cached.
    let inputs = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(tokens);
    let usage =
        Usage { input_tokens: inputs.into_iter().fold(0, u64::saturating_add), output_tokens: tokens("output_tokens") };
    Ok(Reply { message: Sealed(body["content"].clone()), usage, content })
}
