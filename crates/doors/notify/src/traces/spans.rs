//! One agent's run as a tree of spans. It is built from the stored record, which never held hidden reasoning or a key.

use std::fmt::Display;

use jiff::Timestamp;
use lastword_engine::{settings::Settings, timeline::Timeline};
use lastword_gate::{
    plan::{Cause, Evidence},
    run::{Attempt, RULES_AGENT, Role, ToolResult, Trace, Turn},
};
use lastword_perps::Happened;
use lastword_views::words::agent_name;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// A finished run of any of the three agents.
pub struct Run<'a> {
    timeline: &'a Timeline,
    role: Role,
    trace: &'a Trace,
    attempts: &'a [Attempt],
    evidence: &'a [Evidence],
    output: Value,
    failure: Option<Cause>,
}

/// One step of a run, and the steps within it. Times are microseconds since the run began.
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

    /// The same span with these children. It lasts until the last of them has ended.
    fn holding(self, children: Vec<Span>) -> Span {
        Span { to: children.iter().map(|child| child.to).fold(self.to, u64::max), children, ..self }
    }
}

impl<'a> Run<'a> {
    /// The run that an event of this timeline ends, if it ends one.
    pub fn ended_by(what: &'a Happened, timeline: &'a Timeline) -> Option<Run<'a>> {
        match what {
            Happened::EntryDecided(run) => Some(Run {
                timeline,
                role: Role::EntryAgent,
                trace: run.trace.as_ref()?,
                attempts: &run.attempts,
                evidence: &run.evidence,
                output: match run.failure {
                    Some(cause) => json!({"failure": cause}),
                    None => json!({"decision": run.decision, "reasons": run.reasons}),
                },
                failure: run.failure,
            }),
            Happened::PlanResolved { resolution, .. } | Happened::ShadowFinished(resolution) => {
                let run = timeline.plan()?.run.as_ref()?;
                Some(Run {
                    timeline,
                    role: Role::Planner,
                    trace: &run.trace,
                    attempts: &run.attempts,
                    evidence: &run.evidence,
                    output: json!(resolution),
                    failure: resolution.cause,
                })
            }
            Happened::Reassessed(run) => Some(Run {
                timeline,
                role: Role::Sentinel,
                trace: &run.trace,
                attempts: &run.attempts,
                evidence: &run.evidence,
                output: match &run.failure {
                    Some(failure) => json!({"failure": failure.cause}),
                    None => json!({"advice": run.advice, "reason": run.reason}),
                },
                failure: run.failure.as_ref().map(|failure| failure.cause),
            }),
            _ => None,
        }
    }

    /// The run as OTLP spans. Each role has a trace and a billing identity of its own, and the setup's id is the
    /// session that they share.
    pub fn spans(&self, settings: &Settings) -> Vec<Value> {
        let setup = &self.timeline.evaluation;
        let mut encoder = Encoder {
            trace_id: digest(&format!("{} {} {} {}", setup.id, self.role, self.trace.started_at, self.output), 32),
            began: self.trace.started_at,
            shared: vec![
                attribute("langfuse.trace.name", self.role.title()),
                attribute("langfuse.user.id", format!("lastword-{}", self.role)),
                attribute("langfuse.session.id", &setup.id),
                attribute("langfuse.trace.metadata.correlation_id", &setup.id),
                attribute("langfuse.trace.metadata.market", setup.market()),
                attribute("langfuse.trace.metadata.agent", agent_name(&self.trace.agent)),
                attribute("langfuse.release", env!("CARGO_PKG_VERSION")),
            ],
            spans: Vec::new(),
        };
        encoder.add(&self.tree(settings), None);
        encoder.spans
    }

    fn tree(&self, settings: &Settings) -> Span {
        let trace = self.trace;
        let input = self.input().to_string();
        let output = self.output.to_string();
        let error = self.failure.map(|cause| cause.to_string());
        let began = trace.turns.first().map_or(0, |turn| turn.started_ms * 1_000);

        let prepared =
            Span { facts: vec![("output", input.clone())], ..Span::new("Data Preparation", "span", 0, began) };
        let steps = match trace.agent.as_str() {
            RULES_AGENT => self.tools(0, began),
            _ => trace.turns.iter().zip(1..).map(|(turn, number)| self.iteration(turn, number, settings)).collect(),
        };
        let looped = Span { error: self.fault(), ..Span::new("ReAct Loop", "chain", began, began) }.holding(steps);
        let judged = Span {
            facts: vec![("input", json!(self.attempts).to_string()), ("output", output.clone())],
            error: error.clone(),
            ..Span::new("Validation & Resolution", "guardrail", looped.to, looped.to.max(trace.latency_ms * 1_000))
        };
        let facts = vec![("input", input), ("output", output)];
        Span { facts, error, ..Span::new(self.role.title(), "agent", 0, 0) }.holding(vec![prepared, looped, judged])
    }

    /// What the agent was asked about: for the Sentinel the target that had last fired, and otherwise the setup.
    fn input(&self) -> Value {
        if self.role != Role::Sentinel {
            return json!(self.timeline.context());
        }
        let is_this_run = |what: &&Happened| matches!(what, Happened::Reassessed(run) if run.trace == *self.trace);
        let before = self.timeline.happened().take_while(|what| !is_this_run(what));
        json!(before.filter(|what| matches!(what, Happened::TargetFired(_))).last())
    }

    fn fault(&self) -> Option<String> {
        self.trace.fault.as_ref().map(|fault| fault.message.clone())
    }

    /// One turn: the call to the model, and then the tools that it asked for.
    fn iteration(&self, turn: &Turn, number: usize, settings: &Settings) -> Span {
        let from = turn.started_ms * 1_000;
        let to = from + turn.duration_ms * 1_000;
        let model = self.trace.agent.split_once("::").map_or(&*self.trace.agent, |(_, model)| model);
        let usage = json!({"input": turn.usage.input_tokens, "output": turn.usage.output_tokens});

        let mut call = Span::new(format!("LLM Call - Iteration {number}"), "generation", from, to);
        call.facts = vec![("model.name", model.to_owned()), ("usage_details", usage.to_string())];
        if let Some(cost) = settings.agent(self.role).cost_of(turn.usage) {
            call.facts.push(("cost_details", format!(r#"{{"total":{cost}}}"#)));
        }
        if number == self.trace.turns.len() {
            call.error = self.fault();
        }
        let mut children = vec![call];
        children.extend(self.tools(number, to));
        Span::new(format!("API Call - Iteration {number}"), "span", from, to).holding(children)
    }

    /// A turn's tool calls. They run one after another, starting at `from`.
    fn tools(&self, turn: usize, mut from: u64) -> Vec<Span> {
        let mut spans = Vec::new();
        for call in self.trace.tool_calls.iter().filter(|call| call.turn == turn) {
            let mut span = Span::new(&call.tool, "tool", from, from + call.duration_us);
            span.facts =
                vec![("input", call.arguments.clone()), ("output", self.tool_output(&call.result).to_string())];
            if let ToolResult::Error(error) = &call.result {
                span.error = Some(error.clone());
            }
            from = span.to;
            spans.push(span);
        }
        spans
    }

    /// A tool's result, with each level in place of its id.
    fn tool_output(&self, result: &ToolResult) -> Value {
        let ToolResult::Levels(ids) = result else { return json!(result) };
        let levels: Vec<_> = ids.iter().filter_map(|id| self.evidence.iter().find(|level| level.id == *id)).collect();
        json!({"levels": levels})
    }
}

/// Flattens one trace's tree into OTLP JSON.
struct Encoder {
    trace_id: String,
    began: Timestamp,
    /// The attributes that every span has.
    shared: Vec<Value>,
    spans: Vec<Value>,
}

impl Encoder {
    /// Adds a span, and then everything within it.
    fn add(&mut self, span: &Span, parent_id: Option<&str>) {
        let id = digest(&format!("{} {}", self.trace_id, self.spans.len()), 16);
        let status = match &span.error {
            Some(error) => json!({"code": 2, "message": error}),
            None => json!({"code": 1}),
        };
        let mut encoded = json!({
            "traceId": self.trace_id,
            "spanId": id,
            "name": span.name,
            "kind": 1,
            "startTimeUnixNano": self.nanoseconds(span.from),
            "endTimeUnixNano": self.nanoseconds(span.to),
            "status": status,
            "attributes": self.attributes(span),
        });
        if let Some(parent_id) = parent_id {
            encoded["parentSpanId"] = parent_id.into();
        }
        self.spans.push(encoded);
        for child in &span.children {
            self.add(child, Some(&id));
        }
    }

    fn attributes(&self, span: &Span) -> Vec<Value> {
        let own = |key: &str, value: &str| attribute(&format!("langfuse.observation.{key}"), value);
        let mut attributes = self.shared.clone();
        attributes.push(own("type", span.kind));
        attributes.extend(span.facts.iter().map(|(key, value)| own(key, value)));
        if let Some(error) = &span.error {
            attributes.push(own("level", "ERROR"));
            attributes.push(own("status_message", error));
        }
        attributes
    }

    fn nanoseconds(&self, microseconds_in: u64) -> String {
        (self.began.as_nanosecond() + i128::from(microseconds_in) * 1_000).to_string()
    }
}

fn attribute(key: &str, value: impl Display) -> Value {
    json!({"key": key, "value": {"stringValue": value.to_string()}})
}

/// An id that is the same whenever the same run is sent.
fn digest(text: &str, hex_digits: usize) -> String {
    hex::encode(&Sha256::digest(text)[..hex_digits / 2])
}
