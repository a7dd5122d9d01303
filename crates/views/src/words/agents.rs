//! The agents' steps of a timeline.

use lastword_engine::timeline::PlanStory;
use lastword_gate::{
    plan::{Answer, Decision, Leg, Resolution, Trigger},
    run::{Attempt, EntryDecision, EntryRun, RULES_AGENT, SentinelRun, ToolResult, Trace},
    units::Price,
};

use super::{agent_name, or_dash, story::Block, words};

/// Each with its label.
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
    let mut lines = vec![("baseline", levels(baseline.levels.stop_loss, baseline.levels.take_profit, baseline.rr))];
    match proposal {
        Some(answer) => lines.extend(proposed(answer, story)),
        None if run.is_some() => lines.push(("proposal", "none that could be read".into())),
        None => lines.push(("proposal", "none: there is no planner run".into())),
    }
    lines.push(("applied", what_was_applied(applied, entry)));
    lines.extend(applied.errors.iter().map(|error| ("error", error.to_string())));
    lines.extend(applied.warnings.iter().map(|warning| ("warning", warning.to_string())));
    if let Some(run) = run {
        // The last attempt's errors are the resolution's own, above.
        let earlier_attempts = &run.attempts[..run.attempts.len().saturating_sub(1)];
        lines.extend(refusals(earlier_attempts));
        lines.extend(trace(&run.trace));
    }
    let cause = applied.cause.map(|cause| format!(", cause {cause}")).unwrap_or_default();
    Block { headline: format!("{}, source {}{cause} ({mode} mode)", applied.status, applied.source), lines }
}

fn what_was_applied(applied: &Resolution, entry: EntryDecision) -> String {
    let Some((stop, target)) = applied.stop_loss.zip(applied.take_profit) else {
        return "nothing: no order may be placed".into();
    };
    let levels = levels(stop, target, or_dash(applied.rr));
    if entry == EntryDecision::Take {
        levels
    } else {
        format!("nothing, as the setup was not taken; otherwise {levels}")
    }
}

fn levels(stop: Price, target: Price, rr: impl std::fmt::Display) -> String {
    format!("stop {stop}  target {target}  RR {rr}")
}

fn proposed(answer: &Answer, story: &PlanStory) -> Lines {
    let baseline = story.baseline.levels;
    let stop = answer.stop_loss.as_ref().map_or(baseline.stop_loss, |leg| leg.price);
    let target = answer.take_profit.as_ref().map_or(baseline.take_profit, |leg| leg.price);
    let asked = match answer.decision {
        Decision::NoValidPlan => answer.decision.to_string(),
        decision => format!("{}  ({decision})", levels(stop, target, answer.rr)),
    };
    let mut lines = vec![("proposal", asked)];
    for (name, leg) in [("stop", &answer.stop_loss), ("target", &answer.take_profit)] {
        if let Some(Leg { level_id, source_tool, reason, confidence, .. }) = leg {
            let source = format!("{name} from {level_id}, by {source_tool}, confidence {confidence}. {reason}");
            lines.push(("source", source));
        }
    }
    for Trigger { price, level_id, priority, rationale, expected_reaction, .. } in &answer.management_triggers {
        let was_kept = story.applied.triggers.iter().any(|kept| kept.level_id == *level_id);
        let fate = if was_kept { "kept" } else { "not applied" };
        let trigger = format!("{price} from {level_id}, {priority} priority, {fate}. {rationale} {expected_reaction}");
        lines.push(("trigger", trigger));
    }
    lines.push(("summary", answer.summary.clone()));
    lines
}

/// Each rule that an attempt broke.
fn refusals(attempts: &[Attempt]) -> Lines {
    let mut lines = Lines::new();
    for (attempt, number) in attempts.iter().zip(1..) {
        let errors = attempt.failure.iter().flat_map(|failure| &failure.errors);
        lines.extend(errors.map(|error| ("refused", format!("attempt {number}: {error}"))));
    }
    lines
}

/// A run's tool calls, its fault if it had one, and what it used.
fn trace(trace: &Trace) -> Lines {
    let mut lines = Lines::new();
    for call in &trace.tool_calls {
        let result = match &call.result {
            ToolResult::Levels(ids) => format!("levels: {}", ids.len()),
            ToolResult::Candles(count) => format!("candles: {count}"),
            ToolResult::Context => "the context".into(),
            ToolResult::Error(error) => format!("error: {error}"),
        };
        lines.push(("tool", format!("{} {} -> {result}", call.tool, call.arguments)));
    }
    if let Some(fault) = &trace.fault {
        lines.push(("fault", format!("{}: {}", words(fault.cause), fault.message)));
    }
    let used = if trace.agent == RULES_AGENT {
        "no cost".to_owned()
    } else {
        let cost = trace.cost_usd.map_or("unknown (no price is set)".into(), |cost| format!("{cost} USD"));
        format!("turns {}, tokens {}, cost {cost}", trace.turns.len(), trace.usage)
    };
    let prompt = trace.prompt_hash.as_ref().map(|hash| format!(", prompt {hash}")).unwrap_or_default();
    lines.push(("agent", format!("{}{prompt}, latency {} ms, {used}", agent_name(&trace.agent), trace.latency_ms)));
    lines
}
