//! What every door says when the database, a node or a feed fails.

use lastword_fakes::{Fake, Venue};
use serde_json::Value;

use super::{
    Server,
    messengers::{Messengers, OWNER},
    until,
};
use crate::Sandbox;

const SHORT_LEASES: &str = "[service]\nlease_seconds = 5\n";

#[tokio::test]
async fn a_node_that_died_with_a_fast_clock_is_not_counted_and_is_taken_over() {
    let sandbox = Sandbox::new();
    sandbox.write("home/lastword.toml", SHORT_LEASES);
    let killed = Server::start(&sandbox, "");
    let admin = killed.first_user().await;
    until("it works", async || killed.get(&admin, "/v1/status").await["workers"][0]["state"] == "ok").await;
    drop(killed);
    sandbox.backdoor().await.run("UPDATE leases SET expires_at = expires_at + 3600000").await.unwrap();
    assert!(sandbox.run("status").ok().contains("NOT RUNNING"));

    let server = Server::start(&sandbox, "");
    until("it has taken over", async || {
        let reply = server.call("", "GET /healthz", Value::Null).await;
        let state = reply.json()["workers"]["proposal_expirer"]["state"].take();
        assert_eq!(reply.status == 503, state == "missing", "{}", reply.text);
        state == "ok"
    })
    .await;
    assert_eq!(server.get(&admin, "/v1/status").await["nodes"], 1);
}

#[tokio::test]
async fn a_locked_database_is_named_at_every_door_and_so_is_its_return() {
    let messengers = Messengers::start().await;
    let sandbox = Messengers::sandbox();
    sandbox.write("home/lastword.toml", format!("{SHORT_LEASES}{}", messengers.settings()));
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    messengers.link(&server, &admin, OWNER).await;

    let mut locker = sandbox.backdoor().await;
    locker.run("BEGIN IMMEDIATE").await.unwrap();
    let status = sandbox.run("status").ok();
    assert!(status.contains("database is locked"), "{status}");
    assert!(!status.to_lowercase().contains("not running"), "{status}");

    messengers.message_with("database is locked").await;
    let reply = server.call("", "GET /healthz", Value::Null).await;
    assert_eq!(reply.status, 503);
    assert_eq!([&reply.json()["status"], &reply.json()["database"]], ["down", "locked"]);
    let status = server.get(&admin, "/v1/status").await;
    assert_eq!([&status["health"], &status["database"]], ["down", "locked"]);
    assert!(server.page(&admin, "/").await.text.contains("database is locked"));
    let metrics = server.call(&admin, "GET /metrics", Value::Null).await.text;
    assert!(metrics.contains("lastword_health{state=\"down\"} 1"), "{metrics}");
    assert!(metrics.contains("lastword_database_up{} 0"), "{metrics}");

    locker.run("ROLLBACK").await.unwrap();
    messengers.message_with("takes writes again").await;
    assert_eq!(server.get("", "/healthz").await["database"], "ok");
    let alerts = messengers.messages(OWNER);
    assert_eq!(alerts.iter().filter(|text| text.contains("database is locked")).count(), 1, "{alerts:?}");
}

#[test]
fn fetch_names_an_impossible_candle_as_a_gap_and_saves_the_rest() {
    let sandbox = Sandbox::new();
    let exchange = Fake::start(Venue::Bybit);
    let start = "2025-01-01T00:00:00Z".parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let minute = |number: i64| {
        let open = if number == 3 { 102 } else { 100 };
        (start + number * 60_000, [open, 101, 99, 100].map(Into::into))
    };
    exchange.exchange().minutes = Some((0..10).map(minute).collect());
    let ran = sandbox.run(&format!(
        "fetch bybit:SIMUSDT --timeframe 1m --since 2025-01-01 --until 2025-01-02 --base-url {} --json",
        exchange.url
    ));
    let named = "2025-01-01T00:03:00Z: the open 102 is outside";
    assert!(ran.stderr.contains(named), "{}", ran.stderr);
    let summary = ran.json();
    assert_eq!([&summary["candles"], &summary["gaps"]], [9, 1]);
}
