//! From a candle to a tighter stop. The scenarios wait for the same real minute, so they run side by side in one test.

use std::time::Duration;

use lastword_fakes::{
    Cause,
    model::{Asked, Say, all_roles},
};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{
    Server, block_on, eventually,
    messengers::{Condition, Messengers, OWNER, attribute},
    stage::{Script, Stage, decimal},
    text, until,
};
use crate::Sandbox;

#[test]
fn a_setup_is_traded_and_managed_alike_whatever_becomes_of_the_messengers() {
    let script = &Script::soon();
    let decisions = std::thread::scope(|scope| {
        scope.spawn(|| block_on(a_process_dies_while_it_holds_a_target(script)));
        scope.spawn(|| block_on(a_shadow_run_is_seen_through_on_stopping_and_its_failure_shows(script)));
        scope.spawn(|| block_on(a_paper_price_stays_fresh_while_a_model_thinks(script)));
        [Condition::Working, Condition::Hung, Condition::Failing]
            .map(|condition| scope.spawn(move || block_on(one_setup_on_many_accounts(script, condition))))
            .map(|run| run.join().unwrap())
    });
    assert_eq!([&decisions[1], &decisions[2]], [&decisions[0]; 2]);
}

/// Returns what was decided.
async fn one_setup_on_many_accounts(script: &Script, condition: Condition) -> Value {
    let messengers = Messengers::start().await;
    let mut stage = Stage::new(Messengers::sandbox(), script, &messengers.settings(), all_roles).await;
    stage.add_account("bold", "bybit", "risk_percent=0.5");
    stage.add_account("careful", "okx", "risk_percent=0.1 leverage=2");
    stage.add_account("small", "bybit", "risk_percent=0.2");
    stage.add_account("manual", "bybit", "");
    stage.sandbox.run("account autonomy careful approval").ok();
    stage.venues["manual"].exchange().trade(Decimal::ONE, Cause::Request);
    let server = Server::start(&stage.sandbox, "");
    let admin = server.first_user().await;
    messengers.link(&server, &admin, OWNER).await;
    messengers.set(condition);

    assert_eq!(stage.timeline(&server, &admin).await["plan_status"], "ADJUSTED");
    let approve = async || {
        let pending = async || {
            Some(server.get(&admin, "/v1/proposals?status=pending").await["proposals"][0]["id"].take())
                .filter(Value::is_string)
        };
        let id = text(&eventually("a proposal waits", pending).await);
        server.ok(&admin, &format!("POST /v1/proposals/{id}/approve"), Value::Null).await;
    };
    until("the autonomous accounts order", async || stage.entries("bold") + stage.entries("small") == 2).await;
    assert_eq!(stage.entries("careful"), 0);
    approve().await;
    stage.fill_and_touch(&server, &admin, 3).await;

    let (first, tighter) = (
        script.context.terms.baseline.stop_loss.get(),
        decimal(&stage.target_is("triggered", &server, &admin).await["result"]["stop_loss"]),
    );
    assert!(tighter > first);
    let are_moved = async || stage.stops("bold") == [tighter] && stage.stops("small") == [tighter];
    until("the reconcilers have moved the stops", are_moved).await;
    assert_eq!(
        ["bold", "small", "careful", "manual"].map(|name| stage.stops(name)),
        [vec![tighter], vec![tighter], vec![first], vec![]]
    );
    approve().await;
    assert_eq!((stage.stops("careful"), stage.reassessments().await), (vec![tighter], 1));
    let sizes = ["bold", "small", "careful", "manual"].map(|name| stage.venues[name].exchange().position);
    assert!(sizes[0] > sizes[1] && sizes[1] > sizes[2] && sizes[3] == Decimal::ONE, "{sizes:?}");

    stage.venues["bold"].exchange().cancel_stops();
    until("the reconciler puts the stop back", async || stage.stops("bold") == [tighter]).await;
    let status = stage.sandbox.run("status").ok();
    assert!(
        status.contains(&format!("stop {tighter} confirmed at the venue")) && status.contains("is not ours"),
        "{status}"
    );
    assert!(
        server
            .call(&admin, "GET /metrics", Value::Null)
            .await
            .text
            .contains("lastword_positions_with_stop{account=\"bold\"} 1")
    );

    stage.sandbox.run("flatten").ok();
    assert_eq!(
        ["bold", "small", "careful", "manual"].map(|name| stage.venues[name].exchange().position),
        [0, 0, 0, 1].map(Decimal::from)
    );
    if condition == Condition::Working {
        check_messages_and_traces(&messengers, &stage).await;
    }
    messengers.assert_nothing_secret(&stage.sandbox.log()).await;
    let plan =
        server.get(&admin, &format!("/v1/planner/runs/{}", script.context.evaluation_id)).await["plan"]["applied"]
            .take();
    server.stop().await;
    let entries = ["bold", "small", "careful", "manual"].map(|name| stage.entries(name));
    json!([plan, sizes, tighter, entries])
}

