//! One run of one role: call tools, answer, and repair once.

use std::{slice, time::Duration};

use jiff::Timestamp;
use lastword_gate::{
    plan::{Cause, Failure},
    run::{Attempt, Fault, Turn, Usage},
    wrapper::recorded_answer,
};
use serde_json::json;
use tokio::time::Instant;

use crate::{
    model::{Content, Message, Model, Reply, Request, ToolOutput, ToolRequest},
    roles::Part,
    scene::Scene,
    schemas,
    tools::Toolbox,
};

const MAX_TOOL_CALLS_PER_TURN: usize = 32;

/// Everything that a run has done so far, which is its record however it ends.
pub struct Run<'a, R: Part> {
    pub tools: Toolbox<'a, R::Scene>,
    pub turns: Vec<Turn>,
    pub attempts: Vec<Attempt>,
    pub started: Instant,
    started_at: Timestamp,
}

impl<'a, R: Part> Run<'a, R> {
    pub fn new(scene: &'a R::Scene, now: Timestamp) -> Self {
        let tools = Toolbox::new(scene);
        Run { tools, turns: Vec::new(), attempts: Vec::new(), started: Instant::now(), started_at: now }
    }

    pub fn judge(&mut self, text: &str) -> Result<R::Accepted, Failure> {
        let now = self.started_at.saturating_add(self.started.elapsed()).unwrap_or(Timestamp::MAX);
        let verdict = R::judge(text, &self.tools, now);
        let answer = recorded_answer(text);
        self.attempts.push(Attempt { answer, failure: verdict.as_ref().err().cloned() });
        verdict
    }

    /// The outer error is a run that broke off; the inner one is an answer that was refused.
    pub async fn converse(
        &mut self,
        model: &dyn Model,
        max_turns: usize,
        deadline: Instant,
    ) -> Result<Result<R::Accepted, Failure>, Fault> {
        let submit = R::submit_tool();
        let mut all_tools = schemas::read_only_tools(self.tools.scene.snapshot());
        all_tools.push(R::submit_tool());
        let opening = format!(
            "You have {max_turns} turns, the answer included. The frozen context:\n{}",
            self.tools.scene.context()
        );
        let mut messages = vec![Message::User(opening)];

        for turn in 1..=max_turns {
            let is_last = turn == max_turns || !self.attempts.is_empty();
            let tools = if is_last { slice::from_ref(&submit) } else { &all_tools };
            let request = Request { system: R::PROMPT, messages: &messages, tools };
            let (message, content) = self.ask(model, &request, deadline).await?;
            let verdict = answer_in(&content, &submit.name).map(|answer| self.judge(&answer));
            let refusal = match verdict {
                Some(Err(failure)) if !is_last && failure.cause != Cause::NoValidPlan => Some(failure),
                Some(verdict) => return Ok(verdict),
                None if is_last => break,
                None => None,
            };
            messages.push(message);
            messages.push(self.respond(turn, &content.tool_requests, &submit.name, refusal.as_ref()));
        }
        Err(Fault { cause: Cause::Malformed, message: format!("the model's last turn did not call {}", submit.name) })
    }

    async fn ask(
        &mut self,
        model: &dyn Model,
        request: &Request<'_>,
        deadline: Instant,
    ) -> Result<(Message, Content), Fault> {
        let asked = Instant::now();
        let reply = reply_by(model, request, self.started, deadline).await;
        let usage = reply.as_ref().map_or(Usage::default(), |reply| reply.usage);
        self.turns.push(Turn { started_ms: millis(asked - self.started), duration_ms: millis(asked.elapsed()), usage });
        let reply = reply?;
        let content = reply.content?;
        if content.tool_requests.len() > MAX_TOOL_CALLS_PER_TURN {
            let message = format!("the model made more than {MAX_TOOL_CALLS_PER_TURN} tool calls in one turn");
            return Err(Fault { cause: Cause::Malformed, message });
        }
        Ok((Message::Assistant(reply.message), content))
    }

    /// Providers insist on a result for every call, so a refused submission gets its errors as its result.
    fn respond(&mut self, turn: usize, requests: &[ToolRequest], submit: &str, refusal: Option<&Failure>) -> Message {
        let repair = refusal.map(|failure| {
            let errors: String = failure.errors.iter().map(|error| format!("- {error}\n")).collect();
            format!(
                "Your answer was refused:\n{errors}{}\nYou have one more try: call {submit}.",
                R::repair_hint(&self.tools)
            )
        });
        if requests.is_empty() {
            return Message::User(repair.unwrap_or_default());
        }
        let outputs = requests.iter().map(|request| {
            let result = match &repair {
                Some(repair) if request.name == submit => Err(repair.clone()),
                _ => self.tools.call(turn, &request.name, &request.arguments).map(|reply| json!(reply).to_string()),
            };
            ToolOutput { call_id: request.id.clone(), result }
        });
        Message::ToolResults(outputs.collect())
    }
}

pub async fn reply_by(
    model: &dyn Model,
    request: &Request<'_>,
    started: Instant,
    deadline: Instant,
) -> Result<Reply, Fault> {
    tokio::time::timeout_at(deadline, model.reply(request, deadline)).await.unwrap_or_else(|_| {
        let allowed = deadline.duration_since(started).as_secs();
        Err(Fault { cause: Cause::Timeout, message: format!("no answer within {allowed} s") })
    })
}

/// The submitted arguments, or the text of a reply that calls nothing. Two submissions are passed on together, and the
/// gate refuses them as ambiguous.
fn answer_in(content: &Content, submit: &str) -> Option<String> {
    if content.tool_requests.is_empty() {
        return Some(content.text.clone());
    }
    let submitted = content.tool_requests.iter().filter(|request| request.name == submit);
    submitted.map(|request| request.arguments.clone()).reduce(|first, next| format!("{first}\n{next}"))
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
