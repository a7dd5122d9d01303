use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::{Ran, Sandbox};

fn with_candles() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_candles("simusdt.csv", 2_500);
    sandbox
}

#[test]
fn the_demo_is_labelled_and_shows_an_adjusted_and_a_rejected_plan() {
    let sandbox = Sandbox::new();
    let text = sandbox.run("demo").ok();
    for expected in [
        "SIMULATED",
        "no model",
        "Funnel",
        "Results",
        "cautious",
        "PLAN   ADJUSTED",
        "PLAN   FAILED",
        "RR_BELOW_FLOOR",
        "A league of 4 planners",
        "hindsight",
        "SIMULATED quotes",
        "confirmed by the agent",
        "position  opened",
    ] {
        assert!(text.contains(expected), "{expected}");
    }
    assert!(!text.contains('\u{1b}') && fs::read_dir(sandbox.path("")).unwrap().next().is_none());
}

#[test]
fn a_replay_is_the_same_bytes_every_time_and_each_setup_has_a_timeline() {
    let sandbox = with_candles();
    let first = sandbox.run("replay simusdt.csv --mode active --json --db run.db").ok();
    assert_eq!(first, sandbox.run("replay simusdt.csv --mode active --json").ok());
    assert!(!sandbox.path("home").exists() && !sandbox.path("run.db-wal").exists());

    let report: Value = serde_json::from_str(&first).unwrap();
    let evaluations = report["evaluations"].as_array().unwrap();
    assert_eq!(
        sandbox.run("timeline --db run.db --json --limit 999").json()["evaluations"].as_array().unwrap().len(),
        evaluations.len()
    );
    for evaluation in &evaluations[..5] {
        let id = evaluation["id"].as_str().unwrap();
        let text = sandbox.run(&format!("timeline {id} --db run.db")).ok();
        assert!(["baseline", "proposal", "applied"].iter().all(|label| text.contains(label)), "{text}");
        let events = sandbox.run(&format!("timeline {id} --db run.db --json")).json()["events"].take();
        let plan = events.as_array().unwrap().iter().find(|event| event["stage"] == "PLAN").unwrap();
        assert_eq!(
            (&plan["detail"]["applied"], &plan["detail"]["baseline"]),
            (&evaluation["plan"], &evaluation["baseline"])
        );
    }
    sandbox.run("timeline zzz --db run.db").fails(1, "no setup has the id");
    sandbox.run("timeline zzz").fails(1, "pass --db");
}

#[test]
fn a_setup_with_no_planner_run_still_renders() {
    let sandbox = with_candles();
    let id = sandbox.run("replay simusdt.csv --json --db run.db").json()["evaluations"][0]["id"].take();
    let text = sandbox.run(&format!("timeline {} --db run.db", id.as_str().unwrap())).ok();
    assert!(text.contains("PLAN   VALIDATED") && text.contains("no planner run"));
}

#[test]
fn a_replay_replaces_only_an_earlier_replay_and_only_when_told() {
    let sandbox = with_candles();
    sandbox.run("replay simusdt.csv --db run.db").ok();
    sandbox.run("replay simusdt.csv --db run.db").fails(1, "--overwrite");
    sandbox.run("replay simusdt.csv --db run.db --overwrite").ok();
    sandbox.run("replay simusdt.csv --db simusdt.csv --overwrite").fails(1, "not a lastword database");
    sandbox.write("home/lastword.toml", "");
    sandbox.run("replay simusdt.csv --db home/../home/lastword.db").fails(1, "the live database");
    sandbox.run("levels simusdt.csv").ok();
}

