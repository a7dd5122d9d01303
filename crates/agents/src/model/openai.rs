//! The Chat Completions wire format, which every provider but Anthropic speaks.

use lastword_gate::run::{Fault, Usage};
use serde_json::{Value, json};

use super::{
    Content, Message, Reply, Request, Sealed, ToolRequest, arguments_of, cut_off, model_error, text_of, visible_text,
};

pub(super) fn body(model: &str, request: &Request) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in request.messages {
        match message {
            Message::User(text) => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(Sealed(raw)) => messages.push(raw.clone()),
            Message::ToolResults(outputs) => messages.extend(outputs.iter().map(|output| {
                let content = output.result.clone().unwrap_or_else(|error| json!({"error": error}).to_string());
                json!({"role": "tool", "tool_call_id": output.call_id, "content": content})
            })),
        }
    }
    let tools = request.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
        })
    });
    json!({"model": model, "messages": messages, "tools": tools.collect::<Value>()})
}

pub(super) fn reply(body: &Value) -> Result<Reply, Fault> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    if !message.is_object() {
        return Err(model_error("the reply has no choices[0].message"));
    }
    let tokens = |name: &str| body["usage"][name].as_u64().unwrap_or_default();
    let tool_requests = message["tool_calls"].as_array().into_iter().flatten().map(|call| ToolRequest {
        id: text_of(&call["id"]),
        name: text_of(&call["function"]["name"]),
        arguments: arguments_of(&call["function"]["arguments"]),
    });
    let content = match choice["finish_reason"].as_str() {
        Some("length") => Err(cut_off()),
        Some(reason @ ("content_filter" | "error")) => Err(model_error(format!("the reply ended with `{reason}`"))),
        _ if !text_of(&message["refusal"]).is_empty() => Err(model_error("the model refused")),
        _ => Ok(Content { text: visible_text(&message["content"]), tool_requests: tool_requests.collect() }),
    };
    let usage = Usage { input_tokens: tokens("prompt_tokens"), output_tokens: tokens("completion_tokens") };
    Ok(Reply { message: Sealed(message.clone()), usage, content })
}
