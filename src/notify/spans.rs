//! One agent's run as a tree of spans. It is built from the stored record, which never held hidden reasoning or a key.

use jiff::Timestamp;
use lastword_engine::{settings::Settings, timeline::Timeline};
use lastword_gate::{
    plan::{Cause, Evidence},
    run::{Attempt, RULES_AGENT, Role, ToolCall, ToolResult, Trace, Turn},
};
use lastword_perps::Happened;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub struct Run<'a> {
    timeline: &'a Timeline,
    role: Role,
    trace: &'a Trace,
    attempts: &'a [Attempt],
    evidence: &'a [Evidence],
    output: Value,
    failure: Option<Cause>,
}

/// Times are microseconds since the run began.
struct Span {
    name: String,
    kind: &'static str,
    from: u64,
    to: u64,
    facts: Vec<(&'static str, String)>,
    error: Option<String>,
    children: Vec<Span>,
}

impl Span {
    fn new(name: impl Into<String>, kind: &'static str, from: u64, to: u64) -> Span {
        Span { name: name.into(), kind, from, to, facts: Vec::new(), error: None, children: Vec::new() }
    }

    /// It lasts until its last child has ended.
    fn holding(self, children: Vec<Span>) -> Span {
        Span { to: children.iter().map(|child| child.to).fold(self.to, u64::max), children, ..self }
    }
}

impl<'a> Run<'a> {
    pub fn ended_by(what: &'a Happened, timeline: &'a Timeline) -> Option<Run<'a>> {
        let (role, trace, attempts, evidence, output, failure) = match what {
            Happened::EntryDecided(run) => {
                let output = match run.failure {
                    Some(cause) => json!({"failure": cause}),
                    None => json!({"decision": run.decision, "reasons": run.reasons}),
                };
                (Role::EntryAgent, run.trace.as_ref()?, &run.attempts, &run.evidence, output, run.failure)
            }
            Happened::PlanResolved { resolution, .. } | Happened::ShadowFinished(resolution) => {
                let run = timeline.plan()?.run.as_ref()?;
                (Role::Planner, &run.trace, &run.attempts, &run.evidence, json!(resolution), resolution.cause)
            }
            Happened::Reassessed(run) => {
                let output = match &run.failure {
                    Some(failure) => json!({"failure": failure.cause}),
                    None => json!({"advice": run.advice, "reason": run.reason}),
                };
                (
                    Role::Sentinel,
                    &run.trace,
                    &run.attempts,
                    &run.evidence,
                    output,
                    run.failure.as_ref().map(|failure| failure.cause),
                )
            }
            _ => return None,
        };
        Some(Run { timeline, role, trace, attempts, evidence, output, failure })
    }

    /// Each role has a trace and a billing identity of its own. The setup's id is the session that they share.
    pub fn spans(&self, settings: &Settings) -> Vec<Value> {
        let (setup, mut spans) = (&self.timeline.evaluation, Vec::new());
        let trace_id = digest(&format!("{} {} {} {}", setup.id, self.role, self.trace.started_at, self.output), 32);
        let shared = [
            ("langfuse.trace.name", self.role.title().to_owned()),
            ("langfuse.user.id", format!("lastword-{}", self.role)),
            ("langfuse.session.id", setup.id.to_string()),
            ("langfuse.trace.metadata.correlation_id", setup.id.to_string()),
            ("langfuse.trace.metadata.market", setup.market().to_string()),
            ("langfuse.trace.metadata.agent", crate::render::agent_name(&self.trace.agent)),
            ("langfuse.release", env!("CARGO_PKG_VERSION").into()),
        ];
        let mut waiting = vec![(self.tree(settings), None)];
        while let Some((span, parent)) = waiting.pop() {
            let id = digest(&format!("{trace_id} {}", spans.len()), 16);
            spans.push(encode(&span, (&trace_id, &id, parent), &shared, self.trace.started_at));
            waiting.extend(span.children.into_iter().rev().map(|child| (child, Some(id.clone()))));
        }
        spans
    }

