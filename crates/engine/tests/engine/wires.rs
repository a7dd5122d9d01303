//! What the wire format, the provider and the wrapping may change, which is nothing, and what each provider bills.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lastword_agents::{Agent, AgentSettings};
use lastword_gate::{
    names::Mode,
    plan::{Cause, Resolution, Source, Status, resolve},
    run::{PlannerRun, Usage},
};
use lastword_market::{setup::Scanner, signal::Signal};
use lastword_venues::simulated;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::{harness::market, provider::*};

const PATIENT: i64 = 60;

pub static SETUPS: LazyLock<Vec<Signal>> = LazyLock::new(|| {
    let mut scanner = Scanner::new(market("SIM"), Default::default(), Default::default());
    let candles = simulated::candles(3, scanner.market().timeframe, 3_000);
    candles.iter().filter_map(|candle| scanner.push(candle).unwrap()).skip(3).take(8).collect()
});

async fn plan(planner: &Agent, setup: &Signal) -> (Resolution, PlannerRun) {
    let terms = &setup.context.terms;
    let (verdict, run) = planner.plan(setup, terms.as_of).await;
    (resolve(terms, Mode::Active, Some(&verdict)), run)
}

async fn one_run(wire: Wire, script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> PlannerRun {
    let provider = Provider::start(wire, script).await;
    plan(&provider.agent(PATIENT), &SETUPS[0]).await.1
}

fn with_extra_body(provider: &Provider, extra_body: Value) -> AgentSettings {
    let extra_body = extra_body.as_object().unwrap().clone();
    AgentSettings { extra_body, ..settings(provider.wire, &provider.url(), PATIENT) }
}

/// What became of one setup.
#[derive(Debug, PartialEq)]
struct Fate {
    source: Source,
    levels: Value,
    answers: usize,
    turns: usize,
}

/// The fates of the setups, for each wrapping in turn.
async fn fates(
    wire: Wire,
    planner: fn(&Asked) -> (&'static str, Value),
    setups: &[Signal],
) -> Vec<(&'static str, Vec<Fate>)> {
    let chosen = Arc::new(AtomicUsize::new(0));
    let in_use = chosen.clone();
    let script = move |asked: &Asked| {
        let (tool, arguments) = planner(asked);
        WRAPPINGS[in_use.load(SeqCst)].1(tool, arguments)
    };
    let provider = Provider::start(wire, script).await;
    let agent = provider.agent(PATIENT);
    let mut by_wrapping = Vec::new();
    for (index, (wrapping, _)) in WRAPPINGS.iter().enumerate() {
        chosen.store(index, SeqCst);
        let mut fates = Vec::new();
        for setup in setups {
            let (applied, run) = plan(&agent, setup).await;
            assert_eq!(run.trace.fault, None, "{wire:?}, {wrapping}");
            assert!(run.proposal().is_some(), "{wire:?}, {wrapping}: {:?}", run.attempts);
            let levels = json!([applied.stop_loss, applied.take_profit, applied.triggers]);
            fates.push(Fate {
                source: applied.source,
                levels,
                answers: run.attempts.len(),
                turns: run.trace.turns.len(),
            });
        }
        by_wrapping.push((*wrapping, fates));
    }
    by_wrapping
}

#[tokio::test]
async fn an_honest_planner_has_the_same_plans_applied_through_every_format_and_wrapping() {
    let by_wire = futures::future::join_all(WIRES.map(|wire| fates(wire, honest_call, &SETUPS))).await;
    let expected = &by_wire[0][0].1;
    let applied_after =
        |answers| expected.iter().filter(|fate| fate.source == Source::Planner && fate.answers == answers).count();
    println!("applied at once: {}, after a repair: {}, of {}", applied_after(1), applied_after(2), SETUPS.len());
    assert!(applied_after(1) > 0 && applied_after(2) > 0, "{expected:?}");
    for (wire, by_wrapping) in WIRES.iter().zip(&by_wire) {
        for (wrapping, fates) in by_wrapping {
            assert_eq!(fates, expected, "{wire:?}, {wrapping}");
        }
    }
}

#[tokio::test]
async fn a_lying_planner_has_none_applied_through_any() {
    // Only a setup whose plan is applied when it is honest can show that the lie is what stopped it.
    let provider = Provider::start(Wire::OpenAi, honest).await;
    let planner = provider.agent(PATIENT);
    let mut lied_about = Vec::new();
    for setup in SETUPS.iter() {
        if plan(&planner, setup).await.0.status == Status::Adjusted {
            lied_about.push(setup.clone());
        }
    }
    assert!(!lied_about.is_empty());
    for by_wrapping in futures::future::join_all(WIRES.map(|wire| fates(wire, lying_call, &lied_about))).await {
        for (wrapping, fates) in by_wrapping {
            assert!(fates.iter().all(|fate| fate.source != Source::Planner), "{wrapping}");
        }
    }
}

#[tokio::test]
async fn two_different_answers_in_one_reply_fail_with_that_cause() {
    let two_calls: fn(Value, Value) -> Say =
        |one, other| Say::Calls(vec![("submit_plan".into(), one), ("submit_plan".into(), other)], String::new());
    let a_call_and_a_written_one: fn(Value, Value) -> Say = |one, other| {
        Say::Calls(vec![("submit_plan".into(), one)], json!({"name": "submit_plan", "arguments": other}).to_string())
    };
    for wire in WIRES {
        for say_both in [two_calls, a_call_and_a_written_one] {
            let run = one_run(wire, move |asked| {
                look_then(asked, |plan| {
                    let mut other = plan.clone();
                    other["decision"] = "NO_VALID_PLAN".into();
                    say_both(plan, other)
                })
            });
            let run = run.await;
            let fault = run.trace.breakdown(&run.attempts).unwrap();
            assert_eq!(fault.cause, Cause::Malformed);
            assert!(fault.message.contains("more than one answer"), "{wire:?}: {fault:?}");
        }
    }
}

#[tokio::test]
async fn an_empty_reply_gets_its_repair_turn_from_every_provider() {
    for wire in PROVIDERS.into_iter().chain([Wire::OpenAi]) {
        let run = one_run(wire, |_| Say::Nothing).await;
        assert_eq!((run.trace.fault, run.attempts.len()), (None, 2), "{wire:?}");
    }
}

#[tokio::test]
async fn a_model_may_look_again_before_it_repairs_its_answer() {
    let run = one_run(Wire::Anthropic, |asked| match asked.turn() {
        1 => Say::Text("Keep it.".into()),
        2 => Say::Call("get_swings", json!({"side": "target"})),
        _ => submit(adjusted(asked)),
    });
    let run = run.await;
    assert!(run.attempts.len() == 2 && run.proposal().is_some(), "{run:?}");
}

#[tokio::test]
async fn each_provider_refuses_what_the_real_one_refuses() {
    type Spoil = fn(&mut Value);
    fn fewer_tools(body: &mut Value) {
        body["tools"].as_array_mut().unwrap().remove(0);
    }
    fn unanswered_call(body: &mut Value) {
        let key = if body["input"].is_array() { "input" } else { "messages" };
        *body[key].as_array_mut().unwrap().last_mut().unwrap() = json!({"role": "user", "content": "Go on."});
    }
    let cases: [(Wire, Spoil, &str); 15] = [
        (Wire::OpenAi, |body| body["model"] = "reasoner".into(), "Function tools with reasoning_effort"),
        (Wire::OpenAi, |body| body["messages"][2]["tool_calls"] = json!([]), "empty array"),
        (Wire::OpenAi, unanswered_call, "must be followed by a tool message"),
        (Wire::Responses, |body| body["reasoning_effort"] = "none".into(), "Unknown parameter"),
        (Wire::Responses, |body| body["input"][1]["encrypted_content"] = Value::Null, "not persisted"),
        (Wire::Responses, |body| body["input"][3]["name"] = "functions.get_swings".into(), "does not match pattern"),
        (Wire::Responses, unanswered_call, "No tool output"),
        (Wire::Anthropic, fewer_tools, "bound to a different conversation"),
        (Wire::Anthropic, |body| body["temperature"] = 0.into(), "Unknown parameter"),
        (Wire::Anthropic, unanswered_call, "without `tool_result`"),
        (Wire::OpenRouter, fewer_tools, "bound to a different conversation"),
        (Wire::Gemini, |body| body["messages"][2]["tool_calls"][0]["extra_content"] = Value::Null, "thought_signature"),
        (
            Wire::Gemini,
            |body| body["tools"][9]["function"]["parameters"]["properties"]["stop_loss"]["description"] = "A".into(),
            "the only field",
        ),
        (Wire::DeepSeek, |body| body["messages"][2]["reasoning_content"] = Value::Null, "must be passed back"),
        (Wire::Ollama, |body| body["options"]["num_ctx"] = 2_048.into(), "exceeds the context length"),
    ];
    for (wire, spoil, words) in cases {
        let provider = Provider::start(wire, honest).await;
        plan(&provider.agent(PATIENT), &SETUPS[0]).await;
        let mut second = provider.requests().await.remove(1);
        wire.check(&second).unwrap();
        spoil(&mut second.0);
        let refusal = wire.check(&second).expect_err(words);
        assert!(refusal.message.contains(words), "{wire:?}: {refusal:?}");
    }
}

#[tokio::test]
async fn a_refusal_on_a_later_turn_is_kept_in_the_providers_words_up_to_any_reasoning() {
    for wire in PROVIDERS {
        let run = one_run(wire, move |asked| match asked.turn() {
            1 => honest(asked),
            _ => Say::Http(wire.refuse(&Refusal::saying(format!("This plan is not for you: {REASONING}")))),
        });
        let message = run.await.trace.fault.unwrap().message;
        assert!(message.ends_with("This plan is not for you: [quotation left out]"), "{message}");
    }
}

#[tokio::test]
async fn a_model_that_declines_is_quoted() {
    for wire in [Wire::Responses, Wire::OpenAi, Wire::Anthropic] {
        let fault = one_run(wire, |_| Say::Decline("I do not give financial advice.")).await.trace.fault.unwrap();
        assert_eq!(fault.message, "the reply ended with `refusal`: I do not give financial advice.");
    }
}

#[tokio::test]
async fn thinking_and_cached_tokens_are_counted_whatever_the_provider_calls_them() {
    for wire in PROVIDERS {
        let expected = Usage {
            input_tokens: 100,
            output_tokens: 10,
            cache_read_tokens: if wire == Wire::Ollama { 0 } else { 60 },
            cache_write_tokens: if matches!(wire, Wire::Anthropic | Wire::OpenRouter) { 30 } else { 0 },
            is_estimate: false,
        };
        assert_eq!(one_run(wire, honest).await.trace.turns[0].usage, expected, "{wire:?}");
    }
}

#[tokio::test]
async fn a_turn_with_no_reply_or_no_count_is_estimated_and_a_refused_one_is_free() {
    type Script = fn(&Asked) -> Say;
    fn ok(body: Value) -> Say {
        Say::Http(ResponseTemplate::new(200).set_body_json(body))
    }
    let scripts: [(Script, bool); 4] = [
        (|_| Say::After(Duration::from_secs(600), Say::Nothing.into()), true),
        (|_| ok(json!({"error": {"message": "The model went away."}})), true),
        (|_| ok(json!({"choices": [{"message": {"content": "Well"}, "finish_reason": "length"}]})), true),
        (|_| Say::Http(ResponseTemplate::new(400)), false),
    ];
    for (script, is_billed) in scripts {
        let provider = Provider::start(Wire::OpenAi, script).await;
        let usage = plan(&provider.agent(2), &SETUPS[0]).await.1.trace.usage;
        if is_billed {
            let request_bytes = provider.requests().await[0].0.to_string().len() as u64;
            assert_eq!(usage.input_tokens, request_bytes.div_ceil(3));
            assert!(usage.is_estimate && usage.output_tokens > 0);
        } else {
            assert_eq!(usage, Usage::default());
        }
    }
}

#[tokio::test]
async fn an_openai_model_that_does_not_reason_is_asked_for_reasoning_only_once() {
    let provider = Provider::start(Wire::Responses, honest).await;
    let planner =
        with_key(AgentSettings { agent: "openai::plain".parse().unwrap(), ..with_extra_body(&provider, json!({})) });
    for setup in &SETUPS[..2] {
        assert_eq!(plan(&planner, setup).await.1.trace.fault, None);
    }
    let requests = provider.requests().await;
    assert_eq!(requests.iter().filter(|asked| asked.0.get("include").is_some()).count(), 1);
    assert!(requests.iter().all(|asked| asked.0["store"] == false));
}

#[tokio::test]
async fn geminis_schema_rules_are_kept_through_openrouter_too() {
    let provider = Provider::start(Wire::OpenRouter, honest).await;
    let agent = "openrouter::google/scripted".parse().unwrap();
    let planner = with_key(AgentSettings { agent, ..with_extra_body(&provider, json!({})) });
    assert_eq!(plan(&planner, &SETUPS[0]).await.1.trace.fault, None);
}

#[tokio::test]
async fn ollama_gets_a_context_that_holds_a_run_with_every_tool_and_a_smaller_one_is_refused() {
    let thorough = |asked: &Asked| match asked.turn() {
        1 => Say::Calls(asked.tools()[..9].iter().map(|tool| (tool.to_string(), json!({}))).collect(), String::new()),
        _ => Say::Text("Hmm.".into()),
    };
    let provider = Provider::start(Wire::Ollama, thorough).await;
    let fault = async |options: Value| {
        let planner = with_key(with_extra_body(&provider, json!({"options": options})));
        plan(&planner, SETUPS.last().unwrap()).await.1.trace.fault
    };
    assert_eq!(fault(json!({"temperature": 0})).await, None);
    assert_eq!(provider.requests().await[0].0["options"], json!({"num_ctx": 32_768, "temperature": 0}));
    assert!(fault(json!({"num_ctx": 4_096})).await.unwrap().message.contains("raise options.num_ctx"));
}

#[tokio::test]
async fn an_extra_body_key_that_the_api_renamed_is_refused_at_the_start_with_its_new_name() {
    for (wire, new_name) in [(Wire::Responses, "`reasoning.effort`"), (Wire::Ollama, "`think`")] {
        let provider = Provider::start(wire, honest).await;
        let settings = with_extra_body(&provider, json!({"reasoning_effort": "none"}));
        let error = Agent::new(settings, |_| Some(KEY.into())).err().unwrap().to_string();
        assert!(error.contains(new_name), "{error}");
    }
}

#[test]
fn by_default_a_model_has_two_minutes_and_an_answer_at_the_last_moment_is_not_stale() {
    let deadline = AgentSettings::default().deadline_seconds.get();
    assert_eq!(deadline, 120);
    assert!(SETUPS[0].context.terms.max_age_seconds >= deadline + 90);
}
