//! An agent on the perpetuals desk of a running service, at a fake Bybit.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use lastword_fakes::{Fake, Venue};
use lastword_market::{Calendar, Timeframe};
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use super::{Server, eventually, text, until};
use crate::{
    Ran, Sandbox,
    coil::{self, SYMBOL, confirm, long, with},
    mcp_client::Client,
};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

struct Rig {
    sandbox: Sandbox,
    bybit: Fake,
    server: Server,
    owner: String,
    /// The token of an agent on account `main`.
    agent: String,
}

impl Rig {
    /// The market's candles stop this many minutes from now.
    async fn start(minutes_to_come: i32) -> Rig {
        let bybit = Fake::start(Venue::Bybit);
        let end = Calendar::Utc.period(Timeframe::M1, Timestamp::now()).start + MINUTE * minutes_to_come.min(0);
        let mut candles = coil::candles(end, MINUTE);
        candles.extend((0..minutes_to_come).map(|minute| (end + MINUTE * minute, [dec!(100); 4])));
        bybit.exchange().minutes =
            Some(candles.into_iter().map(|(time, prices)| (time.as_millisecond(), prices)).collect());

        let sandbox = Sandbox::new();
        let service = "[service]\ntimeframe = '1m'\nwarm_up_days = 1\npoll_seconds = 1\n";
        sandbox
            .write("home/lastword.toml", format!("markets = ['bybit:{SYMBOL}']\n[setups]\nenabled = false\n{service}"));
        let keys = "--key-env FAKE_KEY --secret-env FAKE_SECRET";
        sandbox.run(&format!("account add main --venue bybit {keys} --base-url {}", bybit.url)).ok();
        let server = Server::start(&sandbox, "");
        let owner = server.first_user().await;
        let agent = text(&server.ok(&owner, "POST /v1/tokens", json!({"account": "main"})).await["token"]);
        let rig = Rig { sandbox, bybit, server, owner, agent };
        until("it has warmed up", async || rig.call("get_market", json!({})).await["markets"] != json!([])).await;
        rig
    }

    async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.server.tool(&self.agent, tool, arguments).await.unwrap()
    }

    async fn refusal(&self, tool: &str, arguments: Value) -> String {
        self.server.tool(&self.agent, tool, arguments).await.unwrap_err()
    }

    fn entries(&self) -> usize {
        self.bybit.exchange().orders.iter().filter(|order| order.limit.is_some()).count()
    }
}

#[tokio::test]
#[ignore = "needs the MCP SDK for Python"]
async fn the_official_client_goes_from_get_market_to_an_approved_reduced_and_closed_perpetual() {
    let rig = Rig::start(30).await;
    rig.sandbox.run("account autonomy main approval").ok();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/perpetual_agent.py");
    Ran::of(Command::new("python3").args([script, &rig.server.url, &rig.agent, &rig.owner])).ok();

    let exchange = rig.bybit.exchange();
    let fills = Vec::from_iter(exchange.orders.iter().map(|order| order.filled));
    let [entry, reduction, rest] = fills[..] else { panic!("{fills:?}") };
    assert!(entry > Decimal::ZERO && (entry + reduction * dec!(2)).abs() <= dec!(0.1), "{fills:?}");
    assert_eq!(entry + reduction + rest, Decimal::ZERO);
    assert_eq!(exchange.live_stops(), []);
}

#[tokio::test]
async fn a_process_beside_the_service_sees_its_markets_and_the_trade_is_its_owners_alone() {
    let rig = Rig::start(30).await;
    let mut beside = Client::start(&rig.sandbox, "--account main");
    let levels = beside.call("get_levels", coil::all_swings());
    let trade = with(&long(&levels, 98.5, 105.0), "reason", "<script>mine</script>");
    let proposal = beside.call("propose_trade", trade);

    rig.sandbox.run("account autonomy main approval").ok();
    assert!(rig.refusal("trade", confirm(&proposal)).await.starts_with("APPROVAL_REQUIRED"));
    assert_eq!(rig.entries(), 0);
    rig.sandbox.run("account autonomy main autonomous").ok();
    beside.send_call("trade", confirm(&proposal));
    let over_http = rig.server.tool(&rig.agent, "trade", confirm(&proposal)).await;
    assert_ne!(over_http.is_ok(), beside.outcome().is_ok());
    let held = eventually("the stop is confirmed", async || {
        let held = rig.call("get_positions", json!({})).await["positions"].get(0).cloned();
        held.filter(|held| held["confirmed_stop"] == proposal["payload"]["stop_loss"])
    })
    .await;
    assert_eq!(rig.entries(), 1);

    let setup = text(&rig.call("get_audit_trail", json!({"id": held["id"]})).await["trail"][0]["id"]);
    let page = rig.server.page(&rig.owner, &format!("/setups/{setup}")).await.text;
    assert!(page.contains("&lt;script&gt;mine") && !page.contains("<script>mine"), "{page}");
    let stranger = rig.server.invite(&rig.owner, "bob").await;
    assert_eq!(rig.server.page(&stranger, &format!("/setups/{setup}")).await.status, 404);
    assert!(!rig.server.call(&stranger, "GET /v1/setups", Value::Null).await.text.contains(&setup));

    // With the service gone there are no levels to trade from, and the way out stays open.
    rig.server.stop().await;
    assert_eq!(beside.call("get_market", json!({}))["markets"], json!([]));
    let unwatched = beside.try_call("propose_trade", long(&levels, 98.5, 105.0)).unwrap_err();
    assert!(unwatched.starts_with("UNAVAILABLE: no running service"), "{unwatched}");
    let close = beside.call("propose_adjustment", json!({"position_id": held["id"], "action": "close"}));
    beside.call("trade", confirm(&close));
    until("it is closed", async || beside.list("get_positions", "positions")[0]["status"] == "closed").await;
    assert_eq!(rig.bybit.exchange().position, Decimal::ZERO);
}

#[tokio::test]
async fn a_market_that_has_fallen_behind_is_said_to_be_and_is_refused() {
    let rig = Rig::start(-10).await;
    let listed = rig.call("get_market", json!({})).await["markets"][0].take();
    assert!(text(&listed["unavailable"]).starts_with("STALE") && listed.get("last_price").is_none(), "{listed}");
    let trade = json!({"symbol": SYMBOL, "side": "long", "stop_level_id": "a", "target_level_id": "b", "reason": "c"});
    for tool in ["get_market", "get_levels", "get_candles"] {
        assert!(rig.refusal(tool, json!({"symbol": SYMBOL})).await.starts_with("STALE"));
    }
    assert!(rig.refusal("propose_trade", trade).await.starts_with("STALE"));
}
