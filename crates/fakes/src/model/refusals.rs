//! What each provider refuses, by its own documents and by errors that its users have reported.

use serde_json::{Value, json};
use wiremock::Request;

use super::{Asked, KEY, Wire, items};

const RESPONSES_KEYS: &str = "model instructions input tools tool_choice parallel_tool_calls store include reasoning \
    max_output_tokens text temperature top_p truncation metadata service_tier prompt_cache_key stream";
const CHAT_KEYS: &str = "model messages tools tool_choice parallel_tool_calls reasoning_effort response_format \
    max_tokens max_completion_tokens temperature top_p seed stop service_tier stream";
/// Current models take no sampling parameter.
const ANTHROPIC_KEYS: &str = "model max_tokens system messages tools tool_choice thinking output_config cache_control \
    metadata service_tier stop_sequences stream";
const OLLAMA_DEFAULT_CONTEXT: u64 = 4_096;

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    pub param: Option<&'static str>,
}

impl Refusal {
    pub fn saying(message: impl Into<String>) -> Refusal {
        Refusal { status: 400, message: message.into(), param: None }
    }
}

type Checked = Result<(), Refusal>;

fn require(holds: bool, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Refusal::saying(otherwise)) }
}

impl Wire {
    pub(super) fn check_headers(self, request: &Request) -> Checked {
        let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
        let is_bearer = header("authorization") == Some(&format!("Bearer {KEY}"));
        let has_key = match self {
            Wire::Ollama => true,
            Wire::Anthropic => is_bearer || header("x-api-key") == Some(KEY),
            _ => is_bearer,
        };
        require(has_key, "Incorrect API key provided").map_err(|refusal| Refusal { status: 401, ..refusal })?;
        require(header("content-type") == Some("application/json"), "The body must be sent as JSON")?;
        let has_version = matches!(header("anthropic-version"), Some("2023-06-01" | "2026-10-21"));
        require(self != Wire::Anthropic || has_version, "anthropic-version: header is required")
    }

    pub fn check(self, asked: &Asked) -> Checked {
        require(!asked.model().is_empty() && !asked.messages().is_empty(), "A model and a message are required")?;
        asked.declarations().try_for_each(declaration)?;
        match self {
            Wire::Responses => responses(asked),
            Wire::Anthropic => anthropic(asked),
            Wire::Ollama => ollama(asked),
            Wire::OpenAi => chat(asked).and_then(|()| openai(asked)),
            Wire::Gemini => chat(asked).and_then(|()| gemini(asked)),
            Wire::OpenRouter => chat(asked).and_then(|()| openrouter(asked)),
            Wire::DeepSeek => chat(asked).and_then(|()| deepseek(asked)),
        }
    }
}

fn declaration(tool: &Value) -> Checked {
    tool_name(&tool["name"])?;
    let Some(schema) = tool.get("parameters").or(tool.get("input_schema")) else { return Ok(()) };
    let is_a_union = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    require(schema["type"] == "object" && !is_a_union, "A tool's schema must be an object at the top level")?;
    every_schema(schema, &|schema| {
        require(schema["type"] != "array" || schema["items"].is_object(), "array schema missing items")
    })
}

fn tool_name(name: &Value) -> Checked {
    let name = name.as_str().unwrap_or_default();
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    require(is_plain && (1..=64).contains(&name.len()), "Invalid 'name': string does not match pattern")
}

fn every_schema(schema: &Value, check: &impl Fn(&Value) -> Checked) -> Checked {
    check(schema)?;
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    let mut inner = properties.chain(items(&schema["anyOf"])).chain(schema.get("items"));
    inner.try_for_each(|schema| every_schema(schema, check))
}

fn only_keys(body: &Value, known: &str) -> Checked {
    let mut keys = body.as_object().unwrap().keys();
    keys.try_for_each(|key| require(known.split(' ').any(|name| name == key), format!("Unknown parameter: '{key}'.")))
}

fn assistant_turns(asked: &Asked) -> impl Iterator<Item = (usize, &Value)> {
    asked.messages().iter().enumerate().filter(|(_, message)| message["role"] == "assistant")
}

