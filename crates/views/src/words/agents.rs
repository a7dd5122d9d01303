//! The agents' steps of a timeline.

use lastword_engine::timeline::PlanStory;
use lastword_gate::{
    plan::{Answer, Cause, Decision, Leg, Resolution, Trigger},
    run::{Attempt, EntryDecision, EntryRun, RULES_AGENT, SentinelRun, ToolResult, Trace},
    units::{Price, Ratio},
};

use super::{agent_name, or_dash, story::Block, words};
use crate::numbers::{PriceFormat, reward_to_risk};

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

pub(super) fn plan(story: &PlanStory, entry: EntryDecision, prices: PriceFormat) -> Block {
    let PlanStory { mode, baseline, proposal, applied, run } = story;
    let own = baseline.levels;
    let mut lines = vec![("baseline", levels(own.stop_loss, own.take_profit, Some(baseline.rr), prices))];
    match proposal {
        Some(answer) => lines.extend(proposed(answer, story, prices)),
        None if run.is_some() => lines.push(("proposal", format!("none: {}", why_no_proposal(story)))),
        None => lines.push(("proposal", "none: there is no planner run".into())),
    }
    lines.push(("applied", what_was_applied(applied, entry, prices)));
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

/// Why a planner's run left no answer to show.
pub fn why_no_proposal(story: &PlanStory) -> String {
    match story.run.as_ref().and_then(|run| run.trace.fault.as_ref()) {
        Some(fault) => format!("{} ({})", cause_in_words(fault.cause), fault.message),
        None => cause_in_words(story.applied.cause.unwrap_or(Cause::Malformed)).into(),
    }
}

/// Why an agent's run gave nothing to apply.
pub fn cause_in_words(cause: Cause) -> &'static str {
    match cause {
        Cause::Timeout => "it did not answer in time",
        Cause::ModelError => "its provider refused the request, or failed",
        Cause::Malformed => "its answer could not be read",
        Cause::NoValidPlan => "it found no valid plan",
        Cause::ValidationFailed => "its answer broke the gate's rules",
        Cause::Unavailable => "it could not be asked",
        Cause::PersistenceFailed => "its run could not be stored",
    }
}

fn what_was_applied(applied: &Resolution, entry: EntryDecision, prices: PriceFormat) -> String {
    let Some((stop, target)) = applied.stop_loss.zip(applied.take_profit) else {
        return "nothing: no order may be placed".into();
    };
    let levels = levels(stop, target, applied.rr, prices);
    if entry == EntryDecision::Take {
        levels
    } else {
        format!("nothing, as the setup was not taken; otherwise {levels}")
    }
}

fn levels(stop: Price, target: Price, rr: Option<Ratio>, prices: PriceFormat) -> String {
    format!("stop {}  target {}  RR {}", prices.show(stop), prices.show(target), or_dash(rr.map(reward_to_risk)))
}

fn proposed(answer: &Answer, story: &PlanStory, prices: PriceFormat) -> Lines {
    let baseline = story.baseline.levels;
    let stop = answer.stop_loss.as_ref().map_or(baseline.stop_loss, |leg| leg.price);
    let target = answer.take_profit.as_ref().map_or(baseline.take_profit, |leg| leg.price);
    let asked = match answer.decision {
        Decision::NoValidPlan => answer.decision.to_string(),
        decision => format!("{}  ({decision})", levels(stop, target, Some(Ratio::clamped(answer.rr)), prices)),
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
        let price = prices.show(*price);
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
