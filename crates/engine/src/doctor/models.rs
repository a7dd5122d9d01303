//! Takes the model of each role through a whole run, on a built-in setup.

use lastword_agents::{Agent, AgentSettings, ModelSetupError, Rehearsal};
use lastword_gate::{
    costs::Costs,
    manage::Landmark,
    names::Venue,
    plan::Cause,
    run::{Attempt, Fault, Role, ToolResult, Trace},
};
use lastword_market::{
    Market, Timeframe,
    levels::LevelSettings,
    setup::{Review, Scanner, SetupSettings, Touch},
    signal::Signal,
};
use lastword_venues::{Check, simulated};

use super::Findings;
use crate::{readings::title, settings::Settings};

const SEED: u64 = 3;
/// The setup is the first that suits after this many candles, by when every timeframe has levels.
const WARM_UP_CANDLES: usize = 1_500;
const MOST_CANDLES: usize = 4_000;

/// A setup on a simulated market, and a position in it that is due another look.
struct Example {
    setup: Signal,
    review: Review,
}

/// Checks the agent of each role, and each of the `[[planners]]`.
pub async fn agents(settings: &Settings, read_env: impl Fn(&str) -> Option<String>) -> Vec<Findings> {
    let mut findings = Vec::new();
    let roles = Role::ALL.map(|role| (role, settings.agent(role)));
    let rivals = settings.planners.iter().map(|rival| (Role::Planner, rival));
    // One at a time, since roles that share a local model would slow each other down.
    for (role, agent_settings) in roles.into_iter().chain(rivals) {
        let checks = match Agent::new(agent_settings.clone(), &read_env) {
            Err(error @ (ModelSetupError::MissingKey { .. } | ModelSetupError::InvalidKey(_))) => {
                vec![Check::fault("key", error, "Export it where lastword runs.")]
            }
            Err(error) => vec![Check::fault("settings", error, "Correct the role's section of lastword.toml.")],
            Ok(agent) if !agent.uses_model() => vec![Check::ok("model", "none: this is a built-in heuristic")],
            Ok(agent) => rehearse(&agent, role, settings).await,
        };
        let player = title(role, agent_settings.name.as_ref());
        findings.push(Findings { subject: format!("{player} ({})", agent_settings.agent), checks });
    }
    findings
}

async fn rehearse(agent: &Agent, role: Role, settings: &Settings) -> Vec<Check> {
    let max_age_seconds = settings.setups.max_age_seconds;
    let Some(example) = Example::find(SetupSettings { max_age_seconds, ..SetupSettings::default() }) else {
        return vec![Check::fault("model", "the built-in setup was not found", "Report this as a bug.")];
    };
    let Rehearsal { trace, attempts } = agent.rehearse(role, &example.setup, &example.review).await;
    let mut checks = Vec::new();
    checks.extend(tools(&trace));
    checks.extend(["answer", "repair"].into_iter().zip(&attempts).map(|(step, attempt)| answer(step, attempt)));
    checks.extend(trace.breakdown(&attempts).map(|fault| breakdown(&fault, trace.turns.len())));
    checks.push(time(&trace, agent.settings(), max_age_seconds.get()));
    checks.push(cost(&trace));
    checks
}

fn tools(trace: &Trace) -> Option<Check> {
    let calls = trace.tool_calls.len();
    let first_error = trace.tool_calls.iter().find_map(|call| match &call.result {
        ToolResult::Error(error) => Some(error),
        _ => None,
    });
    match first_error {
        Some(error) => Some(Check::note("tools", format!("calls: {calls}, and not all were sound: {error}"))),
        None if calls > 0 => Some(Check::ok("tools", format!("calls: {calls}, on a simulated setup"))),
        None if trace.fault.is_some() => None,
        None => Some(Check::note("tools", "it called none, so it had no level to cite")),
    }
}

/// How the gate took an answer. A refusal is only a note: the run worked, and the model's judgement is for `report` to measure.
fn answer(step: &'static str, attempt: &Attempt) -> Check {
    match &attempt.failure {
        None => Check::ok(step, "the gate accepted it"),
        Some(failure) if failure.cause == Cause::NoValidPlan => Check::ok(step, "it found no valid plan"),
        Some(failure) => {
            let errors = Vec::from_iter(failure.errors.iter().map(ToString::to_string));
            Check::note(step, format!("the gate refused it: {}", errors.join("; ")))
        }
    }
}

fn breakdown(fault: &Fault, turn: usize) -> Check {
    let fix = match fault.cause {
        Cause::Timeout => "Raise deadline_seconds and max_age_seconds, or have the model think less.",
        Cause::Unavailable => "Check the model's URL, and that its server is running.",
        Cause::Malformed => "Use a model that can call tools, or raise its token limit in extra_body.",
        _ => "Check the model's name, its key, and the role's api and extra_body.",
    };
    Check::fault("model", format!("on turn {turn}: {}", fault.message), fix)
}

fn time(trace: &Trace, settings: &AgentSettings, max_age_seconds: u32) -> Check {
    let allowed = settings.deadline_seconds.get();
    let seconds = trace.latency_ms as f64 / 1_000.0;
    let took = format!("{seconds:.1} s of the {allowed} allowed; turns: {}", trace.turns.len());
    if allowed > max_age_seconds {
        return Check::note("time", format!("{took}. After max_age_seconds, {max_age_seconds}, an answer is stale"));
    }
    Check::ok("time", took)
}

fn cost(trace: &Trace) -> Check {
    let cost = trace.cost_usd.map_or("no price is set".into(), |cost| format!("{cost} USD"));
    Check::ok("cost", format!("{cost}; tokens: {}", trace.usage))
}

impl Example {
    fn find(settings: SetupSettings) -> Option<Example> {
        let market = Market {
            venue: Venue::Bybit,
            symbol: "SIMUSDT".parse().ok()?,
            timeframe: Timeframe::M15,
            tick: "0.01".parse().ok()?,
            costs: Costs::default(),
            funding: Default::default(),
        };
        let candles = simulated::candles(SEED, market.timeframe, MOST_CANDLES);
        let mut scanner = Scanner::new(market, LevelSettings::default(), settings);
        for (index, candle) in candles.iter().enumerate() {
            let setup = scanner.push(candle).ok()?;
            if let Some(setup) = setup.filter(|setup| index >= WARM_UP_CANDLES && setup.context.baseline_clears_floor) {
                return Some(Example { review: review_of(&setup, &scanner), setup });
            }
        }
        None
    }
}

/// As if the setup had filled, and Bitcoin's bias had then turned against it.
fn review_of(setup: &Signal, scanner: &Scanner) -> Review {
    let context = &setup.context;
    let terms = &context.terms;
    let landmark = Landmark::BiasFlip { to: terms.side.opposite() };
    let touch = Touch {
        event: landmark.event_name(),
        landmark,
        fired_price: terms.last_price,
        venue: terms.venue,
        poi: context.poi().cloned(),
        planner_run_id: None,
    };
    scanner.review(context.evaluation_id.clone(), touch, terms.baseline_bracket(), terms.last_price, terms.as_of)
}
