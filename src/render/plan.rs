//! The agents' steps of a timeline.

use lastword_engine::timeline::PlanStory;
use lastword_gate::{
    plan::{Answer, Decision, Leg, Resolution, Trigger},
    run::{Attempt, EntryDecision, EntryRun, RULES_AGENT, SentinelRun, ToolResult, Trace},
    units::Price,
};

use super::{agent_name, or_dash, story::Block, words};

type Lines = Vec<(&'static str, String)>;

pub(super) fn entry(entry: &EntryRun) -> Block {
    let mut lines: Lines = entry.reasons.iter().map(|reason| ("reason", reason.clone())).collect();
    lines.extend(refusals(&entry.attempts));
    lines.extend(entry.trace.iter().flat_map(trace));
    let headline = match entry.failure {
        Some(cause) => format!("the Entry Agent FAILED ({cause}), so the setup is not taken"),
        None if entry.trace.is_none() => "not asked".into(),
        None => entry.decision.to_string(),
    };
    Block { headline, lines }
}

pub(super) fn sentinel(run: &SentinelRun) -> Block {
    let lines = [("reason", run.reason.clone())].into_iter().chain(refusals(&run.attempts)).chain(trace(&run.trace));
    let headline = match &run.failure {
        Some(failure) => format!("the Sentinel FAILED ({}), so nothing changes", failure.cause),
        None => format!("the Sentinel says {}", run.advice),
    };
    Block { headline, lines: lines.collect() }
}

pub(super) fn plan(story: &PlanStory, entry: EntryDecision) -> Block {
    let PlanStory { mode, baseline, proposal, applied, run } = story;
    let Resolution { status, source, cause, .. } = applied;
    let cause = cause.map(|cause| format!(", cause {cause}")).unwrap_or_default();
    let mut lines = vec![("baseline", levels(baseline.levels.stop_loss, baseline.levels.take_profit, baseline.rr))];
    match (proposal, run) {
        (Some(answer), _) => lines.extend(proposed(answer, story)),
        (None, Some(_)) => lines.push(("proposal", "none that could be read".into())),
        (None, None) => lines.push(("proposal", "none: there is no planner run".into())),
    }
    lines.push(match applied.stop_loss.zip(applied.take_profit) {
        Some((stop, target)) if entry == EntryDecision::Take => ("applied", levels(stop, target, or_dash(applied.rr))),
        Some((stop, target)) => (
            "applied",
            format!("nothing, as the setup was not taken; otherwise {}", levels(stop, target, or_dash(applied.rr))),
        ),
        None => ("applied", "nothing: no order may be placed".into()),
    });
    lines.extend(applied.errors.iter().map(|error| ("error", error.to_string())));
    lines.extend(applied.warnings.iter().map(|warning| ("warning", warning.to_string())));
    if let Some(run) = run {
        lines.extend(refusals(&run.attempts[..run.attempts.len().saturating_sub(1)]));
        lines.extend(trace(&run.trace));
    }
    Block { headline: format!("{status}, source {source}{cause} ({mode} mode)"), lines }
}

fn levels(stop: Price, target: Price, rr: impl std::fmt::Display) -> String {
    format!("stop {stop}  target {target}  RR {rr}")
}

fn proposed(answer: &Answer, story: &PlanStory) -> Lines {
    let price = |leg: &Option<Leg>, baseline| leg.as_ref().map_or(baseline, |leg| leg.price);
    let baseline = story.baseline.levels;
    let asked = levels(
        price(&answer.stop_loss, baseline.stop_loss),
        price(&answer.take_profit, baseline.take_profit),
        answer.rr,
    );
    let mut lines = match answer.decision {
        Decision::NoValidPlan => vec![("proposal", answer.decision.to_string())],
        decision => vec![("proposal", format!("{asked}  ({decision})"))],
    };
    for (name, leg) in [("stop", &answer.stop_loss), ("target", &answer.take_profit)] {
        lines.extend(leg.iter().map(|Leg { level_id, source_tool, reason, confidence, .. }| {
            ("source", format!("{name} from {level_id}, by {source_tool}, confidence {confidence}. {reason}"))
        }));
    }
    lines.extend(answer.management_triggers.iter().map(
        |Trigger { price, level_id, priority, rationale, expected_reaction, .. }| {
            let was_kept = story.applied.triggers.iter().any(|kept| kept.level_id == *level_id);
            let fate = if was_kept { "kept" } else { "not applied" };
            (
                "trigger",
                format!("{price} from {level_id}, {priority} priority, {fate}. {rationale} {expected_reaction}"),
            )
        },
    ));
    lines.push(("summary", answer.summary.clone()));
    lines
}

fn refusals(attempts: &[Attempt]) -> Lines {
    let numbered = attempts.iter().zip(1..).filter_map(|(attempt, number)| Some((attempt.failure.as_ref()?, number)));
    numbered
        .flat_map(|(failure, number)| {
            failure.errors.iter().map(move |error| ("refused", format!("attempt {number}: {error}")))
        })
        .collect()
}

fn trace(trace: &Trace) -> Lines {
    let calls = trace.tool_calls.iter().map(|call| {
        let result = match &call.result {
            ToolResult::Levels(ids) => format!("levels: {}", ids.len()),
            ToolResult::Candles(count) => format!("candles: {count}"),
            ToolResult::Context => "the context".into(),
            ToolResult::Error(error) => format!("error: {error}"),
        };
        ("tool", format!("{} {} -> {result}", call.tool, call.arguments))
    });
    let fault = trace.fault.iter().map(|fault| ("fault", format!("{}: {}", words(fault.cause), fault.message)));
    let (name, ms, turns, usage) = (agent_name(&trace.agent), trace.latency_ms, trace.turns.len(), trace.usage);
    let agent = if trace.agent == RULES_AGENT {
        format!("{name}, latency {ms} ms, no cost")
    } else {
        let cost = trace.cost_usd.map_or("unknown (no price is set)".into(), |cost| format!("{cost} USD"));
        format!("{name}, latency {ms} ms, turns {turns}, tokens {usage}, cost {cost}")
    };
    calls.chain(fault).chain([("agent", agent)]).collect()
}
