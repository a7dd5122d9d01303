//! One run of one role: call tools, answer, and repair once.

use std::time::Duration;

use jiff::Timestamp;
use lastword_gate::{
    plan::{Cause, ErrorCode, Failure},
    run::{Attempt, Fault, Turn},
    wrapper::recorded_answer,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    input::AgentInput,
    intent::{Call, Intent, UnreadableAnswer},
    model::{Content, Conversation, Message, Model, ToolOutput},
    roles::Part,
    schemas,
    tools::Toolbox,
};

const MAX_TOOL_CALLS_PER_TURN: usize = 32;

const REHEARSAL_OPENING: &str = "This is a test, on a simulated market. Call at least one tool before you answer. ";
const REHEARSAL_REFUSAL: &str = "This test sends every first answer back, to try the repair turn. You may repeat it.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Real,
    /// The input is a disguised copy.
    Blind,
    /// For `doctor`: the first answer is sent back even if it is sound, so that every kind of turn is tried.
    Rehearsal,
}

/// How things stood when an answer was judged.
pub struct Hearing {
    pub at: Timestamp,
    /// How much of the run's evidence the tools had returned by then.
    pub levels_seen: usize,
}

/// Everything that a run has done so far, which is its record however it ends.
pub struct Run<'a, R: Part> {
    pub tools: Toolbox<'a, R::Input>,
    pub turns: Vec<Turn>,
    pub attempts: Vec<Attempt>,
    pub hearings: Vec<Hearing>,
    pub started: Instant,
    started_at: Timestamp,
    occasion: Occasion,
}

impl<'a, R: Part> Run<'a, R> {
    pub fn new(input: &'a R::Input, now: Timestamp, occasion: Occasion) -> Self {
        let mut tools = Toolbox::new(input);
        tools.hides_tick = occasion == Occasion::Blind;
        Run {
            tools,
            turns: Vec::new(),
            attempts: Vec::new(),
            hearings: Vec::new(),
            started: Instant::now(),
            started_at: now,
            occasion,
        }
    }

    pub fn judge(&mut self, answer: Result<String, UnreadableAnswer>) -> Result<R::Accepted, Failure> {
        let now = self.started_at.saturating_add(self.started.elapsed()).unwrap_or(Timestamp::MAX);
        let (answer, verdict) = match answer {
            Ok(text) => (recorded_answer(&text), R::judge(&text, &self.tools, now)),
            Err(UnreadableAnswer { recorded, why }) => (recorded, Err(Failure::malformed(why))),
        };
        self.hearings.push(Hearing { at: now, levels_seen: self.tools.evidence().len() });
        self.attempts.push(Attempt { answer, failure: verdict.as_ref().err().cloned() });
        verdict
    }

    /// The outer error is a run that broke off; the inner one is an answer that was refused.
    ///
    /// Every turn offers every tool, since a conversation may only grow. The limits are kept here instead.
    pub async fn converse(
        &mut self,
        model: &Model,
        prompt: String,
        max_turns: usize,
    ) -> Result<Result<R::Accepted, Failure>, Fault> {
        let submit = R::submit_tool();
        let mut conversation = self.opening(prompt, max_turns);
        for turn in 1..=max_turns {
            let content = self.ask(model, &mut conversation).await?;
            let Intent { calls, answer } = Intent::of(&content, conversation.tools(), &submit);
            if calls.len() > MAX_TOOL_CALLS_PER_TURN {
                let message = format!("the model made more than {MAX_TOOL_CALLS_PER_TURN} tool calls in one turn");
                return Err(Fault { cause: Cause::Malformed, message });
            }
            let is_last = turn == max_turns;
            let mut repair = None;
            if let Some(answer) = answer {
                let verdict = self.judge(answer);
                repair = self.repair_request(&verdict, &submit.name).filter(|_| !is_last);
                if repair.is_none() {
                    return Ok(verdict);
                }
            }
            if !is_last {
                let warning = (turn + 1 == max_turns).then(|| format!("One turn is left: call {}.", submit.name));
                let results = self.results(turn, &calls, &submit.name, repair.as_deref());
                conversation.push(response(&calls, results, repair, warning));
            }
        }
        Err(Fault { cause: Cause::Malformed, message: format!("the model's last turn did not call {}", submit.name) })
    }

