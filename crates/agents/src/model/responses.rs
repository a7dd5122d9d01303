//! OpenAI's Responses wire format, the only one in which its models that reason can call tools.

use lastword_gate::run::{Fault, Usage};
use serde_json::{Value, json};

use super::{
    Content, Conversation, Message, Reply, Sealed, ToolRequest, ToolSpec, arguments_of, cut_off, ended_with, items,
    model_error, text_of, tokens, visible_text,
};

/// Keys of Chat Completions, and what this format calls them.
pub(super) const RENAMED: &[(&str, &str)] = &[
    ("reasoning_effort", "reasoning.effort"),
    ("max_tokens", "max_output_tokens"),
    ("max_completion_tokens", "max_output_tokens"),
    ("verbosity", "text.verbosity"),
    ("response_format", "text.format"),
];

/// The key that asks for the reasoning. A model that does not reason refuses it.
pub(super) const INCLUDE: &str = "include";

pub(super) fn body(model: &str, conversation: &Conversation) -> Value {
    let mut input = Vec::new();
    for message in &conversation.messages {
        match message {
            Message::User(text) => input.push(json!({"role": "user", "content": text})),
            Message::Assistant(Sealed(output)) => input.extend(returned(items(output), conversation)),
            Message::ToolResults(outputs) => input.extend(outputs.iter().map(|output| {
                json!({"type": "function_call_output", "call_id": output.call_id, "output": output.result.to_string()})
            })),
        }
    }
    // Left unsaid, `strict` is on here, and would make every optional argument a required one.
    let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false});
    json!({
        "model": model,
        "instructions": conversation.system,
        "input": input,
        "tools": conversation.tools.iter().map(tool).collect::<Value>(),
        // Nothing is kept at the provider, so the reasoning has to travel with the conversation.
        "store": false,
        INCLUDE: ["reasoning.encrypted_content"],
    })
}

/// A turn's items as they go back. Reasoning that led to nothing is refused, so it is left out.
fn returned(output: &[Value], conversation: &Conversation) -> Vec<Value> {
    let kept = output.iter().rposition(|item| item["type"] != "reasoning").map_or(0, |last| last + 1);
    let mut output = output[..kept].to_vec();
    for call in output.iter_mut().filter(|item| item["type"] == "function_call") {
        call["name"] = conversation.acceptable_name(&call["name"]);
    }
    output
}

pub(super) fn reply(body: &Value) -> Result<Reply, Fault> {
    let output = body["output"].as_array().ok_or_else(|| model_error("the reply has no output list"))?;
    let content = match body["status"].as_str() {
        None | Some("completed") => content(output),
        Some(status) => match body["incomplete_details"]["reason"].as_str() {
            Some("max_output_tokens") => Err(cut_off()),
            reason => Err(ended_with(reason.unwrap_or(status), &Value::Null)),
        },
    };
    let counted = &body["usage"];
    let usage = Usage {
        input_tokens: tokens(&counted["input_tokens"]),
        output_tokens: tokens(&counted["output_tokens"]),
        cache_read_tokens: tokens(&counted["input_tokens_details"]["cached_tokens"]),
        cache_write_tokens: tokens(&counted["input_tokens_details"]["cache_write_tokens"]),
        is_estimate: false,
    };
    Ok(Reply { message: Sealed(body["output"].clone()), usage, content })
}

fn content(output: &[Value]) -> Result<Content, Fault> {
    let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let mut parts = of_type("message").flat_map(|message| items(&message["content"]));
    if let Some(part) = parts.find(|part| part["type"] == "refusal") {
        return Err(ended_with("refusal", &part["refusal"]));
    }
    let request = |call: &Value| ToolRequest {
        id: text_of(&call["call_id"]),
        name: text_of(&call["name"]),
        arguments: arguments_of(&call["arguments"]),
    };
    Ok(Content {
        text: of_type("message").map(|message| visible_text(&message["content"])).collect(),
        tool_requests: of_type("function_call").map(request).collect(),
    })
}
