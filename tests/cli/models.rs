//! `doctor` and `replay` with a model, against the strict fake of each provider.

use lastword_fakes::model::{Asked, KEY, PROVIDERS, Provider, REASONING, Refusal, Say, Wire, honest};
use serde_json::Value;

use crate::{Ran, Sandbox, reference};

/// Settings that point `roles` at the provider, and otherwise as a user's would be.
fn sandbox(provider: &Provider, roles: &[&str], agent: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_variable("MODEL_KEY", KEY);
    let api = if provider.wire == Wire::Responses { "api = 'responses'" } else { "" };
    let section = |role: &&str| {
        format!(
            "[{role}]\nagent = '{agent}'\nmodel_url = '{}'\nkey_env = 'MODEL_KEY'\n{api}\n\
             input_usd_per_million = 3\noutput_usd_per_million = 15\ncache_read_usd_per_million = 0.3\n",
            provider.url()
        )
    };
    sandbox.write("home/lastword.toml", roles.iter().map(section).collect::<String>());
    sandbox
}

/// Each role's checks, as `status check` pairs.
fn role_checks(report: &Value) -> Vec<Vec<String>> {
    let subjects = report["subjects"].as_array().unwrap();
    let pair = |check: &Value| format!("{} {}", check["status"].as_str().unwrap(), check["check"].as_str().unwrap());
    let checks = |subject: &Value| subject["checks"].as_array().unwrap().iter().map(pair).collect();
    subjects[subjects.len() - 3..].iter().map(checks).collect()
}

#[tokio::test]
async fn doctor_takes_each_role_through_tools_an_answer_and_a_repair() {
    for wire in PROVIDERS {
        let provider = Provider::start(wire, honest).await;
        let sandbox = sandbox(&provider, &["entry_agent", "planner", "sentinel"], wire.agent());
        let report = sandbox.run("doctor --json").json();
        for checks in role_checks(&report) {
            assert_eq!(checks[0], "ok tools", "{report}");
            assert_eq!(checks[2..], ["ok repair", "ok time", "ok cost"], "{report}");
        }
        assert_eq!(Vec::from_iter(provider.requests().await.iter().map(Asked::turn)), [1, 2, 3].repeat(3));
        if wire == Wire::Responses {
            // Three turns, each of 40 tokens at 3 USD a million, 60 at 0.3 and 10 at 15.
            assert!(report.to_string().contains("0.000864 USD; tokens: 300 in (180 cached) and 30 out"), "{report}");
        }
    }
}

#[tokio::test]
async fn doctor_shows_a_refusal_of_the_repair_turn_in_the_providers_words() {
    for wire in PROVIDERS {
        let script = move |asked: &Asked| match asked.turn() {
            3 => Say::Http(wire.refuse(&Refusal::saying(format!("Not on this turn. {}", asked.0)))),
            _ => honest(asked),
        };
        let provider = Provider::start(wire, script).await;
        let ran = sandbox(&provider, &["planner"], wire.agent()).run("doctor --json");
        assert_eq!(ran.code, Some(1));
        assert!(ran.stdout.contains("on turn 3") && ran.stdout.contains("Not on this turn."), "{}", ran.stdout);
        assert!(!ran.stdout.contains(REASONING) && !ran.stderr.contains(REASONING));
    }
}

#[tokio::test]
async fn a_sentinel_that_never_answers_is_printed_as_failing() {
    let provider = Provider::start(Wire::OpenAi, |_| Say::Text("Hold.".into())).await;
    let sandbox = sandbox(&provider, &["sentinel"], Wire::OpenAi.agent());
    sandbox.write_candles("simusdt.csv", 6_000);
    let printed = sandbox.run("replay simusdt.csv --mode active --db run.db").ok();
    assert!(printed.contains("Sentinel failures: ") && !printed.contains("HOLD"), "{printed}");

    let targets = sandbox.run("report --db run.db --json").json()["targets"].take();
    assert!(targets["failures"].as_u64() > Some(0) && targets["advice"] == serde_json::json!({}), "{targets}");
    let failed = targets["armed"].as_array().unwrap().iter().find(|target| target["status"] == "error").unwrap();
    let story = sandbox.run(&format!("timeline {} --db run.db", failed["evaluation_id"].as_str().unwrap())).ok();
    assert!(story.contains("the Sentinel FAILED (malformed)") && !story.contains("HOLD"), "{story}");
}

#[tokio::test]
#[ignore = "needs the reference data"]
async fn a_replay_of_real_candles_has_the_same_plans_applied_through_every_provider() {
    let mut outcomes = Vec::new();
    for wire in PROVIDERS {
        let provider = Provider::start(wire, honest).await;
        println!("{}", sandbox(&provider, &["planner"], wire.agent()).run("doctor").ok());
        let sandbox = sandbox(&provider, &["planner"], "rules");
        let mut replay =
            sandbox.command(&format!("replay --mode active --planner {} --db run.db --json", wire.agent()));
        let report = Ran::of(replay.arg(reference("data/candles/bybit-ethusdt-perp-15m.csv.gz"))).json();
        let funnel = &report["summary"]["funnel"];
        println!("{}: plans {}, failures {}", wire.agent(), funnel["plans"], funnel["planner_failures"]);
        assert!(funnel["plans"]["ADJUSTED"].as_u64() > Some(50), "{funnel}");
        assert!(["model_error", "malformed"].iter().all(|cause| funnel["planner_failures"][cause].is_null()));
        outcomes.push([report["evaluations"].clone(), report["trades"].clone()]);
    }
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
}
