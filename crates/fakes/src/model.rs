//! A scripted OpenAI or Anthropic server on loopback.

use std::time::Duration;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

pub const KEY: &str = "sk-test-0123456789";
pub const REASONING: &str = "private-chain-of-thought";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wire {
    OpenAi,
    Anthropic,
}

pub const WIRES: [Wire; 2] = [Wire::OpenAi, Wire::Anthropic];

pub enum Say {
    Call(&'static str, Value),
    Text(String),
    /// A complete call, in a reply that says it hit the token limit.
    CutOff(&'static str, Value),
    Http(ResponseTemplate),
    After(Duration, Box<Say>),
}

/// A request as a script sees it, in either format.
pub struct Asked(pub Value);

impl Asked {
    /// Counted from 1.
    pub fn turn(&self) -> usize {
        1 + self.messages().iter().filter(|message| message["role"] == "assistant").count()
    }

    pub fn messages(&self) -> &[Value] {
        self.0["messages"].as_array().unwrap()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.0["tools"].as_array().unwrap().iter();
        tools.map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str().unwrap()).collect()
    }

    pub fn is_planner(&self) -> bool {
        self.tools().contains(&"submit_plan")
    }

    pub fn is_sentinel(&self) -> bool {
        self.tools().contains(&"submit_assessment")
    }

    /// Every user message and tool result, in order.
    pub fn said(&self) -> Vec<&str> {
        let ours = self.messages().iter().filter(|message| message["role"] == "user" || message["role"] == "tool");
        ours.map(|message| message["content"].as_str().or(message["content"][0]["content"].as_str()).unwrap()).collect()
    }

    pub fn context(&self) -> Value {
        serde_json::from_str(self.said()[0].split_once('\n').unwrap().1).unwrap()
    }

    pub fn levels(&self) -> Vec<Value> {
        let results = self.said().into_iter().filter_map(|text| serde_json::from_str::<Value>(text).ok());
        results.flat_map(|result| result["levels"].as_array().cloned().unwrap_or_default()).collect()
    }
}

pub struct Provider {
    pub server: MockServer,
    pub wire: Wire,
}

impl Provider {
    pub async fn start(wire: Wire, script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Provider {
        let server = MockServer::builder().start().await;
        let (path, header, value) = match wire {
            Wire::OpenAi => ("/v1/chat/completions", "authorization", format!("Bearer {KEY}")),
            Wire::Anthropic => ("/v1/messages", "x-api-key", KEY.to_owned()),
        };
        let respond = move |request: &Request| wire.reply(script(&Asked(request.body_json().unwrap())));
        Mock::given(matchers::path(path))
            .and(matchers::header(header, value))
            .respond_with(respond)
            .mount(&server)
            .await;
        Provider { server, wire }
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.server.uri())
    }

    pub async fn requests(&self) -> Vec<Asked> {
        self.server
            .received_requests()
            .await
            .unwrap()
            .iter()
            .map(|request| Asked(request.body_json().unwrap()))
            .collect()
    }
}

impl Wire {
    /// The assistant's message, with reasoning in every field that some provider uses for it.
    pub fn message(self, call: Option<(&str, &Value)>, text: &str) -> Value {
        let text = format!("<think>{REASONING}</think>{text}");
        match self {
            Wire::OpenAi => json!({
                "role": "assistant", "content": text, "reasoning": REASONING, "reasoning_content": REASONING,
                "reasoning_details": [{"type": "reasoning.encrypted", "data": REASONING}],
                "tool_calls": call.map(|(name, arguments)| [json!({
                    "id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments.to_string()},
                    "extra_content": {"google": {"thought_signature": REASONING}},
                })]),
            }),
            Wire::Anthropic => {
                let mut content = vec![
                    json!({"type": "thinking", "thinking": REASONING, "signature": REASONING}),
                    json!({"type": "redacted_thinking", "data": REASONING}),
                    json!({"type": "text", "text": text}),
                ];
                content.extend(
                    call.map(|(name, input)| json!({"type": "tool_use", "id": "call_1", "name": name, "input": input})),
                );
                json!({"role": "assistant", "content": content})
            }
        }
    }

