//! A request as a script sees it, in any format.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{REASONING, items};

pub struct Asked(pub Value);

impl Asked {
    pub fn model(&self) -> &str {
        self.0["model"].as_str().unwrap_or_default()
    }

    /// Of OpenAI's models here, only the one named `reasoner` reasons.
    pub(super) fn reasons(&self) -> bool {
        self.model() == "reasoner"
    }

    /// Counted from 1.
    pub fn turn(&self) -> usize {
        // In Responses, one turn of the model's is several items in a row.
        let begins_a_turn = |pair: &&[Value]| !is_the_models(&pair[0]) && is_the_models(&pair[1]);
        1 + self.messages().windows(2).filter(begins_a_turn).count()
    }

    /// Or, in Responses, the input items.
    pub fn messages(&self) -> &[Value] {
        items(self.0.get("input").unwrap_or(&self.0["messages"]))
    }

    pub(super) fn declarations(&self) -> impl Iterator<Item = &Value> {
        items(&self.0["tools"]).iter().map(|tool| tool.get("function").unwrap_or(tool))
    }

    pub fn tools(&self) -> Vec<&str> {
        self.declarations().map(|tool| tool["name"].as_str().unwrap()).collect()
    }

    pub fn is_planner(&self) -> bool {
        self.tools().contains(&"submit_plan")
    }

    pub fn is_sentinel(&self) -> bool {
        self.tools().contains(&"submit_assessment")
    }

    /// Every user message and tool result, in order.
    pub fn said(&self) -> Vec<&str> {
        let ours = self.messages().iter().filter(|message| !is_the_models(message) && message["role"] != "system");
        let texts = ours.flat_map(|message| match message.get("output").unwrap_or(&message["content"]) {
            Value::Array(results) => results.iter().map(|result| &result["content"]).collect(),
            text => vec![text],
        });
        texts.map(|text| text.as_str().unwrap()).collect()
    }

    pub fn context(&self) -> Value {
        serde_json::from_str(self.said()[0].split_once('\n').unwrap().1).unwrap()
    }

    pub fn levels(&self) -> Vec<Value> {
        let lines = self.said().into_iter().skip(1).flat_map(str::lines);
        let results = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        results.flat_map(|result| items(&result["levels"]).to_vec()).collect()
    }

    /// The signature of reasoning that follows the first `count` messages. It binds the prompt, the tools and those.
    pub(super) fn signature(&self, count: usize) -> String {
        let bound = json!([self.0["system"], self.0["instructions"], self.0["tools"], self.messages()[..count]]);
        format!("{REASONING}-{}", hex::encode(Sha256::digest(bound.to_string())))
    }
}

fn is_the_models(message: &Value) -> bool {
    message["role"] == "assistant" || message["type"] == "reasoning" || message["type"] == "function_call"
}
