//! `league`, against the strict fake of a provider.

use std::{
    collections::BTreeSet,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lastword_fakes::model::{Asked, KEY, Provider, Say, Wire, honest, submit, unchanged};
use rust_decimal::{Decimal, dec};
use serde_json::Value;
use wiremock::ResponseTemplate;

use crate::Sandbox;

const LEAGUE: &str = "league ethusdt.csv --db league.db --json";

/// One of the `[[planners]]`, whose every turn costs a cent.
fn planner(name: &str, provider: &Provider) -> String {
    format!(
        "[[planners]]\nname = '{name}'\nagent = '{}'\nmodel_url = '{}'\nkey_env = 'MODEL_KEY'\n\
         input_usd_per_million = 0\noutput_usd_per_million = 1000\n",
        provider.wire.agent(),
        provider.url()
    )
}

fn sandbox(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_variable("MODEL_KEY", KEY);
    sandbox.write("home/lastword.toml", settings);
    sandbox.write_candles("ethusdt.csv", 5_000);
    sandbox
}

fn row<'a>(league: &'a Value, name: &str) -> &'a Value {
    league["planners"].as_array().unwrap().iter().find(|planner| planner["name"] == name).unwrap()
}

fn number(value: &Value) -> Decimal {
    value.as_str().unwrap().parse().unwrap()
}

/// A run of one turn.
fn keep(asked: &Asked) -> Say {
    submit(unchanged(&asked.context()))
}

/// Each setup has been put to the provider exactly once.
async fn assert_each_was_asked_once(provider: &Provider, league: &Value) {
    let requests = provider.requests().await;
    let setups = BTreeSet::from_iter(requests.iter().map(|asked| asked.context()["evaluation_id"].to_string()));
    assert_eq!([&league["setups"], &league["setups"], &league["missing_runs"]], [requests.len(), setups.len(), 0]);
}

#[test]
fn hindsight_is_better_and_random_is_not_and_rules_scores_as_in_its_own_report() {
    let sandbox = sandbox("");
    sandbox.write_candles("ethusdt.csv", 25_000);
    let league = sandbox.run("league ethusdt.csv --json").json();
    assert_eq!(row(&league, "hindsight")["verdict"], "better");
    assert_ne!(row(&league, "random")["verdict"], "better");
    assert_eq!(league["head_to_head"].as_array().unwrap().len(), 6);

    sandbox.run("replay ethusdt.csv --mode shadow --db run.db").ok();
    let report = sandbox.run("report --db run.db --json").json();
    assert_eq!(row(&league, "rules")["total_r"], report["results"]["planner"]["total_r"]);
    assert_eq!(row(&league, "baseline")["total_r"], report["results"]["baseline"]["total_r"]);
}

#[tokio::test]
async fn it_is_blind_by_default_and_pays_again_only_for_a_changed_question() {
    let provider = Provider::start(Wire::Anthropic, honest).await;
    let sandbox = sandbox(&(planner("patient", &provider) + "prompt = 'patient.md'"));
    sandbox.write("home/patient.md", "Wait for the far swing.");
    let sent = async || Vec::from_iter(provider.requests().await.iter().map(|asked| asked.0.to_string()));

    let ran = sandbox.run(LEAGUE);
    assert!(ran.stderr.contains("Runs to make: "), "{}", ran.stderr);
    let blind = ran.json();
    let first = sent().await;
    assert!(first.iter().all(|request| request.contains("far swing") && !request.contains("ETHUSDT")));
    assert_eq!(
        (row(&blind, "patient")["valid_percent"].as_str(), &blind["possibly_seen_in_training"]),
        (Some("100"), &false.into())
    );
    assert_eq!(number(&row(&blind, "patient")["cost_usd"]), Decimal::new(first.len() as i64, 2));
    assert_eq!(sandbox.run(LEAGUE).json(), blind);
    assert_eq!(sent().await.len(), first.len());

    let seeing = sandbox.run(&format!("{LEAGUE} --no-blind")).json();
    assert!(sent().await[first.len()..].iter().all(|request| request.contains("ETHUSDT")));
    assert_eq!(row(&seeing, "patient")["own_edge"], row(&blind, "patient")["own_edge"]);
    assert!(seeing["notes"][0].as_str().unwrap().contains("no evidence"));

    sandbox.write("home/patient.md", "Take the near one.");
    let changed = sandbox.run(LEAGUE).json();
    assert_ne!(row(&changed, "patient")["prompt_hash"], row(&blind, "patient")["prompt_hash"]);
    assert_eq!(sent().await.len(), 3 * first.len());
    sandbox.run("replay ethusdt.csv --db league.db --overwrite").fails(1, "paid answers");
}

