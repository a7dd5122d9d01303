//! What each provider's replies look like. Every turn uses 100 tokens of input and 10 of output, counted its own way.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::{Asked, REASONING, Refusal, Say, Wire, items};

/// One turn of the model's, in no format yet.
struct Turn {
    calls: Vec<Call>,
    text: String,
    ending: Ending,
    signature: String,
}

struct Call {
    id: String,
    name: String,
    arguments: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Finished,
    CutOff,
    Declined(&'static str),
}

impl Wire {
    pub(super) fn reply(self, asked: &Asked, say: Say) -> ResponseTemplate {
        let thinking_then = |text: &str| format!("<think>{REASONING}</think>{text}");
        let (calls, text, ending) = match say {
            Say::Http(response) => return response,
            Say::After(delay, say) => return self.reply(asked, *say).set_delay(delay),
            Say::Call(name, arguments) => (vec![(name.into(), arguments)], thinking_then(""), Ending::Finished),
            Say::Calls(calls, text) => (calls, thinking_then(&text), Ending::Finished),
            Say::CutOff(name, arguments) => (vec![(name.into(), arguments)], thinking_then(""), Ending::CutOff),
            Say::Text(text) => (Vec::new(), thinking_then(&text), Ending::Finished),
            Say::Decline(why) => (Vec::new(), String::new(), Ending::Declined(why)),
            Say::Nothing => (Vec::new(), String::new(), Ending::Finished),
        };
        let numbered =
            |(index, (name, arguments))| Call { id: format!("call_{}_{index}", asked.turn()), name, arguments };
        let calls = calls.into_iter().enumerate().map(numbered).collect();
        let turn = Turn { calls, text, ending, signature: asked.signature(asked.messages().len()) };
        ResponseTemplate::new(200).set_body_json(match self {
            Wire::Responses => responses(asked, &turn),
            Wire::Anthropic => anthropic(asked, &turn),
            Wire::Ollama => ollama(asked, &turn),
            Wire::OpenAi | Wire::Gemini | Wire::OpenRouter | Wire::DeepSeek => chat(self, asked, &turn),
        })
    }

    pub fn refuse(self, Refusal { status, message, param }: &Refusal) -> ResponseTemplate {
        let error = json!({"type": "invalid_request_error", "message": message, "param": param, "code": null});
        ResponseTemplate::new(*status).set_body_json(match self {
            Wire::Responses | Wire::OpenAi | Wire::DeepSeek => json!({"error": error}),
            Wire::Anthropic => json!({"type": "error", "error": {"type": error["type"], "message": message}}),
            Wire::Gemini => json!([{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]),
            Wire::OpenRouter => {
                let metadata = json!({"raw": json!({"error": error}).to_string()});
                json!({"error": {"code": status, "message": "Provider returned error", "metadata": metadata}})
            }
            Wire::Ollama => json!({"error": message}),
        })
    }
}

/// Anthropic caches nothing unless it is asked to, whoever passes the request on. Returns tokens read and written.
fn cached_if_asked(asked: &Asked) -> (u32, u32) {
    if asked.0["cache_control"]["type"] == "ephemeral" { (60, 30) } else { (0, 0) }
}

fn responses(asked: &Asked, turn: &Turn) -> Value {
    let mut output = Vec::new();
    if asked.reasons() {
        let is_wanted = items(&asked.0["include"]).contains(&json!("reasoning.encrypted_content"));
        output.push(json!({
            "type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": REASONING}],
            "encrypted_content": is_wanted.then_some(&turn.signature),
        }));
    }
    let part = match turn.ending {
        Ending::Declined(why) => Some(json!({"type": "refusal", "refusal": why})),
        _ if turn.text.is_empty() => None,
        _ => Some(json!({"type": "output_text", "text": turn.text, "annotations": []})),
    };
    let message =
        |part| json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]});
    output.extend(part.map(message));
    output.extend(turn.calls.iter().map(|Call { id, name, arguments }| {
        json!({
            "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "status": "completed", "name": name,
            "arguments": arguments.to_string(),
        })
    }));
    let is_cut_off = turn.ending == Ending::CutOff;
    json!({
        "id": "resp_1", "object": "response", "created_at": 0, "model": asked.model(), "output": output, "error": null,
        "status": if is_cut_off { "incomplete" } else { "completed" },
        "incomplete_details": is_cut_off.then(|| json!({"reason": "max_output_tokens"})),
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": asked.0["tools"],
        "usage": {
            "input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
            "output_tokens": 10, "output_tokens_details": {"reasoning_tokens": 7}, "total_tokens": 110,
        },
    })
}