fn bound(asked: &Asked, index: usize, signature: &Value) -> Checked {
    let why = "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
    require(*signature == asked.signature(index), format!("messages.{index}.content.0: {why}"))
}

fn responses(asked: &Asked) -> Checked {
    only_keys(&asked.0, RESPONSES_KEYS)?;
    if !asked.reasons() && items(&asked.0["include"]).contains(&json!("reasoning.encrypted_content")) {
        let refusal = Refusal::saying("Encrypted content is not supported with this model.");
        return Err(Refusal { param: Some("include"), ..refusal });
    }
    for tool in items(&asked.0["tools"]) {
        require(tool["type"] == "function" && tool["name"].is_string(), "Missing required parameter: 'tools.name'.")?;
        if tool["strict"] == true {
            every_schema(&tool["parameters"], &|schema| {
                let properties = schema["properties"].as_object().map_or(0, |properties| properties.len());
                require(properties == items(&schema["required"]).len(), "'required' must include every key")
            })?;
        }
    }
    let input = asked.messages();
    let ids =
        |kind: &str| Vec::from_iter(input.iter().filter(|item| item["type"] == kind).map(|item| &item["call_id"]));
    require(ids("function_call") == ids("function_call_output"), "No tool output found for function call.")?;
    let is_output = |item: &Value| item["type"] == "function_call" || item["type"] == "message";
    for (index, item) in input.iter().enumerate() {
        if item["type"] == "reasoning" {
            let is_usable = asked.0["store"] != false || item["encrypted_content"] == asked.signature(index);
            require(is_usable, "Item not found. Items are not persisted when `store` is set to false.")?;
            let is_followed = input.get(index + 1).is_some_and(is_output);
            require(is_followed, "Item of type 'reasoning' was provided without its required following item.")?;
        }
        if is_output(item) && asked.reasons() {
            let previous = input[..index].iter().rfind(|item| !is_output(item));
            let has_reasoning = previous.is_some_and(|item| item["type"] == "reasoning");
            require(has_reasoning, "Item was provided without its required 'reasoning' item.")?;
        }
        if item["type"] == "function_call" {
            tool_name(&item["name"])?;
        }
        require(item["type"] != "function_call_output" || item["output"].is_string(), "Invalid type for 'output'.")?;
    }
    Ok(())
}

fn anthropic(asked: &Asked) -> Checked {
    only_keys(&asked.0, ANTHROPIC_KEYS)?;
    require(asked.0["max_tokens"].is_u64(), "max_tokens: Field required")?;
    require(asked.declarations().all(|tool| tool["input_schema"].is_object()), "tools.input_schema: Field required")?;
    let is_forced = ["any", "tool"].iter().any(|kind| asked.0["tool_choice"]["type"] == *kind);
    require(!is_forced, "Thinking may not be enabled when tool_choice forces tool use.")?;
    let messages = asked.messages();
    require(messages[messages.len() - 1]["role"] == "user", "The conversation must end with a user message.")?;
    let mut awaited = Vec::new();
    for message in messages {
        require(message["role"] == "user" || message["role"] == "assistant", "messages: Unexpected role")?;
        require(
            message["content"] != "" && message["content"] != json!([]),
            "all messages must have non-empty content",
        )?;
        let blocks = items(&message["content"]);
        require(blocks.iter().all(|block| block["text"] != ""), "text content blocks must be non-empty")?;
        let results = blocks.iter().take_while(|block| block["type"] == "tool_result");
        let is_answered = results.map(|block| &block["tool_use_id"]).eq(awaited);
        require(is_answered, "`tool_use` ids were found without `tool_result` blocks immediately after")?;
        awaited = blocks.iter().filter(|block| block["type"] == "tool_use").map(|block| &block["id"]).collect();
    }
    assistant_turns(asked).try_for_each(|(index, message)| bound(asked, index, &message["content"][0]["signature"]))
}

