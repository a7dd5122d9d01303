//! What users have stored: backups, a full disk, and databases from released versions.

use std::{
    fs,
    io::Read,
    os::unix::fs::MetadataExt,
    path::Path,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use lastword_fakes::{
    Fake, Venue,
    database::{Backdoor, new_postgres},
};
use serde_json::{Value, json};

use super::{PASSWORD, Server, text, until};
use crate::{Ran, Sandbox, mcp_client::Client};

/// Each released format has a database in `tests/released`, and beside it what each API route answered at the time.
const RELEASED: [&str; 1] = ["format-1"];

fn released(name: &str, extension: &str) -> Vec<u8> {
    let (path, mut bytes) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/released/{name}.{extension}.gz")), Vec::new());
    flate2::read::GzDecoder::new(fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

/// A later version may say more, and has to say all that was said.
#[track_caller]
fn assert_includes(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().for_each(|(key, then)| assert_includes(&now[key], then, &format!("{place}.{key}")))
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_includes(now, then, place))
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// What is not stored. A later version may work an interval out better, and this service ends the open trials, since it
/// watches no market.
fn forget_estimates(report: &mut Value) {
    for pair in report["pairs"].as_array_mut().unwrap() {
        pair.as_object_mut().unwrap().remove("open");
    }
    report.as_object_mut().unwrap().remove("more_setups");
    for edge in ["edge", "own_edge"] {
        report[edge].as_object_mut().unwrap().retain(|key, _| key != "low" && key != "high");
    }
}

async fn assert_whole(sandbox: &Sandbox, name: &str) {
    let mut then: Value = serde_json::from_slice(&released(name, "json")).unwrap();
    forget_estimates(&mut then["routes"]["/v1/planner/report"]);
    sandbox.run(&format!("audit verify --anchor {}", text(&then["anchor"]))).ok();
    let server = Server::start(sandbox, "");
    let session = server.ok("", "POST /auth/sign-in", json!({"name": "alice", "password": PASSWORD})).await;
    // A stored stop counts as confirmed only once it has been read again.
    until("the open position is read", async || {
        let positions = server.get(&text(&session["token"]), "/v1/positions").await["positions"].take();
        positions.as_array().unwrap().iter().all(|position| position["protection"]["state"] == "confirmed")
    })
    .await;
    for (path, answer) in then["routes"].as_object().unwrap() {
        assert_includes(&server.get(&text(&session["token"]), path).await, answer, path);
    }
}

#[tokio::test]
async fn a_database_from_each_released_version_opens_whole() {
    for name in RELEASED {
        let sandbox = Sandbox::new();
        sandbox.write("home/lastword.db", released(name, "db"));
        assert_whole(&sandbox, name).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_backup_moves_to_postgres_and_back_whole() {
    let (name, url) = (RELEASED[RELEASED.len() - 1], new_postgres().await.unwrap());
    let (cluster, single) = (Sandbox::new().with_variable("LASTWORD_DATABASE_URL", url), Sandbox::new());
    cluster.write("old.db", released(name, "db"));
    cluster.run("restore old.db").ok();
    cluster.run("backup new.db").ok();
    single.run(&format!("restore {}", cluster.path("new.db").display())).ok();
    for sandbox in [cluster, single] {
        sandbox.run("resume").ok();
        assert_whole(&sandbox, name).await;
    }
}

#[tokio::test]
async fn a_backup_taken_during_trading_restores_whole_and_halted() {
    let (sandbox, elsewhere, is_done) = (Sandbox::new(), Sandbox::new(), AtomicBool::new(false));
    let server = Server::start(&sandbox, "");
    let (admin, mut client) = (server.first_user().await, Client::start(&sandbox, ""));
    let confirm = client.propose_entry();
    let order = client.call("trade", confirm);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::SeqCst) {
                client.propose_entry();
            }
        });
        let ran = sandbox.run("backup copy.db");
        is_done.store(true, Ordering::SeqCst);
        ran.ok();
    });
    sandbox.run("backup copy.db").fails(1, "already exists");
    sandbox.run("restore copy.db").fails(1, "already in use");

    fs::copy(sandbox.path("copy.db"), elsewhere.path("copy.db")).unwrap();
    elsewhere.run("restore copy.db").ok();
    elsewhere.run("audit verify").ok();
    let (restored, path) = (Server::start(&elsewhere, ""), format!("/v1/orders/{}", text(&order["id"])));
    let session = restored.ok("", "POST /auth/sign-in", json!({"name": "admin", "password": PASSWORD})).await;
    let session = text(&session["token"]);
    assert_eq!(restored.get(&session, &path).await, server.get(&admin, &path).await);
    assert!(text(&restored.get(&session, "/v1/halts").await["service"]).contains("restored"));

    let mut backdoor = Backdoor::to_file(&elsewhere.path("copy.db")).await;
    backdoor.run("DROP TRIGGER events_no_update; UPDATE events SET at = 0 WHERE seq = 3").await.unwrap();
    elsewhere.run("audit verify --db copy.db").fails(1, "audit record 3,");
}