    fn reply(self, say: Say) -> ResponseTemplate {
        let (message, [openai_stop, anthropic_stop]) = match say {
            Say::Http(response) => return response,
            Say::After(delay, say) => return self.reply(*say).set_delay(delay),
            Say::Call(name, arguments) => (self.message(Some((name, &arguments)), ""), ["tool_calls", "tool_use"]),
            Say::CutOff(name, arguments) => (self.message(Some((name, &arguments)), ""), ["length", "max_tokens"]),
            Say::Text(text) => (self.message(None, &text), ["stop", "end_turn"]),
        };
        ResponseTemplate::new(200).set_body_json(match self {
            Wire::OpenAi => json!({
                "choices": [{"message": message, "finish_reason": openai_stop}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}},
            }),
            Wire::Anthropic => json!({
                "content": message["content"], "stop_reason": anthropic_stop,
                "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "cache_creation_input_tokens": null, "output_tokens": 10},
            }),
        })
    }
}

/// An answer that moves the target to the farthest level that the tools returned, and sets a trigger at the nearest.
pub fn adjusted(asked: &Asked) -> Value {
    let levels = asked.levels();
    aimed_at(&asked.context(), levels.last().unwrap(), &levels[..1])
}

pub fn aimed_at(context: &Value, far: &Value, obstacles: &[Value]) -> Value {
    let trigger = |near: &Value| {
        json!({
            "price": near["price"], "level_id": near["id"], "source_type": near["type"], "timeframe": near["timeframe"],
            "source_tool": near["tool"], "priority": "low", "rationale": "First obstacle.", "expected_reaction": "A pause.",
            "action_hint": "REASSESS_POSITION",
        })
    };
    json!({
        "decision": "ADJUST", "side": context["side"], "entry": context["entry"], "baseline": context["baseline"],
        "stop_loss": null,
        "take_profit": {
            "price": far["price"], "level_id": far["id"], "source_level": far["price"], "source_type": far["type"],
            "timeframe": far["timeframe"], "source_tool": far["tool"], "relation_to_baseline": "farther",
            "reason": "Farther liquidity.", "confidence": 0.6,
        },
        "rr": far["rr"],
        "management_triggers": Vec::from_iter(obstacles.iter().map(trigger)),
        "summary": "Aim farther.",
    })
}

/// Looks at the swings ahead, and then ends its run with `answer`.
pub fn look_then(asked: &Asked, answer: impl Fn(Value) -> Say) -> Say {
    if asked.turn() == 1 {
        Say::Call("get_swings", json!({"side": "target", "limit": 50}))
    } else {
        answer(adjusted(asked))
    }
}

pub fn submit(answer: Value) -> Say {
    Say::Call("submit_plan", answer)
}

/// Looks at the breaks behind the price, and defends at the first that the gate should accept.
pub fn defend(asked: &Asked) -> Say {
    if asked.turn() == 1 {
        return Say::Call("get_structure", json!({"side": "stop"}));
    }
    let (context, number) = (asked.context(), |value: &Value| value.as_str().unwrap().parse::<f64>().unwrap());
    let away = |price: &Value| (number(price) - number(&context["last_price"])).abs();
    let fits = |level: &Value| {
        (number(&context["min_stop_distance"])..away(&context["stop_loss"])).contains(&away(&level["price"]))
    };
    let level = asked.levels().into_iter().find(fits).unwrap();
    assess("DEFEND", cited(&level), Value::Null)
}

pub fn cited(level: &Value) -> Value {
    json!({
        "price": level["price"], "level_id": level["id"], "source_type": level["type"], "timeframe": level["timeframe"],
        "source_tool": level["tool"],
    })
}

pub fn assess(action: &str, stop_loss: Value, reduce_percent: Value) -> Say {
    let answer =
        json!({"action": action, "stop_loss": stop_loss, "reduce_percent": reduce_percent, "reason": "<b>Why</b> not"});
    Say::Call("submit_assessment", answer)
}

/// Plays every role: takes the setup, adjusts its plan, and defends its position.
pub fn all_roles(asked: &Asked) -> Say {
    match () {
        () if asked.is_planner() => look_then(asked, submit),
        () if asked.is_sentinel() => defend(asked),
        () => Say::Call("submit_decision", json!({"decision": "TAKE", "reasons": ["Scripted."]})),
    }
}