async fn check_messages_and_traces(messengers: &Messengers, stage: &Stage) {
    let plan = messengers.message_with("Trade Plan: SIMUSDT LONG").await;
    assert!(
        ["Baseline: stop", "Proposed: stop", "Required RR: 1.5", "<b>ALLOWED</b> (ADJUSTED)"]
            .iter()
            .all(|part| plan.contains(part)),
        "{plan}"
    );
    messengers.message_with("<b>Filled: SIMUSDT LONG</b> · bold · paper").await;
    messengers.message_with("<b>Closed: SIMUSDT LONG</b>").await;

    let (planner, entry) = (messengers.tree("Trade Planner").await, messengers.tree("Entry Agent").await);
    assert_eq!(
        Vec::from_iter(planner.iter().map(|(path, _)| path.as_str())),
        [
            "",
            "Data Preparation",
            "ReAct Loop",
            "ReAct Loop / API Call - Iteration 1",
            "ReAct Loop / API Call - Iteration 1 / LLM Call - Iteration 1",
            "ReAct Loop / API Call - Iteration 1 / get_swings",
            "ReAct Loop / API Call - Iteration 2",
            "ReAct Loop / API Call - Iteration 2 / LLM Call - Iteration 2",
            "Validation & Resolution",
        ]
    );
    let (call, tool, setup) = (&planner[4].1, &planner[5].1, stage.script.context.evaluation_id.to_string());
    assert_eq!(attribute(call, "langfuse.observation.usage_details"), r#"{"input":100,"output":10}"#);
    assert!(
        attribute(tool, "langfuse.observation.input").contains("target")
            && attribute(tool, "langfuse.observation.output").contains("price")
    );
    let identity = |span: &Value| ["langfuse.session.id", "langfuse.user.id"].map(|key| attribute(span, key));
    assert_eq!(
        [identity(tool), identity(&entry[0].1)],
        [[&setup, "lastword-planner"], [&setup, "lastword-entry_agent"]]
    );
    assert_ne!(entry[0].1["traceId"], planner[0].1["traceId"]);
    messengers.tree("Global Sentinel").await;
}

async fn a_process_dies_while_it_holds_a_target(script: &Script) {
    let silent_sentinel = |asked: &Asked| {
        if asked.is_sentinel() {
            Say::After(Duration::from_secs(3_600), all_roles(asked).into())
        } else {
            all_roles(asked)
        }
    };
    let mut stage = Stage::new(Sandbox::new(), script, "", silent_sentinel).await;
    stage.add_account("main", "bybit", "");
    stage.sandbox.run("account add practice --venue paper").ok();
    let server = Server::start(&stage.sandbox, "");
    let admin = server.first_user().await;
    until("the entry is sent", async || stage.entries("main") == 1).await;
    stage.fill_and_touch(&server, &admin, 1).await;
    until("the Sentinel is asked", async || stage.reassessments().await == 1).await;
    drop(server);

    // The paper entry is still in its ledger, and fills from the minutes that passed.
    let (terms, server) = (&script.context.terms, Server::start(&stage.sandbox, ""));
    let minute = terms.as_of.as_millisecond();
    stage.data.exchange().minutes.as_mut().unwrap().insert(minute, [terms.entry.get() - Decimal::new(1, 2); 4]);
    assert!(text(&stage.target_is("error", &server, &admin).await["error"]).contains("stopped before"));
    until("the paper entry fills", async || {
        server.get(&admin, "/v1/positions?account=practice").await["positions"][0]["confirmed_stop"].is_string()
    })
    .await;
    until("the same minute scores the planner", async || {
        let pair = server.get(&admin, "/v1/planner/report").await["pairs"][0].take();
        pair["open"] == true && decimal(&pair["planner_r"]) < Decimal::ZERO
    })
    .await;
    assert_eq!(
        (stage.reassessments().await, stage.entries("main"), stage.stops("main")),
        (1, 1, vec![terms.baseline.stop_loss.get()])
    );
}

async fn a_shadow_run_is_seen_through_on_stopping_and_its_failure_shows(script: &Script) {
    let slow_planner = |asked: &Asked| {
        if asked.is_planner() {
            Say::After(Duration::from_secs(3), Say::Text("No idea.".into()).into())
        } else {
            all_roles(asked)
        }
    };
    let rival = "[[planners]]\nname = 'plain'\nagent = 'rules'\n";
    let stage = Stage::new(Sandbox::new(), script, rival, slow_planner).await;
    stage.sandbox.run("mode shadow").ok();
    let server = Server::start(&stage.sandbox, "");
    until("the planner is asked", async || stage.model.requests().await.iter().any(Asked::is_planner)).await;
    server.stop().await;
    let report = stage.sandbox.run("report --json").json();
    assert_eq!(report["failures"], json!({"malformed": 1}));
    let standing = |place: usize| ["name", "verdict"].map(|key| report["league"]["planners"][place][key].clone());
    assert_eq!([standing(0), standing(1)], [["plain", "not_enough_evidence"], ["openai::scripted", "failing"]]);
    assert!(stage.sandbox.run("status").ok().contains("Trade Planner's last run failed: malformed"));
}

async fn a_paper_price_stays_fresh_while_a_model_thinks(script: &Script) {
    let slow_planner = |asked: &Asked| {
        let seconds = if asked.is_planner() && asked.turn() == 1 { 12 } else { 0 };
        Say::After(Duration::from_secs(seconds), all_roles(asked).into())
    };
    let stage = Stage::new(Sandbox::new(), script, "", slow_planner).await;
    let server = Server::start(&stage.sandbox, "");
    let admin = server.first_user().await;
    stage.sandbox.run("account limits paper max_quote_age_seconds=10").ok();
    until("the paper account has its order", async || {
        server.get(&admin, "/v1/orders?account=paper").await["orders"] != json!([])
    })
    .await;
}
