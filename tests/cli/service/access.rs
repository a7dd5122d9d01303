//! Every route, page and tool, against every kind of caller.

use std::collections::{BTreeMap, BTreeSet};

use lastword_engine::{
    accounts,
    settings::{PaperAccount, Settings},
    users::Users,
};
use lastword_gate::names::{Mode, Venue};
use lastword_market::{Market, Timeframe};
use lastword_research::replay::{MarketHistory, Replay};
use lastword_store::{Account, DataKind, Location, Store};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{PASSWORD, Reply, Server, text};
use crate::Sandbox;

/// For an agent's token, another user, the owner and an admin. With no credential it is always 401.
type Expected = [u16; 4];

/// The caller got past every check of who they are, whatever the state of the thing then made of the request.
const IN: u16 = 0;
const ALL: Expected = [IN; 4];
const OWNER_OR_AGENT: Expected = [IN, 404, IN, 404];
const OWNER: Expected = [403, 404, IN, 404];
const PEOPLE: Expected = [403, IN, IN, IN];
const ADMIN: Expected = [403, 403, 403, IN];

/// Each with the kind of id that it takes, and its body.
const ROUTES: &[(&str, &str, &str, Expected)] = &[
    ("GET /v1/me", "", "", ALL),
    ("GET /v1/status", "", "", ALL),
    ("GET /metrics", "", "", ALL),
    ("GET /v1/setups", "", "", ALL),
    ("GET /v1/setups/{id}", "setup", "", ALL),
    ("GET /v1/setups/{id}/timeline", "setup", "", ALL),
    ("GET /v1/planner/runs", "", "", ALL),
    ("GET /v1/planner/runs/{id}", "setup", "", ALL),
    ("GET /v1/planner/report", "", "", ALL),
    ("GET /v1/planner/mode", "", "", ALL),
    ("PUT /v1/planner/mode", "", r#"{"mode": "shadow"}"#, ADMIN),
    ("POST /v1/plan/check", "", "{}", ALL),
    ("POST /v1/signals", "", r#"{"account": "vault", "symbol": "SIM", "side": "flat"}"#, OWNER),
    ("GET /v1/signals", "", "", ALL),
    ("GET /v1/signals/{id}", "signal", "", OWNER_OR_AGENT),
    ("GET /v1/proposals", "", "", ALL),
    ("POST /v1/proposals", "", r#"{"account": "vault", "action": "propose_exit"}"#, OWNER_OR_AGENT),
    ("GET /v1/proposals/{id}", "proposal", "", OWNER_OR_AGENT),
    ("POST /v1/proposals/{id}/confirm", "proposal", "", [403, 404, 403, 404]),
    ("POST /v1/proposals/{id}/approve", "proposal", "", OWNER),
    ("POST /v1/proposals/{id}/reprice", "proposal", "", OWNER_OR_AGENT),
    ("POST /v1/proposals/{id}/reject", "proposal", "", OWNER_OR_AGENT),
    ("GET /v1/orders", "", "", ALL),
    ("GET /v1/orders/{id}", "order", "", OWNER_OR_AGENT),
    ("GET /v1/orders/{id}", "condor order", "", OWNER_OR_AGENT),
    ("POST /v1/orders/{id}/write-off", "order", "", OWNER),
    ("GET /v1/positions", "", "", ALL),
    ("GET /v1/positions/{id}", "order", "", OWNER_OR_AGENT),
    ("GET /v1/positions/{id}", "condor", "", OWNER_OR_AGENT),
    ("POST /v1/positions/{id}/close", "order", "", OWNER),
    ("POST /v1/positions/{id}/reduce", "order", r#"{"percent": 50}"#, OWNER),
    ("POST /v1/positions/{id}/stop", "order", r#"{"price": 1}"#, OWNER),
    ("POST /v1/positions/{id}/target", "order", r#"{"price": 1}"#, OWNER),
    ("POST /v1/positions/{id}/cancel", "order", "", OWNER),
    ("GET /v1/trails/{id}", "condor", "", OWNER_OR_AGENT),
    ("GET /v1/funnel", "", "", ALL),
    ("GET /v1/journal", "", "", PEOPLE),
    ("PUT /v1/notes/{id}", "order", r#"{"note": "mine"}"#, OWNER),
    ("PUT /v1/notes/{id}", "condor", r#"{"note": "mine"}"#, OWNER),
    ("GET /v1/accounts", "", "", ALL),
    ("POST /v1/accounts", "", r#"{"name": "new"}"#, PEOPLE),
    ("GET /v1/accounts/{id}", "account", "", OWNER_OR_AGENT),
    ("GET /v1/accounts/{id}", "second account", "", [404, 404, IN, 404]),
    ("PATCH /v1/accounts/{id}", "account", r#"{"limits": {"risk_percent": 1}}"#, OWNER),
    ("POST /v1/accounts/{id}/flatten", "second account", "", OWNER),
    ("PUT /v1/halts/{id}", "account", "", OWNER),
    ("GET /v1/halts", "", "", ALL),
    ("DELETE /v1/halts/{id}", "account", "", OWNER),
    ("PUT /v1/halts", "", "", PEOPLE),
    ("DELETE /v1/halts", "", "", PEOPLE),
    ("PUT /v1/service/halt", "", "", ADMIN),
    ("DELETE /v1/service/halt", "", "", ADMIN),
    ("GET /v1/tokens", "", "", PEOPLE),
    ("POST /v1/tokens", "", r#"{"account": "vault"}"#, OWNER),
    ("DELETE /v1/tokens/{id}", "token", "", OWNER),
    ("GET /v1/users", "", "", ADMIN),
    ("POST /v1/users", "", r#"{"name": "carol"}"#, ADMIN),
    ("PATCH /v1/users/{id}", "user", r#"{"admin": false}"#, ADMIN),
];

/// An agent's token is no session at all.
const SIGNED_IN: Expected = [401, IN, IN, IN];
const OWN_PAGE: Expected = [401, 404, IN, 404];
const ADMIN_PAGE: Expected = [401, 403, 403, IN];

const PAGES: &[(&str, &str, &str, Expected)] = &[
    ("GET /", "", "", SIGNED_IN),
    ("POST /dismiss", "", "subjects=none", SIGNED_IN),
    ("GET /markets", "", "", SIGNED_IN),
    ("GET /setups", "", "", SIGNED_IN),
    ("GET /setups/{id}", "setup", "", SIGNED_IN),
    ("GET /signals", "", "", SIGNED_IN),
    ("GET /signals?account={id}", "account", "", OWN_PAGE),
    ("POST /signals", "", "account=vault&symbol=SIM&side=flat", OWN_PAGE),
    ("POST /webhooks", "", "account=vault&label=", OWN_PAGE),
    ("GET /condors", "", "", SIGNED_IN),
    ("POST /condors", "", "account=vault&ticker=SIM", OWN_PAGE),
    ("POST /condors/adopt", "", "account=vault&legs=SIM250509P00475000", OWN_PAGE),
    ("GET /condors/scans/{id}", "scan", "", OWN_PAGE),
    ("POST /condors/scans/{id}", "scan", "", OWN_PAGE),
    ("GET /condors/positions/{id}", "condor", "", OWN_PAGE),
    ("POST /condors/positions/{id}", "condor", "", OWN_PAGE),
    ("POST /condors/rolls/{id}", "condor", "", OWN_PAGE),
    ("GET /proposals", "", "", SIGNED_IN),
    ("GET /proposals/{id}", "proposal", "", OWN_PAGE),
    ("POST /proposals/{id}", "proposal", "answer=approve", OWN_PAGE),
    ("GET /evidence", "", "", SIGNED_IN),
    ("GET /lab", "", "", SIGNED_IN),
    ("GET /lab/sweep", "", "", SIGNED_IN),
    ("GET /journal", "", "", SIGNED_IN),
    ("GET /journal?account={id}", "account", "", OWN_PAGE),
    ("GET /journal.csv?account={id}", "account", "", OWN_PAGE),
    ("GET /accounts", "", "", SIGNED_IN),
    ("POST /accounts", "", "name=another", SIGNED_IN),
    ("GET /accounts/{id}", "account", "", OWN_PAGE),
    ("POST /accounts/{id}", "account", "leverage=3", OWN_PAGE),
    ("POST /notes/{id}", "order", "note=mine", OWN_PAGE),
    ("GET /mode", "", "", ADMIN_PAGE),
    ("POST /mode", "", "mode=active", ADMIN_PAGE),
    ("POST /halt", "", "account=vault", OWN_PAGE),
    ("POST /halt", "", "service=true", ADMIN_PAGE),
    ("POST /resume", "", "service=true", ADMIN_PAGE),
    ("POST /resume", "", "account=vault", OWN_PAGE),
    ("POST /flatten", "", "account=alice.second", OWN_PAGE),
    ("GET /positions/{id}", "order", "", OWN_PAGE),
    ("POST /positions/{id}", "order", "action=close", OWN_PAGE),
    ("POST /orders/{id}/write-off", "order", "", OWN_PAGE),
    ("POST /tokens", "", "account=vault&label=", OWN_PAGE),
    ("POST /tokens/{id}", "token", "", OWN_PAGE),
    ("POST /users", "", "name=dave", ADMIN_PAGE),
    ("POST /users/{id}", "user", "disabled=false", ADMIN_PAGE),
    ("POST /users/{id}/reset", "user", "", ADMIN_PAGE),
    ("POST /telegram", "", "action=unlink", SIGNED_IN),
];

struct World {
    server: Server,
    /// Nobody, an agent, another user, the owner and an admin.
    tokens: [String; 5],
    ids: BTreeMap<&'static str, String>,
    sandbox: Sandbox,
}

/// Alice's account `vault` needs her approval, and has closed trades, an open condor and a pending proposal.
async fn world() -> World {
    let sandbox = Sandbox::new();
    sandbox.write("home/lastword.toml", "");
    let store = Store::open(&Location::File(sandbox.path("home/lastword.db")), DataKind::Live).await.unwrap();
    let (users, mut sessions) = (Users { store: &store, now: jiff::Timestamp::now() }, Vec::new());
    for name in ["admin", "alice", "bob"] {
        let user = users.add(name, false, Some(&PASSWORD.into()), None).await.unwrap();
        sessions.push(
            secrecy::ExposeSecret::expose_secret(&users.open_session(&user.name).await.unwrap().secret).to_owned(),
        );
    }
    store
        .add_account(&Account { owner: "alice".parse().ok(), ..accounts::new("vault".parse().unwrap(), None) })
        .await
        .unwrap();
    let market = Market {
        venue: Venue::Bybit,
        symbol: "SIM".parse().unwrap(),
        timeframe: Timeframe::M15,
        tick: "0.01".parse().unwrap(),
        costs: Default::default(),
        funding: Default::default(),
    };
    let histories = vec![MarketHistory::new(market, lastword_venues::simulated::candles(1, Timeframe::M15, 2_000))];
    let settings = Settings {
        mode: Mode::Active,
        replay_accounts: vec![PaperAccount::named("vault".parse().unwrap())],
        ..Settings::default()
    };
    let trade = Replay::new(histories, settings).run(Some(&store), |_| {}).await.unwrap().trades.remove(0);
    store.close().await;

    let (server, [admin, alice, bob]) = (Server::start(&sandbox, ""), sessions.try_into().unwrap());
    server.ok(&alice, "POST /v1/accounts", json!({"name": "second"})).await;
    server.ok(&bob, "POST /v1/accounts", json!({"name": "own"})).await;
    server.ok(&admin, "POST /v1/accounts", json!({"name": "own"})).await;
    let agent = text(&server.ok(&alice, "POST /v1/tokens", json!({"account": "vault"})).await["token"]);
    let scan = server.tool(&agent, "find_iron_condors", json!({"ticker": "SIM"})).await.unwrap();
    let entry = json!({"action": "propose_entry", "ticker": "SIM", "candidate": scan["candidates"][0], "qty": 1});
    let first = text(&server.ok(&agent, "POST /v1/proposals", entry.clone()).await["id"]);
    let order = text(&server.ok(&agent, &format!("POST /v1/proposals/{first}/confirm"), Value::Null).await["order_id"]);
    server.ok(&alice, "PATCH /v1/accounts/vault", json!({"autonomy": "approval"})).await;
    let flat = json!({"account": "vault", "symbol": "SIM", "side": "flat"});
    let ids = BTreeMap::from([
        ("signal", text(&server.call(&alice, "POST /v1/signals", flat).await.json()["id"])),
        ("setup", trade.evaluation_id.to_string()),
        ("order", lastword_gate::ids::OrderId::of_entry(&trade.evaluation_id, &trade.account).to_string()),
        ("scan", text(&scan["scan_id"])),
        ("run", text(&server.tool(&agent, "optimize_iron_condors", json!({"ticker": "SIM"})).await.unwrap()["run_id"])),
        ("condor", text(&server.get(&agent, &format!("/v1/orders/{order}")).await["position_id"])),
        ("condor order", order),
        ("proposal", text(&server.ok(&agent, "POST /v1/proposals", entry).await["id"])),
        ("token", text(&server.ok(&alice, "POST /v1/tokens", json!({})).await["id"])),
        ("account", "vault".into()),
        ("second account", "alice.second".into()),
        ("user", "bob".into()),
        ("", String::new()),
    ]);
    World { server, tokens: [String::new(), agent, bob, alice, admin], ids, sandbox }
}

impl World {
    /// The owner goes last, so that the others find the thing untouched.
    async fn check(&self, table: &[(&str, &str, &str, Expected)], send: impl AsyncFn(&str, &str, &str) -> Reply) {
        for (route, id, body, expected) in table {
            for caller in [0, 2, 4, 1, 3] {
                let Reply { status, text, .. } =
                    send(&self.tokens[caller], &route.replace("{id}", &self.ids[id]), body).await;
                let outcome = if matches!(status, 200 | 202 | 303 | 400 | 409) { IN } else { status };
                assert_eq!(
                    outcome,
                    if caller == 0 { 401 } else { expected[caller - 1] },
                    "caller {caller}, {route}: {text:.300}"
                );
                assert!(
                    matches!(caller, 1 | 3) || !text.contains("vault"),
                    "caller {caller}, {route} shows another's account"
                );
            }
        }
    }
}

#[tokio::test]
async fn every_route_admits_only_whom_it_should() {
    let world = world().await;
    let description = world.server.get("", "/openapi.json").await;
    let described = description["paths"].as_object().unwrap().iter().filter(|(path, _)| path.starts_with("/v1/"));
    let described = described.flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(
        BTreeSet::from_iter(described.chain(["GET /metrics".into()])),
        ROUTES.iter().map(|(route, ..)| route.to_string()).collect()
    );
    world
        .check(ROUTES, async |token, route, body| {
            world.server.call(token, route, serde_json::from_str(body).unwrap_or_default()).await
        })
        .await;
}

#[tokio::test]
async fn every_page_admits_only_whom_it_should() {
    let world = world().await;
    let send = async |session: &str, route: &str, fields: &str| match route.split_once(' ').unwrap() {
        ("GET", path) => world.server.page(session, path).await,
        (_, path) => world.server.post_form(session, path, fields).await,
    };
    world.check(PAGES, send).await;
}

#[tokio::test]
async fn a_hook_opens_no_other_door_and_no_other_credential_is_a_hook() {
    let World { server, tokens: [_, agent, _, owner, _], ids, sandbox } = world().await;
    let hook = text(&sandbox.run("token add --account vault --webhook --json").json()["token"]);
    for (route, id, body, _) in ROUTES {
        let route = route.replace("{id}", &ids[id]);
        let reply = server.call(&hook, &route, serde_json::from_str(body).unwrap_or_default()).await;
        assert_eq!(reply.status, 401, "{route}");
    }
    assert_eq!(server.page(&hook, "/signals").await.status, 401);
    assert_eq!(server.tool(&hook, "get_account", json!({})).await, Err("401".into()));
    for (token, status) in [(&hook, 202), (&agent, 401), (&owner, 401)] {
        let flat = json!({"symbol": "SIM", "side": "flat"});
        assert_eq!(server.call("", &format!("POST /hooks/{token}"), flat).await.status, status);
    }
    assert!(!sandbox.log().contains(&hook));
}

#[tokio::test]
async fn every_tool_reaches_only_its_callers_account_and_none_approves() {
    let World { server, tokens: [nobody, agent, other, owner, admin], ids, sandbox: _sandbox } = world().await;
    let (position, proposal) = (
        json!({"position_id": ids["condor"]}),
        |action: &str| json!({"action": action, "proposal_id": ids["proposal"]}),
    );
    let cases = [
        ("optimize_iron_condors", json!({"ticker": "SIM"}), "", ""),
        ("find_iron_condors", json!({"ticker": "SIM"}), "", ""),
        ("get_account", json!({}), "", ""),
        ("save_strategy", json!({"run_id": ids["run"], "rank": 1, "name": "s"}), "", "INVALID_ARGUMENT"),
        ("find_roll_candidates", position.clone(), "", "POSITION_NOT_FOUND"),
        ("analyze_position", position.clone(), "", "POSITION_NOT_FOUND"),
        ("get_performance", json!({}), "", ""),
        ("get_positions", position, "", "POSITION_NOT_FOUND"),
        ("get_orders", json!({"order_id": ids["condor order"]}), "", "INVALID_ARGUMENT"),
        ("get_audit_trail", json!({"id": ids["condor"]}), "", "INVALID_ARGUMENT"),
        ("trade", json!({"action": "list"}), "", ""),
        ("trade", json!({"action": "propose_exit", "position_id": ids["condor"]}), "", "POSITION_NOT_FOUND"),
        ("trade", proposal("confirm"), "APPROVAL_REQUIRED", "PROPOSAL_NOT_FOUND"),
    ];
    for (tool, arguments, own, others) in cases {
        for (token, path, expected) in [
            (&nobody, "", "401"),
            (&other, "", others),
            (&admin, "", others),
            (&agent, "", own),
            (&owner, "?account=vault", own),
        ] {
            let outcome = server.tool_at(path, token, tool, arguments.clone()).await;
            assert_eq!(
                outcome.as_ref().err().map_or("", |error| error.split(':').next().unwrap()),
                expected,
                "{tool}: {outcome:?}"
            );
            assert!([&agent, &owner].contains(&token) || !format!("{outcome:?}").contains("vault"));
        }
    }
    for (token, path) in [(&other, "?account=vault"), (&admin, "?account=vault"), (&agent, "?account=alice.second")] {
        assert_eq!(server.tool_at(path, token, "get_account", json!({})).await, Err("404".into()));
    }
    assert!(
        server.tool(&other, "trade", proposal("cancel")).await.is_err()
            && server.tool(&agent, "trade", proposal("cancel")).await.is_ok()
    );
}

#[tokio::test]
async fn credentials_are_hashed_revocable_and_hard_to_guess() {
    let World { server, tokens: [_, agent, bob, alice, admin], sandbox, .. } = world().await;
    let stored = ["", "-wal"].map(|end| {
        String::from_utf8_lossy(&std::fs::read(sandbox.path(&format!("home/lastword.db{end}"))).unwrap()).into_owned()
    });
    assert!([&agent, &alice, PASSWORD].iter().all(|secret| !stored.concat().contains(*secret)));
    let held = server.get(&alice, "/v1/tokens").await["tokens"].take();
    let id = &held.as_array().unwrap().iter().find(|token| token["kind"] == "agent").unwrap()["id"];
    sandbox.run(&format!("token revoke {}", text(id))).ok();
    server.ok(&admin, "PATCH /v1/users/bob", json!({"disabled": true})).await;
    for token in [&agent, &bob] {
        assert_eq!(server.call(token, "GET /v1/me", Value::Null).await.status, 401);
    }
    assert_eq!(server.call(&admin, "PATCH /v1/users/admin", json!({"admin": false})).await.status, 400);
    let sign_in = async |name, password| {
        server.call("", "POST /auth/sign-in", json!({"name": name, "password": password})).await.status
    };
    assert_eq!([sign_in("bob", PASSWORD).await, sign_in("Alice", PASSWORD).await], [401, 200]);
    let guesses = futures::future::join_all((0..15).map(|_| sign_in("admin", "not the password"))).await;
    assert!(guesses.contains(&429) && guesses.iter().all(|status| [401, 429].contains(status)), "{guesses:?}");
}

#[tokio::test]
async fn the_guard_refuses_before_it_reads_and_pages_resist_other_sites() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "");
    assert_eq!(
        server.call("", "POST /auth/set-up", json!({"token": "guess", "name": "a", "password": PASSWORD})).await.status,
        401
    );
    let admin = server.first_user().await;
    assert_eq!(
        server
            .call("", "POST /auth/set-up", json!({"token": server.set_up_token, "name": "b", "password": PASSWORD}))
            .await
            .status,
        401
    );

    let (mut stream, mut start) =
        (tokio::net::TcpStream::connect(&server.url["http://".len()..]).await.unwrap(), [0; 12]);
    stream
        .write_all(b"POST /v1/proposals HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n")
        .await
        .unwrap();
    stream.read_exact(&mut start).await.unwrap();
    assert_eq!(&start, b"HTTP/1.1 401");
    let large =
        Reply::to(server.request("POST /v1/plan/check").bearer_auth(&admin).body(" ".repeat((1 << 20) + 1))).await;
    assert_eq!((large.status, &large.headers["content-type"]), (413, &"application/problem+json".parse().unwrap()));

    let cookie = ("cookie", format!("lastword={admin}"));
    for (route, (name, value), status) in [
        ("POST /mcp", ("origin", "http://other.example".to_owned()), 403),
        ("POST /mcp", ("host", "other.example".to_owned()), 403),
        ("POST /halt", cookie.clone(), 403),
        ("PUT /v1/halts", cookie, 401),
        ("GET /", ("accept", "text/html".to_owned()), 303),
    ] {
        assert_eq!(Reply::to(server.request(route).header(name, value)).await.status, status, "{route} {name}");
    }
    let page = server.page(&admin, "/").await;
    assert!(page.headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
    for (protocol, is_secure) in [("http", false), ("https", true)] {
        let form = format!("name=admin&password={PASSWORD}&next=//other.example");
        let reply = Reply::to(server.request("POST /sign-in").header("x-forwarded-proto", protocol).body(form)).await;
        let cookie = reply.headers["set-cookie"].to_str().unwrap();
        assert_eq!(
            (cookie.contains("HttpOnly"), cookie.contains("Secure"), reply.headers["location"].to_str().unwrap()),
            (true, is_secure, "/")
        );
    }
}

#[tokio::test]
async fn an_old_form_an_old_invitation_and_the_services_halt_undo_nothing() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    server.ok(&admin, "POST /v1/accounts", json!({"name": "a"})).await;
    server.ok(&admin, "PATCH /v1/accounts/admin.a", json!({"autonomy": "approval"})).await;
    server
        .post_form(
            &admin,
            "/accounts/admin.a",
            "autonomy=autonomous&shown.autonomy=autonomous&leverage=2&shown.leverage=5",
        )
        .await;
    let account = server.get(&admin, "/v1/accounts/admin.a").await;
    assert_eq!([&account["autonomy"], &account["limits"]["leverage"]], [&json!("approval"), &json!(2)]);

    let mistaken =
        text(&server.ok(&admin, "POST /v1/users", json!({"name": "bob", "admin": true})).await["set_up_link"]);
    assert_eq!(server.ok(&admin, "POST /v1/users", json!({"name": "bob"})).await["admin"], false);
    let set_up = json!({"token": mistaken.rsplit('=').next(), "password": PASSWORD});
    assert_eq!(server.call("", "POST /auth/set-up", set_up).await.status, 401);

    server.ok(&admin, "PUT /v1/service/halt", Value::Null).await;
    assert!(server.page(&admin, "/").await.text.contains("Halt my accounts"));
}