#[test]
fn bad_input_names_its_cause_and_writes_nothing() {
    let sandbox = with_candles();
    let good = fs::read_to_string(sandbox.path("simusdt.csv")).unwrap();
    sandbox.write("bad.csv", format!("{good}2026-01-01T00:00:00Z,5,4,6,5\n"));
    sandbox.write("typo.toml", "[setups]\nplanner_min_r = 2\n");
    sandbox.write("range.toml", "\n[[replay_accounts]]\nname = 'a'\nlimits.leverage = 500\n");
    for (arguments, code, cause) in [
        ("bad.csv", 1, "bad.csv, line 2502: the high 4 is below the low 6"),
        ("none.csv", 1, "none.csv: cannot open"),
        ("simusdt.csv --mode turbo", 2, "turbo"),
        ("simusdt.csv --venue nyse", 2, "nyse"),
        ("simusdt.csv --tick 0", 2, "a tick is positive"),
        ("simusdt.csv --tick 5000", 2, "larger than"),
        ("simusdt.csv --planner acme::m", 2, "no such provider"),
        ("simusdt.csv --mode active --planner openai::m", 1, "OPENAI_API_KEY"),
        ("simusdt.csv --config typo.toml", 1, "typo.toml, line 2: setups.planner_min_r: unknown field"),
        (
            "simusdt.csv --config range.toml",
            1,
            "range.toml, line 4: replay_accounts[0].limits.leverage: 500 is out of range",
        ),
    ] {
        sandbox.run(&format!("replay {arguments} --db run.db")).fails(code, cause);
        assert!(!sandbox.path("run.db").exists());
    }
    sandbox.run("levels bad.csv --json").fails(1, "line 2502");
}

#[test]
fn settings_come_from_the_home_folder_and_an_invalid_mode_is_deterministic() {
    let sandbox = with_candles();
    sandbox.write("home/lastword.toml", "\u{feff}mode = 'turbo'\r\n[[replay_accounts]]\r\nname = 'mine'\r\n");
    let report = sandbox.run("replay simusdt.csv --json").json();
    assert_eq!((&report["mode"], &report["trades"][0]["account"]), (&json!("deterministic"), &json!("mine")));
}

#[test]
fn init_writes_every_setting_at_its_default() {
    let sandbox = Sandbox::new();
    let written = std::fs::read_to_string(sandbox.run("init").ok().trim()).unwrap();
    sandbox.run("init").fails(1, "never replaced");
    assert_eq!(toml::from_str::<lastword_engine::settings::Settings>(&written).unwrap(), Default::default());
    let mut documented: lastword_engine::settings::Settings = toml::from_str(&written.replace("\n# ", "\n")).unwrap();
    assert_eq!(
        documented.replay_accounts.pop(),
        Some(lastword_engine::settings::PaperAccount::named("paper".parse().unwrap()))
    );
    let costs = std::mem::take(&mut documented.costs);
    assert_eq!(costs.on(lastword_gate::names::Venue::Bybit), Default::default());
    assert_eq!(documented, Default::default());
}

#[test]
fn gaps_are_reported() {
    let sandbox = with_candles();
    let text = fs::read_to_string(sandbox.path("simusdt.csv")).unwrap();
    sandbox
        .write("gappy.csv", text.lines().filter(|line| !line.starts_with("2025-01-03")).collect::<Vec<_>>().join("\n"));
    assert!(
        sandbox.run("levels gappy.csv --json").stderr.contains("gap from 2025-01-03T00:00:00Z to 2025-01-04T00:00:00Z")
    );
}

/// The example in the manual.
fn case() -> Value {
    let manual = include_str!("../../docs/gate.md");
    serde_json::from_str(manual.split("```json\n").nth(1).unwrap().split("```").next().unwrap()).unwrap()
}