    fn opening(&self, prompt: String, max_turns: usize) -> Conversation {
        let mut tools = schemas::read_only_tools(self.tools.input.snapshot());
        tools.push(R::submit_tool());
        let preface = if self.occasion == Occasion::Rehearsal { REHEARSAL_OPENING } else { "" };
        let context = self.tools.context();
        let opening =
            format!("{preface}You have {max_turns} turns, the answer included. The frozen context:\n{context}");
        Conversation::new(prompt, tools, opening)
    }

    async fn ask(&mut self, model: &Model, conversation: &mut Conversation) -> Result<Content, Fault> {
        let asked = Instant::now();
        let exchange = model.ask(conversation, self.started).await;
        self.turns.push(Turn {
            started_ms: millis(asked - self.started),
            duration_ms: millis(asked.elapsed().saturating_sub(exchange.paused)),
            usage: exchange.usage,
        });
        // The run's clock stood still meanwhile.
        self.started += exchange.paused;
        let (message, content) = exchange.reply?;
        conversation.push(Message::Assistant(message));
        Ok(content)
    }

    /// What to tell the model about its answer. `None` if the verdict is final.
    fn repair_request(&self, verdict: &Result<R::Accepted, Failure>, submit: &str) -> Option<String> {
        let errors = match verdict {
            _ if self.attempts.len() > 1 => return None,
            Err(failure) if can_be_repaired(failure) => {
                failure.errors.iter().map(|error| format!("- {error}\n")).collect()
            }
            _ if self.occasion == Occasion::Rehearsal => format!("- {REHEARSAL_REFUSAL}\n"),
            _ => return None,
        };
        let hint = R::repair_hint(&self.tools);
        Some(format!("Your answer was refused:\n{errors}{hint}\nYou have one more try: call {submit}."))
    }

    /// One for each call. A refused submission gets its errors as its result.
    fn results(&mut self, turn: usize, calls: &[Call], submit: &str, repair: Option<&str>) -> Vec<Value> {
        let result = |call: &Call| match repair {
            Some(repair) if call.tool == submit => json!({"error": repair}),
            _ => match self.tools.call(turn, &call.tool, &call.arguments) {
                Ok(reply) => json!(reply),
                Err(error) => json!({"error": error}),
            },
        };
        calls.iter().map(result).collect()
    }
}

/// Declining to plan is an answer, and another turn would only make a stale one staler.
fn can_be_repaired(failure: &Failure) -> bool {
    failure.cause != Cause::NoValidPlan && failure.errors.iter().all(|error| error.code != ErrorCode::Stale)
}

/// Our side of a turn. Calls that were written into the text have no ids, so their results go back as text too.
fn response(calls: &[Call], mut results: Vec<Value>, repair: Option<String>, warning: Option<String>) -> Message {
    if calls.iter().all(|call| call.id.is_none()) {
        let lines = calls.iter().zip(results).map(|(call, result)| format!("Result of {}:\n{result}", call.tool));
        return Message::User(Vec::from_iter(lines.chain(repair).chain(warning)).join("\n"));
    }
    // The warning rides on a result, because some servers refuse a user's message straight after one.
    if let (Some(warning), Some(Value::Object(last))) = (warning, results.last_mut()) {
        last.insert("note".into(), warning.into());
    }
    let outputs = calls.iter().zip(results).map(|(call, result)| ToolOutput {
        call_id: call.id.clone().unwrap_or_default(),
        tool: call.tool.clone(),
        result,
    });
    Message::ToolResults(outputs.collect())
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
