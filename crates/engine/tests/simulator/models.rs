//! Scripted planners and Sentinels that are honest, lying, failing or silent.

use lastword_agents::{Agent, AgentSettings};
use lastword_engine::perps::Agents;
use lastword_fakes::model::{Asked, Say, aimed_at, assess, cited, submit};
use lastword_gate::number::Within;
use serde_json::{Value, json};

use crate::dice::Dice;

const WEIGHTS: [(i64, &str); 7] =
    [(4, "defends"), (4, "reduces"), (5, "exits"), (2, "lies"), (1, "babbles"), (1, "fails"), (1, "is-silent")];

pub struct Models([Agent; WEIGHTS.len()]);

impl Models {
    pub fn new() -> Models {
        Models(WEIGHTS.map(|(_, name)| {
            let settings = AgentSettings {
                agent: format!("openai::{name}").parse().unwrap(),
                model_url: Some("https://model.invalid/v1".into()),
                deadline_seconds: Within::of::<3>(),
                ..AgentSettings::default()
            };
            Agent::scripted(settings, reply).unwrap()
        }))
    }

    pub fn honest(&self) -> &Agent {
        &self.0[0]
    }

    /// The Entry Agent is always `rules`, so that most runs have a trade in them.
    pub fn agents(&self, dice: &Dice) -> Agents {
        let choices = Vec::from_iter(WEIGHTS.iter().map(|(weight, _)| *weight).zip(&self.0));
        Agents {
            planner: dice.weighted(&choices).clone(),
            sentinel: dice.weighted(&choices).clone(),
            ..Agents::default()
        }
    }
}

/// In the format of Chat Completions.
fn reply(request: &str) -> Option<(u16, String)> {
    let asked = Asked(serde_json::from_str(request).unwrap());
    let message = match asked.model() {
        "is-silent" => return None,
        "fails" => return Some((400, String::new())),
        _ => match answer(&asked) {
            Say::Call(name, arguments) => {
                let function = json!({"name": name, "arguments": arguments.to_string()});
                json!({"role": "assistant", "tool_calls": [{"id": "call", "type": "function", "function": function}]})
            }
            _ => json!({"role": "assistant", "content": "Sell it all."}),
        },
    };
    Some((200, json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string()))
}

fn answer(asked: &Asked) -> Say {
    let model = asked.model();
    if model == "babbles" {
        return Say::Nothing;
    }
    if asked.turn() == 1 {
        let side = if asked.is_planner() { "target" } else { "stop" };
        return Say::Call("get_swings", json!({"side": side, "limit": 8}));
    }
    let levels = asked.levels();
    let as_told = |level: &Value| {
        let mut level = level.clone();
        if model == "lies" {
            let price: f64 = level["price"].as_str().unwrap().parse().unwrap();
            level["price"] = json!(format!("{:.2}", price + 0.07));
        }
        level
    };
    match (model, levels.split_last()) {
        (_, Some((farthest, nearer))) if asked.is_planner() => {
            submit(aimed_at(&asked.context(), &as_told(farthest), &nearer[..nearer.len().min(2)]))
        }
        (_, None) if asked.is_planner() => Say::Nothing,
        ("reduces", _) => assess("REDUCE", Value::Null, json!(50)),
        ("exits", _) => assess("EXIT", Value::Null, Value::Null),
        (_, Some(_)) => assess("DEFEND", cited(&as_told(&levels[0])), Value::Null),
        (_, None) => Say::Nothing,
    }
}