#[tokio::test]
async fn a_restore_ends_every_credential_but_passwords_and_disarms_targets() {
    let sandbox = Sandbox::new();
    sandbox.write("home/lastword.db", released(RELEASED[0], "db"));
    let token = sandbox.run_with_input("token add --user alice", PASSWORD).ok();
    let as_if_lately = "UPDATE users SET telegram_id = 77; UPDATE targets SET status = 'active';
        UPDATE targets SET status = 'processing' WHERE id = (SELECT MIN(id) FROM targets)";
    sandbox.backdoor().await.run(as_if_lately).await.unwrap();
    let armed = sandbox.backdoor().await.count("targets").await;
    assert!(armed > 1);
    sandbox.run("backup copy.db").ok();

    let elsewhere = Sandbox::new();
    elsewhere.run(&format!("restore {}", sandbox.path("copy.db").display())).ok();
    let mut restored = elsewhere.backdoor().await;
    assert_eq!(restored.count("credentials").await, 0);
    assert_eq!(restored.count("users WHERE telegram_id IS NOT NULL").await, 0);
    assert_eq!(restored.count("targets WHERE status = 'cancelled'").await, armed);
    elsewhere.run("audit verify").ok();
    let server = Server::start(&elsewhere, "");
    assert_eq!(server.call(token.trim(), "GET /v1/me", Value::Null).await.status, 401);
    server.ok("", "POST /auth/sign-in", json!({"name": "alice", "password": PASSWORD})).await;
}

/// No file can be written past its first block, which is how a full disk looks to a process.
fn on_a_full_disk(command: &Command) -> Command {
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 1; exec "$@""#, "sh"]);
    limited.arg(command.get_program()).args(command.get_args());
    limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited
}

#[tokio::test]
async fn a_full_disk_is_named_and_sends_no_order() {
    let (sandbox, alpaca) = (Sandbox::new(), Fake::start(Venue::Alpaca));
    sandbox
        .run(&format!(
            "account add main --venue alpaca --key-env FAKE_KEY --secret-env FAKE_SECRET --base-url {}",
            alpaca.url
        ))
        .ok();
    crate::venues::list_one_condor(&alpaca);
    sandbox.run_with_input("user add ann", PASSWORD).ok();
    let (token, mut client) = (
        sandbox.run_with_input("token add --user ann", PASSWORD).ok(),
        Client::start(&sandbox, "--account main --proposal-ttl 1h"),
    );
    let candidate =
        client.call("find_iron_condors", json!({"ticker": "SIM", "unfiltered": true}))["candidates"][0].take();
    let confirm = client.propose(json!({"action": "propose_entry", "ticker": "SIM", "candidate": candidate, "qty": 1}));
    let approve = sandbox.command(&format!("approve {}", text(&confirm["proposal_id"])));

    Ran::of(on_a_full_disk(&approve).env("LASTWORD_TOKEN", token.trim())).fails(1, "disk is full");
    let status = Ran::of(&mut on_a_full_disk(&sandbox.command("status --json"))).json();
    assert_eq!([&status["health"], &status["database"]], ["down", "full"]);
    assert!(alpaca.requests().iter().all(|request| request.method == "GET"));
    assert!(client.list("get_orders", "orders").is_empty() && sandbox.run("approve").ok().contains("Maximum loss"));
}

#[test]
fn the_database_is_private_and_records_its_accounts_and_flatten_needs_one() {
    let sandbox = Sandbox::new();
    sandbox.write("home/lastword.toml", "");
    sandbox.run("flatten").fails(1, "there is no database");
    sandbox.run("account add a --venue paper").ok();
    sandbox.run("account remove a").ok();
    sandbox.run("backup copy.db").ok();
    assert_eq!(sandbox.run("audit verify --json").json()["records"], 2);
    for file in ["home/lastword.db", "copy.db"] {
        assert_eq!(fs::metadata(sandbox.path(file)).unwrap().mode() & 0o777, 0o600);
    }
    // These two bytes of SQLite's header would be 2 if any of it could be in a second file.
    assert_eq!(fs::read(sandbox.path("copy.db")).unwrap()[18..20], [1, 1]);
}
