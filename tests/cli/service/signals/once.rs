//! One alert is one order, however often it comes and whatever dies meanwhile.

use std::{collections::BTreeSet, sync::mpsc};

use futures::future::join_all;
use lastword_fakes::database::new_postgres;
use serde_json::json;

use super::rig::Rig;
use crate::{
    Sandbox,
    service::{Server, signal, text, until},
};

#[tokio::test]
async fn an_alert_sent_100_times_to_two_nodes_and_again_after_a_crash_is_one_order() {
    one_order_in(Sandbox::new()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_same_holds_on_postgres() {
    let database = new_postgres().await.expect("LASTWORD_TEST_POSTGRES names a server");
    one_order_in(Sandbox::new().with_variable("LASTWORD_DATABASE_URL", &database)).await;
}

async fn one_order_in(sandbox: Sandbox) {
    let mut rig = Rig::start_in(sandbox, "").await;
    let mut second = Server::start(&rig.sandbox, "");
    let alert = rig.long(json!({"id": "alert-1"}));

    // Both nodes die as the venue takes the order, but not before every copy has its answer.
    let nodes = [rig.server.child.id(), second.child.id()];
    let (all_answered, is_answered) = mpsc::channel();
    let mut strike = Some(is_answered);
    rig.venue.inject(move |request| {
        strike.take_if(|_| request.path.ends_with("/order/create"))?.recv().unwrap();
        nodes.into_iter().for_each(|node| signal(node, "KILL"));
        None
    });
    let id = send_100_times(&rig, &second, &alert).await;
    all_answered.send(()).unwrap();
    until("both nodes are dead", async || {
        [&mut rig.server, &mut second].into_iter().all(|node| node.child.try_wait().unwrap().is_some())
    })
    .await;

    rig.server = Server::start(&rig.sandbox, "");
    second = Server::start(&rig.sandbox, "");
    assert_eq!(send_100_times(&rig, &second, &alert).await, id);
    assert_eq!(rig.outcome(&id).await["status"], "ordered");
    until("the position has its stop", async || {
        rig.server.get(&rig.admin, "/v1/positions").await["positions"][0]["confirmed_stop"].is_string()
    })
    .await;
    assert_eq!((rig.entries_sent(), rig.signals().await.len()), (1, 1));
    rig.sandbox.run("audit verify").ok();
}

/// Returns the one id that every copy is given.
async fn send_100_times(rig: &Rig, second: &Server, alert: &serde_json::Value) -> String {
    let nodes = [&rig.server, second].into_iter().cycle().take(100);
    let replies = join_all(nodes.map(|node| rig.send_to(node, alert))).await;
    // A node may turn away what it has no room for at that moment.
    assert!(replies.iter().all(|reply| matches!(reply.status, 202 | 429)));
    let taken = replies.iter().filter(|reply| reply.status == 202);
    let mut ids = BTreeSet::from_iter(taken.map(|reply| text(&reply.json()["id"])));
    assert_eq!(ids.len(), 1);
    ids.pop_first().unwrap()
}
