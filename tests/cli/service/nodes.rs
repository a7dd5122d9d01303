//! Three real nodes on one PostgreSQL database. The scenarios wait for the same real minute, so they run side by side.

use std::{process::Command, sync::mpsc};

use lastword_fakes::{
    database::{Backdoor, new_postgres},
    model::all_roles,
};
use serde_json::Value;

use super::{
    Server, block_on, eventually, signal,
    stage::{Script, Stage, decimal},
    until,
};
use crate::Sandbox;

const MARKET: &str = "market/bybit:SIMUSDT";

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    /// As the venue takes its order.
    Killed,
    /// After it has stored the intent, and before it sends it.
    Paused,
}

struct Cluster {
    stage: Stage,
    nodes: Vec<(String, Server)>,
    database: String,
    admin: String,
}

#[test]
#[ignore = "needs PostgreSQL, and restarts it"]
fn a_node_is_killed_another_paused_and_the_database_restarted() {
    let script = &Script::soon();
    std::thread::scope(|scope| {
        let (ready, all_ready) = mpsc::channel();
        let restarted = [Mishap::Killed, Mishap::Paused].map(|mishap| {
            let (ready, (restarted, is_restarted)) = (ready.clone(), mpsc::channel());
            let restart = move || {
                ready.send(()).unwrap();
                drop(ready);
                is_restarted.recv().unwrap()
            };
            scope.spawn(move || block_on(survive(script, mishap, restart)));
            restarted
        });
        drop(ready);
        assert_eq!(all_ready.iter().count(), 2);
        let restart = std::env::var("LASTWORD_TEST_POSTGRES_RESTART").expect("a command that restarts the server");
        assert!(Command::new("sh").args(["-c", &restart]).status().unwrap().success());
        restarted.iter().for_each(|restarted| restarted.send(()).unwrap());
    });
}

async fn survive(script: &Script, mishap: Mishap, restart_database: impl FnOnce()) {
    let mut cluster = Cluster::start(script).await;
    let victim = eventually("a node has the market", async || cluster.holder(MARKET).await).await;
    let (process, (struck, was_struck)) = (cluster.nodes[victim].1.child.id(), mpsc::channel());
    let (path, name) = if mishap == Mishap::Killed { ("/v5/order/create", "KILL") } else { ("set-leverage", "STOP") };
    let mut strike = Some(struck);
    cluster.stage.venues["main"].inject(move |request| {
        let struck = strike.take_if(|_| request.path.contains(path))?;
        signal(process, name);
        struck.send(()).unwrap();
        None
    });
    until("the node is struck", async || was_struck.try_recv().is_ok()).await;
    until("another has the market", async || cluster.holder(MARKET).await.is_some_and(|holder| holder != victim)).await;
    if mishap == Mishap::Paused {
        let is_looked_up =
            || cluster.stage.venues["main"].requests().iter().any(|request| request.path.contains("/v5/order/history"));
        until("a successor looks for the order", async || is_looked_up()).await;
        assert_eq!(cluster.stage.entries("main"), 0);
        signal(process, "CONT");
    } else {
        cluster.nodes.remove(victim);
    }
    let (Cluster { stage, nodes, admin, .. }, terms) = (&cluster, &script.context.terms);
    let (server, status) =
        (&nodes[(victim + 1) % nodes.len()].1, |orders: Value| orders["orders"][0]["status"].clone());
    until("the order is known to be working", async || status(server.get(admin, "/v1/orders").await) == "working")
        .await;
    stage.trade_at(terms.entry.get());

    restart_database();
    for (_, node) in nodes {
        until("each node has its database back", async || {
            node.call(admin, "GET /v1/status", Value::Null).await.status == 200
        })
        .await;
    }
    stage.fill_and_touch(server, admin, 1).await;
    let tighter = decimal(&stage.target_is("triggered", server, admin).await["result"]["stop_loss"]);
    until("the stop is tightened", async || stage.stops("main") == [tighter]).await;
    assert_eq!((stage.entries("main"), stage.reassessments().await), (1, 1));
    until("every node is back", async || server.get(admin, "/v1/status").await["nodes"] == nodes.len()).await;
    stage.sandbox.run("audit verify").ok();
}

impl Cluster {
    async fn start(script: &Script) -> Cluster {
        let database = new_postgres().await.expect("LASTWORD_TEST_POSTGRES names a server");
        let mut stage =
            Stage::new(Sandbox::new().with_variable("LASTWORD_DATABASE_URL", &database), script, "", all_roles).await;
        stage.add_account("main", "bybit", "");
        let (mut nodes, mut admin) = (Vec::new(), String::new());
        for _ in 0..3 {
            let server = Server::start(&stage.sandbox, "");
            if server.set_up_token.is_some() {
                admin = server.first_user().await;
            }
            nodes.push((super::text(&server.get("", "/healthz").await["node"]), server));
        }
        let cluster = Cluster { stage, nodes, database, admin };
        until("the markets are shared out", async || {
            cluster.holder(MARKET).await != cluster.holder("market/bybit:BTCUSDT").await
        })
        .await;
        cluster
    }

    async fn holder(&self, lease: &str) -> Option<usize> {
        let holder = Backdoor::to(&self.database)
            .await
            .text(&format!("SELECT holder FROM leases WHERE name = '{lease}'"))
            .await?;
        self.nodes.iter().position(|(id, _)| *id == holder)
    }
}