fn anthropic(asked: &Asked, turn: &Turn) -> Value {
    let mut content = Vec::new();
    if !turn.text.is_empty() {
        content.push(json!({"type": "thinking", "thinking": REASONING, "signature": turn.signature}));
        content.push(json!({"type": "redacted_thinking", "data": REASONING}));
        content.push(json!({"type": "text", "text": turn.text}));
    }
    let tool_use = |call: &Call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments});
    content.extend(turn.calls.iter().map(tool_use));
    let (stop_reason, stop_details) = match turn.ending {
        Ending::CutOff => ("max_tokens", None),
        Ending::Declined(why) => ("refusal", Some(json!({"type": "refusal", "explanation": why}))),
        Ending::Finished if turn.calls.is_empty() => ("end_turn", None),
        Ending::Finished => ("tool_use", None),
    };
    let (read, written) = cached_if_asked(asked);
    json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": asked.model(), "content": content,
        "stop_reason": stop_reason, "stop_details": stop_details,
        "usage": {
            "input_tokens": 100 - read - written, "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written, "output_tokens": 10,
        },
    })
}

fn ollama(asked: &Asked, turn: &Turn) -> Value {
    let call = |call: &Call| json!({"id": call.id, "function": {"name": call.name, "arguments": call.arguments}});
    let calls = Vec::from_iter(turn.calls.iter().map(call));
    json!({
        "model": asked.model(), "created_at": "2025-01-01T00:00:00Z", "done": true,
        "message": {"role": "assistant", "content": turn.text, "thinking": REASONING, "tool_calls": calls},
        "done_reason": if turn.ending == Ending::CutOff { "length" } else { "stop" },
        "prompt_eval_count": 100, "eval_count": 10,
    })
}

fn chat(wire: Wire, asked: &Asked, turn: &Turn) -> Value {
    let call = |Call { id, name, arguments }: &Call| {
        let mut call =
            json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
        if matches!(wire, Wire::Gemini | Wire::OpenAi) {
            call["extra_content"] = json!({"google": {"thought_signature": turn.signature}});
        }
        call
    };
    let calls = Vec::from_iter(turn.calls.iter().map(call));
    let content = Some(&turn.text).filter(|text| !text.is_empty());
    let mut message = json!({"role": "assistant", "content": content, "tool_calls": calls});
    if matches!(wire, Wire::DeepSeek | Wire::OpenAi) {
        message["reasoning_content"] = REASONING.into();
    }
    if matches!(wire, Wire::OpenRouter | Wire::OpenAi) {
        message["reasoning"] = REASONING.into();
        message["reasoning_details"] =
            json!([{"type": "reasoning.text", "text": REASONING, "signature": turn.signature}]);
    }
    if let Ending::Declined(why) = turn.ending {
        message["refusal"] = why.into();
    }
    let finish_reason = match turn.ending {
        Ending::CutOff => "length",
        _ if turn.calls.is_empty() || wire == Wire::Gemini => "stop",
        _ => "tool_calls",
    };
    json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": asked.model(),
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": chat_usage(wire, asked),
    })
}

fn chat_usage(wire: Wire, asked: &Asked) -> Value {
    // Gemini's thinking shows only in the total.
    let completion_tokens = if wire == Wire::Gemini { 3 } else { 10 };
    let mut usage = json!({"prompt_tokens": 100, "completion_tokens": completion_tokens, "total_tokens": 110});
    match wire {
        Wire::DeepSeek => usage["prompt_cache_hit_tokens"] = 60.into(),
        Wire::OpenRouter => {
            let (read, written) = cached_if_asked(asked);
            usage["prompt_tokens_details"] = json!({"cached_tokens": read, "cache_write_tokens": written});
        }
        _ => usage["prompt_tokens_details"] = json!({"cached_tokens": 60}),
    }
    usage
}