#[test]
fn plan_check_answers_each_line_of_standard_input_as_it_arrives() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command("plan check -").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut silent = case();
    silent["answer"] = Value::Null;
    for (case, status) in [(case(), "ADJUSTED"), (silent, "FAILED")] {
        writeln!(input, "{case}").unwrap();
        assert_eq!(serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["status"], status);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn plan_check_refuses_a_bad_file_whole() {
    let sandbox = Sandbox::new();
    let mut without_tick = case();
    without_tick["context"]["tick_size"] = json!(0);
    for (content, cause) in [
        (String::new(), "line 1: the input is empty"),
        (format!("{}\r\n\r\n{{\"mode\": ", case()), "line 3: not one whole JSON object"),
        (format!("{}\n{without_tick}\n", case()), "line 2: context.tick_size: 0 is out of range"),
    ] {
        sandbox.write("plans.jsonl", content);
        sandbox.run("plan check plans.jsonl").fails(1, cause);
    }
}

#[tokio::test]
async fn a_models_text_cannot_drive_the_terminal() {
    let (sandbox, server) = (with_candles(), MockServer::builder().start().await);
    let answer = json!({"decision": "REJECT", "reasons": ["\u{1b}[2Jcleared\nORDER  forged"]});
    let reply = json!({"choices": [{"message": {"role": "assistant", "content": answer.to_string()}}]});
    Mock::given(matchers::any()).respond_with(ResponseTemplate::new(200).set_body_json(reply)).mount(&server).await;
    let line = format!(
        "replay simusdt.csv --entry-agent openai::m --model-url {} --max-model-runs 1 --db run.db --json",
        server.uri()
    );
    let id = Ran::of(sandbox.command(&line).env("OPENAI_API_KEY", "key")).json()["evaluations"][0]["id"].take();
    let text = sandbox.run(&format!("timeline {} --db run.db", id.as_str().unwrap())).ok();
    assert!(text.contains("cleared ORDER") && !text.contains('\u{1b}'));
}

#[test]
fn a_scan_is_labelled_repeatable_and_says_why_it_is_empty() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("condors scan spy").ok().contains("SIMULATED quotes"));
    assert!(sandbox.run("condors scan SPY --min-credit 99").ok().contains("--min-credit removed the most"));
    sandbox.run("condors scan SPY --min-pop 70").fails(2, "--min-pop is from 0 to 1");
    sandbox.run("condors scan SPY --min-dte 9 --max-dte 3").fails(2, "--min-dte is above the maximum");
    sandbox.run("condors scan SPY --top 0").fails(2, "--top");

    sandbox.write_chain("chain.csv");
    let on_threads = |count| {
        Ran::of(sandbox.command("condors scan --chain chain.csv --unfiltered --json").env("RAYON_NUM_THREADS", count))
            .ok()
    };
    assert_eq!(on_threads("1"), on_threads("5"));
    assert!(!sandbox.path("home").exists());
}

#[test]
fn the_report_scores_a_replay_by_its_filters_and_says_what_to_do_with_none() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("report").ok().contains("shadow mode"));
    assert!(sandbox.run("report --json").json()["own_edge"].is_null());
    assert!(sandbox.run("mode active").stderr.contains("not enough evidence"));
    sandbox.write_candles("sim.csv", 3_000);
    sandbox.run("replay sim.csv --mode shadow --db run.db").ok();
    let pairs =
        |options: &str| sandbox.run(&format!("report --json {options}")).json()["pairs"].as_array().unwrap().clone();
    let all = pairs("--db run.db --symbol sim --timeframe 15m --model rules");
    let (earlier, later) = (pairs("--db run.db --until 2025-01-20"), pairs("--db run.db --since 2025-01-20"));
    assert!(!earlier.is_empty() && !later.is_empty() && [earlier, later].concat() == all);
    assert!(
        ["--symbol ETH", "--timeframe 1h", "--model a::b"]
            .iter()
            .all(|other| pairs(&format!("--db run.db {other}")).is_empty())
    );
    sandbox.run("report --db run.db --since 01/02/2025").fails(2, "--since");

    std::os::unix::fs::symlink("run.db", sandbox.path("latest.db")).unwrap();
    sandbox.run("replay sim.csv --answers-from latest.db --db run.db --overwrite").fails(2, "different files");
    sandbox.run("replay sim.csv --answers-from run.db --venue okx").fails(1, "no stored answer");
    sandbox.run("replay sim.csv --answers-from run.db --db again.db").ok();
    assert_eq!(pairs("--db again.db"), all);
}

#[test]
fn completions_know_the_commands() {
    assert!(
        ["bash", "zsh", "fish"]
            .iter()
            .all(|shell| Sandbox::new().run(&format!("completions {shell}")).ok().contains("answers-from"))
    );
}
