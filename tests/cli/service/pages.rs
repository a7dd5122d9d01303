//! What the pages say of things that only a fake venue or an admin can bring about. The rest is tested in a browser.

use serde_json::{Value, json};

use super::{PASSWORD, Server, eventually, text, until};
use crate::{
    Sandbox,
    mcp_chains::{save, sell_puts},
    mcp_client::Client,
};

#[tokio::test]
async fn a_standing_rule_that_closes_a_position_is_named_until_it_is_dismissed() {
    let sandbox = Sandbox::new();
    sandbox.write("home/lastword.toml", "[service]\npoll_seconds = 1");
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    let bob = server.invite(&admin, "bob").await;
    let mut client = Client::start(&sandbox, "");
    let confirm = client.propose_entry();
    client.call("trade", confirm);
    sandbox.run("account limits paper exit_at_dte=1000").ok();

    let notice = async || Some(server.page(&admin, "/").await.text).filter(|page| page.contains("Closed by the"));
    let page = eventually("the overview tells of it", notice).await;
    assert!(page.contains("standing rule exit_at_dte") && !page.contains("Nothing needs attention"));
    let subject = page.split("name=\"subjects\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    server.post_form(&bob, "/dismiss", &format!("subjects={subject}")).await;
    assert!(notice().await.is_some());
    server.post_form(&admin, "/dismiss", &format!("subjects={subject}")).await;
    assert!(notice().await.is_none());
}

#[tokio::test]
async fn a_spreads_pages_follow_it_through_many_searches_to_its_expiry() {
    let sandbox = Sandbox::new();
    save(&sandbox, "chain.csv", "XSP", "2025-04-01", "500");
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    let mut client = Client::start(&sandbox, "--chain chain.csv");
    let (id, _) = sell_puts(&mut client, "XSP");
    let path = format!("/condors/positions/{}", text(&id));
    for _ in 0..201 {
        client.call("find_roll_candidates", json!({"position_id": id, "keep_strikes": true}));
    }

    // Its wing has lost its bid, so the order has one leg.
    let quotes = std::fs::read_to_string(sandbox.path("chain.csv")).unwrap();
    let wing = quotes.lines().find(|line| line.contains("put,2025-04-11,490,")).unwrap();
    let bidless = format!("{},0,0.05", wing.rsplitn(3, ',').last().unwrap());
    sandbox.write("chain.csv", quotes.replace(wing, &bidless));
    let exit = text(&client.call("trade", json!({"action": "propose_exit", "position_id": id}))["id"]);
    let proposal = server.page(&admin, &format!("/proposals/{exit}")).await.text;
    assert!(proposal.contains("buy to close") && !proposal.contains("sell to close"), "{proposal}");
    server.post_form(&admin, &format!("/proposals/{exit}"), "answer=reject").await;
    let trail = server.page(&admin, &path).await.text;
    assert!(trail.contains(&format!("/proposals/{exit}\">proposal 2")) && trail.contains("rejected"), "{trail}");

    save(&sandbox, "chain.csv", "XSP", "2025-04-14", "500");
    client.call("get_positions", json!({}));
    assert!(server.page(&admin, "/").await.text.contains("was closed by expiry, for an unknown result"));
    assert!(server.page(&admin, "/journal.csv").await.text.contains("PUT_SPREAD,expired"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approved_entry_that_never_fills_says_so_on_its_proposal_and_the_overview() {
    let rig = super::signals::rig::Rig::start().await;
    let server = &rig.server;
    let admin = rig.admin.as_str();
    rig.sandbox.run("account autonomy main approval").ok();
    let resting = rig.long(json!({"entry": rig.at(rust_decimal::dec!(0.99))}));
    assert_eq!(rig.decided(resting).await["status"], "proposed");
    let proposal = text(&server.get(admin, "/v1/proposals").await["proposals"][0]["id"]);
    let path = format!("/proposals/{proposal}");
    server.post_form(admin, &path, "answer=approve").await;
    until("it works", async || server.page(admin, &path).await.text.contains("entry working")).await;

    let again = server.post_form(admin, &path, "answer=approve").await.text;
    assert!(again.contains("already became order") && !again.contains("get_orders"));
    server.ok(admin, "PUT /v1/halts", Value::Null).await;
    until("it has lapsed", async || server.page(admin, &path).await.text.contains("not filled")).await;
    assert!(server.page(admin, "/").await.text.contains("entry did not fill. It was cancelled: halted"));

    let funnel = server.get(admin, "/v1/funnel").await["stages"].take();
    let stage = |name: &str| funnel.as_array().unwrap().iter().find(|stage| stage["name"] == name).unwrap().clone();
    assert_eq!([&stage("offered to accounts")["losses"], &stage("orders")["count"]], [&json!([]), &json!(1)]);
    assert_eq!(stage("orders")["losses"], json!([{"count": 1, "label": "halted", "outcome": null}]));
}

#[tokio::test]
async fn an_admin_resets_a_password_and_a_disabled_users_halt_stays_true() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    let bob = server.invite(&admin, "bob").await;
    server.ok(&bob, "POST /v1/accounts", json!({"name": "a"})).await;
    let sign_in =
        async |password| server.call("", "POST /auth/sign-in", json!({"name": "bob", "password": password})).await;

    let page = server.post_form(&admin, "/users/bob/reset", "").await.text;
    let token = &page[page.find("token=lw_").unwrap() + "token=".len()..][..51];
    assert_eq!(sign_in(PASSWORD).await.status, 200);
    server.ok("", "POST /auth/set-up", json!({"token": token, "password": "a new password"})).await;
    assert_eq!([sign_in(PASSWORD).await.status, server.call(&bob, "GET /v1/me", Value::Null).await.status], [401, 401]);

    for fields in ["disabled=true", "disabled=false", "admin=true"] {
        assert_eq!(server.post_form(&admin, "/users/bob", fields).await.status, 303);
    }
    let bob = text(&sign_in("a new password").await.json()["token"]);
    assert_eq!(server.get(&bob, "/v1/me").await["admin"], true);
    assert!(text(&server.get(&bob, "/v1/halts").await["accounts"]["bob.a"]).contains("was disabled"));
}
