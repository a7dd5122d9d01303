//! What a reply asks for, once its wrappings are undone: tools to call, an answer to judge, or both.

use lastword_gate::{
    unwrapping::{ToolSpec, WrittenCall, calls_in, only_meaning, tool_named},
    wrapper::recorded_answer,
};
use serde_json::Value;

use crate::model::{Content, ToolRequest};

pub struct Intent {
    /// Every call, submissions included, because providers insist on a result for each.
    pub calls: Vec<Call>,
    /// JSON for the gate. `None` if the reply only calls tools.
    pub answer: Option<Result<String, UnreadableAnswer>>,
}

pub struct Call {
    /// `None` for a call that was written into the text.
    pub id: Option<String>,
    pub tool: String,
    /// As they came, if they could not be unwrapped. The tool then says what is wrong with them.
    pub arguments: String,
}

pub struct UnreadableAnswer {
    /// What may be stored of it.
    pub recorded: String,
    pub why: String,
}

impl Intent {
    pub fn of(content: &Content, tools: &[ToolSpec], submit: &ToolSpec) -> Intent {
        if content.tool_requests.is_empty() {
            Intent::of_text(&content.text, tools, submit)
        } else {
            Intent::of_requests(content, tools, submit)
        }
    }

    fn of_requests(content: &Content, tools: &[ToolSpec], submit: &ToolSpec) -> Intent {
        let calls = content.tool_requests.iter().map(|request| requested(request, tools)).collect();
        let submissions = content.tool_requests.iter().filter(|request| is_submit(&request.name, tools, submit));
        let submitted: Vec<&str> = submissions.map(|request| request.arguments.as_str()).collect();
        if submitted.is_empty() {
            return Intent { calls, answer: None };
        }
        // Text beside a call is commentary, unless it submits an answer too.
        let written = calls_in(&content.text, tools).unwrap_or_default().into_iter();
        let written = written.filter(|call| call.name.as_ref().is_some_and(|name| is_submit(name, tools, submit)));
        let answers = submitted.iter().map(|arguments| submit.read_arguments(arguments));
        let meaning = only_meaning(answers.chain(written.map(|call| submit.unwrap_arguments(call.arguments))));
        Intent { calls, answer: Some(answer(meaning, &submitted.join("\n"))) }
    }

    /// A bare object is the answer. So is text that calls nothing, which the model is then told is no answer.
    fn of_text(text: &str, tools: &[ToolSpec], submit: &ToolSpec) -> Intent {
        let written = match calls_in(text, tools) {
            Ok(written) => written,
            Err(why) => return Intent { calls: Vec::new(), answer: Some(answer(Err(why), text)) },
        };
        let mut calls = Vec::new();
        let mut answers = Vec::new();
        for WrittenCall { name, arguments } in written {
            match name.filter(|name| !is_submit(name, tools, submit)) {
                Some(name) => calls.push(written_call(name, arguments, tools)),
                None => answers.push(submit.unwrap_arguments(arguments)),
            }
        }
        let only_looks = answers.is_empty() && !calls.is_empty();
        Intent { calls, answer: (!only_looks).then(|| answer(only_meaning(answers), text)) }
    }
}

fn is_submit(name: &str, tools: &[ToolSpec], submit: &ToolSpec) -> bool {
    tool_named(tools, name).is_some_and(|tool| tool.name == submit.name)
}

fn answer(meaning: Result<Value, String>, sent: &str) -> Result<String, UnreadableAnswer> {
    match meaning {
        Ok(answer) => Ok(answer.to_string()),
        Err(why) => Err(UnreadableAnswer { recorded: recorded_answer(sent), why }),
    }
}

fn requested(request: &ToolRequest, tools: &[ToolSpec]) -> Call {
    let tool = tool_named(tools, &request.name);
    let unwrapped = tool.and_then(|tool| tool.read_arguments(&request.arguments).ok());
    Call {
        id: Some(request.id.clone()),
        tool: tool.map_or(&request.name, |tool| &tool.name).clone(),
        arguments: unwrapped.map_or_else(|| request.arguments.clone(), |arguments| arguments.to_string()),
    }
}

fn written_call(name: String, arguments: Value, tools: &[ToolSpec]) -> Call {
    let tool = tool_named(tools, &name);
    let unwrapped = tool.and_then(|tool| tool.unwrap_arguments(arguments.clone()).ok());
    Call {
        id: None,
        tool: tool.map_or(name, |tool| tool.name.clone()),
        arguments: unwrapped.unwrap_or(arguments).to_string(),
    }
}