#[tokio::test]
async fn it_stops_under_its_cap_and_goes_on_under_a_higher_one() {
    let provider = Provider::start(Wire::OpenAi, keep).await;
    let sandbox = sandbox(&planner("keeper", &provider));
    for _ in 0..2 {
        let capped = sandbox.run(&format!("{LEAGUE} --max-cost-usd 0.10")).json();
        assert!((dec!(0.08)..=dec!(0.10)).contains(&number(&row(&capped, "keeper")["cost_usd"])), "{capped}");
        assert_eq!(row(&capped, "rules")["setups"], row(&capped, "keeper")["setups"]);
        assert!(capped["notes"][0].as_str().unwrap().starts_with("UNFINISHED"));
    }
    assert_each_was_asked_once(&provider, &sandbox.run(&format!("{LEAGUE} --max-cost-usd 100")).json()).await;

    let unpriced = format!("league ethusdt.csv --planner ollama::any --model-url {} --max-cost-usd 1", provider.url());
    sandbox.run(&unpriced).fails(2, "price is not known");
}

#[tokio::test]
async fn an_outage_loses_no_answer_and_is_not_held_against_the_planner() {
    let answered = Arc::new(AtomicUsize::new(0));
    let is_mended = Arc::new(AtomicBool::new(false));
    let script = {
        let answered = answered.clone();
        let is_mended = is_mended.clone();
        move |asked: &Asked| {
            if answered.load(SeqCst) >= 5 && !is_mended.load(SeqCst) {
                return Say::Http(ResponseTemplate::new(503).insert_header("retry-after", "0"));
            }
            answered.fetch_add(1, SeqCst);
            keep(asked)
        }
    };
    let provider = Provider::start(Wire::OpenAi, script).await;
    let sandbox = sandbox(&planner("keeper", &provider));
    // With no --db, the answers are kept in the home folder.
    let broken_off = sandbox.run("league ethusdt.csv --json");
    assert!(
        broken_off.code == Some(1) && broken_off.stderr.contains("the same command goes on"),
        "{}",
        broken_off.stderr
    );

    is_mended.store(true, SeqCst);
    let league = sandbox.run("league ethusdt.csv --json").json();
    assert_eq!(league["setups"], answered.load(SeqCst));
    assert_eq!(row(&league, "keeper")["valid_percent"], "100");
}

#[tokio::test]
async fn ctrl_c_sees_out_the_runs_that_are_paid_for() {
    let provider =
        Provider::start(Wire::OpenAi, |asked| Say::After(Duration::from_millis(400), keep(asked).into())).await;
    let sandbox = sandbox(&planner("slow", &provider));
    let mut command = sandbox.command(&format!("{LEAGUE} --jobs 2"));
    let running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while provider.requests().await.is_empty() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Command::new("kill").args(["-INT", &running.id().to_string()]).status().unwrap();
    let stopped: Value = serde_json::from_slice(&running.wait_with_output().unwrap().stdout).unwrap();
    assert!(stopped["missing_runs"].as_u64() > Some(0) && stopped["setups"] == provider.requests().await.len());
    assert_each_was_asked_once(&provider, &sandbox.run(LEAGUE).json()).await;
}

#[tokio::test]
async fn a_rate_limit_pauses_the_runs_and_fails_none() {
    let requests = AtomicUsize::new(0);
    let script = move |asked: &Asked| match requests.fetch_add(1, SeqCst) {
        3..12 => Say::Http(ResponseTemplate::new(429).insert_header("retry-after", "1")),
        _ => keep(asked),
    };
    let provider = Provider::start(Wire::OpenAi, script).await;
    let league = sandbox(&planner("keeper", &provider)).run(LEAGUE).json();
    assert!(row(&league, "keeper")["valid_percent"] == "100" && league["missing_runs"] == 0, "{league}");
}

#[tokio::test]
async fn a_planner_that_mostly_fails_is_failing_and_last() {
    let provider = Provider::start(Wire::OpenAi, |_| Say::Text("I would rather not.".into())).await;
    let league = sandbox(&planner("chatty", &provider)).run(LEAGUE).json();
    let last = &league["planners"][4];
    assert_eq!([&last["name"], &last["verdict"], &last["valid_percent"]], ["chatty", "failing", "0"]);
}
