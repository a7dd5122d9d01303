//! Starting, stopping, and the commands that work beside a running service.

use jiff::Timestamp;
use lastword_fakes::model::all_roles;
use lastword_market::{Calendar, Timeframe};
use serde_json::{Value, json};

use super::{
    PASSWORD, Reply, Server,
    stage::{Script, Stage},
    text, until,
};
use crate::{Ran, Sandbox, mcp_client::Client};

#[tokio::test]
async fn a_setup_that_confirmed_while_it_was_down_is_recorded_and_never_entered() {
    let script = Script::at(Calendar::Utc.period(Timeframe::M1, Timestamp::now()).start);
    let stage = Stage::new(Sandbox::new(), &script, "[setups]\nmax_age_seconds = 3600\n", all_roles).await;
    let confirming = stage.data.exchange().minutes.as_mut().unwrap().pop_last();
    let server = Server::start(&stage.sandbox, "");
    let admin = server.first_user().await;
    until("it has warmed up", async || server.get(&admin, "/v1/status").await["feeds"][0]["last_close"].is_string())
        .await;
    assert_eq!(server.get(&admin, "/v1/setups").await["setups"], json!([]));
    server.stop().await;

    stage.data.exchange().minutes.as_mut().unwrap().extend(confirming);
    let server = Server::start(&stage.sandbox, "");
    assert_eq!(
        (&stage.timeline(&server, &admin).await["skipped"], server.set_up_token.as_ref()),
        (&json!("missed"), None)
    );
    assert_eq!(
        (server.get(&admin, "/v1/orders?account=paper").await["orders"].take(), stage.model.requests().await.len()),
        (json!([]), 0)
    );
    until("status says why", async || stage.sandbox.run("status").ok().contains("missed: 1")).await;
    until("the market that is not listed shows in health", async || {
        server.get("", "/healthz").await["status"] == "degraded"
    })
    .await;
}

#[tokio::test]
async fn a_halt_and_the_mode_survive_a_restart_and_an_invalid_mode_is_deterministic() {
    let sandbox = Sandbox::new();
    sandbox.run("account add paper --venue paper").ok();
    sandbox.run("halt --reason news").ok();
    assert!(sandbox.run("status").ok().contains("NOT RUNNING"));
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    server.ok(&admin, "PUT /v1/planner/mode", json!({"mode": "shadow"})).await;
    assert_eq!(server.call(&admin, "PUT /v1/planner/mode", json!({"mode": "turbo"})).await.status, 400);
    assert_eq!(sandbox.run("mode").ok(), "shadow\n");
    sandbox.run("mode Active").ok();
    server.stop().await;

    let server = Server::start(&sandbox, "");
    assert_eq!(server.ok(&admin, "POST /v1/accounts", json!({"name": "later"})).await["halted"], "news");
    let mode = server.get(&admin, "/v1/planner/mode").await;
    assert_eq!(
        [&mode["mode"], &mode["changes"][0]["by"], &mode["changes"][1]["by"]],
        [&json!("active"), &Value::Null, &json!("admin")]
    );
    sandbox.backdoor().await.run("UPDATE meta SET value = 'turbo' WHERE key = 'mode'").await.unwrap();
    assert_eq!(server.get(&admin, "/v1/status").await["mode"], "deterministic");
    assert!(server.get(&admin, "/v1/status").await["why_nothing_traded"].to_string().contains("No market is watched"));
}

#[test]
fn a_bad_setting_stops_start_up_and_is_named() {
    for (settings, cause) in [
        ("[service]\npoll_secs = 5", "poll_secs"),
        ("[service]\nlease_seconds = 1", "service.lease_seconds"),
        ("[service]\ntimeframe = '1d'", "service.timeframe"),
        ("markets = ['ETHUSDT']", "markets"),
        ("markets = ['alpaca:SPY']", "APCA_API_KEY_ID"),
        ("[sentinel]\nagent = 'anthropic::model'", "ANTHROPIC_API_KEY"),
        ("[planner]\nagent = 'ollama::model'\ndaily_budget_usd = 1", "daily_budget_usd"),
        ("[telegram]", "TELEGRAM_BOT_TOKEN"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("home/lastword.toml", settings);
        sandbox.run("serve --listen 127.0.0.1:0").fails(1, cause);
    }
}

#[test]
fn approving_takes_the_owners_credential_and_never_an_agents() {
    let sandbox = Sandbox::new();
    sandbox.run("account add paper --venue paper").ok();
    sandbox.run("account autonomy paper approval").ok();
    let mut client = Client::start(&sandbox, "--proposal-ttl 1h");
    let approve = format!("approve {:.8}", text(&client.propose_entry()["proposal_id"]));
    sandbox.run(&approve).fails(1, "lastword user add");
    sandbox.run_with_input("user add ann", "short").fails(1, "10 to 256");
    for name in ["ann", "bob"] {
        sandbox.run_with_input(&format!("user add {name}"), PASSWORD).ok();
    }
    assert!(sandbox.run("approve").ok().contains("Maximum loss"));
    let with_token = |token: String| Ran::of(sandbox.command(&approve).env("LASTWORD_TOKEN", token.trim()));
    with_token(sandbox.run("token add --account paper").ok()).fails(1, "can never approve");
    with_token(sandbox.run_with_input("token add --user bob", PASSWORD).ok()).fails(1, "not a valid token of ann");
    sandbox.run_with_input(&approve, "not the password").fails(1, "password is wrong");
    assert!(client.list("get_orders", "orders").is_empty());
    assert!(sandbox.run_with_input(&approve, PASSWORD).ok().contains("confirmed"));
    assert_eq!(client.list("get_positions", "positions")[0]["status"], "open");
    sandbox.run("flatten").ok();
    assert_eq!(client.list("get_positions", "positions")[0]["status"], "closed");
}

#[tokio::test]
async fn a_replays_database_is_browsed_and_never_trades() {
    let sandbox = Sandbox::new();
    sandbox.write_candles("sim.csv", 2_000);
    sandbox.run("replay sim.csv --mode active --db run.db").ok();
    let mut child =
        sandbox.command("serve --db run.db --listen 127.0.0.1:0").stdout(std::process::Stdio::piped()).spawn().unwrap();
    let link =
        std::io::BufRead::lines(std::io::BufReader::new(child.stdout.as_mut().unwrap())).nth(1).unwrap().unwrap();
    let (url, path) = link.split_at(link.find("/sign-in").unwrap());
    let server = Server::around(child, url.into(), None);
    let opened = Reply::to(server.request(&format!("GET {path}"))).await;
    let session = opened.headers["set-cookie"].to_str().unwrap().split([';', '=']).nth(1).unwrap();
    assert_eq!(Reply::to(server.request(&format!("GET {path}"))).await.status, 401);
    assert_eq!(server.get(session, "/v1/status").await["data"], "replayed");
    assert_eq!(server.call(session, "POST /v1/accounts/paper/flatten", Value::Null).await.status, 409);
    assert!(
        server.tool(session, "find_iron_condors", json!({"ticker": "SIM"})).await.unwrap_err().contains("never trades")
    );
    assert!(!sandbox.path("home/lastword.db").exists());
}