/// What every server of this format asks.
fn chat(asked: &Asked) -> Checked {
    let is_nested = |tool: &Value| tool["type"] == "function" && tool["function"].is_object();
    require(items(&asked.0["tools"]).iter().all(is_nested), "Missing required parameter: 'tools.function'.")?;
    let messages = asked.messages();
    let mut calls_made = 0;
    for (index, message) in assistant_turns(asked) {
        require(message["tool_calls"] != json!([]), "Invalid 'tool_calls': empty array.")?;
        let calls = items(&message["tool_calls"]);
        require(message["content"].is_string() || !calls.is_empty(), "Invalid value for 'content': got null.")?;
        calls.iter().try_for_each(|call| tool_name(&call["function"]["name"]))?;
        let results = messages[index + 1..].iter().take_while(|message| message["role"] == "tool");
        let is_answered = results.map(|result| &result["tool_call_id"]).eq(calls.iter().map(|call| &call["id"]));
        require(is_answered, "A message with 'tool_calls' must be followed by a tool message for each.")?;
        calls_made += calls.len();
    }
    let results = messages.iter().filter(|message| message["role"] == "tool" && message["content"].is_string());
    require(results.count() == calls_made, "A message with role 'tool' must be text, in response to 'tool_calls'.")
}

fn openai(asked: &Asked) -> Checked {
    only_keys(&asked.0, CHAT_KEYS)?;
    let why =
        "Function tools with reasoning_effort are not supported for this model. Please use /v1/responses instead.";
    require(!asked.reasons() || asked.tools().is_empty(), why)
}

fn gemini(asked: &Asked) -> Checked {
    only_keys(&asked.0, CHAT_KEYS)?;
    for parameters in asked.declarations().filter_map(|tool| tool.get("parameters")) {
        every_schema(parameters, &|schema| {
            let keys = schema.as_object().unwrap();
            require(
                !keys.contains_key("anyOf") || keys.len() == 1,
                "When using any_of, it must be the only field set.",
            )?;
            require(!schema["type"].is_array(), "Proto field is not repeating, cannot start list.")?;
            require(schema["properties"] != json!({}), "properties: should be non-empty for OBJECT type")?;
            let unknown = ["$ref", "additionalProperties"].into_iter().find(|key| keys.contains_key(*key));
            unknown.map_or(Ok(()), |key| Err(Refusal::saying(format!("Unknown name \"{key}\": Cannot find field."))))
        })?;
    }
    let mut first_calls = assistant_turns(asked).filter_map(|(_, message)| message["tool_calls"].get(0));
    let is_signed = first_calls.all(|call| call["extra_content"]["google"]["thought_signature"].is_string());
    require(is_signed, "Function call is missing a thought_signature in functionCall parts.")
}

/// It passes on what the model's own provider refuses.
fn openrouter(asked: &Asked) -> Checked {
    if asked.model().starts_with("google/") {
        return gemini(&Asked(json!({"model": asked.model(), "tools": asked.0["tools"]})));
    }
    let mut turns = assistant_turns(asked);
    turns.try_for_each(|(index, message)| bound(asked, index, &message["reasoning_details"][0]["signature"]))
}

fn deepseek(asked: &Asked) -> Checked {
    let has_reasoning = assistant_turns(asked).all(|(_, message)| message["reasoning_content"].is_string());
    require(has_reasoning, "The `reasoning_content` in the thinking mode must be passed back to the API.")
}

/// The real one would stream, or cut the prompt, without a word. A test has to see that, so here both are refused.
fn ollama(asked: &Asked) -> Checked {
    require(asked.0["stream"] == false, "the reply would be streamed")?;
    require(asked.0["truncate"] == false && asked.0["shift"] == false, "a long prompt would be cut silently")?;
    require(asked.messages().iter().all(|message| message["content"].is_string()), "content must be a string")?;
    let context = asked.0["options"]["num_ctx"].as_u64().unwrap_or(OLLAMA_DEFAULT_CONTEXT);
    let tokens = asked.0.to_string().len() as u64 / 3;
    require(tokens <= context, "the input length exceeds the context length")
}