    fn tree(&self, settings: &Settings) -> Span {
        let (trace, error) = (self.trace, self.failure.map(|cause| cause.to_string()));
        let input = match self.role {
            Role::Sentinel => {
                let is_this_run = |what: &&Happened| matches!(what, Happened::Reassessed(run) if run.trace == *trace);
                let before = self.timeline.happened().take_while(|what| !is_this_run(what));
                json!(before.filter(|what| matches!(what, Happened::TargetFired(_))).last())
            }
            _ => json!(self.timeline.context()),
        };
        let began = trace.turns.first().map_or(0, |turn| turn.started_ms * 1_000);
        let prepared =
            Span { facts: vec![("output", input.to_string())], ..Span::new("Data Preparation", "span", 0, began) };
        let steps = match trace.agent.as_str() {
            RULES_AGENT => self.tools(0, began),
            _ => trace.turns.iter().zip(1..).map(|(turn, number)| self.iteration(turn, number, settings)).collect(),
        };
        let fault = trace.fault.as_ref().map(|fault| fault.message.clone());
        let looped = Span { error: fault, ..Span::new("ReAct Loop", "chain", began, began) }.holding(steps);
        let judged = Span {
            facts: vec![("input", json!(self.attempts).to_string()), ("output", self.output.to_string())],
            error: error.clone(),
            ..Span::new("Validation & Resolution", "guardrail", looped.to, looped.to.max(trace.latency_ms * 1_000))
        };
        let facts = vec![("input", input.to_string()), ("output", self.output.to_string())];
        Span { facts, error, ..Span::new(self.role.title(), "agent", 0, 0) }.holding(vec![prepared, looped, judged])
    }

    fn iteration(&self, Turn { started_ms, duration_ms, usage }: &Turn, number: usize, settings: &Settings) -> Span {
        let (from, to, tools) = (started_ms * 1_000, (started_ms + duration_ms) * 1_000, |to| self.tools(number, to));
        let model = self.trace.agent.split_once("::").map_or(&*self.trace.agent, |(_, model)| model);
        let mut facts = vec![
            ("model.name", model.to_owned()),
            ("usage_details", json!({"input": usage.input_tokens, "output": usage.output_tokens}).to_string()),
        ];
        facts.extend(
            settings.agent(self.role).cost_of(*usage).map(|cost| ("cost_details", format!(r#"{{"total":{cost}}}"#))),
        );
        let error =
            self.trace.fault.as_ref().filter(|_| number == self.trace.turns.len()).map(|fault| fault.message.clone());
        let call = Span { facts, error, ..Span::new(format!("LLM Call - Iteration {number}"), "generation", from, to) };
        Span::new(format!("API Call - Iteration {number}"), "span", from, to)
            .holding([call].into_iter().chain(tools(to)).collect())
    }

    /// A turn's calls run one after another, once its reply has come.
    fn tools(&self, turn: usize, mut clock: u64) -> Vec<Span> {
        let span = |ToolCall { tool, arguments, duration_us, result, .. }: &ToolCall| {
            let (output, error) = match result {
                ToolResult::Levels(ids) => (
                    json!({"levels": Vec::from_iter(ids.iter().filter_map(|id| self.evidence.iter().find(|level| level.id == *id)))}),
                    None,
                ),
                ToolResult::Error(error) => (json!(result), Some(error.clone())),
                other => (json!(other), None),
            };
            clock += duration_us;
            Span {
                facts: vec![("input", arguments.clone()), ("output", output.to_string())],
                error,
                ..Span::new(tool, "tool", clock - duration_us, clock)
            }
        };
        self.trace.tool_calls.iter().filter(|call| call.turn == turn).map(span).collect()
    }
}

fn encode(
    span: &Span,
    (trace, id, parent): (&str, &str, Option<String>),
    shared: &[(&str, String)],
    began: Timestamp,
) -> Value {
    let failed = span.error.iter().flat_map(|error| [("level", "ERROR".to_owned()), ("status_message", error.clone())]);
    let own = [("type", span.kind.to_owned())].into_iter().chain(span.facts.clone()).chain(failed);
    let attributes = (shared.iter().map(|(key, value)| (key.to_string(), value.clone())))
        .chain(own.map(|(key, value)| (format!("langfuse.observation.{key}"), value)))
        .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
    let nanoseconds = |micros: u64| (began.as_nanosecond() + i128::from(micros) * 1_000).to_string();
    let mut encoded = json!({
        "traceId": trace,
        "spanId": id,
        "name": span.name,
        "kind": 1,
        "startTimeUnixNano": nanoseconds(span.from),
        "endTimeUnixNano": nanoseconds(span.to),
        "status": span.error.as_ref().map_or(json!({"code": 1}), |error| json!({"code": 2, "message": error})),
        "attributes": Value::from_iter(attributes),
    });
    parent.into_iter().for_each(|parent| encoded["parentSpanId"] = parent.into());
    encoded
}

fn digest(text: &str, hex_digits: usize) -> String {
    hex::encode(&Sha256::digest(text)[..hex_digits / 2])
}
